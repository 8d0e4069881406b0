//! Work that must not hold up a key. A [`Worker`] does it in order, on one thread.
//!
//! The runtime's pool would not keep the order, and each of its threads would keep the memory of its largest job.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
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
    pub const fn new(name: &'static str) -> Self {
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

/// The threads that [`blocking`] tries first, in this order, each with whether it is busy.
///
/// The runtime's pool gives its threads work in turn. So after one burst they would all stay, and each would come to keep
/// the memory of the largest job, such as a read of every minion's grains.
static FIRST_THREADS: [(Worker, AtomicBool); 4] = [const { (Worker::new("blocking"), AtomicBool::new(false)) }; 4];

/// Moves slow work off the runtime's only thread, which also draws the screen. It never waits for other work.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, done) = oneshot::channel();
    let work = move || catch_unwind(AssertUnwindSafe(work));
    match FIRST_THREADS.iter().find(|(_, is_busy)| !is_busy.swap(true, Ordering::AcqRel)) {
        Some((worker, is_busy)) => worker.queue(move || {
            let outcome = work();
            is_busy.store(false, Ordering::Release);
            let _ = sender.send(outcome);
        }),
        None => drop(tokio::task::spawn_blocking(move || drop(sender.send(work())))),
    }
    match done.await {
        Ok(Ok(result)) => result,
        Ok(Err(panic)) => resume_unwind(panic),
        // Only a runtime that is shutting down drops it.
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

    #[tokio::test]
    async fn blocking_work_never_waits_for_other_work_however_much_there_is() {
        let all_at_work = std::sync::Arc::new(std::sync::Barrier::new(20));
        let jobs = (0..20).map(|number| {
            let all_at_work = all_at_work.clone();
            blocking(move || {
                all_at_work.wait();
                number
            })
        });
        assert!(futures_util::future::join_all(jobs).await.into_iter().eq(0..20));
    }
}
