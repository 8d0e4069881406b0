//! Asks a minion about the files that a run created there, and has it remove them.
//!
//! The paths come from the minion's own return. They travel as data beside a fixed template, each under its minion's id.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::input_templates::{REMOVAL, SURVEY};
use super::{Call, Data, MinionId};

/// These manage whatever lies below their name.
pub const WHOLE_TREES: [&str; 5] = ["recurse", "extracted", "latest", "cloned", "synchronized"];
const FILES: &str = "files";

/// What is at a path now.
#[derive(Debug, Clone, Deserialize)]
pub struct Found {
    /// Its inode and, unless it is a folder, when that last changed.
    pub stamp: String,
    /// By the minion's clock and zone, as a state's `start_time` is.
    pub changed_at: jiff::civil::Time,
    /// The seconds since then.
    pub age: f64,
    /// How many things it holds, if it is a folder.
    pub entries: Option<usize>,
    /// It is a link, or lies behind one.
    pub is_linked: bool,
    /// None where the highstate does not render.
    pub is_managed: Option<bool>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Removal {
    pub path: String,
    pub stamp: String,
}

/// In the order of removing.
pub type Removals = BTreeMap<MinionId, Vec<Removal>>;

/// Its answer maps each path that exists to a [`Found`].
pub fn survey(paths: &BTreeMap<MinionId, Vec<String>>) -> Call {
    Call::of_template(&SURVEY).kwarg("whole_trees", &WHOLE_TREES).kwarg(FILES, paths)
}

pub fn is_survey(call: &Call) -> bool {
    call.get("whole_trees").is_some()
}

pub fn removal(removals: &Removals) -> Call {
    Call::of_template(&REMOVAL).kwarg(FILES, removals)
}

/// A call of [`removal`] for only these minions, and those of them that have anything to remove.
pub fn narrowed(removal: &Call, mut minions: Vec<MinionId>) -> (Call, Vec<MinionId>) {
    let all: BTreeMap<_, _> =
        removal.get(FILES).iter().flat_map(|all| all.entries()).map(|(id, own)| (id.text(), own)).collect();
    minions.retain(|minion| all.contains_key(&**minion));
    let own = Data::map(minions.iter().filter_map(|minion| all.get_key_value(&**minion)).map(|(id, own)| (id, *own)));
    (removal.clone().kwarg(FILES, &own), minions)
}

/// Only such a path is looked at: nothing in it can lead elsewhere.
pub fn is_plain_path(path: &str) -> bool {
    path.strip_prefix('/').is_some_and(|rest| rest.split('/').all(|part| !["", ".", ".."].contains(&part)))
}
