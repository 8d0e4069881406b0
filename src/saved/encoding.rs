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
    let mut text = to_utf8(bytes);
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

/// PowerShell's `>` writes UTF-16. Without a byte-order mark, its zero bytes give it away.
fn to_utf8(bytes: &[u8]) -> Cow<'_, [u8]> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let letters = char::decode_utf16(bytes.as_chunks().0.iter().map(|&pair| unit(pair)));
        letters.map(|letter| letter.unwrap_or(char::REPLACEMENT_CHARACTER)).collect::<String>()
    };
    let utf32 = |unit: fn([u8; 4]) -> u32| {
        let letters = bytes.as_chunks().0.iter().map(|&four| char::from_u32(unit(four)));
        letters.map(|letter| letter.unwrap_or(char::REPLACEMENT_CHARACTER)).collect::<String>()
    };
    let text = match bytes {
        [0xff, 0xfe, 0, 0, ..] => utf32(u32::from_le_bytes),
        [0, 0, 0xfe, 0xff, ..] => utf32(u32::from_be_bytes),
        [0xff, 0xfe, ..] | [1..0x80, 0, 1..0x80, 0, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..0x80, 0, 1..0x80, ..] => utf16(u16::from_be_bytes),
        _ => return without_mark(bytes).into(),
    };
    without_mark(text.as_bytes()).to_vec().into()
}

fn without_mark(mut bytes: &[u8]) -> &[u8] {
    while let Some(rest) = bytes.strip_prefix(BOM) {
        bytes = rest;
    }
    bytes
}
