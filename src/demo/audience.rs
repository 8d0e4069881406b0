//! Whom a target reaches, and whom the master expects it to.

use super::folder::NODEGROUPS;
use super::world::World;
use crate::salt::target::{Nodegroups, Subject, Target, Verdict};
use crate::salt::{Data, Value};

#[derive(Default)]
pub struct Audience {
    /// Whom the master expects, going by its cache. Like Salt's, it expects those of whom it has nothing cached.
    pub expected: Vec<usize>,
    /// Who really matches.
    pub matched: Vec<usize>,
    pub missing: Vec<String>,
}

pub fn audience(world: &World, target: Value, target_type: &str) -> Audience {
    let fleet = &world.fleet;
    let accepted = |id: &str| fleet.find(id).filter(|&index| fleet[index].accepted);
    let mut audience = Audience::default();
    if target_type == "list" && target.is_list() {
        for id in target.strings() {
            match accepted(&id) {
                Some(index) => audience.expected.push(index),
                None => audience.missing.push(id.into_owned()),
            }
        }
        audience.expected.sort_unstable();
        audience.expected.dedup();
        audience.matched.clone_from(&audience.expected);
        return audience;
    }
    let nodegroups: Nodegroups = NODEGROUPS.iter().map(|(name, target)| (name.to_string(), Data::of(target))).collect();
    let Some(Ok(matcher)) = Target::from_wire(target, target_type).map(|it| it.compile(&nodegroups)) else {
        return audience;
    };
    audience.missing = matcher.named_ids().into_iter().filter(|id| accepted(id).is_none()).map(String::from).collect();
    for (index, minion) in fleet.iter().enumerate().filter(|(_, minion)| minion.accepted) {
        let subject = Subject { id: &minion.id, grains: Some(&minion.grains), pillar: Some(&minion.pillar) };
        let matches = matcher.matches(subject) == Verdict::Yes;
        if matches {
            audience.matched.push(index);
        }
        if matches
            || !minion.cached && matcher.matches(Subject { grains: None, pillar: None, ..subject }) != Verdict::No
        {
            audience.expected.push(index);
        }
    }
    audience
}
