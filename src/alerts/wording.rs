//! The paragraph of each alert. What matters most comes first, as a phone shows only that.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::alert::Text;
use crate::document::words::{counted, first_names, folded};
use crate::engine::results::Cause;
use crate::export::onsets;
use crate::export::suspects;
use crate::history::{FleetStatus, MinionVerdict};
use crate::questions::status::report::{note, state_ids};
use crate::salt::MinionId;

const ID_COLUMNS: usize = 160;
const MOST_STATES: usize = 3;

/// `minions` are those of the cause that are not muted.
pub fn cause_opened(cause: &Cause, id: &str, minions: &[MinionId], status: &FleetStatus) -> Text {
    let mut text = Text::default();
    text.own(format!("{} failing: ", counted(minions.len(), "minion"))).quote(&cause.summary);
    text.own(". On ").quote(&folded(minions, ID_COLUMNS));
    if cause.minions.len() > minions.len() {
        text.own(format!(" and {} muted", cause.minions.len() - minions.len()));
    }
    let states = state_ids(&cause.states);
    if !states.is_empty() {
        text.own(", in ").quote(&first_names(states, MOST_STATES));
    }
    if let Some(place) = cause.location.as_ref().filter(|place| !place.is_rendered) {
        let line = place.line.map(|line| format!(":{line}")).unwrap_or_default();
        text.own(" at ").quote(&format!("{}{line}", place.file));
    }
    if let Some(onset) = status.onsets.get(&cause.key) {
        if let Some(saltenv) = onsets::environment(onset) {
            text.own(" with ").quote(&saltenv);
        }
        let or_earlier = if onset.last_pass.is_none() { " or earlier" } else { "" };
        text.own(format!(", since {}{or_earlier}", moment(onset.since)));
        if let Some(suspect) = onset.tree.ranked.first() {
            text.own(". Suspect: ").quote(&suspects::name(suspect, status.time));
            text.own(format!(" ({})", suspects::confidence(suspect)));
        }
    }
    text.own(format!(". Its id is {id}."));
    text
}

/// `minions` are all that have had the cause since its alert opened.
pub fn cause_cleared(summary: &str, minions: &BTreeSet<MinionId>, status: &FleetStatus) -> Text {
    let mut passing = Vec::new();
    let mut failing = Vec::new();
    let mut removed = Vec::new();
    for id in minions {
        match status.minions.get(id) {
            Some(minion) if minion.condition == MinionVerdict::Failed => failing.push(id),
            Some(_) => passing.push(id),
            None => removed.push(id),
        }
    }
    let mut text = Text::default();
    text.own(if passing.len() == minions.len() { "Recovered from " } else { "No minion has this cause any more: " });
    text.quote(summary).own(".");
    list(&mut text, "No longer failing", &passing);
    list(&mut text, "Still failing, for another reason", &failing);
    list(&mut text, "No longer accepted by the master", &removed);
    text
}

pub fn silent_opened(minions: &BTreeSet<MinionId>, status: &FleetStatus) -> Text {
    let mut text = Text::default();
    text.own(format!("{} fell silent: ", counted(minions.len(), "minion"))).quote(&folded(minions, ID_COLUMNS));
    let first = minions.first().and_then(|id| Some((id, note(status.minions.get(id)?, status.time)?)));
    if let Some((id, note)) = first {
        if minions.len() > 1 {
            text.own(". On ").quote(id);
        }
        text.own(format!(", {note} UTC"));
    }
    text.own(". `saltdeck why` looks into it.");
    text
}

pub fn silent_cleared(minions: &BTreeSet<MinionId>, status: &FleetStatus) -> Text {
    let mut back = Vec::new();
    let mut silent = Vec::new();
    let mut removed = Vec::new();
    for id in minions {
        match status.minions.get(id) {
            Some(minion) if minion.silent_since.is_some() => silent.push(id),
            Some(_) => back.push(id),
            None => removed.push(id),
        }
    }
    let mut text = Text::default();
    text.own(format!("The silence of {} is over.", counted(minions.len(), "minion")));
    list(&mut text, "Answered again", &back);
    list(&mut text, "Answered, and then fell silent anew", &silent);
    list(&mut text, "No longer accepted by the master", &removed);
    text
}

pub fn blind_opened(why: &str, since: Timestamp) -> Text {
    let mut text = Text::default();
    text.own(format!("Blind since {}: ", moment(since))).quote(why);
    text.own(". Until this clears, a failure can go untold.");
    text
}

pub fn blind_cleared() -> Text {
    let mut text = Text::default();
    text.own("No longer blind: the master answers, and its jobs are read again.");
    text
}

pub fn not_current_opened(minions: &[MinionId], why: &str) -> Text {
    let mut text = Text::default();
    text.own(format!("The history is not current for {}: ", counted(minions.len(), "minion")));
    text.quote(&folded(minions, ID_COLUMNS)).own(format!(". For the first, {why}."));
    text.own(" A failure there can go untold until a highstate has run.");
    text
}

pub fn not_current_cleared() -> Text {
    let mut text = Text::default();
    text.own("The history is current again for every minion that answers and is not muted.");
    text
}

pub fn add_flapping(text: &mut Text) {
    text.own(" It has come back, so this alert stays open until it has stayed away.");
}

fn list(text: &mut Text, heading: &str, minions: &[&MinionId]) {
    if !minions.is_empty() {
        text.own(format!(" {heading}: ")).quote(&folded(minions.iter().copied(), ID_COLUMNS)).own(".");
    }
}

/// With the date, as an alert can be delivered, or read, on another day.
fn moment(time: Timestamp) -> String {
    time.strftime("%b %-d %H:%M UTC").to_string()
}
