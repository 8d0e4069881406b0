//! A change to one file, and the commit or the edit that it belongs to.

use std::path::{Path, PathBuf};
use std::time::Duration;

use gix_hash::ObjectId;
use similar::TextDiff;

use crate::tree::error::TreeError;
use crate::tree::files::{Tracked, as_text, read_start};
use crate::tree::git::{BlobChange, GitCommit};
use crate::tree::reads::digest;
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

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileVersion {
    /// Empty for a binary or very large file.
    pub text: String,
    pub digest: u64,
    is_binary: bool,
}

impl FileVersion {
    pub fn of(bytes: &[u8]) -> Self {
        let text = as_text(bytes);
        Self { is_binary: text.is_none(), text: text.unwrap_or_default(), digest: digest(bytes) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileEdit {
    pub tree: TreeKind,
    pub path: String,
    /// None where the file does not exist.
    pub before: Option<FileVersion>,
    pub after: Option<FileVersion>,
}

impl FileEdit {
    fn new(tree: TreeKind, path: String, before: Option<Vec<u8>>, after: Option<Vec<u8>>) -> Self {
        let [before, after] = [before, after].map(|bytes| bytes.as_deref().map(FileVersion::of));
        Self { tree, path, before, after }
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
        let edit = Self::new(tree, path.to_owned(), before, after);
        let is_same = match (&edit.before, &edit.after) {
            (Some(before), Some(after)) if before.is_binary || after.is_binary => is_same_start,
            (Some(before), Some(after)) => before.text == after.text,
            _ => false,
        };
        (!is_same).then_some(edit)
    }

    /// Before and after. A side that is missing is empty, and both are where one is binary.
    pub fn texts(&self) -> [&str; 2] {
        if self.before.iter().chain(&self.after).any(|version| version.is_binary) {
            return ["", ""];
        }
        [&self.before, &self.after].map(|side| side.as_ref().map_or("", |version| &version.text))
    }

    pub fn lines(&self) -> TextDiff<'_, '_, str> {
        let [before, after] = self.texts();
        TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(before, after)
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
