//! Words since when a cause has been there and what is suspected of it, for the reports and the console.

use std::ops::Range;

use jiff::Timestamp;
use serde::Serialize;

use super::suspects;
use crate::document::words::counted;
use crate::history::{FactChange, FactKind, FactSuspect, Onset};
use crate::salt::secrets::Masker;
use crate::tree::{TreeKind, TreeSuspect, TreeSuspects};

/// From this score on, a commit touches the state, its files or the words of the error.
const TOUCHES: u32 = 25;
/// How many suspects a report for people names.
const MOST_NAMED: usize = 2;

const MOST_GAPS: usize = 3;

pub type DatedOnset = Onset<TreeSuspects>;
/// By the key of a cause, where there is a history.
pub type KnownOnsets<'a> = Option<&'a foldhash::HashMap<u64, DatedOnset>>;

#[derive(Debug, Clone, Copy)]
pub enum RankedSuspect<'a> {
    Tree(&'a TreeSuspect),
    Fact(&'a FactSuspect),
}

/// Likeliest first: a change that touches the state, then a key that changed on the failing minions alone, and then
/// whatever merely came at that time.
pub fn ranked(onset: &DatedOnset) -> impl Iterator<Item = RankedSuspect<'_>> {
    let changes = |touches: bool| onset.tree.ranked.iter().filter(move |it| (it.score >= TOUCHES) == touches);
    let facts = onset.facts.iter().map(RankedSuspect::Fact);
    changes(true).map(RankedSuspect::Tree).chain(facts).chain(changes(false).map(RankedSuspect::Tree))
}

impl RankedSuspect<'_> {
    /// Such as `4be1c07 "Read the port from pillar" by ann, 02:04`.
    pub fn name(self, now: Timestamp) -> String {
        match self {
            Self::Fact(fact) => format!("{} {}", fact.kind.name(), fact.key),
            Self::Tree(change) => match change.revision.commit() {
                Some(hash) => {
                    format!("{} \"{}\" by {}, {}", short(hash), change.subject, change.author, when(change.time, now))
                }
                None if change.tree == TreeKind::Pillar => {
                    format!("uncommitted pillar edits, {}", when(change.time, now))
                }
                None => format!("uncommitted edits, {}", when(change.time, now)),
            },
        }
    }

    pub fn why(self) -> String {
        match self {
            Self::Tree(change) => suspects::why(change),
            Self::Fact(fact) => {
                let what = match (fact.change, &fact.values) {
                    (FactChange::Added, [_, Some(new)]) => format!("was set to {new}"),
                    (FactChange::Added, _) => "was added".to_owned(),
                    (FactChange::Removed, _) => "was removed".to_owned(),
                    (FactChange::Changed, [Some(old), Some(new)]) if old != new => format!("went from {old} to {new}"),
                    (FactChange::Changed, _) => "changed".to_owned(),
                };
                let FactSuspect { failing_with, failing, others_with, others, .. } = fact;
                let named = if fact.is_named { "; the error names it" } else { "" };
                format!("{what} on {failing_with} of {failing} failing, and on {others_with} of {others} others{named}")
            }
        }
    }
}

pub fn short(hash: &str) -> &str {
    hash.get(..7).unwrap_or(hash)
}

/// A time in UTC, as job ids are, with only as much of the date as is needed.
pub fn when(time: Timestamp, now: Timestamp) -> String {
    let day = |time: Timestamp| time.as_second().div_euclid(86_400);
    let format = match day(now) - day(time) {
        0 => "%H:%M",
        1..7 => "%a %H:%M",
        _ => "%Y-%m-%d %H:%M",
    };
    time.strftime(format).to_string()
}

/// Such as `since 02:10, 14 runs, flapping`.
pub fn since(onset: &DatedOnset, now: Timestamp) -> String {
    let or_earlier = if onset.last_pass.is_none() { " or earlier" } else { "" };
    let flapping = if onset.is_flapping { ", flapping" } else { "" };
    format!("since {}{or_earlier}, {}{flapping}", when(onset.since, now), counted(onset.runs as usize, "run"))
}

/// Such as `saltenv=qa`, for a cause that came from another environment than `base`.
pub fn environment(onset: &DatedOnset) -> Option<String> {
    let names = Vec::from_iter(onset.saltenvs.iter().map(String::as_str));
    (names != ["base"]).then(|| format!("saltenv={}", names.join(" or ")))
}

/// What limits the search for suspects.
pub fn limits(onset: &DatedOnset) -> Vec<String> {
    let mut limits: Vec<String> = onset.tree.gaps.iter().map(ToString::to_string).collect();
    limits.dedup();
    if onset.last_pass.is_none() {
        limits.push("the history has no run in which it passed".to_owned());
    }
    limits
}

/// The lines under a cause in a report for people. They hold text from minions and from git.
pub fn sentences(onset: &DatedOnset, now: Timestamp) -> Vec<String> {
    let mut lines = vec![format!("Failing {}", since(onset, now).replacen(',', " (UTC),", 1))];
    lines.extend(environment(onset).map(|name| format!("In a run with {name}")));
    lines.extend(ranked(onset).take(MOST_NAMED).map(|it| format!("Suspect: {}: {}", it.name(now), it.why())));
    let more = ranked(onset).count().saturating_sub(MOST_NAMED);
    lines.extend((more > 0).then(|| format!("{} more in --json", counted(more, "suspect"))));
    lines
}

/// What limited the search for any of these causes, each once.
pub fn shared_limits<'a>(onsets: impl Iterator<Item = &'a DatedOnset>) -> Vec<String> {
    let limits: std::collections::BTreeSet<String> =
        onsets.flat_map(|it| &it.tree.gaps).map(ToString::to_string).collect();
    limits.iter().map(|limit| format!("suspects may be missing: {limit}")).collect()
}

pub fn gap(gap: &Range<Timestamp>, now: Timestamp) -> String {
    let (from, until) = (when(gap.start, now), when(gap.end, now));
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    suspects_notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum SuspectReport<'a> {
    Tree {
        /// Null for uncommitted edits.
        commit: Option<&'a str>,
        uncommitted: bool,
        subject: String,
        author: &'a str,
        time: Timestamp,
        files: &'a [String],
        why: String,
    },
    Grain {
        grain: &'a str,
        why: String,
    },
    Pillar {
        pillar: &'a str,
        why: String,
    },
}

impl<'a> OnsetReport<'a> {
    pub fn new(onset: &'a DatedOnset, masker: &Masker) -> Self {
        let report = |suspect: RankedSuspect<'a>| {
            let why = masker.text(&suspect.why()).into_owned();
            match suspect {
                RankedSuspect::Tree(change) => SuspectReport::Tree {
                    commit: change.revision.commit(),
                    uncommitted: change.revision.commit().is_none(),
                    subject: change
                        .revision
                        .commit()
                        .map_or("Uncommitted edits".into(), |_| masker.text(&change.subject))
                        .into(),
                    author: &change.author,
                    time: change.time,
                    files: &change.files,
                    why,
                },
                RankedSuspect::Fact(fact) if fact.kind == FactKind::Grain => {
                    SuspectReport::Grain { grain: &fact.key, why }
                }
                RankedSuspect::Fact(fact) => SuspectReport::Pillar { pillar: &fact.key, why },
            }
        };
        Self {
            since: onset.since,
            runs: onset.runs,
            flapping: onset.is_flapping,
            last_pass: onset.last_pass,
            saltenv: &onset.saltenv,
            suspects: ranked(onset).map(report).collect(),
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

/// The newest gaps, and how many more there are.
pub fn gap_notes(gaps: &[Range<Timestamp>], now: Timestamp) -> Vec<String> {
    let mut notes: Vec<String> = gaps.iter().rev().take(MOST_GAPS).map(|range| gap(range, now)).collect();
    let more = gaps.len() - notes.len();
    notes.extend((more > 0).then(|| format!("the history has {}", counted(more, "earlier gap"))));
    notes
}
