//! Keys and grains that the master has said are changed, and that we have yet to read again.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use crate::engine::time::elapsed;
use crate::salt::MinionId;

/// Keys and cached grains change in bursts, which one read can cover.
const DELAY: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub struct FleetRefresh {
    since: Option<Timestamp>,
    keys: bool,
    minions: BTreeSet<MinionId>,
    /// Pending keys that we know of. Such a minion asks again every few seconds, which is no news.
    pub known_pending: BTreeSet<MinionId>,
}

impl FleetRefresh {
    pub fn is_waiting(&self) -> bool {
        self.since.is_some()
    }

    pub fn keys_changed(&mut self, now: Timestamp) {
        self.keys = true;
        self.since.get_or_insert(now);
    }

    pub fn minion_changed(&mut self, minion: MinionId, now: Timestamp) {
        self.minions.insert(minion);
        self.since.get_or_insert(now);
    }

    /// Whether to read the keys now, and which minions' grains.
    pub fn take_due(&mut self, now: Timestamp) -> (bool, Vec<MinionId>) {
        if self.since.take_if(|since| elapsed(*since, now) >= DELAY).is_none() {
            return (false, Vec::new());
        }
        (std::mem::take(&mut self.keys), std::mem::take(&mut self.minions).into_iter().collect())
    }
}
