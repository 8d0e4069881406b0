//! One state of the highstate outputter, split into its labelled fields.

use std::borrow::Cow;

use super::nested;
use super::signs::{self, LABEL_END, StateLabel, VALUE_COLUMN, indent, is_blank};

const LABELS: usize = StateLabel::Warnings as usize + 1;

pub(super) struct StateBlock<'a> {
    /// For each label, the text beside it and the lines below it.
    fields: [Option<(&'a str, &'a [&'a str])>; LABELS],
    /// The labels end in one column, as Salt prints them.
    pub is_aligned: bool,
    /// How many lines it has.
    pub length: usize,
}

/// Whether a state starts on the first of `lines`. Where the alignment is lost, a comment can hold `ID:` too.
pub(super) fn starts(lines: &[&str]) -> bool {
    let Some(first) = lines.first().and_then(|line| signs::labelled(line)) else { return false };
    let next = || lines[1..].iter().find(|line| !is_blank(line)).and_then(|line| signs::label(line));
    first.label <= StateLabel::State
        && (first.colon == LABEL_END || matches!(next(), Some(StateLabel::Function | StateLabel::Name)))
}

impl<'a> StateBlock<'a> {
    /// Reads the state that `lines` start with.
    pub fn read(lines: &'a [&'a str]) -> Self {
        let second = lines.iter().skip(1).take(2).find_map(|line| signs::labelled(line));
        let mut next = lines.first().and_then(|line| signs::labelled(line));
        let is_first_aligned = next.as_ref().is_some_and(|first| first.colon == LABEL_END);
        let is_aligned =
            second.map_or(is_first_aligned, |second| second.colon == LABEL_END && second.label == StateLabel::Function);
        let mut block = Self { fields: [None; LABELS], is_aligned, length: 0 };
        while let Some(field) = next.take() {
            let start = block.length + 1;
            block.fields[field.label as usize] = Some((field.value, &[]));
            block.length = start;
            while let Some(line) = lines.get(block.length) {
                next = signs::labelled(line).filter(|next| block.may_follow(field.label, next));
                if next.is_some() || indent(line) < VALUE_COLUMN && block.ends(field.label, &lines[block.length..]) {
                    break;
                }
                block.length += 1;
            }
            let mut below = &lines[start..block.length];
            if next.is_none() {
                below = block.without_prose(below);
            }
            block.fields[field.label as usize] = Some((field.value, below));
        }
        block
    }

    fn may_follow(&self, current: StateLabel, next: &signs::Labelled) -> bool {
        // Early releases print the name before the function.
        let is_later = next.label > current || (current, next.label) == (StateLabel::Name, StateLabel::Function);
        is_later
            && next.label > StateLabel::State
            && self.fields[next.label as usize].is_none()
            && (!self.is_aligned || next.colon.abs_diff(LABEL_END) <= 2)
    }

    /// An id or a name goes on in the first column, so little can end it.
    fn ends(&self, current: StateLabel, rest: &[&str]) -> bool {
        let line = rest[0].trim_ascii_end();
        let is_past_name = current > StateLabel::Name;
        // Changes that lost their indent start with a rule and a key in the first column.
        let opens_changes =
            current == StateLabel::Changes && rest.get(1).is_some_and(|next| signs::heading(next).is_some());
        starts(rest)
            || signs::is_rule(line) && (starts(&rest[1..]) || self.is_aligned && is_past_name && !opens_changes)
            || is_past_name && (signs::opens_terse(line) || line == "Warnings:" || line.starts_with("```"))
    }

    /// What follows the last field may be the rest of a ticket or a log.
    fn without_prose(&self, below: &'a [&'a str]) -> &'a [&'a str] {
        let is_inside = |line: &&str| indent(line) >= VALUE_COLUMN;
        let first = below.iter().position(|line| !is_blank(line)).unwrap_or(below.len());
        let is_flush_map = below.get(first).is_some_and(|line| signs::is_rule(line) && indent(line) == 0);
        if self.is_aligned && !is_flush_map || below.get(first).is_some_and(is_inside) {
            &below[..below.iter().rposition(is_inside).map_or(0, |last| last + 1)]
        } else {
            &below[..below.iter().position(|line| is_blank(line)).unwrap_or(below.len())]
        }
    }

    pub fn field(&self, label: StateLabel) -> Option<(&'a str, &'a [&'a str])> {
        self.fields[label as usize]
    }

    pub fn text(&self, label: StateLabel) -> Option<Cow<'a, str>> {
        Some(match self.field(label)? {
            (first, []) => first.trim_end().into(),
            (first, below) => format!("{first}\n{}", nested::text(below, VALUE_COLUMN)).trim_end().to_owned().into(),
        })
    }

    /// For a field that Salt prints on one line.
    pub fn word(&self, label: StateLabel) -> Option<&'a str> {
        self.field(label).map(|(first, _)| first.trim_ascii_end())
    }
}
