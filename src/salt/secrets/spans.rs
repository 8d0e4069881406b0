//! Puts the mask in place of parts of a text.

use std::borrow::Cow;
use std::ops::Range;

pub const MASK: &str = "********";

pub(super) type Span = Range<usize>;

/// The text is borrowed unless it changes.
pub(super) fn cover(text: &str, spans: Vec<Span>) -> Cow<'_, str> {
    if spans.is_empty() {
        return text.into();
    }
    let mut covered = String::with_capacity(text.len());
    let mut copied = 0;
    for span in merged(text, spans) {
        covered.push_str(&text[copied..span.start]);
        covered.push_str(MASK);
        copied = span.end;
    }
    covered.push_str(&text[copied..]);
    if covered == text { text.into() } else { covered.into() }
}

/// In order, and of whole characters. Spans that touch become one, so that the length of a mask tells nothing.
pub(super) fn merged(text: &str, mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_unstable_by_key(|span| span.start);
    let mut merged: Vec<Span> = Vec::with_capacity(spans.len());
    for span in spans {
        let span = text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end);
        match merged.last_mut() {
            Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
            _ => merged.push(span),
        }
    }
    merged
}

/// Cuts each span at the line breaks in it, so that the covered text keeps all its lines.
pub(super) fn by_line(text: &str, spans: Vec<Span>) -> Vec<Span> {
    let mut parts = Vec::new();
    for span in merged(text, spans) {
        for line in lines(&text[span.clone()]).filter(|line| !line.is_empty()) {
            parts.push(span.start + line.start..span.start + line.end);
        }
    }
    parts
}

/// Each line without its line break.
pub(super) fn lines(text: &str) -> impl Iterator<Item = Span> {
    let mut start = 0;
    text.split('\n').map(move |line| {
        let span = start..start + line.len();
        start = span.end + 1;
        span
    })
}
