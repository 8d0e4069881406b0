//! Judges the return of a function that runs no states.

use crate::salt::{Return, Value};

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

fn reads_as_error(value: Value) -> bool {
    match value.as_str() {
        Some(text) => {
            ERROR_OPENINGS.iter().any(|opening| text.starts_with(opening))
                || text.starts_with('\'') && (text.contains("' is not available.") || text.contains("' __virtual__ "))
        }
        None => ["result", "success"].iter().any(|key| value.find(key).is_some_and(|flag| !flag.is_truthy())),
    }
}
