//! An undo in words and in JSON.

use serde::Serialize;

use crate::document::words::{counted, folded_with};
use crate::document::{Change, Node, Role};
use crate::engine::review::undo::{Fate, Stays, Thing, Undo};
use crate::salt::args::shell_quote;
use crate::salt::secrets::Masker;
use crate::salt::{Call, MinionId};

const IDS_WIDTH: usize = 60;
/// The JSON holds the rest.
const MOST_LINES: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Part {
    Reversed,
    Left,
    Other,
}

impl Part {
    fn of(fate: Fate) -> Self {
        match fate {
            Fate::Reversed | Fate::Removed => Self::Reversed,
            Fate::Stays(_) => Self::Left,
            Fate::AlsoChanges => Self::Other,
        }
    }
}

fn things(undo: &Undo, part: Part) -> Vec<(Fate, &Thing, Vec<MinionId>)> {
    let of_part = undo.by_fate().into_iter().filter(|((fate, _), _)| Part::of(*fate) == part);
    of_part.map(|((fate, thing), minions)| (fate, thing, minions)).collect()
}

pub(super) fn verdict(undo: &Undo) -> String {
    let [reversed, left] = [Part::Reversed, Part::Left].map(|part| things(undo, part).len());
    let outcome = match (undo.is_applied, reversed) {
        (false, 0) => "nothing would be reversed".to_owned(),
        (false, _) => format!("{} would be reversed, and {left} would stay", counted(reversed, "change")),
        (true, _) => format!("{} reversed, and {left} left", counted(reversed, "change")),
    };
    format!("Undo of job {}: {outcome}", undo.past.jid)
}

pub(super) fn remarks(undo: &Undo) -> Vec<String> {
    let mut remarks = Vec::new();
    if !undo.past.unreturned.is_empty() {
        let ids = folded_with(", ", &undo.past.unreturned, IDS_WIDTH);
        remarks.push(format!("The run has no return from {ids}, so it may have changed more than this undoes."));
    }
    if undo.is_applied {
        return remarks;
    }
    if !undo.reverses_anything() {
        remarks.push("Salt takes a change back by applying a reverted tree. Nothing is applied.".to_owned());
    }
    remarks.extend(undo.origins.iter().cloned());
    if !undo.scheduled.is_empty() {
        let ids = folded_with(", ", &undo.scheduled, IDS_WIDTH);
        let hold = format!("run -L {} {}", shell_quote(&undo.scheduled.join(",")), hold_call().function);
        remarks.push(format!("A schedule can bring the change to {ids}. `{hold}` holds it, until schedule.enable."));
    }
    remarks
}

pub fn hold_call() -> Call {
    Call::new("schedule.disable")
}

pub(super) fn sections(undo: &Undo) -> Vec<Node> {
    let headings = if undo.is_applied {
        ["Reversed", "Left", "Also changed"]
    } else {
        ["Would be reversed", "Would stay", "Would also change"]
    };
    let mut sections = Vec::new();
    if !undo.scheduled.is_empty() && !undo.is_applied {
        let hold = Change::OnMinions { call: hold_call(), minions: undo.scheduled.clone() };
        sections.push(Node::offers(format!("Hold the schedule on {}", counted(undo.scheduled.len(), "minion")), hold));
    }
    for (heading, part) in headings.into_iter().zip([Part::Reversed, Part::Left, Part::Other]) {
        let things = things(undo, part);
        let mut lines: Vec<Node> =
            things.iter().take(MOST_LINES).map(|(fate, thing, ids)| line(*fate, thing, ids)).collect();
        if things.len() > MOST_LINES {
            lines.push(Node::muted(format!("{} in --json", counted(things.len() - MOST_LINES, "more change"))));
        }
        if !lines.is_empty() {
            sections.push(Node::heading(format!("{heading}: {}", counted(things.len(), "change"))).unfolded(lines));
        }
    }
    sections
}

fn line(fate: Fate, thing: &Thing, minions: &[MinionId]) -> Node {
    let role = if Part::of(fate) == Part::Left { Role::Warning } else { Role::Changed };
    let mut node = Node::new("", role).quoting(&thing.state).then("  ").quoting(&thing.function);
    if thing.name != thing.state {
        node = node.then("  ").quoting(&thing.name);
    }
    let reason = reason(fate).map(|reason| format!(" ({reason})")).unwrap_or_default();
    node.then(&format!(" on {}{reason}", folded_with(", ", minions, IDS_WIDTH))).about(minions.to_vec())
}

fn reason(fate: Fate) -> Option<&'static str> {
    let stays = match fate {
        Fate::Reversed | Fate::AlsoChanges => return None,
        Fate::Removed => return Some("removed, as the run created it"),
        Fate::Stays(stays) => stays,
    };
    Some(match stays {
        Stays::Unreversed => "no state takes it back",
        Stays::ChangesOtherwise => "it changes again, but not back",
        Stays::Uncompared => "it changes again, in a way that cannot be compared",
        Stays::Ran => "it has run",
        Stays::Installed => "the run installed it",
        Stays::Created => "the run created it; --remove-created can remove it",
        Stays::StillManaged => "the run created it, and a state still manages it",
        Stays::MaybeManaged => "the run created it, and the highstate that may manage it does not render",
        Stays::ChangedSince => "the run created it, and it has changed since",
        Stays::MaybeChanged => "the run created it, and only the job cache could tell whether it has changed since",
        Stays::Linked => "the run created it, and its path has a link in it",
        Stays::NotEmpty => "the run created it, and it holds something else",
        Stays::NoResult => "the undo has no result there",
    })
}

#[derive(Serialize)]
pub struct UndoJson {
    jid: String,
    applied: bool,
    reversed: Vec<ThingJson>,
    left: Vec<ThingJson>,
    other: Vec<ThingJson>,
    scheduled: Vec<MinionId>,
}

#[derive(Serialize)]
struct ThingJson {
    state: String,
    function: String,
    name: String,
    minions: Vec<MinionId>,
    reason: Option<&'static str>,
}

impl UndoJson {
    pub fn of(undo: &Undo, masker: &Masker) -> Self {
        let item = |(fate, thing, minions): (Fate, &Thing, Vec<MinionId>)| {
            let [state, function, name] =
                [&thing.state, &thing.function, &thing.name].map(|text| masker.text(text).into_owned());
            ThingJson { state, function, name, minions, reason: reason(fate) }
        };
        let [reversed, left, other] =
            [Part::Reversed, Part::Left, Part::Other].map(|part| things(undo, part).into_iter().map(item).collect());
        let jid = undo.past.jid.to_string();
        let scheduled = undo.scheduled.clone();
        Self { jid, applied: undo.is_applied, reversed, left, other, scheduled }
    }
}
