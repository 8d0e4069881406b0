//! Everything that is known of why minions answer or not. Where a part could not be gathered, it holds the reason.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::engine::{Minion, Mute};
use crate::questions::keys::KeyState;
use crate::questions::log_file::LogEntry;
use crate::salt::peers::Peer;
use crate::salt::running::RunningJob;
use crate::salt::{Event, Jid, MinionId};
use crate::session::Gap;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PingOutcome {
    Answered,
    /// It answered, to say that it is in blackout.
    Refused,
    Silent,
}

/// One `salt/auth` event.
#[derive(Debug, Clone)]
pub struct Authentication {
    pub time: Timestamp,
    pub is_accepted: bool,
}

impl Authentication {
    pub fn of(event: &Event, time: Timestamp) -> Option<(MinionId, Self)> {
        let id = (event.tag() == "salt/auth").then(|| event.data.get("id").as_str())??;
        Some((MinionId::new(id), Self { time, is_accepted: event.data.get("act").text() == "accept" }))
    }
}

/// What the job cache shows of one minion.
#[derive(Debug, Clone, Default)]
pub struct JobsAnswered {
    pub last_returned: Option<Jid>,
    /// The first job that it was sent after that.
    pub first_missed: Option<Jid>,
}

#[derive(Debug, Clone, Default)]
pub struct MinionSigns {
    /// Each folder that holds a key of this id, with when that was written if we can see the file.
    pub keys: BTreeMap<KeyState, Option<Timestamp>>,
    /// None where it was not pinged.
    pub ping: Option<PingOutcome>,
    pub running: Vec<RunningJob>,
    pub jobs: JobsAnswered,
    pub authentication: Option<Authentication>,
    /// The latest entries of the master's log that name it.
    pub logged: Vec<LogEntry>,
    pub mute: Option<Mute>,
}

pub struct SilenceEvidence<'a> {
    pub now: Timestamp,
    /// The name of the master's machine.
    pub host: &'a str,
    /// Sorted by id.
    pub fleet: &'a [Minion],
    /// The minions that were asked about.
    pub signs: BTreeMap<MinionId, MinionSigns>,
    /// Every minion that answered the ping, also among those that were pinged only to account for connections.
    pub answered: BTreeSet<MinionId>,
    /// None where `gaps` says why.
    pub peers: Option<Vec<Peer>>,
    pub gaps: SilenceGaps,
}

/// Why each kind of evidence is missing, where it is.
#[derive(Debug, Clone, Default)]
pub struct SilenceGaps {
    pub ping: Option<Gap>,
    pub keys: Option<Gap>,
    pub connections: Option<Gap>,
    pub job_cache: Option<Gap>,
    pub log: Option<Gap>,
}

impl SilenceEvidence<'_> {
    pub(super) fn minion(&self, id: &MinionId) -> Option<&Minion> {
        self.fleet.get(self.fleet.binary_search_by(|minion| minion.id.cmp(id)).ok()?)
    }
}
