//! The diff of a commit or of uncommitted edits, without pillar values or secrets.

use std::collections::HashSet;
use std::fmt::Write;

use similar::ChangeTag;

use super::checkout::checkouts;
use super::edit::{FileEdit, Revision, own_changes};
use crate::salt::secrets::{Masked, Masker};
use crate::tree::error::TreeError;
use crate::tree::files::{Tracked, TreeFiles};
use crate::tree::roots::TreeKind;
use crate::tree::text::masked_lines;

/// A change to one file. Its text can be had only through a masker.
#[derive(Clone, PartialEq, Eq)]
pub struct FileDiff {
    pub tree: TreeKind,
    pub path: String,
    edit: FileEdit,
}

impl std::fmt::Debug for FileDiff {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "FileDiff({})", self.path)
    }
}

/// Only files under a root are shown. Pillar trees must come first, so that one inside a state root is masked.
pub fn diff(trees: Vec<TreeFiles>, revision: &Revision) -> Result<Vec<FileDiff>, TreeError> {
    let id = match revision {
        Revision::Commit(id) => id,
        Revision::Uncommitted { tree, folder, files } => {
            let tracked = Some(Tracked::around(folder)?);
            let edits = files.iter().filter_map(|path| FileEdit::uncommitted(tracked.as_ref(), *tree, folder, path));
            return Ok(edits.map(FileDiff::of).collect());
        }
    };
    let mut diffs = Vec::new();
    let mut seen = HashSet::new();
    let mut is_found = false;
    for checkout in trees.into_iter().flat_map(checkouts) {
        let Ok(tracked) = &checkout.tracked else { continue };
        let Some(commit) = tracked.repository.resolve(id) else { continue };
        is_found = true;
        for change in own_changes(tracked, &tracked.repository.commit(commit)?)? {
            if seen.insert(std::path::Path::new(&tracked.inner).join(&change.path)) {
                diffs.push(FileDiff::of(FileEdit::committed(tracked, checkout.tree, &checkout.at, &change)?));
            }
        }
    }
    diffs.sort_by_key(|diff| diff.tree);
    if is_found { Ok(diffs) } else { Err(TreeError::NoSuchCommit(id.clone())) }
}

impl FileDiff {
    fn of(edit: FileEdit) -> Self {
        Self { tree: edit.tree, path: edit.path.clone(), edit }
    }

    /// The hunks of a unified diff. Empty for a binary file.
    pub fn text(&self, masker: &Masker) -> Masked {
        let [before, after] = self.edit.texts().map(|text| masked_lines(self.tree, &self.path, text, masker));
        let mut text = String::new();
        for hunk in self.edit.lines().unified_diff().iter_hunks() {
            let _ = writeln!(text, "{}", hunk.header());
            for change in hunk.iter_changes() {
                let (sign, side, at) = match change.tag() {
                    ChangeTag::Delete => ('-', &before, change.old_index()),
                    ChangeTag::Insert => ('+', &after, change.new_index()),
                    ChangeTag::Equal => (' ', &after, change.new_index()),
                };
                let _ = writeln!(text, "{sign}{}", at.and_then(|at| side.get(at)).map_or("", Masked::as_str));
            }
        }
        // Only now can the masker see which line a secret's line replaces.
        masker.mask(&text)
    }
}
