//! Finds where a key stands in a YAML text, for error messages and for edits that keep the comments.

use saphyr_parser::{Event, Parser};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct KeyPlace {
    /// Counts from 1.
    pub line: usize,
    /// Counts from 0.
    pub column: usize,
    /// How many keys of the path were found.
    pub depth: usize,
}

/// The last key of `path` that the text spells out; one that came through an alias has no place of its own.
pub fn place_of(text: &str, path: &[&str]) -> Option<KeyPlace> {
    struct Level {
        is_map: bool,
        children: usize,
    }
    let mut levels: Vec<Level> = Vec::new();
    let mut found: Option<KeyPlace> = None;
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let depth = found.map_or(0, |place| place.depth);
        let is_key = levels.last().is_some_and(|level| level.is_map && level.children % 2 == 0);
        match &event {
            // The value of the last key found has ended.
            _ if is_key && levels.len() <= depth => break,
            Event::Scalar(key, ..) if is_key && levels.len() == depth + 1 && path.get(depth) == Some(&key.as_ref()) => {
                found = Some(KeyPlace { line: span.start.line(), column: span.start.col(), depth: depth + 1 });
            }
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                levels.push(Level { is_map: matches!(event, Event::MappingStart(..)), children: 0 });
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => drop(levels.pop()),
            _ => {}
        }
        if let Some(level) = levels.last_mut() {
            level.children += 1;
        }
    }
    found
}
