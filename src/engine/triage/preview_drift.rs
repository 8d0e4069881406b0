//! Where an apply did something other than its preview said.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::engine::results::{Outcome, Results, State};
use crate::salt::Value;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PreviewDrift {
    pub state: String,
    pub function: String,
    pub departure: Departure,
}

/// What the real run did, against what its preview showed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Departure {
    Failed,
    Blocked,
    NotInPreview,
    FailedInPreview,
    UnexpectedChange,
    MissingChange,
    OtherChange,
    DidNotRun,
}

/// Each such state, in the order they ran. Empty unless the minion returned in both runs.
pub fn preview_drift(preview: &Results, applied: &Results, minion: &str) -> Vec<PreviewDrift> {
    if [preview, applied].iter().any(|results| results.reply(minion).is_none_or(|reply| reply.status.is_none())) {
        return Vec::new();
    }
    let mut promised: HashMap<_, State> = preview.states(minion).map(|state| (identity(&state), state)).collect();
    let drift =
        |state: &State, departure| PreviewDrift { state: state.id.into(), function: state.function.into(), departure };
    let mut drifts = Vec::new();
    for state in applied.states(minion) {
        drifts.extend(departure(promised.remove(&identity(&state)), &state).map(|what| drift(&state, what)));
    }
    let missed = |state: &State| state.outcome == Outcome::Changed && promised.contains_key(&identity(state));
    let missed = preview.states(minion).filter(missed);
    drifts.extend(missed.map(|state| drift(&state, Departure::DidNotRun)));
    drifts
}

/// `module.run` words its name differently in a preview.
fn identity<'a>(state: &State<'a>) -> (&'a str, &'a str, Cow<'a, str>) {
    (state.id, state.function, if state.function.starts_with("module.") { "".into() } else { state.name.get() })
}

fn departure(promised: Option<State>, real: &State) -> Option<Departure> {
    use Outcome::{Blocked, Changed, Failed, Unchanged};
    match (promised.map(|state| state.outcome), real.outcome) {
        (Some(Failed | Blocked), Failed | Blocked) | (Some(Unchanged) | None, Unchanged) => None,
        (_, Failed) => Some(Departure::Failed),
        (Some(Changed), Blocked) => Some(Departure::Blocked),
        (_, Blocked) | (Some(Failed | Blocked), Unchanged) => None,
        (None, Changed) => Some(Departure::NotInPreview),
        (Some(Failed | Blocked), Changed) => Some(Departure::FailedInPreview),
        (Some(Unchanged), Changed) => Some(Departure::UnexpectedChange),
        (Some(Changed), Unchanged) => Some(Departure::MissingChange),
        (Some(Changed), Changed) => contradicts(promised?.changes, real.changes).then_some(Departure::OtherChange),
    }
}

/// Salt words a preview in its own way (`newfile` for `diff: New file`, `installed` for a version), so only what both
/// give in the same form is compared: a diff, a mode, an owner, a version number.
fn contradicts(promised: Value, real: Value) -> bool {
    let is_diff = |value: Value| value.raw_text().is_some_and(|text| text.starts_with(b"---"));
    if is_diff(promised.get("diff")) != is_diff(real.get("diff")) {
        return true;
    }
    let real: HashMap<_, Value> = real.entries().map(|(key, value)| (key.text(), value)).collect();
    promised.entries().any(|(key, before)| {
        let key = key.text();
        let Some(&after) = real.get(&key) else { return false };
        let is_version = |value: Value| value.raw_text().and_then(<[u8]>::first).is_some_and(u8::is_ascii_digit);
        match &*key {
            "diff" if is_diff(before) => before.text() != after.text(),
            "mode" | "user" | "group" => before.text().trim_start_matches('0') != after.text().trim_start_matches('0'),
            "new" => is_version(before) && is_version(after) && !after.text().starts_with(&*before.text()),
            _ => before.is_map() && after.is_map() && contradicts(before, after),
        }
    })
}
