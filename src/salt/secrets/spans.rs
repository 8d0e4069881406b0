//! Puts the mask in place of parts of a text.

use std::borrow::Cow;
use std::ops::Range;

pub const MASK: &str = "********";

pub(super) type Span = Range<usize>;

/// Spans that touch become one mask, so that its length tells nothing. The text is borrowed unless it changes.
pub(super) fn cover(text: &str, mut spans: Vec<Span>) -> Cow<'_, str> {
    if spans.is_empty() {
        return text.into();
    }
    spans.sort_unstable_by_key(|span| span.start);
    let (mut covered, mut copied) = (String::with_capacity(text.len()), 0);
    for span in spans {
        let start = text.floor_char_boundary(span.start);
        if start > copied || covered.is_empty() {
            covered.extend([&text[copied..start], MASK]);
        }
        copied = copied.max(text.ceil_char_boundary(span.end));
    }
    covered.push_str(&text[copied..]);
    if covered == text { text.into() } else { covered.into() }
}
