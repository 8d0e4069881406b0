//! Makes a minion's text safe to show.

use std::borrow::Cow;

/// Drops escape sequences, C0 and C1 controls and bidi controls; keeps `\n`; turns tabs into spaces.
pub fn clean(_text: &str) -> Cow<'_, str> {
    todo!()
}
/// As `clean`, with line breaks turned into spaces.
pub fn clean_line(_text: &str) -> Cow<'_, str> {
    todo!()
}
/// Writes JSON in which DEL, C1 and bidi controls are `\u` escapes too, then a newline.
pub fn write_json(
    _out: &mut impl std::io::Write,
    _value: &impl serde::Serialize,
    _pretty: bool,
) -> std::io::Result<()> {
    todo!()
}
