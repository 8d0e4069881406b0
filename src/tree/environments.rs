//! Which state environments the master serves, and so which a minion may have as its own.

use std::path::Path;

use super::roots::{TreeKind, named_environments};
use crate::salt::{Data, MAX_DEPTH, Value};

/// Each is one more reading of the minion's highstate.
const MOST_TRIED: usize = 20;

fn backends(config: Value) -> Vec<String> {
    let setting = config.get("fileserver_backend");
    setting.as_str().into_iter().chain(setting.strings()).map(String::from).collect()
}

/// The branches and tags that gitfs serves, as Salt has listed them. `None` where it has not yet.
fn of_gitfs(config: Value) -> Option<Vec<String>> {
    if !backends(config).iter().any(|name| name.starts_with("git")) || !config.get("gitfs_remotes").is_truthy() {
        return Some(Vec::new());
    }
    let listing = std::fs::read(Path::new(&*config.get("cachedir").text()).join("gitfs/envs.p")).ok()?;
    Some(Data::from_msgpack(listing.into(), MAX_DEPTH).ok()?.value().strings().map(String::from).collect())
}

/// Those whose top files count for a minion with no `saltenv`.
pub fn served_environments(config: Value) -> Vec<String> {
    let mut names = indexmap::IndexSet::<String>::from_iter(named_environments(config, TreeKind::States));
    names.extend(of_gitfs(config).unwrap_or_default());
    names.into_iter().collect()
}

/// The settings of `saltenv` that could give a minion other states than none does. `None` where they cannot be tried.
pub fn possible_saltenvs(config: Value) -> Option<Vec<String>> {
    of_gitfs(config)?;
    let served = served_environments(config);
    if served.len() > MOST_TRIED || config.get("file_roots").find("__env__").is_some() {
        return None;
    }
    Some(if served.len() > 1 { served } else { Vec::new() })
}

/// The backends that we cannot read, and the settings with which gitfs withholds a branch that we would read.
pub fn unfollowed_sources(config: Value) -> Vec<String> {
    let mut sources = Vec::new();
    for backend in backends(config) {
        if !["roots", "git", "gitfs"].contains(&backend.as_str()) {
            sources.push(format!("file server backend {backend}"));
        }
    }
    for setting in ["saltenv_whitelist", "saltenv_blacklist", "ref_types"] {
        let has_it = |(_, settings): (Value, Value)| settings.items().any(|item| item.find(setting).is_some());
        let of_remote = config.get("gitfs_remotes").items().flat_map(Value::entries).any(has_it);
        if of_remote || config.get(&format!("gitfs_{setting}")).is_truthy() {
            sources.push(format!("gitfs_{setting}"));
        }
    }
    sources
}
