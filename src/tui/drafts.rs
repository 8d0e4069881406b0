//! What the dialogs start from and complete from.

use std::collections::BTreeMap;

use super::dialogs::form::Form;
use super::dialogs::states;
use super::pending::Inbox;
use crate::engine::is_same_work;
use crate::engine::pace::Pace;
use crate::questions::completions::Names;
use crate::salt::Call;
use crate::salt::target::PillarKeys;
use crate::store::config::{Config, SavedRun};
use crate::store::recall::Recall;

/// The kinds of line that the typed history keeps apart.
const KINDS: [&str; 4] = ["target", "command", "function", "states"];

pub struct Drafts {
    pub states_form: Form,
    /// Whether `states_form` has been submitted since the start, or since a saved run was loaded into it.
    pub has_chosen_states: bool,
    /// The states and the pace of the saved run that was last loaded.
    pub loaded: Option<(Call, Pace)>,
    /// The masked call and the pace of the last confirmation that had waves or a gate.
    pub last_paced: Option<(Call, Pace)>,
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
    pub awaited: Inbox<Names>,
}

impl Vocabulary {
    pub fn take_answers(&mut self) {
        while let Some(names) = self.awaited.take() {
            self.learn(names);
        }
    }

    pub fn learn(&mut self, names: Names) {
        match names {
            Names::States { saltenv, names } => drop(self.states.insert(saltenv, names.map_err(|gap| gap.to_string()))),
            Names::Functions(names) => self.functions = Some(names),
            Names::FunctionDoc { function, text } => drop(self.docs.insert(function, text)),
            Names::PillarKeys(keys) => {
                if self.pillar_keys.as_ref().is_some_and(|awaited| awaited.path == keys.path) {
                    self.pillar_keys = Some(keys);
                }
            }
            Names::Themes(names) => self.themes = names,
        }
    }
}

impl Drafts {
    pub fn new(config: &Config) -> Self {
        Self {
            states_form: states::blank_form(),
            has_chosen_states: false,
            loaded: None,
            last_paced: None,
            saved_targets: config.targets.clone(),
            saved_runs: config.runs.clone(),
            vocabulary: Vocabulary::default(),
            typed_lines: None,
        }
    }

    /// The loaded run's pace holds for each apply of its states, also for one that follows a preview.
    pub fn loaded_pace(&self, call: &Call) -> Option<&Pace> {
        self.loaded.as_ref().filter(|(loaded, _)| is_same_work(call, loaded)).map(|(_, pace)| pace)
    }

    pub fn learn_typed_lines(&mut self, stored: &Recall) {
        let copy = self.typed_lines.insert(Recall::default());
        for kind in KINDS {
            for line in stored.entries(kind).iter().rev() {
                let _ = copy.add(kind, line);
            }
        }
    }
}
