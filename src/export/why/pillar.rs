//! Words where a pillar value comes from. The value itself is never told.

use super::doubts::notes;
use super::report::{OriginLine, OriginReport, OriginRole};
use crate::salt::secrets::Masker;
use crate::tree::{MinionCopy, PillarEffect, PillarExplanation, PillarSetting, PillarVerdict, TreeError};

pub const ASKING_WARNING: &str = "The minion's answer holds the value, and stays in the master's job cache.";

pub fn pillar_report(
    minion: &str,
    key: &str,
    found: &Result<PillarExplanation, TreeError>,
    masker: &Masker,
) -> OriginReport {
    let mut report =
        OriginReport { minion: minion.to_owned(), subject: ("key", key.to_owned()), ..OriginReport::default() };
    let explanation = match found {
        Ok(explanation) => explanation,
        Err(error) => return report.unanswered(error),
    };
    for setting in &explanation.settings {
        let mut route = OriginLine::of_route(&setting.route);
        route.retain(|step| !report.lines.iter().any(|told| told.place == step.place && told.role == step.role));
        report.lines.extend(route.into_iter().chain([line(setting)]));
    }
    let last = report.lines.last().map(OriginLine::label).unwrap_or_default();
    let merged = explanation.settings.iter().filter(|setting| setting.effect == PillarEffect::Merged).count();
    let is_settled = explanation.settings.last().is_some_and(|setting| setting.effect == PillarEffect::Wins);
    let from = if merged > 0 { format!("{} places, merged; the last is {last}", merged + 1) } else { last.clone() };
    (report.verdict, report.answer) = match explanation.verdict {
        PillarVerdict::Confirmed => ("confirmed", format!("{minion} gets {key} from {from}.")),
        PillarVerdict::Unconfirmed if is_settled => {
            report.notes.push("The value could not be checked against the master's cached pillar.".into());
            ("unconfirmed", format!("{minion} gets {key} from {from}."))
        }
        PillarVerdict::Unconfirmed => {
            ("unconfirmed", format!("{minion} may get {key} from {from}; only Salt can tell."))
        }
        PillarVerdict::Differs => {
            report.notes.push(
                "Either a file has changed since the last saltutil.refresh_pillar, or the value comes from elsewhere."
                    .into(),
            );
            ("differs", format!("The files decide {key} at {last}, but the pillar cached for {minion} differs."))
        }
        PillarVerdict::Elsewhere => {
            report.notes.push(
                "It may be from an external pillar, or from a file that has changed since the last refresh.".into(),
            );
            ("elsewhere", format!("{minion} has {key}, but no pillar file sets it: it comes from elsewhere."))
        }
        PillarVerdict::Unset if last.is_empty() => ("unset", format!("No pillar file sets {key} for {minion}.")),
        PillarVerdict::Unset => ("unset", format!("{minion} has no {key}: {last} takes it away.")),
    };
    report.is_found = explanation.verdict != PillarVerdict::Unset;
    report.notes.extend(explanation.pillarenv.iter().map(|name| format!("Only the pillarenv {name} counts for it.")));
    let copy = explanation.minion_copy.as_ref().map(|copy| match copy {
        MinionCopy::Same => ("same", "The minion's own copy is the same as the master's.".to_owned()),
        MinionCopy::Differs => (
            "differs",
            "The minion's own copy differs from the master's; saltutil.refresh_pillar renews it.".to_owned(),
        ),
        MinionCopy::NothingCached => ("unknown", "The master has no cached pillar to compare with.".to_owned()),
        MinionCopy::NotGiven(why) => ("unknown", format!("The minion's own copy is unknown: {why}.")),
    });
    report.minion_copy = copy.as_ref().map(|(word, _)| *word);
    report.notes.extend(copy.map(|(_, sentence)| sentence).into_iter().chain(notes(&explanation.doubts)));
    report.masked(masker)
}

fn line(setting: &PillarSetting) -> OriginLine {
    let (role, remark) = match setting.effect {
        PillarEffect::Wins => (OriginRole::Wins, "wins"),
        PillarEffect::MayWin if setting.is_certain => (OriginRole::MayWin, "wins unless a later line applies"),
        PillarEffect::MayWin => (OriginRole::MayWin, "may set it"),
        PillarEffect::Merged => (OriginRole::Merged, "merged"),
        PillarEffect::Overridden => (OriginRole::Overridden, "overridden"),
        PillarEffect::Removes => (OriginRole::Removes, "takes the key away"),
    };
    let doubt = if setting.is_certain || matches!(role, OriginRole::MayWin | OriginRole::Wins) {
        ""
    } else {
        ", if it applies"
    };
    OriginLine::new(&setting.place, role, format!("{remark}{doubt}"), setting.is_certain)
}
