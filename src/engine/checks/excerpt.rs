//! Shortens text from a minion or a master before a finding quotes it.

/// The first 200 characters of the first line, without control codes.
pub fn excerpt(said: &str) -> String {
    let line: String = said.trim().lines().next().unwrap_or_default().chars().take(200).collect();
    crate::salt::text::clean_line(&line).into_owned()
}
