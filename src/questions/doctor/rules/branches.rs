//! Highstates that run every branch of a gitfs remote.

use crate::questions::doctor::check::DoctorCheck;
use crate::questions::doctor::diagnosis::DiagnosisBuilder;
use crate::questions::doctor::evidence::Evidence;
use crate::questions::doctor::finding::{FindingKind, Observation};
use crate::salt::text::excerpt;

pub(super) fn merged(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    let Some(branches) = found.needs(DoctorCheck::MergedBranches, &evidence.branches) else { return };
    let Some(asked) = branches.unpinned.first() else { return };
    let finding = if !branches.merged.is_empty() {
        let environments = branches.merged.iter().map(|name| excerpt(name)).collect();
        found.find(FindingKind::BranchesMerged).on(asked, Observation::TakesStatesFrom(environments))
    } else if branches.merges_next_branch {
        found.find(FindingKind::NextBranchMerged)
    } else {
        return;
    };
    finding.on_master([Observation::NoTopEnvironment]);
    finding.minions.extend(branches.unpinned.iter().cloned());
}
