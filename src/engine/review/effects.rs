//! What one state of a preview would do, in a form that two previews can be compared by.

use std::fmt::Write;

use jiff::Timestamp;

use super::noise::without_noise;
use crate::engine::results::{Outcome, State, without_passing};
use crate::salt::secrets::Masker;
use crate::salt::{Data, Value};

/// Keys of a state's changes whose values differ on every run.
const PASSING_KEYS: [&str; 4] = ["pid", "jid", "start_time", "duration"];
/// These take their content from a file that their preview does not show.
const BLIND_FUNCTIONS: [&str; 5] = ["archive.extracted", "cmd.script", "cmd.wait_script", "file.copy", "file.patch"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StateEffect {
    pub id: String,
    pub function: String,
    pub name: String,
    pub outcome: Outcome,
    pub comment: String,
    pub changes: Data,
    pub has_unknown_contents: bool,
}

impl StateEffect {
    pub fn of(state: &State) -> Self {
        Self {
            id: state.id.to_owned(),
            function: state.function.to_owned(),
            name: state.name.get().into_owned(),
            outcome: state.outcome,
            comment: state.comment.get().into_owned(),
            changes: state.changes.to_data(),
            has_unknown_contents: has_unknown_contents(state),
        }
    }

    #[must_use]
    pub fn masked(&self, masker: &Masker) -> Self {
        let [id, name, comment] = [&self.id, &self.name, &self.comment].map(|text| masker.text(text).into_owned());
        Self { id, name, comment, changes: masker.value(self.changes.value()), ..self.clone() }
    }

    /// Equal for two states that would do the same. `when` is the time of the preview.
    pub fn essence(&self, when: Timestamp) -> String {
        let (id, name) = (without_noise(&self.id, when), without_noise(&self.name, when));
        let mut essence = format!("{id:?} {} {name:?} {:?} ", self.function, self.outcome);
        match self.outcome {
            // Salt lists the failed requisites in no fixed order.
            Outcome::Unchanged | Outcome::Blocked => {}
            Outcome::Failed => essence += &without_passing(&without_noise(&self.comment, when)),
            Outcome::Changed => {
                let _ =
                    write!(essence, "{:?} {}", without_noise(&self.comment, when), spell(self.changes.value(), when));
            }
        }
        essence
    }
}

fn spell(value: Value, when: Timestamp) -> String {
    if value.is_map() {
        let lasting = value.entries().filter(|(key, _)| !PASSING_KEYS.contains(&&*key.text()));
        let mut entries: Vec<_> = lasting.map(|(key, inner)| spell(key, when) + ":" + &spell(inner, when)).collect();
        entries.sort();
        format!("{{{}}}", entries.join(","))
    } else if value.is_list() {
        format!("[{}]", value.items().map(|item| spell(item, when)).collect::<Vec<_>>().join(","))
    } else {
        format!("{:?}", without_noise(&value.text(), when))
    }
}

/// Whether the state would write something that its preview does not show, as for a new or a binary file.
pub fn has_unknown_contents(state: &State) -> bool {
    let is_silent_write = matches!(state.function, "file.managed" | "file.recurse") && !state.changes.is_truthy();
    state.outcome == Outcome::Changed
        && (is_silent_write || BLIND_FUNCTIONS.contains(&state.function) || hides_contents(state.changes))
}

fn hides_contents(changes: Value) -> bool {
    changes.entries().any(|(key, inner)| match key.raw_text() {
        Some(b"newfile") => true,
        Some(b"diff") => inner.raw_text().is_some_and(|text| !text.starts_with(b"---")),
        _ => hides_contents(inner),
    })
}
