//! JSON documents and event lines, one after another, with anything in between.

use super::encoding::{BOM, pasted};
use super::noise::{self, first_line};
use super::shapes::{self, Collector};
use super::{SavedError, large};
use crate::salt::Data;
use crate::salt::json::{self, JsonError, Problem};

enum Piece<'a> {
    /// With the tag that `state.event` prints before it, or an empty one.
    Document(&'a [u8], Data),
    Line(&'a [u8]),
}

/// A document that could not be read.
struct Break {
    start: usize,
    is_event: bool,
    error: JsonError,
}

/// If the first line of `text` starts a document: the tag before it, and where the document starts.
pub(super) fn opening(text: &[u8]) -> Option<(&[u8], usize)> {
    const LONGEST_TAG: usize = 1024;
    let head = first_line(&text[..text.len().min(LONGEST_TAG)]);
    let at = head.iter().position(|byte| b"{[".contains(byte))?;
    let before = &head[..at];
    let tag = before.trim_ascii().strip_suffix(b"data:").unwrap_or(before.trim_ascii());
    let tag = tag.strip_prefix(BOM).unwrap_or(tag);
    // A paste turns the tab after a tag into spaces.
    let is_tag = before.ends_with(b"\t") || tag.starts_with(b"salt/") && before.ends_with(b" ");
    let next = text[at + 1..].trim_ascii_start().first();
    // After a brace on a line of its own, a log line may come before the first key.
    let is_json = head.trim_ascii_end() == b"{"
        || matches!((text[at], next), (b'{', Some(b'"' | b'}') | None) | (b'[', Some(b'{')));
    (is_json && (tag.is_empty() || is_tag)).then_some((tag, at))
}

fn scan(text: &[u8], max_depth: usize) -> (Vec<Piece<'_>>, Option<Break>) {
    let (mut pieces, mut at) = (Vec::new(), 0);
    while at < text.len() {
        let Some((tag, offset)) = opening(&text[at..]) else {
            let line = first_line(&text[at..]);
            at += line.len() + 1;
            pieces.extend((!line.trim_ascii().is_empty()).then_some(Piece::Line(line)));
            continue;
        };
        let start = at + offset;
        match json::parse_prefix(&text[start..], max_depth) {
            Ok((document, size)) => {
                pieces.push(Piece::Document(tag, document));
                at = start + size;
                at += usize::from(text.get(at) == Some(&b','));
            }
            Err(error) => return (pieces, Some(Break { start, is_event: !tag.is_empty(), error })),
        }
    }
    (pieces, None)
}

pub(super) fn read(text: &[u8], max_depth: usize, found: &mut Collector) -> Result<(), SavedError> {
    let source =
        |window: &mut [u8], at: usize| text.get(at..at + window.len()).map(|part| window.copy_from_slice(part));
    if large::read(&source, text.len(), max_depth, found).is_some() {
        return Ok(());
    }
    let (pieces, broken) = scan(text, max_depth);
    if broken.as_ref().is_none_or(|broken| !matches!(broken.error.problem, Problem::Expected(_))) {
        return collect(text, pieces, broken, max_depth, found);
    }
    // With `2>&1`, a log line can land in the middle of a document.
    let whole = pasted(text);
    let quiet =
        noise::sift(&whole, |line| found.notice(line)).map(Option::unwrap_or_default).collect::<Vec<_>>().join("\n");
    let (pieces, broken) = scan(quiet.trim_end().as_bytes(), max_depth);
    collect(quiet.trim_end().as_bytes(), pieces, broken, max_depth, found)
}

fn collect(
    text: &[u8],
    pieces: Vec<Piece>,
    broken: Option<Break>,
    max_depth: usize,
    found: &mut Collector,
) -> Result<(), SavedError> {
    for piece in pieces {
        match piece {
            Piece::Document([], document) => found.document(&document),
            Piece::Document(tag, data) => found.event(tag, data),
            Piece::Line(line) => stray(&pasted(line), found),
        }
    }
    let Some(Break { start, is_event, error }) = broken else { return Ok(()) };
    let line = memchr::memchr_iter(b'\n', &text[..start]).count() + error.line;
    if !error.is_cut() {
        return Err(SavedError(format!("line {line}, column {}: {}", error.column, error.problem)));
    }
    found.cut(format!("it ends at line {line}, in the middle of a JSON document"));
    let whole_to = |levels| json::recover(&text[start..], max_depth, levels).unwrap_or_default();
    if !is_event && let Some(levels) = shapes::levels_above_returns(whole_to(shapes::MOST_LEVELS).value()) {
        found.document(&whole_to(levels));
        found.unfinished_document(&whole_to(levels + 1));
    }
    Ok(())
}

/// A line outside any document may be what is left of one.
fn stray(line: &str, found: &mut Collector) {
    found.notice(line);
    let is_remnant = line.contains("\"result\":") || line.contains("\"__run_num__\":") || line.starts_with("salt/job/");
    if is_remnant && !noise::is_noise(line) || line.trim_end() == "}" {
        found.cut("it holds part of a document whose start or end is missing".to_owned());
    }
}
