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
use crate::session::Gap;
use crate::store::config::{Config, SavedRun};
use crate::store::recall::Recall;

#[derive(Default)]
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
    pub states: BTreeMap<String, Result<Vec<String>, Gap>>,
    pub functions: Option<Vec<String>>,
    pub docs: BTreeMap<String, String>,
    pub pillar_keys: Option<PillarKeys>,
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
            Names::States { saltenv, names } => _ = self.states.insert(saltenv, names),
            Names::Functions(names) => self.functions = Some(names),
            Names::FunctionDoc { function, text } => _ = self.docs.insert(function, text),
            Names::PillarKeys(keys) => {
                if self.pillar_keys.as_ref().is_some_and(|awaited| awaited.path == keys.path) {
                    self.pillar_keys = Some(keys);
                }
            }
        }
    }
}

impl Drafts {
    pub fn new(config: &Config) -> Self {
        let saved_targets = config.targets.clone();
        Self { states_form: states::blank_form(), saved_targets, saved_runs: config.runs.clone(), ..Self::default() }
    }

    /// The loaded run's pace holds for each apply of its states, also for one that follows a preview.
    pub fn loaded_pace(&self, call: &Call) -> Option<&Pace> {
        self.loaded.as_ref().filter(|(loaded, _)| is_same_work(call, loaded)).map(|(_, pace)| pace)
    }
}
