//! A run's minions without the master. A runner's own result has a row too, and the master is no minion.

use super::orchestration::MASTER;
use super::run::{Run, Slot};
use crate::engine::phase::Tally;
use crate::salt::MinionId;

impl Run {
    /// The id of the row that holds a runner's own result.
    pub fn master_row(&self) -> Option<&str> {
        let id = self.master.as_deref().or(self.is_runner().then_some(MASTER))?;
        self.slots.contains_key(id).then_some(id)
    }

    /// By id.
    pub fn minion_slots(&self) -> impl Iterator<Item = (&MinionId, &Slot)> {
        let master = self.master_row();
        self.slots.iter().filter(move |(id, _)| master != Some(&***id))
    }

    pub fn minion_tally(&self) -> Tally {
        let mut tally = self.tally();
        if let Some(phase) = self.master_row().and_then(|master| self.phase(master)) {
            tally.remove(phase);
        }
        tally
    }
}
