//! Where Salt's parser (libyaml, YAML 1.1) and ours (YAML 1.2) disagree on syntax. It matters for what people type:
//! Salt's own output keeps to what both accept.

use saphyr_parser::{Event, ScalarStyle, ScanError, Span};

use super::error::Mistake;

/// The text with the cause of `error` respelled, if libyaml would have accepted it.
pub fn respelled(text: &str, error: &ScanError) -> Option<String> {
    let line_start: usize = text.split_inclusive('\n').take(error.marker().line().checked_sub(1)?).map(str::len).sum();
    let (before, line) = text.split_at(line_start);
    // libyaml ignores indentation inside brackets and quotes.
    if error.info() == "invalid indentation in quoted scalar" {
        // The error points at the opening quote, not at the line to indent.
        let is_deep = |next: &&str| next.bytes().take(error.marker().col() + 1).all(|byte| byte.is_ascii_whitespace());
        let (first, others) = line.split_once('\n')?;
        let (deep, rest) = others.split_at(others.split_inclusive('\n').take_while(is_deep).map(str::len).sum());
        return Some(format!("{before}{first}\n{deep}        {rest}"));
    }
    if error.info().starts_with("invalid indentation") {
        return Some(format!("{before}        {line}"));
    }
    let (lead, rest) = line.split_at(line.char_indices().nth(error.marker().col())?.0);
    let is_lone_dash =
        error.info().contains("cannot start with '-'") && lead.trim_end().ends_with(['[', '{', ',', ':']);
    if !is_lone_dash {
        return None;
    }
    rest.strip_prefix('-').map(|rest| format!("{before}{lead}'-'{rest}"))
}

/// Refuses what libyaml refuses inside brackets. `salt` sends such an argument as text, so we must too.
pub struct Brackets {
    letters: Vec<char>,
    depth: usize,
}

impl Brackets {
    pub fn new(text: &str) -> Self {
        Self { letters: text.chars().collect(), depth: 0 }
    }

    pub(super) fn check(&mut self, event: &Event, span: Span) -> Result<(), Mistake> {
        let from = |index: usize| self.letters.get(index..).unwrap_or_default();
        match event {
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                self.depth += usize::from(self.depth > 0 || matches!(from(span.start.index()), ['[' | '{', ..]));
            }
            Event::SequenceEnd | Event::MappingEnd => self.depth = self.depth.saturating_sub(1),
            Event::Scalar(text, ScalarStyle::Plain, ..) if self.depth > 0 && !text.is_empty() => {
                if text.starts_with(['|', '>', ':']) {
                    return Err(Mistake::NeedsQuotesInBrackets(text.to_string()));
                }
                if matches!(from(span.end.index()), [':', ',' | '[' | ']' | '{' | '}', ..]) {
                    return Err(Mistake::NoSpaceAfterColon(text.to_string()));
                }
            }
            _ => {}
        }
        Ok(())
    }
}
