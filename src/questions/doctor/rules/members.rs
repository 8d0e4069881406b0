//! Where the members of a fleet are away, or differ in their files or keys.

use std::collections::BTreeMap;

use crate::questions::doctor::check::DoctorCheck;
use crate::questions::doctor::diagnosis::DiagnosisBuilder;
use crate::questions::doctor::finding::{FindingKind, Observation};
use crate::questions::doctor::members::{MemberEvidence, Served};
use crate::salt::MinionId;
use crate::salt::masters::MasterList;
use crate::salt::members::MemberSet;

fn on_member(member: &str, seen: Observation) -> Observation {
    Observation::OnMember { member: member.to_owned(), seen: Box::new(seen) }
}

pub(super) fn away(members: &MemberEvidence, found: &mut DiagnosisBuilder) {
    for (member, why) in &members.away {
        found.find(FindingKind::MemberAway).on_master([on_member(member, Observation::Away(why.clone()))]);
    }
    if !members.cut_off.is_empty() {
        found.find(FindingKind::MemberAway).minions.clone_from(&members.cut_off);
    }
}

/// Different commits with the same files are no fault.
pub(super) fn trees(members: &MemberEvidence, found: &mut DiagnosisBuilder) {
    if let Some(why) = &members.unread_tree {
        found.could_not(DoctorCheck::Members, why);
    }
    for (saltenv, served) in &members.served {
        if served.iter().all(|other| other.fingerprint == served[0].fingerprint) {
            continue;
        }
        for Served { member, commit, fingerprint } in served {
            let seen = Observation::Serves { commit: commit.clone(), fingerprint: fingerprint.clone() };
            found.find(FindingKind::TreesDiffer { saltenv: saltenv.clone() }).on_master([on_member(member, seen)]);
        }
    }
}

/// Regions have different minions on purpose. So a key is lacking only where the minion names more masters than hold
/// it, or where its master shares most of its minions with another.
pub(super) fn keys(
    members: &MemberEvidence,
    minions: &[MinionId],
    lists: &BTreeMap<MinionId, MasterList>,
    found: &mut DiagnosisBuilder,
) {
    let membership = &members.membership;
    let partners = partners(members);
    for minion in minions {
        let holders = membership.holders(minion);
        let mut should_hold = holders;
        for holder in holders.iter() {
            should_hold = should_hold.with(partners[holder]);
        }
        let named = lists.get(minion).map_or(0, |list| list.0.len());
        let kind = if membership.is_qualified(minion) && !membership.is_uncompared(minion) {
            FindingKind::KeysDiffer
        } else if should_hold != holders || named > holders.len() && named <= membership.members().len() {
            FindingKind::KeyLacking
        } else {
            continue;
        };
        let names = membership.named(holders).into_iter().map(String::from).collect();
        found.find(kind).on(minion, Observation::AcceptedBy(names));
    }
}

/// For each member, those that hold the keys of more than half of its minions.
fn partners(members: &MemberEvidence) -> Vec<MemberSet> {
    let count = members.membership.members().len();
    let mut shared = vec![vec![0; count]; count];
    for holders in members.membership.all_holders() {
        for member in holders.iter() {
            for other in holders.iter() {
                shared[member][other] += 1;
            }
        }
    }
    let of_member =
        |member: usize| (0..count).filter(|other| 2 * shared[member][*other] > shared[member][member]).collect();
    (0..count).map(of_member).collect()
}
