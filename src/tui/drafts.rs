//! What the dialogs start from and complete from.

use std::collections::BTreeMap;

use super::dialogs::form::Form;
use super::dialogs::states;
use crate::salt::target::PillarKeys;
use crate::store::config::{Config, SavedRun};
use crate::store::recall::Recall;

/// The kinds of line that the typed history keeps apart.
const KINDS: [&str; 4] = ["target", "command", "function", "states"];

pub struct Drafts {
    pub states_form: Form,
    /// The waves of the saved run that was last loaded.
    pub saved_waves: Option<String>,
    pub saved_targets: BTreeMap<String, String>,
    pub saved_runs: BTreeMap<String, SavedRun>,
    pub vocabulary: Vocabulary,
    /// A copy in memory. It is None if the file could not be read, and then nothing is added to that file.
    pub typed_lines: Option<Recall>,
}

/// Names to complete from, fetched when first needed. An empty entry is one that has been asked for.
#[derive(Default)]
pub struct Vocabulary {
    pub states: BTreeMap<String, Result<Vec<String>, String>>,
    pub functions: Option<Vec<String>>,
    pub docs: BTreeMap<String, String>,
    pub pillar_keys: Option<PillarKeys>,
    pub themes: Vec<String>,
}

impl Drafts {
    pub fn new(config: &Config) -> Self {
        Self {
            states_form: states::blank_form(),
            saved_waves: None,
            saved_targets: config.targets.clone(),
            saved_runs: config.runs.clone(),
            vocabulary: Vocabulary::default(),
            typed_lines: None,
        }
    }

    pub fn learn_typed_lines(&mut self, stored: &Recall) {
        let copy = self.typed_lines.insert(Recall::default());
        for kind in KINDS {
            stored.entries(kind).iter().rev().for_each(|line| drop(copy.add(kind, line)));
        }
    }
}
