//! The shape of a state run's return.

use super::Value;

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
