//! The words for an input of a run: how it differs, or why it could not be compared.

use std::collections::BTreeMap;

use crate::document::words::{counted, folded};
use crate::engine::review::{Change, InputChange, Places, Unchecked};
use crate::salt::MinionId;
use crate::salt::inputs::{Input, InputKind};

const IDS_WIDTH: usize = 60;
const MOST_NAMED: usize = 20;

/// Where the state is declared: its file and line, or else its SLS.
pub fn place(input: &Input, places: &Places) -> String {
    let environment = if input.saltenv == "base" { String::new() } else { format!(" in {}", input.saltenv) };
    match places.get(input) {
        Some(place) => format!("{place}{environment}"),
        None => format!("SLS {}{environment}", input.sls),
    }
}

/// The input as the subject of a sentence. One that belongs to a state is called "its".
fn subject(input: &Input) -> String {
    let path = &input.path;
    match input.kind {
        InputKind::Arguments => "its declaration".to_owned(),
        InputKind::File => format!("its source salt://{path}"),
        InputKind::Template if path.is_empty() => "what its template renders".to_owned(),
        InputKind::Template => format!("what salt://{path} renders"),
        InputKind::Import => format!("the file salt://{path}"),
        InputKind::Local => "its source on the minion".to_owned(),
        InputKind::Lookup => "the pillar or grain value that it names".to_owned(),
        InputKind::Download | InputKind::LaterDownload => "its source on another server".to_owned(),
        InputKind::Nested => "the state run that it starts".to_owned(),
        InputKind::RealRunOnly => format!("what salt://{path} keeps for a real run"),
        InputKind::Pillar => format!("the pillar key {path}"),
        InputKind::Module => format!("the custom module {path}"),
        InputKind::Excludes => "the list of excluded states".to_owned(),
    }
}

pub fn change(InputChange { input, change }: &InputChange) -> String {
    let how = match change {
        Change::Edited => "differs",
        Change::ClockReading => "differs in a date or a time",
        Change::Added => "is new",
        Change::Removed => "is gone",
        Change::Moved => "comes in another order",
        Change::Unreadable => "cannot be read",
    };
    format!("{} {how}", subject(input))
}

/// What could not be compared, and why.
pub fn unchecked(unchecked: &Unchecked) -> String {
    let (input, why) = match unchecked {
        Unchecked::Everything(why) => return format!("the states' arguments, their files and the pillar: {why}"),
        Unchecked::BeyondOldPlan(what) => return format!("{what} (a plan of version 1 does not record its inputs)"),
        Unchecked::Varying(input) if input.kind == InputKind::Template => (input, "differs each time"),
        Unchecked::Varying(input) => (input, "renders differently each time"),
        Unchecked::Unreadable(input) => match input.kind {
            InputKind::Template => (input, "is unknown, as it does not render before the run"),
            InputKind::Download | InputKind::LaterDownload => (input, "is pinned by no source_hash in the state"),
            InputKind::RealRunOnly => (input, "is in no preview"),
            InputKind::Nested => (input, "has states of its own"),
            _ => (input, "cannot be read"),
        },
    };
    match &*input.id {
        "" => format!("{} {why}", subject(input)),
        id => format!("{id} (SLS {}): {} {why}", input.sls, subject(input)),
    }
}

/// A sentence for each, after `lead`.
pub fn all_unchecked(lead: &str, all: &BTreeMap<Unchecked, Vec<MinionId>>) -> Vec<String> {
    let sentence =
        |(what, minions): (_, &Vec<_>)| format!("{lead} on {}: {}.", folded(minions, IDS_WIDTH), unchecked(what));
    let mut sentences: Vec<String> = all.iter().take(MOST_NAMED).map(sentence).collect();
    if all.len() > MOST_NAMED {
        sentences.push(format!("{lead}: {}.", counted(all.len() - MOST_NAMED, "more input")));
    }
    sentences
}
