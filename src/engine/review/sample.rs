//! One minion of each kind, for a preview that would be too much work on all.

use std::hash::Hash;

use foldhash::HashSet;

use crate::salt::{Grains, MinionId};

/// What state trees most often branch on.
const KIND_GRAINS: [&str; 7] = ["osfinger", "osarch", "saltversion", "role", "roles", "env", "environment"];

/// Minions are alike if they have the same `states`, the same id but for its digits, and the same [`KIND_GRAINS`].
pub fn one_of_each_kind<'a, States: Hash + Eq>(
    minions: &'a [MinionId],
    grains: impl Fn(&MinionId) -> Option<&'a Grains>,
    states: impl Fn(&MinionId) -> States,
) -> Vec<MinionId> {
    let mut seen = HashSet::default();
    let is_first = |minion: &&MinionId| {
        let values = KIND_GRAINS.map(|name| Some(grains(minion)?.find(name)?.bytes()));
        seen.insert((states(minion), minion.replace(char::is_numeric, ""), values))
    };
    minions.iter().filter(is_first).cloned().collect()
}
