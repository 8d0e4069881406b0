//! Since when a cause has been there, its suspects and their diffs, as the Overview and Triage show them.

use jiff::Timestamp;

use super::canvas::{Line, Para};
use super::theme::Role;
use crate::document::diff;
use crate::engine::results::Location;
use crate::export::onsets::{self, DatedOnset, RankedSuspect, short, when};
use crate::salt::secrets::Masker;
use crate::tree::{FileDiff, Revision};

const MOST_IN_DETAIL: usize = 8;

/// Such as `nginx/site.j2:3`. A line of the rendered text is not the file's, and is left out.
pub fn file_and_line(place: &Location) -> String {
    let line = match place.line {
        Some(line) if !place.is_rendered => format!(":{line}"),
        _ => String::new(),
    };
    format!("{}{line}", place.file.trim_start_matches("salt://"))
}

pub fn suspect_line(suspect: RankedSuspect, now: Timestamp, masker: &Masker) -> Line {
    let (name, rest) = match suspect {
        RankedSuspect::Fact(_) => (suspect.name(now), format!(" {}", suspect.why())),
        RankedSuspect::Tree(change) => {
            let subject = |hash| format!("{} \"{}\"", short(hash), change.subject);
            let name = change.revision.commit().map_or("uncommitted edits".to_owned(), subject);
            (name, format!(", {}: {}", when(change.time, now), suspect.why()))
        }
    };
    Line::of(Role::Muted, "suspect ").add(Role::Running, masker.text(&name)).add(Role::Text, masker.text(&rest))
}

/// What Enter opens on a suspect's row.
pub fn revision_of_suspect(suspect: RankedSuspect) -> Option<Revision> {
    match suspect {
        RankedSuspect::Tree(change) => Some(change.revision.clone()),
        RankedSuspect::Fact(_) => None,
    }
}

pub fn suspect_paras(suspect: RankedSuspect, now: Timestamp, masker: &Masker) -> Vec<Para> {
    let name = (Role::Running, format!("Suspect: {}", masker.text(&suspect.name(now))));
    vec![name, (Role::Text, format!("  {}", masker.text(&suspect.why())))]
}

pub fn onset_paras(onset: &DatedOnset, now: Timestamp, masker: &Masker) -> Vec<Para> {
    let passed = onset.last_pass.map(|time| format!("; last passed {}", when(time, now))).unwrap_or_default();
    let mut paras = vec![(Role::Warning, format!("Failing {}{passed} (UTC)", onsets::since(onset, now)))];
    paras.extend(onsets::ranked(onset).take(MOST_IN_DETAIL).flat_map(|suspect| suspect_paras(suspect, now, masker)));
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
    paras.extend(files.is_empty().then(|| (Role::Muted, "It changes no file of the state or pillar tree.".to_owned())));
    paras
}
