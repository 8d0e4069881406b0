//! A change to one file, and the commit or the edit that it belongs to.

use std::path::{Path, PathBuf};
use std::time::Duration;

use gix_hash::ObjectId;
use similar::{ChangeTag, TextDiff};

use crate::tree::error::TreeError;
use crate::tree::files::{Tracked, as_text, read_start};
use crate::tree::git::{BlobChange, GitCommit};
use crate::tree::roots::TreeKind;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Revision {
    /// Its whole id, in hex.
    Commit(String),
    /// Files of a root that differ from its last commit, or that were written in a root with no repository.
    Uncommitted { tree: TreeKind, folder: PathBuf, files: Vec<String> },
}

impl Revision {
    pub fn commit(&self) -> Option<&str> {
        match self {
            Self::Commit(id) => Some(id),
            Self::Uncommitted { .. } => None,
        }
    }
}

/// A side that is missing is empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileEdit {
    pub tree: TreeKind,
    pub path: String,
    pub before: String,
    pub after: String,
    pub is_deleted: bool,
    pub is_binary: bool,
}

impl FileEdit {
    fn new(tree: TreeKind, path: String, before: Option<Vec<u8>>, after: Option<Vec<u8>>) -> Self {
        let is_deleted = after.is_none();
        let [before, after] = [before, after].map(|bytes| as_text(&bytes.unwrap_or_default()));
        let is_binary = before.is_none() || after.is_none();
        let (before, after) = before.zip(after).unwrap_or_default();
        Self { tree, path, before, after, is_deleted, is_binary }
    }

    pub fn committed(tracked: &Tracked, tree: TreeKind, at: &str, change: &BlobChange) -> Result<Self, TreeError> {
        let read = |id: Option<ObjectId>| id.map(|id| tracked.repository.blob(id)).transpose();
        Ok(Self::new(tree, format!("{at}{}", change.path), read(change.before)?, read(change.after)?))
    }

    /// A file on disk against its last commit, or `None` where they are the same.
    pub fn uncommitted(tracked: Option<&Tracked>, tree: TreeKind, folder: &Path, path: &str) -> Option<Self> {
        let before = tracked.and_then(|tracked| tracked.read(path));
        let after = read_start(&folder.join(path)).ok();
        let is_same_start = before.as_ref().zip(after.as_ref()).is_some_and(|(old, new)| old.starts_with(new));
        let exists_in_both = before.is_some() && after.is_some();
        let edit = Self::new(tree, path.to_owned(), before, after);
        let is_same = if edit.is_binary { is_same_start } else { exists_in_both && edit.before == edit.after };
        (!is_same).then_some(edit)
    }

    pub fn lines(&self) -> TextDiff<'_, '_, str> {
        TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(self.before.as_str(), self.after.as_str())
    }

    /// The lines that were removed and those that were added, each with its number on its own side.
    pub fn changed_lines(&self) -> [Vec<(usize, String)>; 2] {
        let mut sides = [Vec::new(), Vec::new()];
        for change in self.lines().iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal) {
            let at = change.new_index().or(change.old_index()).unwrap_or_default();
            sides[usize::from(change.tag() == ChangeTag::Insert)].push((at + 1, change.value().to_owned()));
        }
        sides
    }
}

/// What a commit itself changed under a root. A merge counts only for the files that differ from all its parents.
pub fn own_changes(tracked: &Tracked, commit: &GitCommit) -> Result<Vec<BlobChange>, TreeError> {
    let against = |parent: Option<&ObjectId>| {
        tracked.repository.changes(parent.and_then(|id| tracked.tree_at(*id)), tracked.tree_at(commit.id))
    };
    let mut changes = against(commit.parents.first())?;
    for parent in commit.parents.iter().skip(1) {
        let others = against(Some(parent))?;
        changes.retain(|change| others.iter().any(|other| other.path == change.path));
    }
    Ok(changes)
}
