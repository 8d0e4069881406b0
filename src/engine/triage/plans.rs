//! Tells whether two minions did, or would do, the same.
//!
//! An operator reads one minion's diff and applies it to the whole plan, so when in doubt two minions stay apart.

use super::normalize::{without_id, without_passing};
use super::{Fault, fingerprint};
use crate::engine::results::{Outcome, State, Status};
use crate::salt::Value;

/// `states` are those that changed or failed.
pub(in crate::engine) fn plan_key<'a>(
    minion: &str,
    status: Status,
    states: impl Iterator<Item = State<'a>>,
    answer: Option<Value>,
    faults: &[Fault],
) -> u64 {
    let states = unordered(states.map(|state| of_state(minion, &state)));
    let causes = unordered(faults.iter().map(|fault| fault.key));
    let answer = answer.filter(|_| faults.is_empty()).map(of_answer);
    fingerprint((status, states, causes, answer))
}

fn unordered(keys: impl Iterator<Item = u64>) -> u64 {
    keys.fold(0, u64::wrapping_add)
}

fn of_answer(value: Value) -> u64 {
    if value.is_map() {
        unordered(value.entries().map(|(key, inner)| fingerprint((key.text(), of_answer(inner)))))
    } else {
        fingerprint(value.bytes())
    }
}

fn of_state(minion: &str, state: &State) -> u64 {
    let is_command = state.changes.find("retcode").is_some();
    let effect = match state.outcome {
        // The cause already stands for a failed command's output.
        Outcome::Failed if is_command => 0,
        // Some previews say what they would do only in their comment.
        Outcome::Changed if !state.changes.is_truthy() => fingerprint(without_id(&state.comment.get(), minion)),
        _ if is_command => unordered(state.changes.entries().map(|(key, value)| of_command(minion, key, value))),
        _ => of_changes(minion, state.changes),
    };
    fingerprint((
        without_id(state.id, minion),
        without_id(&state.name.get(), minion),
        state.function,
        state.outcome,
        effect,
    ))
}

fn of_command(minion: &str, key: Value, value: Value) -> u64 {
    match (key.raw_text(), value.as_str()) {
        (Some(b"pid"), _) => 0,
        (Some(stream @ (b"stdout" | b"stderr")), Some(output)) => {
            fingerprint((stream, without_passing(&without_id(&output, minion))))
        }
        _ => fingerprint((key.text(), of_changes(minion, value))),
    }
}

fn of_changes(minion: &str, value: Value) -> u64 {
    if value.is_map() {
        // A nested run carries its own timings.
        let is_result = value.find("__run_num__").is_some();
        let is_timing = |key: Value| is_result && matches!(key.raw_text(), Some(b"start_time" | b"duration"));
        let entries = value.entries().filter(|(key, _)| !is_timing(*key));
        unordered(entries.map(|(key, inner)| fingerprint((of_changes(minion, key), of_changes(minion, inner)))))
    } else if value.is_list() {
        value.items().fold(1, |before, item| fingerprint((before, of_changes(minion, item))))
    } else {
        fingerprint(without_id(&value.text(), minion))
    }
}
