//! Judges the return of a function that runs no states.

use super::rows::is_state_set;
use crate::salt::{Call, Return, Value};

/// How a minion words the errors that it catches.
const ERROR_OPENINGS: &[&str] = &[
    "ERROR: ",
    "ERROR executing '",
    "Passed invalid arguments to ",
    "Command required for '",
    "The minion function caused an exception",
    "Exception occurred in runner ",
    "Traceback (most recent call last):",
];

pub(super) fn failed(answer: &Return) -> bool {
    let value = answer.value.value();
    let inner_retcode = value.get("retcode").as_i64();
    if answer.success == Some(false) || value.as_bool() == Some(false) || inner_retcode.is_some_and(|code| code != 0) {
        return true;
    }
    // A command may print "ERROR: " and succeed, so the words count only where no exit code was kept.
    answer.retcode.map_or_else(|| reads_as_error(value), |code| code != 0)
}

/// Each function and its return, in a job of several functions of which one ran states. Otherwise it is empty.
/// A minion with `multifunc_ordered` returns a list, which does not name the functions.
pub(super) fn parts_beside_states(value: Value<'_>) -> Vec<(Value<'_>, Value<'_>)> {
    if value.entries().any(|(function, part)| runs_states(function) && (is_state_set(part) || part.is_list()))
        && value.entries().all(|(function, _)| function.text().contains('.'))
    {
        value.entries().filter(|(_, part)| !part.is_null()).collect()
    } else if value.items().any(is_state_set) {
        value.items().map(|part| (Value::NULL, part)).collect()
    } else {
        Vec::new()
    }
}

/// For one of those returns that is no set of states. From a state function, a list holds the reasons why none ran.
pub(super) fn part_failed(function: Value, part: Value) -> bool {
    runs_states(function) && part.is_list() || part.as_bool() == Some(false) || reads_as_error(part)
}

fn runs_states(function: Value) -> bool {
    function.as_str().is_some_and(|name| Call::is_state_function(&name))
}

fn reads_as_error(value: Value) -> bool {
    match value.as_str() {
        Some(text) => {
            ERROR_OPENINGS.iter().any(|opening| text.starts_with(opening))
                || text.starts_with('\'') && (text.contains("' is not available.") || text.contains("' __virtual__ "))
        }
        None => ["result", "success"].iter().any(|key| value.find(key).is_some_and(|flag| !flag.is_truthy())),
    }
}
