//! Words how a minion comes to have a state.

use super::doubts::notes;
use super::report::{OriginLine, OriginReport, OriginRole};
use crate::salt::secrets::Masker;
use crate::tree::{StateExplanation, TreeError, TreePlace};

pub fn state_report(
    minion: &str,
    id: &str,
    found: &Result<StateExplanation, TreeError>,
    masker: &Masker,
) -> OriginReport {
    let mut report =
        OriginReport { minion: minion.to_owned(), subject: ("state", id.to_owned()), ..OriginReport::default() };
    let StateExplanation { declared, is_certain, others, extends, excludes, requisites, named_by, doubts } = match found
    {
        Ok(explanation) => explanation,
        Err(error) => return report.unanswered(error),
    };
    let line = |role, remark: &'static str| move |place: &TreePlace| OriginLine::new(place, role, remark, *is_certain);
    let Some((route, place)) = declared else {
        report
            .lines
            .extend(others.iter().map(line(OriginRole::AlsoDeclares, "can declare it, but not in this highstate")));
        let limit = if doubts.is_empty() { "" } else { ", as far as it can be read here" };
        (report.verdict, report.answer) = ("absent", format!("The highstate of {minion} has no {id}{limit}."));
        report.notes = notes(doubts);
        return report.masked(masker);
    };
    let own = line(OriginRole::Declares, if *is_certain { "declares it" } else { "may declare it" })(place);
    (report.verdict, report.answer) = if !excludes.is_empty() {
        ("excluded", format!("{} declares {id} for {minion}, but it is excluded.", own.label()))
    } else if *is_certain {
        ("declared", format!("{minion} gets {id} from {}.", own.label()))
    } else {
        ("uncertain", format!("{minion} may get {id} from {}; only Salt can evaluate the way there.", own.label()))
    };
    report.is_found = excludes.is_empty();
    report.lines = OriginLine::of_route(route);
    report.lines.push(own);
    report.lines.extend(others.iter().map(line(OriginRole::AlsoDeclares, "declares it too")));
    report.lines.extend(extends.iter().map(line(OriginRole::Extends, "extends it")));
    report.lines.extend(excludes.iter().map(line(OriginRole::Excludes, "excludes it")));
    for link in requisites {
        let home = link.declared.as_ref().map(|place| format!("{}:{}", place.path, place.line));
        let remark = format!("{}: {}", link.keyword, home.as_deref().unwrap_or("not found in the highstate"));
        report.lines.push(OriginLine::new(&link.place, OriginRole::Requisite, remark, *is_certain));
    }
    for link in named_by {
        let remark = format!("{} of {}", link.keyword, link.other);
        report.lines.push(OriginLine::new(&link.place, OriginRole::NamedBy, remark, *is_certain));
    }
    report.notes = notes(doubts);
    report.masked(masker)
}
