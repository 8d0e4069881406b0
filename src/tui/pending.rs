//! An answer that a task of the session is still working on.

use tokio::sync::oneshot;

use crate::session::{Context, Task};

/// Dropping it cancels the task, so a page that is closed asks the fleet nothing more.
pub struct Pending<T>(Option<oneshot::Receiver<T>>);

impl<T> Default for Pending<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Send + 'static> Pending<T> {
    /// The task is for `Command::Ask`.
    pub fn new<F>(work: impl FnOnce(Context) -> F + Send + 'static) -> (Self, Task)
    where
        F: Future<Output = T> + Send,
    {
        let (mut sender, receiver) = oneshot::channel();
        let task = Task::new(std::any::type_name::<T>(), |context| async move {
            tokio::select! {
                answer = work(context) => drop(sender.send(answer)),
                () = sender.closed() => {}
            }
        });
        (Self(Some(receiver)), task)
    }

    pub fn is_waiting(&self) -> bool {
        self.0.is_some()
    }

    /// The answer, once, if it has come.
    pub fn take(&mut self) -> Option<T> {
        let answer = self.0.as_mut()?.try_recv().ok()?;
        self.0 = None;
        Some(answer)
    }
}
