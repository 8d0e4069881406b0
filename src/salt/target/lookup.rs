//! Grain and pillar targets: `key:key:pattern`.
//!
//! Nothing marks where the keys end and the pattern starts, so Salt tries every split. Keys keep their case; patterns
//! and values are lowered. Every tail of the expression is compiled once here, so matching a fleet parses nothing.

use std::borrow::Cow;

use super::glob::Glob;
use super::kind::TargetError;
use super::pcre::Pcre;
use super::verdict::Verdict;
use crate::salt::args;
use crate::salt::grains::Grains;
use crate::salt::value::{Data, Kind, Value};

const MAX_PARTS: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Glob,
    Pcre,
}

#[derive(Debug, Clone)]
pub struct Lookup {
    steps: Vec<KeyStep>,
    /// The expression from its start and from after each delimiter or colon, longest first.
    tails: Vec<Tail>,
}

#[derive(Debug, Clone)]
struct Tail {
    text: String,
    pattern: Pattern,
    /// Inside a map, Salt forgets a custom delimiter and splits on colons again.
    steps: Vec<KeyStep>,
}

#[derive(Debug, Clone)]
enum Pattern {
    Glob(Glob),
    Pcre(Pcre),
    Invalid(TargetError),
}

#[derive(Debug, Clone)]
struct KeyStep {
    key: String,
    /// Salt also tries the key as a typed argument, so `80` finds an integer key.
    typed_key: Option<Data>,
    index: Option<i64>,
    /// The tails that start at this key and after it.
    from: usize,
    after: usize,
}

impl Lookup {
    pub fn new(expression: &str, delimiter: char, syntax: Syntax) -> Result<Self, TargetError> {
        let after_marks = expression.match_indices([delimiter, ':']).map(|(at, mark)| at + mark.len());
        let starts: Vec<usize> = std::iter::once(0).chain(after_marks).collect();
        if starts.len() > MAX_PARTS {
            return Err(TargetError(format!("a grain or pillar target can have at most {MAX_PARTS} parts")));
        }
        let tail = |&start: &usize| Tail {
            text: expression[start..].to_owned(),
            pattern: Pattern::new(&expression[start..].to_lowercase(), syntax),
            steps: steps(expression, &starts, start, ':'),
        };
        let lookup = Self { steps: steps(expression, &starts, 0, delimiter), tails: starts.iter().map(tail).collect() };
        let problem = |step: &KeyStep| match &lookup.tails[step.after].pattern {
            Pattern::Invalid(error) => Some(error.clone()),
            _ => None,
        };
        match lookup.steps.first() {
            None => Err(TargetError(format!("`{expression}` needs a value, as in `{expression}{delimiter}*`"))),
            Some(first) => match problem(first) {
                Some(error) if lookup.steps.iter().all(|step| problem(step).is_some()) => Err(error),
                _ => Ok(lookup),
            },
        }
    }

    pub fn matches(&self, data: &Grains) -> Verdict {
        self.walk(&self.steps, data.all(), Some(data))
    }

    /// Follows the keys, and after each tries the rest of the expression as the pattern.
    fn walk(&self, steps: &[KeyStep], map: Value, mut indexed: Option<&Grains>) -> Verdict {
        let anywhere = steps.first().filter(|step| step.key == "*");
        let mut here = map;
        let along = steps.iter().map_while(|step| {
            here = match indexed.take() {
                Some(grains) => grains.find(&step.key).or_else(|| step.typed_entry(here)),
                None => step.follow(here),
            }?;
            Some(self.value_matches(here, step.after))
        });
        Verdict::any(along).or(|| anywhere.map_or(Verdict::No, |step| self.value_matches(map, step.from)))
    }

    fn value_matches(&self, value: Value, tail: usize) -> Verdict {
        let pattern = &self.tails[tail].pattern;
        match value.kind() {
            Kind::Map(entries) if entries.len() == 0 => Verdict::No,
            Kind::Map(_) => self.map_matches(value, tail),
            Kind::List(items) => Verdict::any(items.map(|item| {
                pattern.matches(item).or(|| if item.is_map() { self.map_matches(item, tail) } else { Verdict::No })
            })),
            _ => pattern.matches(value),
        }
    }

    /// A map matches by one of its keys or by a path inside it; after `*:`, also by any of its values.
    fn map_matches(&self, map: Value, tail: usize) -> Verdict {
        let wildcard = self.tails[tail].steps.first().filter(|step| step.key == "*");
        let tail = wildcard.map_or(tail, |step| step.after);
        let Tail { text, pattern, steps } = &self.tails[tail];
        let any_value = |(_, value): (Value, Value)| match value.kind() {
            Kind::Map(_) => self.map_matches(value, tail),
            Kind::List(items) => Verdict::any(items.map(|item| pattern.matches(item))),
            _ => pattern.matches(value),
        };
        Verdict::of(text == "*" || map.find(text).is_some())
            .or(|| Verdict::any(map.entries().map(|(key, _)| pattern.matches(key))))
            .or(|| self.walk(steps, map, None))
            .or(|| wildcard.map_or(Verdict::No, |_| Verdict::any(map.entries().map(any_value))))
    }
}

fn steps(expression: &str, starts: &[usize], mut at: usize, delimiter: char) -> Vec<KeyStep> {
    let tail_at = |at: usize| starts.partition_point(|&start| start < at);
    let mut steps = Vec::new();
    while let Some((key, _)) = expression[at..].split_once(delimiter) {
        let next = at + key.len() + delimiter.len_utf8();
        steps.push(KeyStep {
            key: key.to_owned(),
            typed_key: Some(args::typed(key)).filter(|typed| *typed != Data::of(key)),
            index: key.parse().ok(),
            from: tail_at(at),
            after: tail_at(next),
        });
        at = next;
    }
    steps
}

impl KeyStep {
    fn follow<'a>(&self, value: Value<'a>) -> Option<Value<'a>> {
        let mut items = value.items();
        match self.index {
            _ if !value.is_list() => value.find(&self.key).or_else(|| self.typed_entry(value)),
            None => items.find_map(|item| item.find(&self.key)),
            Some(index) => {
                let mut entries = value.items().flat_map(Value::entries);
                let position = if index < 0 { index + items.len() as i64 } else { index };
                let by_key = entries.find(|(key, _)| key.as_i64() == Some(index)).map(|(_, inner)| inner);
                by_key.or_else(|| items.nth(position.try_into().ok()?))
            }
        }
    }

    fn typed_entry<'a>(&self, map: Value<'a>) -> Option<Value<'a>> {
        let wanted = self.typed_key.as_ref()?.value();
        map.entries().find(|(key, _)| *key == wanted).map(|(_, value)| value)
    }
}

impl Pattern {
    fn new(text: &str, syntax: Syntax) -> Self {
        match syntax {
            Syntax::Glob => Self::Glob(Glob::new(text)),
            Syntax::Pcre => Pcre::new(text).map_or_else(Self::Invalid, Self::Pcre),
        }
    }

    fn matches(&self, value: Value) -> Verdict {
        let mut text = if value.is_map() || value.is_list() { python_repr(value).into() } else { value.text() };
        if text.bytes().any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii()) {
            text = Cow::Owned(text.to_lowercase());
        }
        match self {
            Self::Glob(glob) => Verdict::of(glob.matches(&text)),
            Self::Pcre(pcre) => pcre.matches(&text),
            Self::Invalid(_) => Verdict::No,
        }
    }
}

/// Salt matches a container inside a list by how Python prints it.
fn python_repr(value: Value) -> String {
    match value.kind() {
        Kind::Text(text) => {
            let text = text.replace('\\', r"\\").replace('\n', r"\n").replace('\t', r"\t").replace('\r', r"\r");
            if text.contains('\'') && !text.contains('"') {
                format!("\"{text}\"")
            } else {
                format!("'{}'", text.replace('\'', r"\'"))
            }
        }
        Kind::List(items) => format!("[{}]", items.map(python_repr).collect::<Vec<_>>().join(", ")),
        Kind::Map(entries) => {
            let entry = |(key, inner)| format!("{}: {}", python_repr(key), python_repr(inner));
            format!("{{{}}}", entries.map(entry).collect::<Vec<_>>().join(", "))
        }
        _ => value.text().into_owned(),
    }
}
