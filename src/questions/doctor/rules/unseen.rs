//! What fails with no failed job to show it: a git remote that is not fetched, and a schedule that does not report.

use crate::questions::doctor::check::DoctorCheck;
use crate::questions::doctor::diagnosis::DiagnosisBuilder;
use crate::questions::doctor::evidence::Evidence;
use crate::questions::doctor::finding::{FindingKind, Observation};
use crate::questions::doctor::git_fetches::Stall;
use crate::questions::probe::Probe;
use crate::salt::schedule::UnreportedJob;

pub(super) fn stalled_remotes(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    for remote in found.needs(DoctorCheck::GitfsStalled, &evidence.stalled_remotes).into_iter().flatten() {
        let kind = match remote.stall {
            Stall::Locked { .. } => FindingKind::RemoteLocked,
            Stall::FetchFails(_) => FindingKind::RemoteUnfetchable,
            Stall::Overdue => FindingKind::RemoteOverdue,
        };
        found.find(kind).on_master([Observation::Stalled(remote.clone())]);
    }
}

pub(super) fn unreported_schedules(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    for (minion, schedule) in found.answers(DoctorCheck::UnreportedSchedule, evidence, Probe::Schedule) {
        for job in UnreportedJob::all_in(schedule) {
            found.find(FindingKind::ScheduleUnreported).on(minion, Observation::Unreported(job));
        }
    }
}
