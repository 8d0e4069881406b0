//! Writes the journals of our rollouts on a thread of its own, so that waiting for the disk never holds up a key.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::{Notify, oneshot};

use crate::engine::RunId;
use crate::engine::journal::Entry;
use crate::salt::Call;
use crate::salt::secrets::Masker;
use crate::store::journal::Journal;
use crate::worker::Worker;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Unjournalled {
    #[error("cannot write the journal in {}: {cause}. Fix that, or set XDG_STATE_HOME", dir.display())]
    Unwritable { dir: PathBuf, cause: Arc<io::Error> },
    #[error("the run has no journal, so a resume could send this job again")]
    Missing,
}

/// A journal that could not be written stays as its error, and bars the run's publishes.
type OpenJournals = BTreeMap<RunId, Result<Journal, Unjournalled>>;

/// A console's task that reads the journals. It rests until a run begins or ends.
pub struct JournalWatch {
    pub wake: Arc<Notify>,
    pub turnover: u64,
}

pub struct Journals {
    pub dir: PathBuf,
    pub watch: Option<JournalWatch>,
    /// The thread holds these only while it writes, so that their locks end with the session.
    open: Arc<Mutex<OpenJournals>>,
    worker: Worker,
    has_written: bool,
}

impl Journals {
    pub fn new(dir: PathBuf) -> Self {
        Self { dir, watch: None, open: Arc::default(), worker: Worker::new("journals"), has_written: false }
    }

    /// Starts the journal of `run`, and closes those of the runs that are no longer `active`.
    pub fn begin(&mut self, run: RunId, call: Call, masker: Masker, beginning: Entry, active: Vec<RunId>) {
        let dir = self.dir.clone();
        self.queue(move |open| {
            open.retain(|id, _| active.contains(id));
            open.insert(
                run,
                Journal::create(&dir, &call, &masker, &beginning)
                    .map_err(|error| Unjournalled::Unwritable { dir, cause: error.into() }),
            );
        });
    }

    pub fn adopt(&mut self, run: RunId, journal: Journal) {
        self.queue(move |open| drop(open.insert(run, Ok(journal))));
    }

    pub fn append(&mut self, run: RunId, entry: Entry) {
        let dir = self.dir.clone();
        self.queue(move |open| {
            if let Some(Ok(journal)) = open.get_mut(&run)
                && let Err(error) = journal.append(&entry)
            {
                open.insert(run, Err(Unjournalled::Unwritable { dir, cause: error.into() }));
            }
        });
    }

    /// Ends once every entry of `run` so far is on disk. A job may be published only after that.
    pub fn written(&mut self, run: RunId) -> impl Future<Output = Result<(), Unjournalled>> + use<> {
        let (answer, answered) = oneshot::channel();
        self.queue(move |open| {
            drop(answer.send(open.get(&run).map(|journal| journal.as_ref().map(drop).map_err(Unjournalled::clone))))
        });
        async { answered.await.ok().flatten().unwrap_or(Err(Unjournalled::Missing)) }
    }

    /// Ends once all that has been queued is done.
    pub async fn flush(&mut self) {
        if self.has_written {
            let _ = self.written(RunId::default()).await;
        }
    }

    fn queue(&mut self, task: impl FnOnce(&mut OpenJournals) + Send + 'static) {
        self.has_written = true;
        let open = Arc::downgrade(&self.open);
        self.worker.queue(move || {
            if let Some(open) = open.upgrade() {
                task(&mut open.lock().unwrap_or_else(PoisonError::into_inner));
            }
        });
    }
}
