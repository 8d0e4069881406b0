//! Answers that tasks of the session are still working on.

use tokio::sync::{mpsc, oneshot};

use crate::session::{Command, Context, Task};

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

/// For any number of tasks that run to their end, whatever the operator does meanwhile.
pub struct Inbox<T> {
    sender: mpsc::UnboundedSender<T>,
    answers: mpsc::UnboundedReceiver<T>,
}

impl<T> Default for Inbox<T> {
    fn default() -> Self {
        let (sender, answers) = mpsc::unbounded_channel();
        Self { sender, answers }
    }
}

impl<T: Send + 'static> Inbox<T> {
    /// The command that has the session do `work`.
    pub fn ask<F: Future<Output = T> + Send>(&self, work: impl FnOnce(Context) -> F + Send + 'static) -> Command {
        let sender = self.sender.clone();
        Command::Ask(Task::new(std::any::type_name::<T>(), |context| async move {
            let _ = sender.send(work(context).await);
        }))
    }

    pub fn take(&mut self) -> Option<T> {
        self.answers.try_recv().ok()
    }
}
