//! The one thread that works on a history. Threads of a pool would each keep the memory of their largest piece of work.

use std::sync::{OnceLock, mpsc};

use tokio::sync::oneshot;

type PieceOfWork = Box<dyn FnOnce() + Send>;

/// Its thread starts with the first piece of work, and ends after this is dropped. Leaving never waits for it.
#[derive(Default)]
pub(super) struct HistoryWorker(OnceLock<mpsc::Sender<PieceOfWork>>);

impl HistoryWorker {
    /// None if the thread could not be started, or has panicked.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
        let start = || {
            let (sender, pieces) = mpsc::channel::<PieceOfWork>();
            let _ = std::thread::Builder::new()
                .name("history".into())
                .spawn(|| pieces.into_iter().for_each(|piece| piece()));
            sender
        };
        let (sender, done) = oneshot::channel();
        self.0.get_or_init(start).send(Box::new(move || drop(sender.send(work())))).ok()?;
        done.await.ok()
    }
}
