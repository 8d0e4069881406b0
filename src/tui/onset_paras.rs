//! Since when a cause has been there, its suspects and their diffs, as the Overview and Triage show them.

use jiff::Timestamp;

use super::canvas::{Line, Para};
use super::theme::Role;
use crate::document::diff;
use crate::engine::results::{Cause, Location};
use crate::export::onsets::{self, when};
use crate::export::suspects;
use crate::history::Onset;
use crate::salt::secrets::Masker;
use crate::tree::{Confidence, FileDiff, Revision, Suspect};

const MOST_IN_DETAIL: usize = 8;

/// Such as `nginx/site.j2:3`. A line of the rendered text is not the file's, and is left out.
pub fn file_and_line(place: &Location) -> String {
    let line = match place.line {
        Some(line) if !place.is_rendered => format!(":{line}"),
        _ => String::new(),
    };
    format!("{}{line}", place.file.trim_start_matches("salt://"))
}

/// What Salt said beyond the summary. The line that an error marks stands out.
pub fn quoted_paras(cause: &Cause) -> impl Iterator<Item = Para> {
    let quoted = cause.detail.iter().filter(|line| **line != cause.summary);
    quoted.map(|line| (if line.starts_with('>') { Role::Warning } else { Role::Text }, line.clone()))
}

fn suspect_line(suspect: &Suspect, now: Timestamp, masker: &Masker) -> Line {
    let role = if suspect.confidence == Confidence::Likely { Role::Warning } else { Role::Muted };
    let time = suspect.in_tree().map(|change| format!(", {}:", when(change.time, now))).unwrap_or_default();
    Line::of(role, format!("{} suspect ", suspects::confidence(suspect)))
        .add(Role::Running, masker.text(&suspects::title(suspect)))
        .add(Role::Text, masker.text(&format!("{time} {}", suspects::why(suspect))))
}

/// The row of a cause's suspect. Where it has none, the first such row says why not.
pub fn suspect_row(onset: &Onset, rank: usize, now: Timestamp, masker: &Masker) -> Option<Line> {
    match (onset.tree.ranked.get(rank), &onset.tree.clearance) {
        (Some(suspect), _) => Some(suspect_line(suspect, now, masker)),
        (None, Some(clearance)) if rank == 0 => Some(Line::of(Role::Muted, suspects::unexplained(clearance))),
        (None, _) => None,
    }
}

/// What Enter opens on a suspect's row.
pub fn revision_of_suspect(suspect: &Suspect) -> Option<Revision> {
    suspect.in_tree().map(|change| change.revision.clone())
}

pub fn suspect_paras(suspect: &Suspect, now: Timestamp, masker: &Masker) -> Vec<Para> {
    let name = format!("Suspect: {} ({})", suspects::name(suspect, now), suspects::confidence(suspect));
    let why = format!("  {}", suspects::why(suspect));
    vec![(Role::Running, masker.text(&name).into_owned()), (Role::Text, masker.text(&why).into_owned())]
}

pub fn onset_paras(onset: &Onset, now: Timestamp, masker: &Masker) -> Vec<Para> {
    let passed = onset.last_pass.map(|time| format!("; last passed {}", when(time, now))).unwrap_or_default();
    let mut paras = vec![(Role::Warning, format!("Failing {}{passed} (UTC)", onsets::since(onset, now)))];
    for suspect in onset.tree.ranked.iter().take(MOST_IN_DETAIL) {
        paras.extend(suspect_paras(suspect, now, masker));
    }
    paras.extend(onset.tree.clearance.iter().map(|clearance| (Role::Text, suspects::unexplained(clearance))));
    paras.extend(onsets::limits(onset).iter().map(|limit| (Role::Muted, format!("Suspects may be missing: {limit}"))));
    paras
}

pub fn commit_paras(revision: &Revision, files: &[FileDiff], masker: &Masker) -> Vec<Para> {
    let title = revision.commit().map_or("Uncommitted edits".to_owned(), |hash| format!("Commit {hash}"));
    let mut paras = vec![(Role::Heading, title)];
    for file in files {
        paras.push((Role::Heading, format!("\n{}", file.path)));
        paras.extend(diff::coloured(file.text(masker).lines().map(String::from), Role::Text));
    }
    if files.is_empty() {
        paras.push((Role::Muted, "It changes no file of the state or pillar tree.".to_owned()));
    }
    paras
}
