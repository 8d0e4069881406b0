//! How a wave is addressed, so that it reaches its minions and nobody else.
//!
//! On Salt 3008, a state run whose list names a resource also runs on the minion that manages that resource. Only an
//! exact id or a compound of `T@` terms spares that minion.

use crate::engine::fleet::Fleet;
use crate::salt::target::WireTarget;
use crate::salt::{Call, Data, MinionId};

/// One job of a wave.
pub struct Address {
    pub member: Option<usize>,
    pub target: WireTarget,
    pub minions: Vec<MinionId>,
}

/// The jobs that carry `call` to `wave`. Each minion is in exactly one of them.
pub fn jobs(wave: Vec<MinionId>, call: &Call, fleet: &Fleet) -> Vec<Address> {
    let mut all = Vec::new();
    for (member, minions) in fleet.routes.once_each(wave) {
        for (target, minions) in jobs_of_master(minions, call, fleet) {
            all.push(Address { member, target, minions });
        }
    }
    all
}

/// A list for the minions, and other jobs for any resources.
fn jobs_of_master(wave: Vec<MinionId>, call: &Call, fleet: &Fleet) -> Vec<(WireTarget, Vec<MinionId>)> {
    let mut listed = Vec::new();
    let mut typed = Vec::new();
    let mut alone = Vec::new();
    // Without the keys we cannot tell a resource from a minion, but an exact id is right for both.
    let may_be_resource = fleet.keys_hidden.is_some() && wave.len() == 1;
    for id in wave {
        match fleet.get(&id).and_then(|known| known.resource.as_ref()) {
            _ if !call.runs_states() || !is_literal(&id) => listed.push(id),
            Some(resource) => match resource.kind.as_ref().filter(|kind| is_literal(kind)) {
                Some(kind) => typed.push((format!("T@{kind}:{id}"), id)),
                None => alone.push(id),
            },
            None if may_be_resource => alone.push(id),
            None => listed.push(id),
        }
    }
    let (terms, typed): (Vec<String>, Vec<MinionId>) = typed.into_iter().unzip();
    let compound = WireTarget { target: Data::of(&terms.join(" or ")), kind: "compound" };
    let mut jobs = vec![(WireTarget::list(&listed), listed), (compound, typed)];
    jobs.extend(alone.into_iter().map(|id| (WireTarget { target: Data::of(&id), kind: "glob" }, vec![id])));
    jobs.retain(|(_, minions)| !minions.is_empty());
    jobs
}

/// A resource that `call` could reach only together with its minion, as its id would be read as a pattern.
pub fn unreachable_resource<'a>(minions: &'a [MinionId], call: &Call, fleet: &Fleet) -> Option<&'a MinionId> {
    let is_resource = |id: &MinionId| fleet.get(id).is_some_and(|known| known.resource.is_some());
    if !call.runs_states() {
        return None;
    }
    minions.iter().find(|id| !is_literal(id) && is_resource(id))
}

fn is_literal(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || "-_.:".contains(letter))
}
