//! A master, or a fleet of several, with its history. All work on the database is done on another thread, one piece at a time.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::burst::BurstDetector;
use super::member_state::MemberState;
use super::queue::EventQueue;
use crate::engine::journal::Check;
use crate::history::mutes::last_written;
use crate::history::{Clocks, Database, FactSheet, HistoryError, Intake, LastHighstate, Retention};
use crate::lookup::{PillarCache, PillarSecrets};
use crate::master::{Error, Master};
use crate::salt::{Call, Data, JobRecord, MinionId};
use crate::store::{Setup, StoreError, forgotten};
use crate::tree::{FactKind, MinionFacts, Trees};
use crate::worker::Worker;

const LONGEST_PAUSE_WAIT: Duration = Duration::from_secs(5);
const MUTES_LOOKED_AT_EVERY: Duration = Duration::from_secs(2);
/// A master can be set to announce no change of grains.
const FETCHED_FACTS_KEPT: Duration = Duration::from_mins(30);
/// A pillar can be large, so only this many are held at once.
const PILLARS_PER_READ: usize = 64;

/// An empty file, which is quicker to look for than the database is to open.
pub(super) const COLLECTED: &str = "collected";

#[derive(Debug, thiserror::Error)]
pub enum CollectError {
    #[error(transparent)]
    History(#[from] HistoryError),
    #[error(transparent)]
    Master(#[from] Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the history has been closed")]
    Closed,
}

impl CollectError {
    /// Whether trying again later is of no use.
    pub fn is_lasting(&self) -> bool {
        match self {
            Self::History(error) => error.is_lasting(),
            Self::Store(error) => !matches!(error, StoreError::Io { .. }),
            Self::Master(_) => false,
            Self::Closed => true,
        }
    }
}

type ListedEnvironments = (Instant, Vec<String>);

enum DatabaseSlot {
    Unopened,
    Open(Box<Database>),
    Closed,
}

pub struct ArchivePause {
    _slots: Vec<OwnedMutexGuard<DatabaseSlot>>,
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Archive {
    pub(super) master: Master,
    pub(super) setup: Arc<Setup>,
    pub(super) secrets: Arc<PillarSecrets>,
    pub(super) trees: Trees,
    /// Our files about this master.
    pub(super) dir: PathBuf,
    pub(super) worker: Arc<Worker>,
    pub(super) burst: Arc<BurstDetector>,
    /// The environments that a runner last listed, and when.
    pub(super) environments: Arc<Mutex<Option<ListedEnvironments>>>,
    /// Where the master's cache of minions is not files: the facts that a runner gave, and when.
    fetched_facts: Arc<Mutex<HashMap<MinionId, (Instant, MinionFacts)>>>,
    /// Empty for a single master.
    pub(super) members: Arc<[MemberState]>,
    /// Each is empty until its member has been reached.
    pub(super) member_archives: Arc<[OnceLock<Archive>]>,
    database: Arc<Mutex<DatabaseSlot>>,
    clock: Arc<dyn Fn() -> Timestamp + Send + Sync>,
}

impl Archive {
    /// Opens nothing yet.
    pub fn new(master: Master, setup: Arc<Setup>, dir: PathBuf, secrets: Arc<PillarSecrets>) -> Self {
        let count = master.members().map_or(0, |members| members.all().len());
        Self {
            trees: Trees::of(master.info().config.value()),
            database: Arc::new(Mutex::new(DatabaseSlot::Unopened)),
            clock: Arc::new(Timestamp::now),
            environments: Arc::default(),
            fetched_facts: Arc::default(),
            worker: Arc::new(Worker::new("history")),
            burst: Arc::default(),
            members: (0..count).map(|_| MemberState::default()).collect(),
            member_archives: (0..count).map(|_| OnceLock::new()).collect(),
            master,
            setup,
            dir,
            secrets,
        }
    }

    pub fn master(&self) -> &Master {
        &self.master
    }

    /// For the events that this history is to follow.
    pub fn new_queue(&self) -> EventQueue {
        EventQueue::of_members(self.members.iter().map(|member| member.queue.clone()).collect())
    }

    /// A member waits whenever its fleet does, and has its clock.
    #[must_use]
    pub(super) fn sharing_pace_of(self, fleet: &Self) -> Self {
        Self { clock: Arc::clone(&fleet.clock), burst: Arc::clone(&fleet.burst), ..self }
    }

    /// This one, and those of the members that have been reached.
    fn with_members(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.member_archives.iter().filter_map(OnceLock::get))
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    #[must_use]
    pub fn with_clock(self, clock: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// False through salt-api, where whatever we read costs the master a runner.
    pub fn is_on_master(&self) -> bool {
        self.master.info().config.value().is_map()
    }

    /// False where each job of the job cache takes a runner.
    pub fn has_job_folders(&self) -> bool {
        self.master.has_job_folders()
    }

    /// Our files about this master.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Never ends. It calls `changed` whenever any process has changed the mutes.
    pub async fn watch_mutes(&self, changed: impl Fn()) {
        let mut seen = last_written(&self.dir);
        loop {
            tokio::time::sleep(MUTES_LOOKED_AT_EVERY).await;
            let written = last_written(&self.dir);
            if written != seen {
                seen = written;
                changed();
            }
        }
    }

    pub fn path(&self) -> PathBuf {
        self.dir.join(crate::history::FILE)
    }

    /// Waits this long for the piece of work that is under way. One that is cut off is undone, and collected again.
    pub async fn close(&self, patience: Duration) {
        let close = async |archive: &Self| {
            let mut slot = Arc::clone(&archive.database).lock_owned().await;
            archive.worker.run(move || *slot = DatabaseSlot::Closed).await;
        };
        let close_all = async {
            if !self.members.is_empty() {
                let members = Arc::clone(&self.members);
                self.worker.run(move || members.iter().for_each(MemberState::close)).await;
            }
            join_all(self.with_members().map(close)).await
        };
        let _ = tokio::time::timeout(patience, close_all).await;
    }

    /// Waits for the piece of work that is under way, and holds back the next until the result is dropped.
    pub async fn pause(&self) -> ArchivePause {
        let hold =
            |archive: &Self| tokio::time::timeout(LONGEST_PAUSE_WAIT, Arc::clone(&archive.database).lock_owned());
        ArchivePause { _slots: join_all(self.with_members().map(hold)).await.into_iter().flatten().collect() }
    }

    /// Takes how much the console has just read, and tells whether the history now waits and leaves the cores to it.
    pub fn note_traffic(&self, bytes: usize) -> bool {
        self.burst.count(bytes);
        self.burst.is_on()
    }

    /// Waits until returns no longer arrive too fast to be stored.
    pub async fn calm(&self) {
        self.burst.over().await;
    }

    pub(super) async fn with_database<T: Send + 'static, E: Into<CollectError>>(
        &self,
        work: impl FnOnce(&mut Database) -> Result<T, E> + Send + 'static,
    ) -> Result<T, CollectError> {
        let mut slot = Arc::clone(&self.database).lock_owned().await;
        let dir = self.dir.clone();
        let masker = self.setup.masker.clone();
        let done = self.worker.run(move || {
            let _hold = forgotten::teach_and_hold(&dir, &masker)?;
            if matches!(*slot, DatabaseSlot::Unopened) {
                *slot = DatabaseSlot::Open(Box::new(Database::open(&dir)?));
            }
            match &mut *slot {
                DatabaseSlot::Open(database) => work(database).map_err(Into::into),
                _ => Err(CollectError::Closed),
            }
        });
        done.await.unwrap_or(Err(CollectError::Closed))
    }

    /// Tells how many returns were new. The masker must know the secrets of their minions.
    pub(super) async fn record(&self, records: Vec<JobRecord>, clocks: Clocks) -> Result<usize, CollectError> {
        let Self { master, setup, trees, clock, .. } = self.clone();
        self.with_database(move |database| {
            let timelines = RefCell::new(HashMap::new());
            let commit_at = |saltenv: &str, time: Timestamp| {
                let mut timelines = timelines.borrow_mut();
                let read = || trees.timeline(saltenv, time).ok();
                let timeline = timelines.entry(saltenv.to_owned()).or_insert_with(read);
                if timeline.as_ref().is_some_and(|timeline| !timeline.reaches(time)) {
                    *timeline = read();
                }
                timeline.as_ref()?.commit_at(time).map(str::to_owned)
            };
            let intake = Intake {
                masker: &setup.masker,
                commit_at: &commit_at,
                clocks: Clocks { now: clock(), ..clocks },
                cache_has_times: master.has_job_folders(),
                timeout: master.info().timeout,
                gather_timeout: master.info().gather_job_timeout,
            };
            database.record(&records, intake)
        })
        .await
    }

    /// A minion's cached grains and pillar. What costs the master a runner is kept until the minion's facts change.
    pub(super) async fn facts(&self, minion: &MinionId) -> MinionFacts {
        let mut fetched = self.fetched_facts.lock().await;
        if let Some((time, facts)) = fetched.get(minion)
            && time.elapsed() < FETCHED_FACTS_KEPT
        {
            return facts.clone();
        }
        let facts = PillarCache(self.master.clone()).facts(minion).await;
        // Only a file has a date.
        if facts.grains.is_some() && facts.cached_at.is_none() {
            fetched.insert(minion.clone(), (Instant::now(), facts.clone()));
        }
        facts
    }

    /// Notes how the grains and pillar that the master has cached differ from those that we saw last.
    pub(super) async fn record_facts(&self, minions: &[MinionId]) -> Result<(), CollectError> {
        for minion in minions {
            self.fetched_facts.lock().await.remove(minion);
        }
        for minions in minions.chunks(if self.is_on_master() { PILLARS_PER_READ } else { usize::MAX }) {
            self.burst.over().await;
            // A user who may read jobs and not grains still gets a history.
            let Ok(cached) = self.master.cached_minions(minions).await else { return Ok(()) };
            let first = |_: &MinionId, pillars: &[Data]| pillars.first().cloned();
            let mut pillars: HashMap<_, _> =
                self.master.cached_pillars(minions, first).await.unwrap_or_default().into_iter().collect();
            let mut sheets = Vec::new();
            for minion in cached {
                let time = minion.cached_at.unwrap_or_else(|| self.now());
                let grains = minion.grains.map(|grains| (FactKind::Grain, grains.all().to_data()));
                let pillar = pillars.remove(&minion.id).flatten().map(|pillar| (FactKind::Pillar, pillar));
                let sheet = |(kind, facts)| FactSheet { minion: minion.id.clone(), kind, time, facts };
                sheets.extend(grains.into_iter().chain(pillar).map(sheet));
            }
            // A grain can repeat a secret of the pillar.
            let pillars = sheets.iter().filter(|sheet| sheet.kind == FactKind::Pillar);
            self.secrets.learn_from_pillars(pillars.map(|sheet| sheet.facts.clone()).collect()).await;
            let masker = self.setup.masker.clone();
            self.with_database(move |database| database.record_facts(&sheets, &masker)).await?;
        }
        Ok(())
    }

    pub async fn last_highstates(&self, minion: MinionId) -> Result<Vec<LastHighstate>, CollectError> {
        self.with_database(move |database| database.last_highstates(&minion)).await
    }

    pub(super) async fn record_own_checks(&self, call: Call, checks: Vec<Check>) -> Result<(), CollectError> {
        let masker = self.setup.masker.clone();
        self.with_database(move |database| database.record_checks(&call, &checks, &masker)).await
    }

    pub(super) async fn prune(&self) -> Result<(), CollectError> {
        let settings = &self.setup.config.history;
        let retention = Retention { keep: settings.keep, max_bytes: settings.max_bytes };
        let now = self.now();
        self.with_database(move |database| database.prune(retention, now)).await
    }
}
