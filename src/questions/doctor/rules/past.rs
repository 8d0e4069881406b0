//! What earlier state runs say: which minions have drifted, and which modules no longer load.

use std::collections::BTreeMap;

use crate::engine::elapsed;
use crate::engine::results::Status;
use crate::history::RecentRun;
use crate::questions::doctor::check::DoctorCheck;
use crate::questions::doctor::diagnosis::DiagnosisBuilder;
use crate::questions::doctor::diagnosis::DoctorNote;
use crate::questions::doctor::earlier_runs::{EarlierRuns, is_in_order, unavailable_modules};
use crate::questions::doctor::evidence::Evidence;
use crate::questions::doctor::finding::{FindingKind, Observation};
use crate::salt::text::excerpt;

pub(super) fn modules(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    let check = DoctorCheck::ModuleUnavailable;
    let Some(past) = found.needs(check, &evidence.past) else { return };
    if let Some(why) = &past.cut_short {
        found.could_not(check, why);
    }
    for minion in &evidence.awake {
        for result in past.latest.get(minion).into_iter().flat_map(BTreeMap::values) {
            for (module, reason) in &unavailable_modules(result) {
                let salt_version = evidence.salt_version(minion);
                let finding = found.find(FindingKind::ModuleUnavailable { module: module.clone(), salt_version });
                let seen = Observation::ModuleError { reason: reason.clone(), run_title: excerpt(&result.title) };
                finding.on(minion, seen).job = Some(result.jid.clone());
            }
        }
    }
}

pub(super) fn highstates(evidence: &Evidence, found: &mut DiagnosisBuilder) {
    let check = DoctorCheck::StaleHighstate;
    let limit = evidence.thresholds.stale_highstate;
    let Some(past) = found.needs(check, &evidence.past) else { return };
    let age = |run: &RecentRun| elapsed(run.time, evidence.now);
    let has_unapplied_changes = |run: &&RecentRun| run.preview && run.status == Status::Changed;
    // Where few minions run highstates, as on a new master, a minion without one is nothing odd.
    let most_have_one = past.last_in_order.values().filter(|run| age(run) <= limit).count() * 2 > past.fleet_size;
    let mut unrecorded = 0;
    for minion in &evidence.awake {
        let latest = past.latest.get(minion).and_then(|runs| runs.get(EarlierRuns::HIGHSTATE));
        let good = past.last_in_order.get(minion).map(age);
        if let Some(run) = latest.filter(has_unapplied_changes) {
            let seen = Observation::Previewed { jid: run.jid.clone(), age: age(run) };
            found.find(FindingKind::PreviewNotApplied).on(minion, seen).job = Some(run.jid.clone());
        } else if good.is_some_and(|age| age <= limit) {
            continue;
        } else if let Some(why) = &past.cut_short {
            found.could_not(check, why);
        } else if latest.is_none() && !most_have_one {
            unrecorded += 1;
        } else {
            let failed = latest.filter(|run| !is_in_order(run)).map(age);
            let finding = found.find(FindingKind::NoGoodHighstate { limit });
            finding.on(minion, Observation::Highstates { failed, good });
            finding.job = finding.job.take().or(latest.map(|run| run.jid.clone()));
        }
    }
    if unrecorded > 0 {
        found.notes.push(DoctorNote::NoHighstateOnRecord { minions: unrecorded, out_of: evidence.awake.len() });
    }
}
