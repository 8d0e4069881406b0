//! Expands nodegroups as Salt's client does before it publishes.

use std::collections::BTreeMap;

use super::compound::is_operator;
use super::kind::TargetError;
use crate::salt::value::Data;

pub type Nodegroups = BTreeMap<String, Data>;

/// Groups that each name another twice double at every level.
const MAX_BYTES: usize = 4 << 20;
const MAX_NESTING: usize = 64;

/// The words of a compound target, joined again with each `N@name` replaced.
pub fn expand<'a>(words: impl IntoIterator<Item = &'a str>, nodegroups: &Nodegroups) -> Result<String, TargetError> {
    let mut expansion = Expansion { nodegroups, path: Vec::new(), out: String::new() };
    for word in words {
        expansion.word(word)?;
    }
    Ok(expansion.out)
}

fn group_name(word: &str) -> Option<&str> {
    word.strip_prefix("N@").filter(|name| !name.is_empty())
}

struct Expansion<'a> {
    nodegroups: &'a Nodegroups,
    /// The groups being expanded, outermost first.
    path: Vec<String>,
    out: String,
}

impl Expansion<'_> {
    fn word(&mut self, word: &str) -> Result<(), TargetError> {
        if let Some(name) = group_name(word) {
            return self.group(name);
        }
        if self.out.len() > MAX_BYTES {
            return Err(TargetError(format!("the target expands to over {} MiB", MAX_BYTES >> 20)));
        }
        if !self.out.is_empty() {
            self.out.push(' ');
        }
        self.out.push_str(word);
        Ok(())
    }

    fn group(&mut self, name: &str) -> Result<(), TargetError> {
        let words = self.definition(name)?;
        if let Some(term) = bare_names(&words) {
            return self.word(&term);
        }
        // Salt puts no parentheses around an outermost group unless it names another. We must match what `salt` would.
        let enclosed = !self.path.is_empty() || words.iter().any(|word| group_name(word).is_some());
        self.path.push(name.to_owned());
        let open = enclosed.then_some("(");
        let close = enclosed.then_some(")");
        for word in open.into_iter().chain(words.iter().map(String::as_str)).chain(close) {
            self.word(word)?;
        }
        self.path.pop();
        Ok(())
    }

    fn definition(&self, name: &str) -> Result<Vec<String>, TargetError> {
        let refuse = |why: &str| TargetError(format!("nodegroup `{name}` {why}"));
        if self.path.iter().any(|outer| outer == name) {
            return Err(refuse("includes itself"));
        }
        if self.path.len() >= MAX_NESTING {
            return Err(refuse(&format!("is nested over {MAX_NESTING} groups deep")));
        }
        let definition = self.nodegroups.get(name).ok_or_else(|| refuse("is not in the master's config"))?.value();
        if definition.as_bool() == Some(false) {
            return Err(refuse("is not the same on every member; choose those that have it with --member"));
        }
        let words: Vec<String> = match definition.as_str() {
            Some(text) => text.split_whitespace().map(str::to_owned).collect(),
            None => definition.items().map(|word| word.text().into_owned()).collect(),
        };
        if words.is_empty() { Err(refuse("must be a target or a list, and not empty")) } else { Ok(words) }
    }
}

/// A group with no operator, prefix or `*` is a list of ids, or one regular expression if it looks like one.
fn bare_names(words: &[String]) -> Option<String> {
    let is_bare = |word: &String| {
        !is_operator(word) && !word.contains('*') && !matches!(word.as_bytes(), [b'A'..=b'Z', b'@', ..])
    };
    let is_regex = words.iter().any(|word| word.contains(['(', ')', '[', ']', '{', '}', '\\', '?']));
    words.iter().all(is_bare).then(|| format!("{}@{}", if is_regex { 'E' } else { 'L' }, words.join(",")))
}
