//! What the engine lends to a part for one step.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::engine::fleet::Fleet;
use crate::engine::ids::RunId;
use crate::engine::rollout::journal::Entry;
use crate::engine::rollout::steps::StepEntry;
use crate::engine::runs::held::Runs;
use crate::engine::settings::Settings;
use crate::engine::uplink::Uplink;
use crate::salt::{Jid, MinionId};

pub(in crate::engine) struct SharedParts<'a> {
    pub settings: &'a Settings,
    pub fleet: &'a mut Fleet,
    pub runs: &'a mut Runs,
    pub uplink: &'a mut Uplink,
}

impl SharedParts<'_> {
    pub fn now(&self) -> Timestamp {
        self.uplink.now
    }

    /// Adds minions that the master says are to run `jid`.
    pub fn expect(&mut self, id: RunId, jid: &Jid, minions: &[MinionId]) {
        self.runs.expect(id, jid, minions, self.fleet, self.uplink.now);
    }

    pub fn record_step(&mut self, id: RunId, entry: StepEntry) {
        if let Some(run) = self.runs.wake(id) {
            run.take_step(&entry);
            self.uplink.record(id, Entry::Step(entry));
        }
    }

    /// Looks in the job cache for every return that a run still lacks.
    pub fn read_unreturned(&mut self, id: RunId) {
        let slots = self.runs.get(id).into_iter().flat_map(|run| run.slots.values());
        let jids: BTreeSet<&Jid> = slots.filter(|slot| !slot.returned).filter_map(|slot| slot.jid.as_ref()).collect();
        for jid in jids {
            self.uplink.read_job(jid);
        }
    }
}

/// Whether we know that no minion of this master has that id.
pub fn is_unknown_minion(settings: &Settings, fleet: &Fleet, id: &str) -> bool {
    fleet.keys_hidden.is_none() && settings.syndic_wait.is_none() && fleet.get(id).is_none()
}
