//! A run as it stood at one moment, for a pass over all its rows on another thread.

use std::sync::Arc;

use jiff::Timestamp;

use super::run::Run;
use crate::engine::results::{Results, Status};
use crate::salt::members::Membership;
use crate::salt::{Call, Jid, MinionId};

/// Taking one costs a pointer for each minion: the rows and their texts are shared with the run.
pub struct Snapshot {
    pub call: Option<Call>,
    /// The run's first.
    pub jid: Option<Jid>,
    pub started: Option<Timestamp>,
    /// Without its causes and plans.
    pub results: Results,
    pub membership: Arc<Membership>,
    statuses: Vec<(MinionId, Status)>,
}

impl Snapshot {
    pub fn of(run: &Run) -> Self {
        Self {
            call: run.call.clone(),
            jid: run.jids.first().cloned(),
            started: run.started,
            results: run.results.snapshot(),
            membership: Arc::clone(&run.membership),
            statuses: run.statuses().map(|(minion, status)| (minion.clone(), status)).collect(),
        }
    }

    /// As [`Run::statuses`].
    pub fn statuses(&self) -> impl Iterator<Item = (&MinionId, Status)> {
        self.statuses.iter().map(|(minion, status)| (minion, *status))
    }
}
