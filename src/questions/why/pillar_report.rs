//! The wording of where a pillar value comes from.

use std::collections::HashSet;

use super::origin::{Basis, OriginLine, OriginReport, OriginRole, label, notes};
use crate::tree::{Doubt, PillarEffect, PillarExplanation, PillarSetting, PillarVerdict, TreePlace};

/// Fills in the verdict and the lines. `layers` are the lines of formulas that set the key too.
pub(super) fn word(report: &mut OriginReport, found: &PillarExplanation, layers: &[TreePlace]) {
    let mut told = HashSet::new();
    report.lines.extend(layers.iter().map(|place| OriginLine::new(place, OriginRole::Formula, "formula").hedged()));
    for setting in &found.settings {
        let route = OriginLine::of_route(&setting.route).into_iter().filter(|step| told.insert(step.place.clone()));
        report.lines.extend(route.chain([line(setting)]));
    }
    let minion = &report.minion;
    let key = &report.subject.1;
    let last = found.settings.last().map(|setting| label(&setting.place));
    let count = |effect| found.settings.iter().filter(|setting| setting.effect == effect).count();
    let from = match (last.clone().unwrap_or_default(), count(PillarEffect::Merged)) {
        (last, 0) => last,
        (last, merged) => format!("{} places, merged; the last is {last}", merged + 1),
    };
    let (verdict, answer) = match (found.verdict, last) {
        (PillarVerdict::Confirmed, _) => ("confirmed", format!("{minion} gets {key} from {from}.")),
        (PillarVerdict::Unconfirmed, Some(_)) if count(PillarEffect::MayWin) == 1 => {
            ("unconfirmed", format!("{minion} may get {key} from {from}; we cannot tell for sure."))
        }
        (PillarVerdict::Unconfirmed, _) => ("unconfirmed", format!("We cannot tell which line gives {minion} {key}.")),
        (PillarVerdict::Differs, _) => {
            report.notes.push("Our reading of the files does not give what Salt has cached for it.".into());
            report.notes.push("These are all the lines that we find to set the key, for any minion.".into());
            ("differs", format!("We cannot tell which line decides {key} for {minion}."))
        }
        (PillarVerdict::Elsewhere, _) => {
            ("elsewhere", format!("{minion} has {key}, but no pillar file sets it: it comes from elsewhere."))
        }
        (PillarVerdict::Unset, Some(last)) => ("unset", format!("{minion} has no {key}: {last} takes it away.")),
        (PillarVerdict::Unset, None) if layers.is_empty() => {
            ("unset", format!("No pillar file sets {key} for {minion}."))
        }
        (PillarVerdict::Unset, None) => {
            let does = if layers.iter().any(|place| place.is_certain) { "does" } else { "may" };
            ("unset", format!("No pillar file sets {key} for {minion}, but a formula {does}."))
        }
    };
    let is_open = matches!(found.verdict, PillarVerdict::Unconfirmed | PillarVerdict::Differs);
    report.basis = if found.is_cached && !is_open { Basis::Salt } else { Basis::Files };
    report.verdict = verdict;
    report.answer = answer;
    report.is_found = found.verdict != PillarVerdict::Unset;
    if !found.is_cached {
        report.notes.push("The master has no cached pillar of this minion to check against.".into());
    }
    if found.has_errors {
        report.notes.push("Its pillar did not render in full; the master's log has the error.".into());
    }
    report.notes.extend(found.pillarenv.iter().map(|name| format!("Only the pillarenv {name} counts for it.")));
    // What Salt's own answer has settled needs no doubts.
    let is_settled = report.basis == Basis::Salt && found.verdict != PillarVerdict::Elsewhere;
    let doubts = found.doubts.iter().filter(|doubt| !is_settled || **doubt == Doubt::UnorderedEnvironments);
    report.notes.extend(notes(&Vec::from_iter(doubts.cloned())));
}

fn line(setting: &PillarSetting) -> OriginLine {
    let line = |role, remark| OriginLine::new(&setting.place, role, remark);
    match setting.effect {
        PillarEffect::Wins => line(OriginRole::Wins, "wins"),
        PillarEffect::MayWin => line(OriginRole::MayWin, "may set it"),
        PillarEffect::Merged => line(OriginRole::Merged, "merged").hedged(),
        PillarEffect::Overridden => line(OriginRole::Overridden, "overridden").hedged(),
        PillarEffect::Removes => line(OriginRole::Removes, "takes the key away").hedged(),
    }
}
