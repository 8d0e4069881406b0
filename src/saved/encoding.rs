//! Undoes what saving did to the output: encodings, colours and the time stamps of a CI log.

use std::borrow::Cow;

use regex::bytes::Regex;

use super::{HOW_TO_SAVE, SavedError};
use crate::salt::text::clean;

pub(super) const BOM: &[u8] = "\u{feff}".as_bytes();
const SNIFFED: usize = 4096;
const TIME_STAMP: &str = r"(?m-u)^\[?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z\]?(?: \d\d[OE])? ?";

/// Clean input, however large, is not copied.
pub(super) fn plain(bytes: &[u8]) -> Result<Cow<'_, [u8]>, SavedError> {
    let mut text: Cow<[u8]> =
        crate::salt::decode::text(bytes).map_err(|error| SavedError(error.to_string()))?.into_bytes().into();
    if text.trim_ascii().is_empty() {
        return Err(SavedError(format!("the input is empty; {HOW_TO_SAVE}")));
    }
    let start = &text[..text.len().min(SNIFFED)];
    if start.starts_with(&[0x1f, 0x8b]) {
        return Err(SavedError("the input is compressed; pipe it in through `zcat`".to_owned()));
    }
    if start.iter().filter(|&&byte| byte == 0).count() > start.len() / 16 {
        return Err(SavedError(format!("the input is binary data, not Salt's output; {HOW_TO_SAVE}")));
    }
    let is_stamped = start.strip_prefix(b"[").unwrap_or(start).first().is_some_and(u8::is_ascii_digit);
    if start.contains(&b'\r') && memchr::memchr(b'\n', &text).is_none() {
        text = text.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect();
    }
    if is_stamped && let Ok(stamp) = Regex::new(TIME_STAMP) {
        text = stamp.replace_all(&text, &b""[..]).into_owned().into();
    }
    if memchr::memchr(0x1b, &text).is_some() {
        // Line by line, so that a sequence left open by a minion's output cannot swallow the lines after it.
        let lines: Vec<String> = String::from_utf8_lossy(&text).lines().map(|line| clean(line).into_owned()).collect();
        text = lines.join("\n").into_bytes().into();
    }
    Ok(text)
}

/// A paste from a web page or a chat has no-break spaces where Salt printed plain ones.
pub(super) fn pasted(bytes: &[u8]) -> Cow<'_, str> {
    let text = String::from_utf8_lossy(bytes);
    if text.contains('\u{a0}') { text.replace('\u{a0}', " ").into() } else { text }
}
