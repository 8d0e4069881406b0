//! The values that pillar files spell out, or did until lately. The master's cache lacks a password that has been
//! changed, and that of a minion which has been deleted, while its job cache still repeats both.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value as Json;

use super::files::{Tracked, TreeFiles, as_text};
use super::text::{UNKNOWN, YamlNode, outline, without_jinja};
use crate::salt::Data;

/// Salt keeps its jobs for a day by default, and seldom for longer than this.
const RECENT: Duration = Duration::from_hours(14 * 24);
const MOST_COMMITS: usize = 100;

/// Shows `take` each file as it is now.
pub fn current_files(files: &TreeFiles, take: &mut dyn FnMut(Data)) {
    for path in files.paths() {
        if is_yaml(&path)
            && let Some(file) = files.read(&path)
        {
            take(values_in(&file.text));
        }
    }
}

/// Shows `take` each file as it was before a recent commit or an uncommitted edit.
pub fn former_files(files: &TreeFiles, take: &mut dyn FnMut(Data)) {
    let since = Timestamp::now() - RECENT;
    for mount in &files.mounts {
        let around = mount.folder.as_ref().and_then(|folder| Tracked::around(folder).ok());
        let Some(tracked) = mount.remote.as_ref().or(around.as_ref()) else { continue };
        let repository = &tracked.repository;
        let mut blobs = Vec::new();
        for commit in repository.commits_since(tracked.tip, tracked.timeline(since).id_at(since), MOST_COMMITS) {
            let before = commit.parents.first().and_then(|parent| tracked.tree_at(*parent));
            for change in repository.changes(before, tracked.tree_at(commit.id)).unwrap_or_default() {
                if is_yaml(&change.path) {
                    blobs.extend(change.before);
                }
            }
        }
        if let Some(folder) = &mount.folder {
            let committed_at = repository.commit(tracked.tip).map_or(since, |commit| commit.time);
            for file in repository.changes(None, tracked.tree_at(tracked.tip)).unwrap_or_default() {
                let written = folder.join(&file.path).metadata().and_then(|status| status.modified());
                let written = written.ok().and_then(|time| Timestamp::try_from(time).ok());
                if is_yaml(&file.path) && written.is_none_or(|time| time > since.min(committed_at)) {
                    blobs.extend(file.after);
                }
            }
        }
        for blob in blobs {
            if let Some(text) = repository.blob(blob).ok().and_then(|bytes| as_text(&bytes)) {
                take(values_in(&text));
            }
        }
    }
}

fn is_yaml(path: &str) -> bool {
    path != "top.sls" && [".sls", ".yaml", ".yml"].iter().any(|ending| path.ends_with(ending))
}

/// Every branch of the file's Jinja at once. So a key can come twice, and each entry is a map of its own in a list.
fn values_in(text: &str) -> Data {
    let mut root = outline(&without_jinja(text));
    // What an `include` lists are the names of other files.
    root.children.retain(|node| node.key.as_deref() != Some("include"));
    Data::of(&as_json(&root))
}

fn as_json(node: &YamlNode) -> Json {
    let value = if !node.children.is_empty() {
        node.children.iter().map(as_json).collect()
    } else if node.value.contains(UNKNOWN) || node.value.starts_with(['|', '>', '*', '!']) {
        Json::Null
    } else {
        node.value.clone().into()
    };
    match &node.key {
        Some(key) => Json::Object([(key.clone(), value)].into_iter().collect()),
        None => value,
    }
}
