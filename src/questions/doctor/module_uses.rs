//! The state modules that the tree calls and that Salt 3008 does not ship, with the minions that call them.

use std::collections::{BTreeMap, BTreeSet};

use super::earlier_runs::EarlierRuns;
use crate::salt::MinionId;
use crate::salt::state_modules::is_shipped;

/// Each module with the names of the SLS files that call it.
type SlsByModule = BTreeMap<String, BTreeSet<String>>;

#[derive(Debug, Clone, Default)]
pub struct ModuleEvidence {
    pub in_tree: SlsByModule,
    /// What each minion's highstate calls, and what the SLS files that it lately ran do.
    pub by_minion: BTreeMap<MinionId, SlsByModule>,
    /// The major number of each minion's Salt, by its cached grains.
    pub releases: BTreeMap<MinionId, u32>,
    /// The modules that load on the minions that were asked.
    pub loaded: BTreeMap<MinionId, BTreeSet<String>>,
}

impl ModuleEvidence {
    /// An SLS that is applied by name is in no highstate, but its runs show who gets it.
    pub fn add_recent_runs(&mut self, past: &EarlierRuns) {
        for (minion, uses) in &mut self.by_minion {
            let titles = past.latest.get(minion).into_iter().flat_map(BTreeMap::keys);
            for sls in titles.flat_map(|title| title.split(',')) {
                for (module, _) in self.in_tree.iter().filter(|(_, names)| names.contains(sls)) {
                    uses.entry(module.clone()).or_default().insert(sls.to_owned());
                }
            }
        }
    }

    /// Each minion, module and set of SLS files, with the minion's release.
    pub(super) fn uses(&self) -> impl Iterator<Item = (&MinionId, &String, &BTreeSet<String>, u32)> {
        let known = self.by_minion.iter().filter_map(|(id, uses)| Some((id, uses, *self.releases.get(id)?)));
        known.flat_map(|(id, uses, release)| uses.iter().map(move |(module, sls)| (id, module, sls, release)))
    }

    /// The uses of a module that the minion's own Salt does not ship.
    pub fn unshipped(&self) -> impl Iterator<Item = (&MinionId, &String, &BTreeSet<String>, u32)> {
        self.uses().filter(|(_, module, _, release)| !is_shipped(module, *release))
    }
}
