//! The grammar of a compound target. A minion hands it to Python's `eval`, so `not` binds tightest and `or` loosest.

use std::iter::Peekable;
use std::str::SplitWhitespace;

use super::kind::{TargetError, TargetKind};
use super::matcher::Condition;

/// Python's own parser gives up not far past this.
const MAX_NESTING: usize = 100;

pub fn is_operator(word: &str) -> bool {
    matches!(word, "and" | "or" | "not" | "(" | ")")
}

/// Whether a word means something else in a compound target than as a glob.
pub fn is_syntax(word: &str) -> bool {
    is_operator(word) || word.starts_with('(') || Prefixed::read(word).is_some()
}

/// A term such as `G@os:Debian`, or `G|@os|Debian` with a delimiter of its own.
pub struct Prefixed<'a> {
    pub letter: char,
    pub delimiter: char,
    pub pattern: &'a str,
}

impl<'a> Prefixed<'a> {
    pub fn read(word: &'a str) -> Option<Self> {
        let mut letters = word.chars();
        let letter = letters.next().filter(|&letter| "GPIJLNSERTM".contains(letter))?;
        let second = letters.next()?;
        match letters.as_str().strip_prefix('@') {
            Some(pattern) if "GPIJ".contains(letter) => Some(Self { letter, delimiter: second, pattern }),
            _ => (second == '@').then_some(Self { letter, delimiter: ':', pattern: letters.as_str() }),
        }
    }
}

pub fn parse(expression: &str) -> Result<Condition, TargetError> {
    let mut words = Words(expression.split_whitespace().peekable());
    let test = words.alternatives(0)?;
    words.0.next().map_or(Ok(test), |word| Err(unexpected(word)))
}

fn unexpected(word: &str) -> TargetError {
    TargetError(match word {
        ")" => "`)` has no `(`; each parenthesis needs a space on both sides".into(),
        "AND" | "OR" | "NOT" => format!("write `{word}` in lower case"),
        _ => format!("`and` or `or` must come before `{word}`; write a space inside a value as `?`"),
    })
}

struct Words<'a>(Peekable<SplitWhitespace<'a>>);

impl Words<'_> {
    fn take(&mut self, word: &str) -> bool {
        self.0.next_if_eq(&word).is_some()
    }

    fn alternatives(&mut self, nesting: usize) -> Result<Condition, TargetError> {
        let mut tests = vec![self.conditions(nesting)?];
        while self.take("or") {
            tests.push(self.conditions(nesting)?);
        }
        Ok(joined(tests, Condition::Any))
    }

    fn conditions(&mut self, nesting: usize) -> Result<Condition, TargetError> {
        let mut tests = Vec::new();
        // Salt reads `a not b` as `a and not b`.
        while tests.is_empty() || self.take("and") || self.0.peek() == Some(&"not") {
            tests.push(if self.take("not") {
                Condition::Not(self.operand(nesting)?.into())
            } else {
                self.operand(nesting)?
            });
        }
        Ok(joined(tests, Condition::All))
    }

    fn operand(&mut self, nesting: usize) -> Result<Condition, TargetError> {
        match self.0.next() {
            None => Err(TargetError("the target ends where a term should follow".into())),
            Some("(") if nesting >= MAX_NESTING => Err(TargetError(format!("over {MAX_NESTING} nested parentheses"))),
            Some("(") => {
                let test = self.alternatives(nesting + 1)?;
                match self.0.next() {
                    Some(")") => Ok(test),
                    Some(word) => Err(unexpected(word)),
                    None => Err(TargetError("`(` has no `)`; each parenthesis needs a space on both sides".into())),
                }
            }
            Some(word) if is_operator(word) => Err(TargetError(format!("a term must come before `{word}`"))),
            Some(word) => term(word),
        }
    }
}

fn joined(mut tests: Vec<Condition>, join: fn(Vec<Condition>) -> Condition) -> Condition {
    if tests.len() == 1 { tests.remove(0) } else { join(tests) }
}

fn term(word: &str) -> Result<Condition, TargetError> {
    match Prefixed::read(word) {
        Some(Prefixed { pattern: "", .. }) => Err(TargetError(format!("a pattern must follow `{word}`"))),
        Some(Prefixed { letter, delimiter, pattern }) => {
            let has_letter = |kind: &TargetKind| kind.names().1.is_some_and(|flag| flag.ends_with(letter));
            TargetKind::ALL
                .into_iter()
                .find(has_letter)
                .map_or(Ok(Condition::Foreign), |kind| Condition::new(kind, pattern, delimiter))
        }
        // Salt takes these for globs that match nothing, so `not (a or b)` would quietly mean every minion.
        None if word.starts_with('(') || word.ends_with(')') => {
            Err(TargetError(format!("`{word}`: each parenthesis needs a space on both sides")))
        }
        None => Condition::new(TargetKind::Glob, word, ':'),
    }
}
