//! What the engine takes from the master's config and from ours.

use std::time::Duration;

use crate::salt::target::Nodegroups;

#[derive(Debug, Clone)]
pub struct Settings {
    pub user: String,
    pub nodegroups: Nodegroups,
    /// How long a minion may be quiet before we ask whether it still runs the job.
    pub timeout: Duration,
    /// How long it then has to answer.
    pub gather_timeout: Duration,
    /// Set on a master of masters, where minions that it does not know may answer.
    pub syndic_wait: Option<Duration>,
    /// Keep other people's jobs and the event log. A headless command needs only its own run.
    pub follow_all: bool,
    pub progress_minions: usize,
    pub history_bytes: usize,
    pub event_log_bytes: usize,
}
