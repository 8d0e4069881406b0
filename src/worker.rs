//! Work that must not hold up a key. A [`Worker`] does it in order, on one thread.
//!
//! The runtime's pool would not keep the order, and each of its threads would keep the memory of its largest job.

use std::sync::{OnceLock, mpsc};

use nix::sys::signal::{SigSet, SigmaskHow};
use tokio::sync::oneshot;

type Job = Box<dyn FnOnce() + Send>;

/// Its thread starts with the first job, and ends once this is dropped and the jobs are done. Nothing joins it, so a job
/// that waits for a lock or a disk never delays the end of the process.
pub struct Worker {
    name: &'static str,
    niceness: i32,
    jobs: OnceLock<mpsc::Sender<Job>>,
}

impl Worker {
    pub fn new(name: &'static str) -> Self {
        Self { name, niceness: 0, jobs: OnceLock::new() }
    }

    /// On a busy master, keys and Salt itself come before this one's work.
    pub fn with_low_priority(name: &'static str) -> Self {
        Self { niceness: 10, ..Self::new(name) }
    }

    /// Does `job` after the earlier ones. If the system has no thread to spare, it is done here and now.
    pub fn queue(&self, job: impl FnOnce() + Send + 'static) {
        if let Err(mpsc::SendError(job)) = self.jobs.get_or_init(|| self.start()).send(Box::new(job)) {
            job();
        }
    }

    /// Queues `work` at once, and gives its result. That is None if the thread has panicked.
    pub fn run<T, F>(&self, work: F) -> impl Future<Output = Option<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        let (sender, done) = oneshot::channel();
        self.queue(move || drop(sender.send(work())));
        async { done.await.ok() }
    }

    fn start(&self) -> mpsc::Sender<Job> {
        let (sender, jobs) = mpsc::channel::<Job>();
        let niceness = self.niceness;
        let _ = std::thread::Builder::new().name(self.name.into()).spawn(move || {
            // Linux keeps a priority for each thread.
            let _ = rustix::process::nice(niceness);
            for job in jobs {
                job();
            }
        });
        sender
    }
}

/// Moves slow work off the runtime's only thread, which also draws the screen.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // Only a runtime that is shutting down cancels it.
        Err(_) => std::future::pending().await,
    }
}

/// For starting a program. Our threads block the signals that we wait for, and it would inherit that.
pub fn with_signals_unblocked<T>(spawn: impl FnOnce() -> std::io::Result<T>) -> std::io::Result<T> {
    let blocked = SigSet::empty().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let child = spawn();
    blocked.thread_set_mask()?;
    child
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn jobs_run_in_the_order_that_they_were_queued_and_on_another_thread() {
        let worker = Worker::new("test");
        let (sender, seen) = mpsc::channel();
        for number in 0..100 {
            let sender = sender.clone();
            worker.queue(move || sender.send(number).expect("the test listens"));
        }
        let name = worker.run(|| std::thread::current().name().map(String::from)).await;
        assert_eq!(name.flatten().as_deref(), Some("test"));
        assert!(seen.try_iter().eq(0..100));
    }
}
