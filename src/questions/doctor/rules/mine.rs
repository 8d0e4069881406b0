//! The mine and pillar. Nothing here quotes a value that came from pillar.

use crate::questions::doctor::check::DoctorCheck;
use crate::questions::doctor::diagnosis::DiagnosisBuilder;
use crate::questions::doctor::evidence::Evidence;
use crate::questions::doctor::finding::{FindingKind, Observation, SettingPlace};
use crate::questions::probe::{Probe, pillar_errors};
use crate::salt::Value;
use crate::salt::text::excerpt;

/// The hidden scheduled job that updates the mine.
const JOB: &str = "__mine_interval";

/// Salt's scheduler passes the setting to Python's `int`.
fn minutes(setting: Value) -> Option<i64> {
    let number = setting.as_f64().map(|number| number as i64);
    setting.as_i64().or(number).or_else(|| setting.as_str()?.trim().parse().ok()).filter(|minutes| *minutes > 0)
}

pub(super) fn interval(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    let check = DoctorCheck::MineInterval;
    let schedules = found.answers(check, evidence, Probe::Schedule);
    for (probe, place) in
        [(Probe::ConfiguredInterval, SettingPlace::MinionConfig), (Probe::PillarInterval, SettingPlace::Pillar)]
    {
        let in_config = place == SettingPlace::MinionConfig;
        for (minion, setting) in found.answers(check, evidence, probe) {
            // `pillar.raw` answers for an absent key with an empty map.
            if setting.is_map() && !setting.is_truthy() {
                continue;
            }
            // A proxy copies the setting from pillar into its config.
            if in_config && evidence.answer(Probe::PillarInterval, minion) == Ok(setting) {
                continue;
            }
            let job = schedules.get(minion).and_then(|schedule| schedule.find(JOB)).map(|job| job.get("minutes"));
            let (kind, running) = match (minutes(setting), job.and_then(minutes)) {
                (None, _) => (FindingKind::MineIntervalInvalid(place), None),
                (Some(wanted), Some(running)) if wanted != running => {
                    (FindingKind::MineIntervalIgnored(place), Some(running))
                }
                _ => continue,
            };
            let setting = in_config.then(|| excerpt(&setting.text()));
            found.find(kind).on(minion, Observation::MineInterval { setting, running });
        }
    }
}

pub(super) fn empty(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    let configured = found.answers(DoctorCheck::MineEmpty, evidence, Probe::MineFunctions);
    let Some(mine) = found.needs(DoctorCheck::MineEmpty, &evidence.mine) else { return };
    for (minion, functions) in configured {
        let names = functions.entries().map(|(name, _)| name.text().into_owned());
        let functions: Vec<_> =
            names.filter(|name| !mine.get(minion).is_some_and(|held| held.contains(name))).collect();
        if !functions.is_empty() {
            let has_no_job = evidence.answer(Probe::Schedule, minion).is_ok_and(|jobs| jobs.find(JOB).is_none());
            found.find(FindingKind::MineEmpty).on(minion, Observation::MineLacks { functions, has_no_job });
        }
    }
}

pub(super) fn pillar(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    let check = DoctorCheck::PillarError;
    let held = found.answers(check, evidence, Probe::PillarErrors);
    let fresh = evidence.thresholds.render_pillar.then(|| found.answers(check, evidence, Probe::FreshPillarErrors));
    for minion in &evidence.awake {
        let rendered = match fresh.as_ref().and_then(|fresh| fresh.get(minion)) {
            Some(fresh) => Some(fresh.get("_errors")),
            None => evidence.cached_pillar_errors.get(minion).map(|errors| errors.value()),
        };
        let sources = held.get(minion).copied().into_iter().chain(rendered);
        if let Some(errors) = sources.map(pillar_errors).find(|errors| !errors.is_empty()) {
            found.find(FindingKind::PillarFailed).on(minion, Observation::PillarErrors(errors));
        }
    }
}
