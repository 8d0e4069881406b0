//! The files that a failing SLS or state draws on, in which to look for the lines that an error quotes.

use std::collections::{BTreeSet, VecDeque};

use crate::tree::declaration::declaration;
use crate::tree::files::TreeFiles;
use crate::tree::paths::{included_name, sls_paths};
use crate::tree::reads::ParsedFile;
use crate::tree::structure::{includes, listed_name};
use crate::tree::text::UNKNOWN;

/// A formula's imports reach a few dozen files. Past this many, the rest is too far away to matter.
const MOST_RELATED: usize = 400;

/// What a file is to a state, closest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Relation {
    /// The state names it as a source or a template.
    Source,
    /// It declares the state.
    Sls,
    /// Jinja imports it, from the SLS or from a source, directly or not.
    Import,
    /// An SLS that is included, or something that such an SLS uses.
    Include,
    /// Another state of the same SLS names it as a source.
    OtherSource,
}

/// The closest come first. With no `state_id`, all of the SLS's sources count as its own.
///
/// A path may be a folder, may not exist, or may have `UNKNOWN` for a templated part.
pub fn related_paths(files: &TreeFiles, sls: &str, state_id: Option<&str>) -> Vec<String> {
    let mut found = Vec::new();
    let mut seen = BTreeSet::new();
    let mut queue = VecDeque::from(sls_paths(sls).map(|path| (path, Relation::Sls)));
    while found.len() < MOST_RELATED
        && let Some((path, relation)) = queue.pop_front()
    {
        if !seen.insert((path.clone(), relation)) {
            continue;
        }
        if let Some(file) = files.read(&path) {
            queue.extend(used_by(&ParsedFile::of(&file), relation, state_id));
        }
        found.push((path, relation));
    }
    found.sort_by_key(|(_, relation)| *relation);
    found.into_iter().map(|(path, _)| path).collect()
}

fn used_by(file: &ParsedFile, relation: Relation, state_id: Option<&str>) -> Vec<(String, Relation)> {
    let mut used = Vec::new();
    for (_, path) in file.imports() {
        used.push((path.to_owned(), relation.max(Relation::Import)));
    }
    if !file.path.ends_with(".sls") {
        return used;
    }
    let state = state_id.and_then(|id| declaration(file.root(), id));
    for (line, path) in file.sources() {
        let source = if relation != Relation::Sls {
            relation.max(Relation::Include)
        } else if state.is_none_or(|state| state.spans(line)) {
            Relation::Source
        } else {
            Relation::OtherSource
        };
        used.push((path, source));
    }
    for item in includes(file.root()) {
        let name = included_name(&file.path, listed_name(item));
        if !name.contains(UNKNOWN) {
            used.extend(sls_paths(&name).map(|path| (path, Relation::Include)));
        }
    }
    used
}
