//! Finds the state modules that the tree calls and that a minion's Salt lacks, or that 3008 would.

use std::collections::{BTreeMap, BTreeSet};

use super::evidence::Evidence;
use super::module_uses::ModuleEvidence;
use crate::questions::versions::version_order;
use crate::salt::state_modules::{SLIM_RELEASE, is_shipped};
use crate::salt::{Call, Grains, MinionId};
use crate::session::{Context, Gap, Gathered, good_value};
use crate::tree::{MinionFacts, Trees};
use crate::worker::blocking;

const LIST: &str = "sys.list_state_modules";

/// A tree that calls only modules which 3008 ships costs one pass over its files, and no job.
pub async fn gather(context: &Context, evidence: &Evidence, minions: &[MinionId]) -> Gathered<ModuleEvidence> {
    if !context.is_on_master() {
        return Err(Gap::PathOnMaster("the state tree".to_owned()));
    }
    let mut in_tree = context.with_trees(Trees::state_modules).await.map_err(Gap::request)?;
    in_tree.retain(|module, _| !is_shipped(module, SLIM_RELEASE));
    let mut found = ModuleEvidence { in_tree, ..ModuleEvidence::default() };
    if found.in_tree.is_empty() {
        return Ok(found);
    }
    // Pillars are large, so only a few are held at a time.
    for minions in minions.chunks(context.setup.config.limits.at_once.max(1)) {
        let cached = context.gate.cached_minions(minions).await?;
        let pillars = context.gate.cached_pillars(minions).await.unwrap_or_default();
        let mut pillars: BTreeMap<MinionId, _> = pillars.into_iter().collect();
        let mut all_facts = Vec::new();
        for minion in cached {
            let version = minion.grains.as_ref().and_then(|grains| grains.find("saltversion"));
            let release = version.and_then(|version| version_order(&version.text()).first().copied());
            found.releases.extend(release.map(|release| (minion.id.clone(), release)));
            let pillar = pillars.remove(&minion.id).flatten().map(|pillar| Grains::new(pillar.value()));
            let id = minion.id.to_string();
            let nodegroups = context.gate.info().nodegroups.clone();
            all_facts.push(MinionFacts { id, nodegroups, grains: minion.grains, pillar, ..MinionFacts::default() });
        }
        let trees = context.trees();
        let wanted = found.in_tree.clone();
        let of_minion = move |facts: MinionFacts| {
            let mut uses = trees.state_modules_of(&facts);
            uses.retain(|module, _| wanted.contains_key(module));
            (MinionId::new(facts.id), uses)
        };
        found.by_minion.extend(blocking(move || all_facts.into_iter().map(of_minion).collect::<Vec<_>>()).await);
    }
    if let Ok(past) = &evidence.past {
        found.add_recent_runs(past);
    }

    // An extension may supply what Salt does not ship, and only the minion can tell.
    let suspects: BTreeSet<&MinionId> = found.unshipped().map(|(minion, ..)| minion).collect();
    let suspects: Vec<MinionId> = evidence.awake.iter().filter(|id| suspects.contains(id)).cloned().collect();
    for (id, answer) in context.ask(&suspects, &Call::new(LIST)).await.unwrap_or_default().returns {
        let names = good_value(LIST, &answer).ok().filter(|names| names.is_list());
        found.loaded.extend(names.map(|names| (id, names.strings().map(String::from).collect())));
    }
    Ok(found)
}
