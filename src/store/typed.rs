//! Files that people type: their encodings and their slips.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use super::error::{Result, StoreError};
use crate::salt::decode;

const MAX_BYTES: u64 = 4 << 20;
const TAB: &str = "    ";

/// A hand-written YAML file as UTF-8 with `\n` line ends and spaces for indentation, however its editor saved it.
pub fn read_text(path: &Path) -> Result<String> {
    read_decoded(path).map(|text| normalised(&text))
}

/// With line ends and indentation as they are. Bytes that are not text become U+FFFD.
pub(super) fn read_decoded(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(StoreError::io("read", path))? as u64 > MAX_BYTES {
        return Err(StoreError::io("read", path)(io::Error::other(format!("it is over {} MiB", MAX_BYTES >> 20))));
    }
    let text = decode::text(&bytes[..]).map_err(StoreError::io("read", path))?;
    Ok(text.trim_end_matches('\x1a').to_owned())
}

pub(super) fn normalised(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for line in unix_lines(text).replace('\u{a0}', " ").split_inclusive('\n') {
        let content = line.trim_start_matches([' ', '\t']);
        out += &line[..line.len() - content.len()].replace('\t', TAB);
        out += &content.replace(":\t", ": ");
    }
    out
}

pub(super) fn unix_lines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// The candidate that `word` is most likely a slip for, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let likeness = |candidate: &'a str| (strsim::jaro_winkler(&word, &candidate.to_lowercase()), candidate);
    let (likeness, best) = candidates.into_iter().map(likeness).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness >= 0.7).then_some(best)
}
