//! What was switched off and not on again.

use super::report::Draft;
use super::{Check, Evidence, Question, excerpt};
use crate::salt::Value;

/// Whether a schedule, a set of beacons, or one of their members is disabled. A beacon's settings are a list of maps.
pub fn is_off(settings: Value) -> bool {
    std::iter::once(settings).chain(settings.items()).any(|part| part.get("enabled").as_bool() == Some(false))
}

/// The names of the disabled members of a schedule or a set of beacons.
fn switched_off(all: Value) -> Vec<String> {
    all.entries().filter(|(_, settings)| is_off(*settings)).map(|(name, _)| name.text().into_owned()).collect()
}

pub(super) fn left_disabled(evidence: &Evidence, draft: &mut Draft) {
    let check = Check::LeftDisabled;
    for minion in &evidence.blacked_out {
        let next = "remove minion_blackout from its pillar or grains, then refresh its pillar";
        let finding = draft.find(check, "Minions are in blackout, and refuse almost every job", next);
        finding.on(minion, "it refused our questions too, so the other checks leave it out");
    }
    for (minion, grains) in draft.answers(check, evidence, Question::Grains) {
        let states: Vec<_> = grains.get("state_runs_disabled").strings().collect();
        if !states.is_empty() {
            let next = "once the reason has passed, run state.enable with the same names";
            draft.find(check, "State runs are disabled", next).on(minion, excerpt(&states.join(", ")));
        }
    }
    for (question, summary, whole, next) in [
        (
            Question::Schedule,
            "Scheduled jobs are disabled",
            "the whole schedule",
            "schedule.enable or schedule.enable_job",
        ),
        (Question::Beacons, "Beacons are disabled", "all beacons", "beacons.enable or beacons.enable_beacon"),
    ] {
        for (minion, all) in draft.answers(check, evidence, question) {
            let off: Vec<String> = is_off(all).then(|| whole.to_owned()).into_iter().chain(switched_off(all)).collect();
            if !off.is_empty() {
                let next = format!("once the reason has passed, run {next}");
                draft.find(check, summary, &next).on(minion, excerpt(&off.join(", ")));
            }
        }
    }
}
