//! The names that a state tree uses in the open. Every minion may read that tree, so none of them is a secret.

use std::sync::LazyLock;

use foldhash::HashSet;
use regex::Regex;

use super::files::TreeFiles;
use super::roots::TreeKind;
use super::text::{YamlNode, outline, without_jinja};

/// The arguments of a state whose values name something. Any other may be a password that was written into the tree.
const NAMING_KEYS: &[&str] =
    &["group", "groups", "include", "name", "names", "pkg", "pkgs", "runas", "service", "sls", "user"];

/// Environments, SLS names, state ids, packages, users, and the parts of paths. A pillar tree gives only its paths.
pub fn open_names(trees: &[TreeFiles]) -> HashSet<String> {
    let mut names = HashSet::default();
    names.insert("salt".to_owned());
    for files in trees {
        names.insert(files.environment.clone());
        for path in files.paths() {
            add_path(&path, &mut names);
            if files.kind == TreeKind::States
                && path.ends_with(".sls")
                && let Some(file) = files.read(&path)
            {
                add_sls(&file.text, &mut names);
            }
        }
    }
    names
}

fn add_sls(text: &str, names: &mut HashSet<String>) {
    static PATH: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(?:salt://|[ \t"'=]/)[A-Za-z0-9_./-]+"#).expect("the pattern is valid"));
    for path in PATH.find_iter(text) {
        add_path(path.as_str(), names);
    }
    for state in &outline(&without_jinja(text)).children {
        add_node(state, None, names);
    }
}

fn add_node(node: &YamlNode, outer_key: Option<&str>, names: &mut HashSet<String>) {
    let key = node.key.as_deref().or(outer_key);
    let is_named = key.is_some_and(|key| NAMING_KEYS.contains(&key));
    if is_named && !node.value.contains(char::is_whitespace) {
        names.insert(node.value.clone());
    }
    if let Some(own_key) = &node.key
        && !own_key.contains(char::is_whitespace)
    {
        add_path(own_key, names);
    }
    for child in &node.children {
        add_node(child, key, names);
    }
}

/// `nginx/files/site-a.conf` gives `nginx`, `files`, `site-a.conf`, `site-a`, `site`, `a` and `conf`.
fn add_path(path: &str, names: &mut HashSet<String>) {
    for step in path.split('/') {
        for name in [step].into_iter().chain(step.split('.')).chain(step.split(['.', '-', '_'])) {
            if !names.contains(name) {
                names.insert(name.to_owned());
            }
        }
    }
}
