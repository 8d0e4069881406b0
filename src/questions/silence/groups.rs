//! Groups minions by their verdict, and finds what the silent ones share.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use jiff::{SignedDuration, Timestamp};

use super::connections::ConnectionTable;
use super::evidence::{PingOutcome, SilenceEvidence, SilenceGaps};
use super::verdict::{JudgedMinion, SilenceReason, SilenceVerdict};
use crate::engine::Minion;
use crate::engine::triage::in_common;
use crate::salt::{Grains, MinionId};

/// Grains that often say where a machine is, or what it runs. Any other has to stand out statistically.
const TELLING_GRAINS: [&str; 9] =
    ["site", "datacenter", "dc", "location", "region", "zone", "rack", "saltversion", "master"];
/// A trait is worth naming if it is at least this many times as common in the group as in the rest of the fleet.
const LEAST_LIFT: usize = 3;
const MOST_TRAITS: usize = 6;
const TOGETHER: SignedDuration = SignedDuration::from_mins(1);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum SharedTrait {
    Subnet(IpNet),
    Grain {
        name: String,
        value: String,
    },
    /// Their last signs of life fall within the minute that begins here.
    LastSeen(Timestamp),
}

/// Some minions of a group that have a trait in common.
#[derive(Debug, Clone)]
pub struct TraitHolders {
    pub shared: SharedTrait,
    pub minions: Vec<MinionId>,
    /// How many minions of the whole fleet have it, where that is known.
    pub in_fleet: Option<usize>,
}

#[derive(Debug, Clone)]
pub struct SilenceGroup {
    pub reason: SilenceReason,
    /// Sorted by id, and never empty.
    pub minions: Vec<JudgedMinion>,
    /// The most widely shared first.
    pub traits: Vec<TraitHolders>,
}

#[derive(Debug, Clone)]
pub struct SilenceReport {
    pub now: Timestamp,
    /// The largest first, and those that answer last.
    pub groups: Vec<SilenceGroup>,
    pub gaps: SilenceGaps,
}

pub fn explain(evidence: &SilenceEvidence) -> SilenceReport {
    let table = ConnectionTable::new(evidence.peers.as_deref().unwrap_or_default(), evidence.fleet, evidence.host);
    let is_silent = |id: &&MinionId| {
        evidence.signs[*id].ping == Some(PingOutcome::Silent) && evidence.minion(id).is_some_and(|it| it.accepted)
    };
    let silent: Vec<&MinionId> = evidence.signs.keys().filter(|id| evidence.peers.is_some() && is_silent(id)).collect();
    let mut connections = table.attribute(&silent, &evidence.answered);
    let mut by_reason: BTreeMap<SilenceReason, Vec<JudgedMinion>> = BTreeMap::new();
    for (id, signs) in &evidence.signs {
        let verdict = JudgedMinion::new(id, signs, evidence.minion(id), connections.remove(id), &evidence.gaps);
        by_reason.entry(verdict.reason).or_default().push(verdict);
    }
    let group = |(reason, minions): (SilenceReason, Vec<JudgedMinion>)| {
        let is_telling = minions.len() > 1 && reason.verdict() != SilenceVerdict::Up;
        let traits = if is_telling { traits(&minions, evidence.fleet, &table) } else { Vec::new() };
        SilenceGroup { reason, minions, traits }
    };
    let mut groups: Vec<SilenceGroup> = by_reason.into_iter().map(group).collect();
    groups.sort_by_key(|it| (it.reason.verdict() == SilenceVerdict::Up, std::cmp::Reverse(it.minions.len())));
    SilenceReport { now: evidence.now, groups, gaps: evidence.gaps.clone() }
}

fn traits(group: &[JudgedMinion], fleet: &[Minion], table: &ConnectionTable) -> Vec<TraitHolders> {
    let members: BTreeSet<&MinionId> = group.iter().map(|it| &it.id).collect();
    let grains = |is_member: bool| -> Vec<&Grains> {
        fleet.iter().filter(|it| members.contains(&it.id) == is_member).filter_map(|it| it.grains.as_ref()).collect()
    };
    let mut names: BTreeSet<String> = TELLING_GRAINS.map(String::from).into();
    names.extend(in_common(&grains(true), &grains(false)).into_iter().map(|found| found.grain));
    let mut holders: BTreeMap<SharedTrait, (Vec<MinionId>, usize)> = BTreeMap::new();
    for minion in fleet {
        let value = |name: &String| {
            let value = minion.grains.as_ref()?.at(name)?;
            let values = if value.is_list() { value.items().collect() } else { vec![value] };
            let name = name.clone();
            Some(values.into_iter().map(move |it| SharedTrait::Grain { name: name.clone(), value: it.text().into() }))
        };
        let subnets = table.subnets(&minion.id).into_iter().map(SharedTrait::Subnet);
        for shared in subnets.chain(names.iter().filter_map(value).flatten()).collect::<BTreeSet<_>>() {
            let (inside, outside) = holders.entry(shared).or_default();
            if members.contains(&minion.id) { inside.push(minion.id.clone()) } else { *outside += 1 }
        }
    }
    let others = fleet.len().saturating_sub(group.len());
    let stands_out = |inside: usize, outside: usize| {
        inside >= 2.max(group.len() / 5) && others > 0 && inside * others >= LEAST_LIFT * outside * group.len()
    };
    let mut traits: Vec<TraitHolders> = holders
        .into_iter()
        .filter(|(_, (inside, outside))| stands_out(inside.len(), *outside))
        .map(|(shared, (minions, outside))| TraitHolders { shared, in_fleet: Some(minions.len() + outside), minions })
        .chain(fell_together(group))
        .collect();
    traits.sort_by_key(|it| (std::cmp::Reverse(it.minions.len()), it.in_fleet.is_none(), it.in_fleet));
    traits.truncate(MOST_TRAITS);
    traits
}

fn fell_together(group: &[JudgedMinion]) -> Vec<TraitHolders> {
    let mut seen: Vec<(Timestamp, &MinionId)> = group.iter().filter_map(|it| Some((it.last_seen()?, &it.id))).collect();
    seen.sort();
    let mut rest = &seen[..];
    let mut found = Vec::new();
    while let Some((first, _)) = rest.first() {
        let (together, later) = rest.split_at(rest.partition_point(|(time, _)| time.duration_since(*first) < TOGETHER));
        if together.len() >= 2.max(group.len() / 5) {
            let minions: BTreeSet<MinionId> = together.iter().map(|(_, id)| (*id).clone()).collect();
            let shared = SharedTrait::LastSeen(*first);
            found.push(TraitHolders { shared, minions: minions.into_iter().collect(), in_fleet: None });
        }
        rest = later;
    }
    found
}
