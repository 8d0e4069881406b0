//! The rules. Each reads the evidence and adds what it finds.

mod branches;
mod keys;
mod members;
mod mine;
mod minions;
mod past;
mod reactors;
mod switches;
mod unseen;
mod upgrade;

use std::collections::BTreeMap;

use super::diagnosis::Diagnosis;
use super::diagnosis::DiagnosisBuilder;
use super::evidence::Evidence;
use super::members::MemberEvidence;
use crate::salt::MinionId;
use crate::salt::masters::MasterList;

pub fn diagnose(evidence: &Evidence) -> Diagnosis {
    let rules = [
        reactors::missing_files,
        mine::interval,
        mine::empty,
        mine::pillar,
        minions::versions,
        past::modules,
        upgrade::state_modules,
        keys::pending,
        keys::denied,
        keys::shared,
        minions::silent,
        minions::clocks,
        minions::long_jobs,
        past::highstates,
        switches::left_disabled,
        branches::merged,
        unseen::stalled_remotes,
        unseen::unreported_schedules,
    ];
    let mut found = DiagnosisBuilder::default();
    for rule in rules {
        rule(evidence, &mut found);
    }
    found.finish()
}

/// `each` is the name and the evidence of each member that answers.
pub(super) fn diagnose_members<'a>(
    each: impl Iterator<Item = (&'a str, &'a Evidence)>,
    members: &MemberEvidence,
    minions: &[MinionId],
    lists: &BTreeMap<MinionId, MasterList>,
) -> Diagnosis {
    let mut found = DiagnosisBuilder::default();
    for (member, evidence) in each {
        found.add_member(member, diagnose(evidence));
    }
    members::away(members, &mut found);
    members::trees(members, &mut found);
    members::keys(members, minions, lists, &mut found);
    Diagnosis { has_members: true, ..found.finish() }
}
