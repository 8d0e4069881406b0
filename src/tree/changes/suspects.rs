//! The changes of a window, ranked as suspects for one failure.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::edit::Revision;
use super::ranking::{Symptom, Tie, Yardstick};
use super::window::{Arrival, TimeWindow, TreeChange, checkouts};
use crate::tree::error::TreeError;
use crate::tree::files::TreeFiles;
use crate::tree::roots::TreeKind;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TreeSuspect {
    pub revision: Revision,
    pub tree: TreeKind,
    /// Both are empty for an uncommitted edit.
    pub subject: String,
    pub author: String,
    /// When it reached the tree on the master.
    pub time: Timestamp,
    /// Relative to the tree.
    pub files: Vec<String>,
    /// Strongest first.
    pub ties: Vec<Tie>,
    /// 0 where it merely falls in the window, and 50 or more where it touches what the state uses.
    pub score: u32,
}

#[derive(Debug, Clone, Default)]
pub struct TreeSuspects {
    pub ranked: Vec<TreeSuspect>,
    /// What could not be looked at. The cause may be there.
    pub gaps: Vec<TreeError>,
}

pub fn suspects(trees: Vec<Result<TreeFiles, TreeError>>, symptom: &Symptom) -> TreeSuspects {
    let yardstick = Yardstick::new(trees.iter().flatten().find(|files| files.kind == TreeKind::States), symptom);
    let window = TimeWindow { after: symptom.last_pass, until: symptom.first_failure };
    let mut gaps = Vec::new();
    let mut changes: Vec<TreeChange> = Vec::new();
    for files in trees {
        let Ok(mut files) = files.map_err(|error| gaps.push(error)) else { continue };
        gaps.append(&mut files.gaps);
        for change in checkouts(files).iter().flat_map(|checkout| checkout.changes(window, &mut gaps)) {
            // One repository often holds both trees, and environments share roots.
            match changes.iter_mut().find(|known| known.revision == change.revision) {
                Some(known) => known.edits.extend(change.edits),
                None => changes.push(change),
            }
        }
    }
    let mut ranked: Vec<_> = changes.into_iter().filter_map(|change| weigh(change, &yardstick)).collect();
    ranked.sort_by_key(|suspect| Reverse((suspect.score, suspect.time)));
    let is_first = |(at, gap): &(usize, &TreeError)| !gaps[..*at].contains(gap);
    TreeSuspects { ranked, gaps: gaps.iter().enumerate().filter(is_first).map(|(_, gap)| gap.clone()).collect() }
}

fn weigh(mut change: TreeChange, yardstick: &Yardstick) -> Option<TreeSuspect> {
    change.edits.sort_by(|a, b| (a.tree, &a.path).cmp(&(b.tree, &b.path)));
    change.edits.dedup_by(|a, b| (a.tree, &a.path, &a.after) == (b.tree, &b.path, &b.after));
    let judged = change.edits.iter().map(|edit| (edit.tree, yardstick.ties(edit)));
    let total = |ties: &[Tie]| ties.iter().map(Tie::weight).sum::<u32>();
    // The most telling file counts, so that a commit does not rise merely by being large.
    let (tree, mut ties) = judged.rev().max_by_key(|(_, ties)| total(ties))?;
    ties.sort_by_key(|tie| Reverse(tie.weight()));
    let mut score = total(&ties);
    match change.arrival {
        Arrival::InWindow => {}
        Arrival::Withdrawn => ties.push(Tie::Withdrawn),
        Arrival::CommittedLater => ties.push(Tie::CommittedLater),
        Arrival::EditedSince if score < 50 => return None,
        Arrival::EditedSince => {
            ties.push(Tie::EditedSince);
            score = (score / 4).min(45);
        }
    }
    let TreeChange { revision, subject, author, time, edits, .. } = change;
    let files = edits.into_iter().map(|edit| edit.path).collect();
    Some(TreeSuspect { revision, tree, subject, author, time, files, ties, score })
}
