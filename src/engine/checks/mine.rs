//! The mine and pillar. Nothing here quotes a value that came from pillar.

use super::report::Draft;
use super::{Check, Evidence, PageRequest, Question, excerpt};
use crate::salt::Value;

const JOB: &str = "__mine_interval";

/// Salt's scheduler passes the setting to Python's `int`.
fn minutes(setting: Value) -> Option<i64> {
    let number = setting.as_f64().map(|number| number as i64);
    setting.as_i64().or(number).or_else(|| setting.as_str()?.trim().parse().ok()).filter(|minutes| *minutes > 0)
}

pub(super) fn interval(evidence: &Evidence, draft: &mut Draft) {
    let check = Check::MineInterval;
    let schedules = draft.answers(check, evidence, Question::Schedule);
    for (question, place) in
        [(Question::ConfiguredInterval, "the minion's config"), (Question::PillarInterval, "pillar")]
    {
        let in_pillar = question == Question::PillarInterval;
        for (minion, setting) in draft.answers(check, evidence, question) {
            // `pillar.raw` answers for an absent key with an empty map.
            if setting.is_map() && !setting.is_truthy() {
                continue;
            }
            // A proxy copies the setting from pillar into its config.
            if !in_pillar && evidence.answer(Question::PillarInterval, minion) == Ok(setting) {
                continue;
            }
            let job = schedules.get(minion).and_then(|schedule| schedule.find(JOB)).map(|job| job.get("minutes"));
            let set =
                if in_pillar { "set in pillar".to_owned() } else { format!("set to {}", excerpt(&setting.text())) };
            let Some(wanted) = minutes(setting) else {
                let summary = format!("mine_interval in {place} is not a number of minutes");
                draft
                    .find(check, summary, "write a whole number with no unit, then restart the minion")
                    .on(minion, set);
                continue;
            };
            if let Some(running) = job.and_then(minutes).filter(|running| *running != wanted) {
                let summary = format!("mine_interval in {place} is not the interval at which the mine really updates");
                let next = match in_pillar {
                    true => {
                        "set it in the minion's config and restart the minion: only a proxy takes it from pillar, as it starts"
                    }
                    false => {
                        "restart the minion, and look for a __mine_interval job in pillar or minion.d/_schedule.conf"
                    }
                };
                draft.find(check, summary, next).on(minion, format!("{set}, but {JOB} runs every {running} minutes"));
            }
        }
    }
}

pub(super) fn empty(evidence: &Evidence, draft: &mut Draft) {
    let check = Check::MineEmpty;
    let configured = draft.answers(check, evidence, Question::MineFunctions);
    let Some(mine) = draft.needs(check, &evidence.mine) else { return };
    for (minion, functions) in configured {
        let names = functions.entries().map(|(name, _)| name.text());
        let lacking: Vec<_> =
            names.filter(|name| !mine.get(minion).is_some_and(|held| held.contains(&**name))).collect();
        if !lacking.is_empty() {
            let is_off = evidence.answer(Question::Schedule, minion).is_ok_and(|schedule| schedule.find(JOB).is_none());
            let why = if is_off { ", and it has no __mine_interval job: see mine_enabled" } else { "" };
            let next = "update the mine; if a function stays empty, run it by itself to see why it fails";
            let finding =
                draft.find(check, "Mine functions are configured, but the master has no data from them", next);
            finding.on(minion, format!("nothing for {}{why}", excerpt(&lacking.join(", "))));
        }
    }
}

/// What failed, from a pillar's `_errors`. What follows a colon or a comma can quote the pillar's source.
pub fn pillar_errors(errors: Value) -> Vec<String> {
    let opening = |error: Value| excerpt(error.text().split([':', ',']).next().unwrap_or_default());
    errors.items().map(opening).collect()
}

pub(super) fn pillar(evidence: &Evidence, draft: &mut Draft) {
    let check = Check::PillarError;
    let held = draft.answers(check, evidence, Question::PillarErrors);
    let fresh = evidence.thresholds.render_pillar.then(|| draft.answers(check, evidence, Question::FreshPillarErrors));
    for minion in &evidence.awake {
        let rendered = match fresh.as_ref().and_then(|fresh| fresh.get(minion)) {
            Some(fresh) => Some(fresh.get("_errors")),
            None => evidence.cached_pillar_errors.get(minion).map(|errors| errors.value()),
        };
        let sources = held.get(minion).copied().into_iter().chain(rendered);
        if let Some(errors) = sources.map(pillar_errors).find(|errors| !errors.is_empty()) {
            let next = "the master's log has the reason; mend the pillar, then refresh it";
            let finding = draft.find(check, "Pillar failed to render, so states and the mine lack their data", next);
            finding.on(minion, errors.join("; "));
            if finding.link.is_none() {
                finding.leads_to(PageRequest::Minion(minion.clone()));
            }
        }
    }
}
