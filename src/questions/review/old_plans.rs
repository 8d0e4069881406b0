//! Plans of version 1 recorded a digest of the trees' files, and not the inputs of their run.

use crate::engine::review::{FleetInputs, TreesNow};
use crate::salt::Call;
use crate::tree::{TreeKind, Trees};

/// `digest` is the plan's keyed one, and `inputs` are those of the run as it would be now.
pub fn trees_now(trees: &Trees, call: &Call, inputs: &FleetInputs, digest: &dyn Fn(&str) -> String) -> TreesNow {
    let mut prints = String::new();
    let mut covered = Vec::new();
    for name in environments(trees, call) {
        if let Ok(print) = trees.fingerprint(&name) {
            prints += &print;
            covered.push(name);
        }
    }
    if covered.is_empty() {
        return TreesNow::default();
    }
    let mut beyond = trees.sources_beyond_fingerprint();
    for name in inputs.environments() {
        if !covered.iter().any(|covered| covered == name) {
            beyond.push(format!("the files of the environment {name}"));
        }
    }
    TreesNow { digest: Some(digest(&prints)), beyond }
}

/// Those that such a plan took its digest of, in that order.
fn environments(trees: &Trees, call: &Call) -> Vec<String> {
    if let Some(name) = call.saltenv() {
        return vec![name];
    }
    let mut names = trees.environments(TreeKind::States).unwrap_or_else(|| vec!["base".to_owned()]);
    names.sort_by_key(|name| (name != "base", name.clone()));
    names
}
