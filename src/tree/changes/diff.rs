//! The diff of a commit or of uncommitted edits, with pillar values masked.

use std::collections::HashSet;
use std::fmt::Write;

use similar::ChangeTag;

use super::edit::{FileEdit, Revision, own_changes};
use super::window::checkouts;
use crate::tree::error::TreeError;
use crate::tree::files::{Tracked, TreeFiles};
use crate::tree::roots::TreeKind;
use crate::tree::text::shown_lines;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileDiff {
    pub tree: TreeKind,
    pub path: String,
    /// The hunks of a unified diff. Empty for a binary file.
    pub text: String,
}

/// Only files under a root are shown. Pillar trees must come first, so that one inside a state root is masked.
pub fn diff(trees: Vec<TreeFiles>, revision: &Revision) -> Result<Vec<FileDiff>, TreeError> {
    let id = match revision {
        Revision::Commit(id) => id,
        Revision::Uncommitted { tree, folder, files } => {
            let tracked = Some(Tracked::around(folder)?);
            let edits = files.iter().filter_map(|path| FileEdit::uncommitted(tracked.as_ref(), *tree, folder, path));
            return Ok(edits.map(unified).collect());
        }
    };
    let (mut diffs, mut seen, mut is_found) = (Vec::new(), HashSet::new(), false);
    for checkout in trees.into_iter().flat_map(checkouts) {
        let Ok(tracked) = &checkout.tracked else { continue };
        let Some(commit) = tracked.repository.resolve(id) else { continue };
        is_found = true;
        for change in own_changes(tracked, &tracked.repository.commit(commit)?)? {
            if seen.insert(std::path::Path::new(&tracked.inner).join(&change.path)) {
                diffs.push(unified(FileEdit::committed(tracked, checkout.tree, &checkout.at, &change)?));
            }
        }
    }
    diffs.sort_by_key(|diff| diff.tree);
    if is_found { Ok(diffs) } else { Err(TreeError::NoSuchCommit(id.clone())) }
}

fn unified(edit: FileEdit) -> FileDiff {
    let shown = |text| shown_lines(edit.tree, &edit.path, text);
    let (before, after, lines) = (shown(&edit.before), shown(&edit.after), edit.lines());
    let mut text = String::new();
    for hunk in lines.unified_diff().iter_hunks() {
        let _ = writeln!(text, "{}", hunk.header());
        for change in hunk.iter_changes() {
            let (sign, side, at) = match change.tag() {
                ChangeTag::Delete => ('-', &before, change.old_index()),
                ChangeTag::Insert => ('+', &after, change.new_index()),
                ChangeTag::Equal => (' ', &after, change.new_index()),
            };
            let _ = writeln!(text, "{sign}{}", at.and_then(|at| side.get(at)).map_or("", String::as_str));
        }
    }
    FileDiff { tree: edit.tree, path: edit.path.clone(), text }
}
