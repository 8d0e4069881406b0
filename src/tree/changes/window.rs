//! The commits and uncommitted edits that reached a tree between two times.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::checkout::{Checkout, FileTimes, TimeWindow};
use super::edit::{FileEdit, Revision, own_changes};
use crate::tree::error::TreeError;
use crate::tree::files::Tracked;
use crate::tree::git::GitCommit;

const MOST_COMMITS: usize = 500;

/// How a change came to be in the tree within the window.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    InWindow,
    /// A reset or a checkout took the commit out of the tree.
    Withdrawn,
    /// The files were written within the window, and committed afterwards.
    CommittedLater,
    /// The files were last written after the window, and may have been written within it too.
    EditedSince,
}

pub struct TreeChange {
    pub revision: Revision,
    pub subject: String,
    pub author: String,
    pub time: Timestamp,
    pub arrival: Arrival,
    pub edits: Vec<FileEdit>,
}

impl Checkout {
    pub fn changes(&self, window: TimeWindow, gaps: &mut Vec<TreeError>) -> Vec<TreeChange> {
        let commits = self.tracked.as_ref().map_err(Clone::clone).and_then(|it| self.commits(it, window, gaps));
        let mut changes = commits.unwrap_or_else(|error| {
            gaps.push(error);
            Vec::new()
        });
        changes.extend(self.uncommitted(window));
        changes
    }

    fn commits(
        &self,
        tracked: &Tracked,
        window: TimeWindow,
        gaps: &mut Vec<TreeError>,
    ) -> Result<Vec<TreeChange>, TreeError> {
        let repository = &tracked.repository;
        let timeline = self.timeline();
        let (start, Some(end)) = (timeline.id_at(window.after), timeline.id_at(window.until)) else {
            return Ok(Vec::new());
        };
        let mut arrived = HashMap::new();
        let mut previous = start;
        let steps = timeline.between(window.after, window.until);
        for step in &steps[steps.len().saturating_sub(MOST_COMMITS)..] {
            arrived
                .extend(repository.commits_since(step.id, previous, MOST_COMMITS).iter().map(|it| (it.id, step.time)));
            previous = Some(step.id);
        }
        // A file that was changed and changed back within the window broke nothing.
        let net = repository.changes(start.and_then(|id| tracked.tree_at(id)), tracked.tree_at(end))?;
        let mut net: HashSet<String> = net.into_iter().map(|change| change.path).collect();
        // Nor did a commit of what was on the disk already.
        net.retain(|path| self.times_of(path).is_none_or(|times| times.settled() > window.after));
        let added = repository.commits_since(end, start, MOST_COMMITS);
        if added.len() == MOST_COMMITS {
            gaps.push(TreeError::TooManyCommits(MOST_COMMITS));
        }
        let withdrawn = start.map(|start| repository.commits_since(start, Some(end), MOST_COMMITS)).unwrap_or_default();
        let last_move = steps.last().map_or(window.until, |step| step.time);
        let mut changes = Vec::new();
        for (commits, arrival) in [(added, Arrival::InWindow), (withdrawn, Arrival::Withdrawn)] {
            for commit in commits {
                let time = arrived.get(&commit.id).copied().unwrap_or(last_move);
                changes.extend(self.commit(tracked, commit, arrival, |path| net.contains(path).then_some(time))?);
            }
        }
        // People edit a file on the master, see it applied, and commit it afterwards.
        let written = |path: &str| Some(self.times_of(path)?.for_window(window)).filter(|time| window.holds(*time));
        if self.on_disk.is_some() && self.changed_after(window.until).iter().any(|path| written(path).is_some()) {
            for commit in repository.commits_since(tracked.tip, Some(end), MOST_COMMITS) {
                changes.extend(self.commit(tracked, commit, Arrival::CommittedLater, written)?);
            }
        }
        Ok(changes)
    }

    /// `time_of` says when a file's change reached the tree, or `None` to leave the file out.
    fn commit(
        &self,
        tracked: &Tracked,
        commit: GitCommit,
        arrival: Arrival,
        time_of: impl Fn(&str) -> Option<Timestamp>,
    ) -> Result<Option<TreeChange>, TreeError> {
        let mut changes = own_changes(tracked, &commit)?;
        changes.retain(|change| time_of(&change.path).is_some());
        let Some(time) = changes.iter().filter_map(|change| time_of(&change.path)).max() else { return Ok(None) };
        let edits = changes.iter().map(|change| FileEdit::committed(tracked, self.tree, &self.at, change));
        let revision = Revision::Commit(commit.id.to_string());
        let edits = edits.collect::<Result<_, _>>()?;
        Ok(Some(TreeChange { revision, subject: commit.subject, author: commit.author, time, arrival, edits }))
    }

    /// One change for each file, as nothing says which edits belong together.
    fn uncommitted(&self, window: TimeWindow) -> Vec<TreeChange> {
        let Some((folder, files)) = &self.on_disk else { return Vec::new() };
        let tracked = match &self.tracked {
            Ok(tracked) => Some(tracked),
            Err(TreeError::NoRepository(_)) => None,
            // What is committed in a repository that we cannot read would all look uncommitted.
            Err(_) => return Vec::new(),
        };
        let change = |(path, times): (&str, FileTimes)| {
            let time = times.for_window(window);
            let mut edit = (time > window.after).then(|| self.uncommitted_edit(tracked, folder, path))??;
            edit.path.insert_str(0, &self.at);
            Some(TreeChange {
                revision: Revision::Uncommitted {
                    tree: self.tree,
                    folder: folder.clone(),
                    files: vec![path.to_owned()],
                },
                subject: String::new(),
                author: String::new(),
                time,
                arrival: if window.holds(time) { Arrival::InWindow } else { Arrival::EditedSince },
                edits: vec![edit],
            })
        };
        files.iter().map(|(path, times)| (path.as_str(), *times)).chain(self.deleted()).filter_map(change).collect()
    }
}
