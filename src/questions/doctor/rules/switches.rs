//! What was disabled and not enabled again.

use crate::questions::doctor::check::DoctorCheck;
use crate::questions::doctor::diagnosis::DiagnosisBuilder;
use crate::questions::doctor::evidence::Evidence;
use crate::questions::doctor::finding::{FindingKind, Observation};
use crate::questions::probe::{Probe, is_off};

pub(super) fn left_disabled(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    let check = DoctorCheck::LeftDisabled;
    for minion in &evidence.blacked_out {
        found.find(FindingKind::Blackout).on(minion, Observation::RefusedQuestions);
    }
    for (minion, grains) in found.answers(check, evidence, Probe::Grains) {
        let names: Vec<_> = grains.get("state_runs_disabled").strings().map(String::from).collect();
        if !names.is_empty() {
            found.find(FindingKind::StatesDisabled).on(minion, Observation::Disabled { all: false, names });
        }
    }
    for (probe, kind) in
        [(Probe::Schedule, FindingKind::ScheduleDisabled), (Probe::Beacons, FindingKind::BeaconsDisabled)]
    {
        for (minion, members) in found.answers(check, evidence, probe) {
            let disabled = members.entries().filter(|(_, settings)| is_off(*settings));
            let all = is_off(members);
            let names = Vec::from_iter(disabled.map(|(name, _)| name.text().into_owned()));
            if all || !names.is_empty() {
                found.find(kind.clone()).on(minion, Observation::Disabled { all, names });
            }
        }
    }
}
