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

    /// Equal for two states that would do the same, but for noise. `when` is the time of the preview.
    ///
    /// Plans keep a digest of this, so it must not change.
    pub fn essence(&self, when: Timestamp) -> String {
        self.spelled(&|text| without_noise(text, when), &PASSING_KEYS)
    }

    /// Equal for two states whose previews show the very same change.
    pub fn exactly(&self) -> String {
        match self.outcome {
            Outcome::Changed => self.spelled(&str::to_owned, &[]),
            // An error names temporary files and times, and is no change that could be made.
            _ => format!("{:?} {} {:?}", self.id, self.function, self.name),
        }
    }

    fn spelled(&self, clean: &dyn Fn(&str) -> String, skipped_keys: &[&str]) -> String {
        let mut text = format!("{:?} {} {:?} {:?} ", clean(&self.id), self.function, clean(&self.name), self.outcome);
        match self.outcome {
            // Salt lists the failed requisites in no fixed order.
            Outcome::Unchanged | Outcome::Blocked => {}
            Outcome::Failed => text += &without_passing(&clean(&self.comment)),
            Outcome::Changed => {
                let _ = write!(text, "{:?} {}", clean(&self.comment), spell(self.changes.value(), clean, skipped_keys));
            }
        }
        text
    }
}

fn spell(value: Value, clean: &dyn Fn(&str) -> String, skipped_keys: &[&str]) -> String {
    let spell = |inner| spell(inner, clean, skipped_keys);
    if value.is_map() {
        let lasting = value.entries().filter(|(key, _)| !skipped_keys.contains(&&*key.text()));
        let mut entries: Vec<_> = lasting.map(|(key, inner)| spell(key) + ":" + &spell(inner)).collect();
        entries.sort();
        format!("{{{}}}", entries.join(","))
    } else if value.is_list() {
        format!("[{}]", value.items().map(spell).collect::<Vec<_>>().join(","))
    } else {
        format!("{:?}", clean(&value.text()))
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
