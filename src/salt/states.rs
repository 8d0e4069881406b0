//! The shape of a state run's return.

use super::{Jid, Value};

/// Joins the four parts of a state's key: `module_|-id_|-name_|-function`.
pub const KEY_SEPARATOR: &str = "_|-";

pub fn is_state_key(key: &[u8]) -> bool {
    let mut separators = key.windows(KEY_SEPARATOR.len()).filter(|window| *window == KEY_SEPARATOR.as_bytes());
    separators.nth(1).is_some()
}

/// Whether a return is a map from states' keys to their results.
pub fn is_state_set(value: Value) -> bool {
    value.entries().any(|(key, _)| key.raw_text().is_some_and(is_state_key))
}

/// The job and function that a minion names when it refuses a second state run. It lists a sentence for each job.
pub fn job_in_the_way(answer: Value) -> Option<(Jid, String)> {
    let sentence = answer.items().next().unwrap_or(answer).as_str()?;
    let (function, rest) = sentence.strip_prefix("The function \"")?.split_once("\" is running as PID ")?;
    Some((Jid::new(rest.rsplit_once(" with jid ")?.1.trim()), function.to_owned()))
}
