//! Arguments typed as the `salt` command types them.

use super::{Call, Data};

/// `function` with `words` typed as `salt` would type them.
pub fn parse(_function: &str, _words: &[String]) -> Call {
    todo!()
}
/// Splits a typed line into words as a POSIX shell would, with no expansion. The error is for people.
pub fn split(_line: &str) -> Result<Vec<String>, String> {
    todo!()
}
/// The keyword and typed value of a `key=value` word.
pub fn keyword(_word: &str) -> Option<(String, Data)> {
    None
}
/// The words (not shell-quoted) that `parse` reads back as this call's arguments.
pub fn words(_call: &Call) -> Vec<String> {
    todo!()
}
/// One word, safe to paste into a shell.
pub fn shell_quote(_word: &str) -> String {
    todo!()
}
