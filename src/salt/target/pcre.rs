//! Python's `re.match`, as far as fancy-regex can stand in for it.

use std::sync::Arc;

use fancy_regex::{Regex, RegexBuilder};

use super::kind::TargetError;
use super::verdict::Verdict;

/// Low, because it is spent once per minion at every keystroke.
const BACKTRACK_LIMIT: usize = 10_000;

/// `None` is a pattern that Python may accept but that we cannot run.
#[derive(Debug, Clone)]
pub struct Pcre(Option<Arc<Regex>>);

enum PatternProblem {
    Invalid(&'static str),
    Unsupported,
}

impl Pcre {
    pub fn new(pattern: &str) -> Result<Self, TargetError> {
        match translate(pattern) {
            Ok(ours) => {
                let regex = RegexBuilder::new(&format!(r"\A(?:{ours})")).backtrack_limit(BACKTRACK_LIMIT).build();
                Ok(Self(regex.ok().map(Arc::new)))
            }
            Err(PatternProblem::Unsupported) => Ok(Self(None)),
            Err(PatternProblem::Invalid(why)) => {
                Err(TargetError(format!("`{pattern}` is not a regular expression: {why}")))
            }
        }
    }

    pub fn matches(&self, text: &str) -> Verdict {
        let Some(regex) = &self.0 else { return Verdict::Unknown };
        let verdict = |text| regex.is_match(text).map_or(Verdict::Unknown, Verdict::of);
        let whole = verdict(text);
        // Python's `$` also matches before a last line break.
        if text.strip_suffix('\n').is_some_and(|line| verdict(line) != whole) { Verdict::Unknown } else { whole }
    }
}

fn translate(pattern: &str) -> Result<String, PatternProblem> {
    let mut out = String::new();
    let mut letters = pattern.chars();
    let mut open_groups = 0usize;
    while let Some(letter) = letters.next() {
        let before = &pattern[..pattern.len() - letters.as_str().len() - letter.len_utf8()];
        match letter {
            '\\' => out += &escape(letters.next(), false)?,
            '[' => out += &class(&mut letters)?,
            '(' => {
                open_groups += 1;
                out.push('(');
                if let Some(rest) = letters.as_str().strip_prefix('?') {
                    let is_shared =
                        [":", "=", "!", "<=", "<!", ">", "P<", "P="].iter().any(|kind| rest.starts_with(kind));
                    if !(is_shared || before.is_empty() && rest.starts_with("i)")) {
                        return Err(PatternProblem::Unsupported);
                    }
                    out.extend(letters.next());
                }
            }
            ')' => {
                open_groups = open_groups.checked_sub(1).ok_or(PatternProblem::Invalid("`)` has no `(`"))?;
                out.push(')');
            }
            '*' | '+' | '?' if before.is_empty() || ends_with_syntax(before, &['(', '|', '^']) => {
                return Err(PatternProblem::Invalid("there is nothing to repeat; any text is `.*`"));
            }
            '*' if ends_with_syntax(before, &['*', '+', '?']) => {
                return Err(PatternProblem::Invalid("a repeat is repeated"));
            }
            _ => out.push(letter),
        }
    }
    if open_groups > 0 { Err(PatternProblem::Invalid("`(` has no `)`")) } else { Ok(out) }
}

fn ends_with_syntax(text: &str, marks: &[char]) -> bool {
    text.strip_suffix(marks).is_some_and(|before| !before.ends_with('\\'))
}

fn escape(letter: Option<char>, in_class: bool) -> Result<String, PatternProblem> {
    match letter.ok_or(PatternProblem::Invalid("it ends in a backslash"))? {
        letter @ ('d' | 'D' | 's' | 'S' | 'w' | 'W' | 'n' | 'r' | 't' | 'f' | 'v' | 'x') => Ok(format!("\\{letter}")),
        letter @ ('A' | 'b' | 'B' | '1'..='9') if !in_class => Ok(format!("\\{letter}")),
        'Z' if !in_class => Ok(r"\z".into()),
        letter if letter.is_ascii_alphanumeric() => Err(PatternProblem::Unsupported),
        letter => Ok(literal(letter)),
    }
}

fn literal(letter: char) -> String {
    format!("\\x{{{:x}}}", u32::from(letter))
}

/// Spells the members out, because `[`, `&&` and `~~` inside a class are syntax to us but not to Python.
fn class(letters: &mut std::str::Chars) -> Result<String, PatternProblem> {
    let mut out = String::from("[");
    if letters.as_str().starts_with('^') {
        out.extend(letters.next());
    }
    let start = out.len();
    loop {
        match letters.next().ok_or(PatternProblem::Invalid("`[` has no `]`"))? {
            ']' if out.len() > start => return Ok(out + "]"),
            '-' if letters.as_str().starts_with('-') => return Err(PatternProblem::Unsupported),
            '\\' => out += &escape(letters.next(), true)?,
            letter if letter == '-' || letter.is_alphanumeric() => out.push(letter),
            letter => out += &literal(letter),
        }
    }
}
