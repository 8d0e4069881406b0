//! Python's `fnmatch`. Path-glob crates differ from it: here `{a,b}`, a backslash, the caret in `[^a]` and a lone `[`
//! are all literal, and `*` crosses `/`.

use std::ops::RangeInclusive;

/// Python's `fnmatch`, case-sensitive.
#[derive(Debug, Clone)]
pub struct Glob(Vec<Part>);

#[derive(Debug, Clone, PartialEq)]
enum Part {
    Text(String),
    AnyRun,
    OneOf { ranges: Vec<RangeInclusive<char>>, negated: bool },
}

impl Glob {
    pub fn new(pattern: &str) -> Self {
        let letters: Vec<char> = pattern.chars().collect();
        let mut rest = letters.as_slice();
        let mut parts = Vec::new();
        while let [first, after @ ..] = rest {
            rest = after;
            if *first == '['
                && let Some(end) = class_end(rest)
            {
                parts.push(class(&rest[..end]));
                rest = &rest[end + 1..];
                continue;
            }
            match (first, parts.last_mut()) {
                ('*', Some(Part::AnyRun)) => {}
                ('*', _) => parts.push(Part::AnyRun),
                ('?', _) => parts.push(Part::OneOf { ranges: Vec::new(), negated: true }),
                (_, Some(Part::Text(text))) => text.push(*first),
                _ => parts.push(Part::Text(first.to_string())),
            }
        }
        Self(parts)
    }

    pub fn matches(&self, text: &str) -> bool {
        let mut parts = self.0.as_slice();
        let mut rest = text;
        // Only the latest `*` ever needs to take more, so no pattern costs more than its length times the text's.
        let mut retry: Option<(&[Part], &str)> = None;
        loop {
            let matched = match parts {
                [Part::AnyRun] => return true,
                [] if rest.is_empty() => return true,
                [] => None,
                [Part::AnyRun, after @ ..] => {
                    retry = Some((after, rest));
                    Some(rest)
                }
                [Part::Text(literal), ..] => rest.strip_prefix(literal.as_str()),
                [Part::OneOf { ranges, negated }, ..] => {
                    rest.strip_prefix(|letter| ranges.iter().any(|range| range.contains(&letter)) != *negated)
                }
            };
            if let Some(after) = matched {
                parts = &parts[1..];
                rest = after;
                continue;
            }
            retry = retry.and_then(|(after_star, from)| Some((after_star, from.strip_prefix(|_| true)?)));
            let Some(next) = retry else { return false };
            (parts, rest) = next;
        }
    }
}

/// A `]` that comes first is a member, not the end.
fn class_end(letters: &[char]) -> Option<usize> {
    let first = usize::from(letters.first() == Some(&'!'));
    Some(letters.get(first + 1..)?.iter().position(|&letter| letter == ']')? + first + 1)
}

fn class(mut members: &[char]) -> Part {
    let mut ranges = Vec::new();
    let mut negated = false;
    loop {
        members = match members {
            // Python drops backward ranges first, so a `!` after nothing but those still negates.
            ['!', after @ ..] if ranges.is_empty() && !negated => {
                negated = true;
                after
            }
            [low, '-', high, after @ ..] => {
                if low <= high {
                    ranges.push(*low..=*high);
                }
                after
            }
            [letter, after @ ..] => {
                ranges.push(*letter..=*letter);
                after
            }
            [] => return Part::OneOf { ranges, negated },
        };
    }
}
