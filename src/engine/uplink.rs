//! The state of the connection to the master, and the requests that are under way.

use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;

use super::cleared::ClearedCall;
use super::ids::{QueryId, RunId};
use super::link::Link;
use super::rollout::journal::Entry;
use crate::salt::target::WireTarget;
use crate::salt::{Call, Event, Jid, MinionId, Return};

const MOST_HELD_EVENTS: usize = 100_000;

/// One publish.
#[derive(Debug, Clone)]
pub struct Order {
    pub jid: Jid,
    /// Where there are several masters, the one that it goes through.
    pub member: Option<usize>,
    pub target: WireTarget,
    pub call: ClearedCall,
    /// The run whose journal must hold this job before it goes.
    pub journal: Option<RunId>,
}

/// The master's answer to a publish.
#[derive(Debug, Clone)]
pub enum Sent {
    /// It has no job id where nothing matched.
    Accepted {
        jid: Option<Jid>,
        minions: Vec<MinionId>,
        missing: Vec<MinionId>,
    },
    /// The master or our own gate said no.
    Refused(String),
    Unreachable(String),
    /// It may have arrived, so it is never sent again.
    Unknown(String),
}

/// Work for the session.
#[derive(Debug)]
pub enum Effect {
    Publish(Order),
    StartRunner(ClearedCall),
    CallWheel(ClearedCall),
    /// An entry for a run's journal. It comes before the publish that it announces.
    Record(RunId, Entry),
    /// `except` are the minions whose returns we already have.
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
    /// The outcome of opening a job by its id.
    Opened(Jid, Result<RunId, OpenError>),
    Problem(String),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    #[error("job {0} is not in the master's job cache, which keeps a day by default")]
    NotInCache(Jid),
    /// The error of the master, or of its files.
    #[error("{0}")]
    Unreadable(String),
}

/// A read of one job from the job cache that has not ended yet.
#[derive(Debug, Default)]
pub(super) struct CacheRead {
    /// The front end is waiting for this job to open.
    pub is_opening: bool,
    /// The job was asked for again meanwhile, and this read may be too old for that.
    pub must_repeat: bool,
    /// Progress events that came before we knew what the job is.
    pub held_events: Vec<Event>,
    /// The job and its first returns have come.
    pub has_begun: bool,
    pub call: Option<Call>,
    /// Minions that this read added to the run.
    pub added: Vec<MinionId>,
    /// A runner's return as the bus trimmed it, in case the cache has nothing better.
    pub trimmed: Option<Return>,
}

pub(super) struct Uplink {
    pub now: Timestamp,
    pub link: Link,
    pub reads: HashMap<Jid, CacheRead>,
    pub effects: Vec<Effect>,
    pub notices: Vec<Notice>,
    last_jid_time: Timestamp,
}

impl Uplink {
    pub fn new(link: Link, now: Timestamp) -> Self {
        let (reads, effects, notices) = Default::default();
        Self { now, link, reads, effects, notices, last_jid_time: Timestamp::UNIX_EPOCH }
    }

    pub fn can_send(&self) -> bool {
        matches!(self.link, Link::Live | Link::Polling(_))
    }

    pub fn is_offline(&self) -> bool {
        self.link == Link::Offline
    }

    /// We choose job ids ourselves, so that each can be written down before it is sent.
    pub fn new_jid(&mut self) -> Jid {
        let next = self.last_jid_time.saturating_add(Duration::from_micros(1)).unwrap_or(self.now);
        self.last_jid_time = self.now.max(next);
        Jid::at(self.last_jid_time)
    }

    /// Publishes a job that needs no journal, and gives its id.
    pub fn publish(&mut self, member: Option<usize>, target: WireTarget, call: ClearedCall) -> Jid {
        let jid = self.new_jid();
        self.effects.push(Effect::Publish(Order { jid: jid.clone(), member, target, call, journal: None }));
        jid
    }

    pub fn record(&mut self, run: RunId, entry: Entry) {
        self.effects.push(Effect::Record(run, entry));
    }

    pub fn is_lost(&self) -> bool {
        matches!(self.link, Link::Lost { .. })
    }

    pub fn is_reading(&self, jid: &str) -> bool {
        self.reads.contains_key(jid)
    }

    /// Starts a read of the job, or has the one under way repeated when it ends.
    pub fn read_job(&mut self, jid: &Jid) -> &mut CacheRead {
        let is_under_way = self.is_reading(jid);
        if !is_under_way {
            self.effects.push(Effect::ReadJob { jid: jid.clone(), except: Vec::new() });
        }
        let read = self.reads.entry(jid.clone()).or_default();
        read.must_repeat |= is_under_way && self.link == Link::Live;
        read
    }

    /// Keeps a progress event of a job that began before we did, until the cache has said what that job is.
    pub fn hold_until_known(&mut self, jid: &str, event: &Event) {
        if !self.is_reading(jid) {
            self.read_job(&Jid::new(jid));
        }
        if let Some(read) = self.reads.get_mut(jid).filter(|read| read.held_events.len() < MOST_HELD_EVENTS) {
            read.held_events.push(event.detached());
        }
    }
}
