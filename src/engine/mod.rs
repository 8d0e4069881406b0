//! What we know and decide, with no I/O and no clock.
//!
//! The session tells the [`Engine`] the time and what arrived; the engine answers with [`Effect`]s to carry out and
//! [`Notice`]s for the front end.

pub mod access;
mod cached;
pub mod checks;
mod control;
mod control_job;
mod dispatch;
pub mod event_log;
mod fleet;
mod ingest;
pub mod journal;
mod liveness;
pub mod orchestration;
pub mod pace;
pub mod page;
mod query;
mod related_jobs;
pub mod results;
pub mod rollout;
mod run;
mod runs;
mod snapshot;
pub mod summaries;
pub mod triage;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

pub use cached::{Listed, Survey};
pub use control::Force;
pub use dispatch::{Launch, Order, Sent, no_match};
pub use fleet::{Fleet, Minion, Mute, PastRun, Presence};
pub use query::{Aim, Query, QueryId};
pub use run::{Phase, Run, RunId, Slot, Tally};
pub use runs::Runs;
pub use snapshot::Snapshot;

use crate::salt::target::Nodegroups;
use crate::salt::{Jid, MinionId};

/// With this many minions running, those that are overdue are asked after once a second, together.
const MANY_RUNNING: usize = 500;

#[derive(Debug, Clone)]
pub struct Settings {
    pub user: String,
    pub nodegroups: Nodegroups,
    /// How long a minion may be quiet before we ask after it, and how long it then has to answer.
    pub timeout: Duration,
    pub gather_timeout: Duration,
    /// Set on a master of masters, where minions that it does not know may answer.
    pub syndic_wait: Option<Duration>,
    /// Keep other people's jobs and the event log. A headless command needs only its own run.
    pub follow_all: bool,
    pub progress_minions: usize,
    pub history_bytes: usize,
    pub event_log_bytes: usize,
}

/// How well we hear the master.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Link {
    Live,
    /// Requests work but the event stream does not, so returns come from the job cache.
    Polling(String),
    Lost {
        since: Timestamp,
        why: String,
    },
    /// A file or a recording: there is nobody to ask.
    Offline,
}

/// Work for the session.
#[derive(Debug)]
pub enum Effect {
    Publish(Order),
    /// Write this down. It comes before the publish that it announces.
    Record(RunId, journal::Entry),
    ReadJob {
        jid: Jid,
        except: Vec<MinionId>,
    },
    ReadReturn {
        jid: Jid,
        minion: MinionId,
    },
    ListJobs,
    ReadKeys,
    ReadMinions(Vec<MinionId>),
}

/// News for the front end.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    RunEnded(RunId),
    QueryDone(QueryId),
    /// The outcome of [`Engine::open_job`].
    Opened(Jid, Result<RunId, String>),
    Problem(String),
}

pub struct Engine {
    pub settings: Settings,
    pub fleet: Fleet,
    pub runs: Runs,
    pub events: event_log::EventLog,
    /// The job cache as last listed.
    pub listed: BTreeMap<Jid, Listed>,
    link: Link,
    now: Timestamp,
    last_jid_time: Timestamp,
    last_poll: Timestamp,
    last_check: Timestamp,
    /// Jobs that began since then may have gone unseen.
    unseen_since: Option<Timestamp>,
    queries: BTreeMap<QueryId, Query>,
    queries_made: u64,
    /// Jobs being read from the cache. One that we have no run for yet holds the events that came meanwhile.
    reading: foldhash::HashMap<Jid, cached::Reading>,
    /// Those that the master has yet to answer.
    control_jobs: BTreeMap<Jid, control_job::ControlJob>,
    /// Those sent while we had no bus, and when.
    unheard_control_jobs: Vec<(Jid, Timestamp)>,
    starting: orchestration::Starting,
    stale: ingest::Stale,
    known_pending: BTreeSet<MinionId>,
    effects: Vec<Effect>,
    notices: Vec<Notice>,
}

impl Engine {
    pub fn new(settings: Settings, link: Link, now: Timestamp) -> Self {
        Self {
            events: event_log::EventLog::new(if settings.follow_all { settings.event_log_bytes } else { 0 }),
            settings,
            fleet: Fleet::default(),
            runs: Runs::default(),
            listed: BTreeMap::new(),
            link,
            now,
            last_jid_time: Timestamp::UNIX_EPOCH,
            last_poll: now,
            last_check: now,
            unseen_since: None,
            queries: BTreeMap::new(),
            queries_made: 0,
            reading: foldhash::HashMap::default(),
            control_jobs: BTreeMap::new(),
            unheard_control_jobs: Vec::new(),
            starting: orchestration::Starting::default(),
            stale: ingest::Stale::default(),
            known_pending: BTreeSet::new(),
            effects: Vec::new(),
            notices: Vec::new(),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    pub fn set_time(&mut self, now: Timestamp) {
        self.now = now;
    }

    pub fn link(&self) -> &Link {
        &self.link
    }

    /// Whether time alone can change anything. While it cannot, the session sets no timer.
    pub fn needs_ticks(&self) -> bool {
        self.has_work_open() || self.stale.is_due() || matches!(self.link, Link::Polling(_))
    }

    /// Whether we wait for any minion.
    pub fn has_work_open(&self) -> bool {
        self.runs.active().next().is_some() || self.queries.values().any(|query| !query.is_done())
    }

    pub fn tick(&mut self) {
        self.poll_cache();
        // In a large run somebody falls due at every tick, and each check is a job on the master.
        let is_large = self.runs.active().any(|run| run.tally().of(Phase::Running) >= MANY_RUNNING);
        if !is_large || self.now.as_second() != self.last_check.as_second() {
            self.last_check = self.now;
            self.check_liveness();
        }
        self.request_stale();
        self.settle();
    }

    /// Draws the consequences of what has arrived. Call it once after each batch of input.
    pub fn settle(&mut self) {
        self.fleet.sort();
        self.settle_queries();
        let active: Vec<RunId> = self.runs.active().map(|run| run.id).collect();
        for id in active {
            self.advance_rollout(id);
            if !self.is_half_read(id) && self.runs.close_if_ended(id, self.now) {
                self.notices.push(Notice::RunEnded(id));
                self.runs.evict(self.settings.history_bytes);
            }
        }
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.notices)
    }

    pub fn notify(&mut self, notice: Notice) {
        self.notices.push(notice);
    }

    /// Whether we know that no minion of this master has that id.
    pub fn is_stranger(&self, id: &str) -> bool {
        self.fleet.keys_hidden.is_none() && self.settings.syndic_wait.is_none() && self.fleet.get(id).is_none()
    }

    /// How many minions of `run` stand badly, leaving out the muted ones that were only silent. Those still count in a
    /// report and an exit code.
    pub fn alarms(&self, run: &Run) -> usize {
        let silent = |minion: &&MinionId| run.phase(minion) == Some(Phase::Done(results::Status::NoResponse));
        run.tally().bad() - self.fleet.muted(self.now).filter(silent).count()
    }

    fn can_send(&self) -> bool {
        matches!(self.link, Link::Live | Link::Polling(_))
    }

    /// We choose job ids ourselves, so that each can be written down before it is sent.
    fn new_jid(&mut self) -> Jid {
        let next = self.last_jid_time.saturating_add(Duration::from_micros(1)).unwrap_or(self.now);
        self.last_jid_time = self.now.max(next);
        Jid::at(self.last_jid_time)
    }
}

/// The time from `then` to `now`, or zero if a clock has gone back.
pub fn elapsed(then: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(then).try_into().unwrap_or_default()
}
