//! Joins the groups of equal failures that have one fix, and relates those that may have.
//!
//! The groups are taken in a fixed order, those that say most first, and each joins at most one before it. So the result
//! does not depend on the order of the returns, and a failure that says little never ties two others together.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::absence::{PACKAGE, SOMETHING};
use super::cause::{Cause, RelatedCause};
use super::pairs::{Pair, filed_under, looks_under};
use super::troubles::{NO_CONNECTION, NO_SUCH_PATH, Scope};
use super::weights::{ONE_FIX, PERHAPS_ONE_FIX};
use super::words::is_absolute;

/// How many groups are filed under one key. What more than these share is not rare, and the work stays linear.
const MOST_FILED: usize = 8;
/// Only the largest causes are related to others.
const MOST_WITH_RELATED: usize = 200;
const MOST_RELATED: usize = 5;

/// The causes of a run, as far as they differ from its groups.
#[derive(Default)]
pub(super) struct Linked {
    /// Largest first, with related causes after the largest of them.
    pub order: Vec<u64>,
    /// The causes that are several groups, or that have related ones.
    pub changed: HashMap<u64, Cause>,
    /// The groups that have joined another.
    pub absorbed: HashSet<u64>,
}

/// Lower for a group that says more of what is wrong.
fn rank(group: &Cause) -> impl Ord + use<> {
    let reason = group.reason();
    let scope = reason.trouble.as_ref().map_or(Scope::Content, |trouble| trouble.scope);
    let is_loose = reason
        .trouble
        .as_ref()
        .is_none_or(|trouble| [NO_CONNECTION, NO_SUCH_PATH, SOMETHING].contains(&&*trouble.name));
    // A package is missing wherever its server is away, so the server comes first.
    let is_package = reason.trouble.as_ref().is_some_and(|trouble| trouble.name == PACKAGE);
    let lacks_subject = reason.subject.is_empty() && scope != Scope::Machine;
    let is_relative = scope == Scope::Path && !is_absolute(&reason.subject)
        || scope == Scope::Server && !reason.subject.contains(':');
    let says =
        (lacks_subject, reason.known_trouble().is_none(), is_relative, is_package, is_loose, reason.subject.len());
    (says, Reverse((reason.circumstances().into_iter().map(<[u64]>::len).sum::<usize>(), group.score())), group.key)
}

pub(super) fn link(groups: &HashMap<u64, Cause>) -> Linked {
    let mut ranked: Vec<&Cause> = groups.values().collect();
    ranked.sort_by_cached_key(|group| rank(group));
    let (roots, doubts) = find_roots(&ranked);
    let mut linked = Linked::default();
    for (group, &root) in ranked.iter().zip(&roots) {
        let root = ranked[root];
        if root.key != group.key {
            linked.changed.entry(root.key).or_insert_with(|| root.clone()).absorb(group);
            linked.absorbed.insert(group.key);
        }
    }
    let kept = ranked.iter().filter(|group| !linked.absorbed.contains(&group.key));
    let mut causes: Vec<&Cause> = kept.map(|group| linked.changed.get(&group.key).unwrap_or(group)).collect();
    causes.sort_unstable_by_key(|cause| {
        (Reverse((cause.minions.len(), cause.repeats + cause.blocked_count)), &cause.summary, cause.key)
    });
    let by_size: Vec<u64> = causes.iter().map(|cause| cause.key).collect();
    let doubts = doubts.into_iter().map(|pair| pair.map(|at| ranked[roots[at]].key));
    relate(&mut linked, groups, &by_size, doubts);
    linked
}

/// For each group, the first of its cause. And the pairs of groups that may have one fix.
fn find_roots(ranked: &[&Cause]) -> (Vec<usize>, Vec<[usize; 2]>) {
    let mut filed: HashMap<u64, Vec<usize>> = HashMap::default();
    let mut roots: Vec<usize> = Vec::with_capacity(ranked.len());
    let mut doubts = Vec::new();
    for (at, group) in ranked.iter().enumerate() {
        let reason = group.reason();
        let keys = filed_under(reason);
        let sought = looks_under(reason);
        let mut candidates: Vec<usize> =
            keys.iter().chain(&sought).filter_map(|key| filed.get(key)).flatten().copied().collect();
        candidates.sort_unstable();
        candidates.dedup();
        let mut leaders = Vec::new();
        for earlier in candidates {
            let pair =
                Pair::new(ranked[earlier].reason(), reason, || group.minions.is_subset(&ranked[earlier].minions));
            if pair.score() >= ONE_FIX && !pair.is_conflict() {
                leaders.push(roots[earlier]);
            }
            if pair.score() >= PERHAPS_ONE_FIX {
                doubts.push([earlier, at]);
            }
        }
        // A group that fits two causes joins neither.
        let only_leader = leaders.first().filter(|first| leaders.iter().all(|leader| leader == *first));
        roots.push(only_leader.copied().unwrap_or(at));
        for key in keys {
            let fellows = filed.entry(key).or_default();
            if fellows.len() < MOST_FILED && fellows.last() != Some(&at) {
                fellows.push(at);
            }
        }
    }
    (roots, doubts)
}

fn relate(linked: &mut Linked, groups: &HashMap<u64, Cause>, by_size: &[u64], doubts: impl Iterator<Item = [u64; 2]>) {
    let places: HashMap<u64, usize> = by_size.iter().copied().zip(0..MOST_WITH_RELATED).collect();
    let mut related: Vec<BTreeSet<usize>> = vec![BTreeSet::new(); places.len()];
    for pair in doubts {
        if let [Some(&one), Some(&other)] = pair.map(|key| places.get(&key))
            && one != other
            && related[one].len().max(related[other].len()) < MOST_RELATED
        {
            related[one].insert(other);
            related[other].insert(one);
        }
    }
    let mut is_placed = vec![false; related.len()];
    for (place, others) in related.iter().enumerate() {
        let mut waiting = BTreeSet::from([place]);
        while let Some(next) = waiting.pop_first() {
            if !std::mem::replace(&mut is_placed[next], true) {
                linked.order.push(by_size[next]);
                waiting.extend(&related[next]);
            }
        }
        if !others.is_empty() {
            let key = by_size[place];
            let named =
                |&other: &usize| RelatedCause { key: by_size[other], summary: groups[&by_size[other]].summary.clone() };
            linked.changed.entry(key).or_insert_with(|| groups[&key].clone()).related =
                others.iter().map(named).collect();
        }
    }
    linked.order.extend(&by_size[related.len()..]);
}
