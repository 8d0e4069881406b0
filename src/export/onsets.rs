//! Words since when a cause has been there and what is suspected of it, for the reports and the console.

use std::ops::Range;

use jiff::Timestamp;
use serde::Serialize;

use super::suspects::{self, SuspectReport};
pub use super::times::when;
use crate::document::words::counted;
use crate::history::AbsentMember;
use crate::history::Onset;
use crate::salt::secrets::Masker;

/// How many suspects a report for people names.
const MOST_NAMED: usize = 2;

const MOST_GAPS: usize = 3;

/// By the key of a cause, where there is a history.
pub type KnownOnsets<'a> = Option<&'a foldhash::HashMap<u64, Onset>>;

/// Such as `since 02:10, 14 runs, flapping`.
pub fn since(onset: &Onset, now: Timestamp) -> String {
    let or_earlier = if onset.last_pass.is_none() { " or earlier" } else { "" };
    let flapping = if onset.is_flapping { ", flapping" } else { "" };
    format!("since {}{or_earlier}, {}{flapping}", when(onset.since, now), counted(onset.runs as usize, "run"))
}

/// Such as `saltenv=qa`, for a cause that came from another environment than `base`.
pub fn environment(onset: &Onset) -> Option<String> {
    let names = Vec::from_iter(onset.saltenvs.iter().map(String::as_str));
    (names != ["base"]).then(|| format!("saltenv={}", names.join(" or ")))
}

/// What limits the search for suspects.
pub fn limits(onset: &Onset) -> Vec<String> {
    let mut limits: Vec<String> = onset.tree.gaps.iter().map(ToString::to_string).collect();
    limits.dedup();
    if onset.last_pass.is_none() {
        limits.push("the history has no run in which it passed".to_owned());
    }
    limits
}

/// The lines under a cause in a report for people. They hold text from minions and from git.
pub fn sentences(onset: &Onset, now: Timestamp) -> Vec<String> {
    let mut lines = vec![format!("Failing {}", since(onset, now).replacen(',', " (UTC),", 1))];
    lines.extend(environment(onset).map(|name| format!("In a run with {name}")));
    for suspect in onset.tree.ranked.iter().take(MOST_NAMED) {
        let name = suspects::name(suspect, now);
        let why = suspects::why(suspect);
        lines.push(format!("Suspect: {name} ({}): {why}", suspects::confidence(suspect)));
    }
    lines.extend(onset.tree.clearance.iter().map(|it| format!("In the trees, {}", suspects::unexplained(it))));
    let more = onset.tree.ranked.len().saturating_sub(MOST_NAMED);
    lines.extend((more > 0).then(|| format!("{} more in --json", counted(more, "suspect"))));
    lines
}

/// What limited the search for any of these causes, each once.
pub fn shared_limits<'a>(onsets: impl Iterator<Item = &'a Onset>) -> Vec<String> {
    let limits: std::collections::BTreeSet<String> =
        onsets.flat_map(|it| &it.tree.gaps).map(ToString::to_string).collect();
    limits.iter().map(|limit| format!("suspects may be missing: {limit}")).collect()
}

pub fn gap(gap: &Range<Timestamp>, now: Timestamp) -> String {
    let from = when(gap.start, now);
    let until = when(gap.end, now);
    let length = gap.end.duration_since(gap.start).as_secs();
    let length = match length {
        ..120 => format!("{}s", length.max(1)),
        120..7_200 => format!("{}m", length / 60),
        _ => format!("{}h", length / 3_600),
    };
    format!("jobs from {from} to {until} UTC ({length}) were not seen")
}

/// The fields that a cause gains in JSON.
#[derive(Serialize)]
pub struct OnsetReport<'a> {
    since: Timestamp,
    runs: u32,
    flapping: bool,
    last_pass: Option<Timestamp>,
    saltenv: &'a str,
    suspects: Vec<SuspectReport<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unexplained: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    suspects_notes: Vec<String>,
}

impl<'a> OnsetReport<'a> {
    pub fn new(onset: &'a Onset, masker: &Masker) -> Self {
        Self {
            since: onset.since,
            runs: onset.runs,
            flapping: onset.is_flapping,
            last_pass: onset.last_pass,
            saltenv: &onset.saltenv,
            suspects: onset.tree.ranked.iter().map(|suspect| SuspectReport::new(suspect, masker)).collect(),
            unexplained: onset.tree.clearance.as_ref().map(suspects::unexplained),
            suspects_notes: limits(onset),
        }
    }
}

#[derive(Serialize)]
pub struct GapReport {
    from: Timestamp,
    until: Timestamp,
}

pub fn gap_reports(gaps: &[Range<Timestamp>]) -> Vec<GapReport> {
    gaps.iter().map(|gap| GapReport { from: gap.start, until: gap.end }).collect()
}

pub fn absence_note(member: &AbsentMember) -> String {
    match &member.why {
        Some(why) => format!("the latest jobs of {} are missing: {why}", member.name),
        None => format!("the jobs of {} are still being read", member.name),
    }
}

/// The newest gaps, and how many more there are.
pub fn gap_notes(gaps: &[Range<Timestamp>], now: Timestamp) -> Vec<String> {
    let mut notes: Vec<String> = gaps.iter().rev().take(MOST_GAPS).map(|range| gap(range, now)).collect();
    let more = gaps.len() - notes.len();
    notes.extend((more > 0).then(|| format!("the history has {}", counted(more, "earlier gap"))));
    notes
}
