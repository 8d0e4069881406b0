//! What keeps a plan's rollout to the plan: each wave's inputs are read once more just before it is sent.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::input_changes::MinionInputs;
use super::inputs::FleetInputs;
use crate::salt::MinionId;
use crate::salt::inputs::Input;

/// It is kept in the rollout's journal, so it holds one short seal for each minion in place of all its digests.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PlanGuard {
    /// When the inputs were found to be the plan's, and how long the minions took to read them.
    pub checked: Timestamp,
    pub seconds_to_read: u64,
    /// The inputs that render differently each time, by their masked names.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    varying: BTreeSet<Input>,
    seals: BTreeMap<MinionId, Seal>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Seal {
    exact: String,
    timeless: String,
}

impl PlanGuard {
    /// `agreed` are the inputs that were found to be those of `planned`. Both are masked.
    pub fn of(planned: Option<&FleetInputs>, agreed: &FleetInputs, checked: Timestamp, seconds_to_read: u64) -> Self {
        let varying = planned.iter().flat_map(|planned| planned.varying_beyond_the_clock()).cloned().collect();
        let mut guard = Self { checked, seconds_to_read, varying, seals: BTreeMap::new() };
        guard.seals = agreed.each_minion().map(|(minion, own)| (minion.clone(), guard.seal(own))).collect();
        guard
    }

    /// A first wave that follows the plan's own check within a second would gain nothing from another.
    pub fn must_check(&self, wave: &[MinionId], is_first: bool, now: Timestamp) -> bool {
        let is_just_checked = is_first && now.duration_since(self.checked).abs() < SignedDuration::from_secs(1);
        !is_just_checked && !self.guarded(wave).is_empty()
    }

    /// Those of `minions` whose inputs could be compared. The operator has allowed for the others.
    pub fn guarded(&self, minions: &[MinionId]) -> Vec<MinionId> {
        minions.iter().filter(|minion| self.seals.contains_key(*minion)).cloned().collect()
    }

    /// Whether `minion` has shown in `now`, which is masked, that its inputs are still the same.
    pub fn admits(&self, minion: &str, now: &FleetInputs) -> bool {
        let Some(expected) = self.seals.get(minion) else { return true };
        let found = now.of_minion(minion).map(|own| self.seal(own));
        found.is_ok_and(|found| found.exact == expected.exact || found.timeless == expected.timeless)
    }

    fn seal(&self, own: MinionInputs) -> Seal {
        let mut exact = Sha256::new();
        let mut timeless = Sha256::new();
        for (listed, digest) in own.listed().zip(own.digests) {
            if !self.varying.contains(&listed.input) {
                exact.update(digest.exact.map_or(0, u64::from).to_be_bytes());
                timeless.update(digest.timeless.map_or(0, u64::from).to_be_bytes());
            }
        }
        let [exact, timeless] = [exact, timeless].map(|hasher| hex::encode(&hasher.finalize()[..8]));
        Seal { exact, timeless }
    }
}
