//! The path of keys by which Jinja reaches into data, and whether a given key lies on it.

use crate::salt::Value;
use crate::tree::text::{UNKNOWN, fits};

/// The values of `os_family`, `os` and `kernel` by which formulas most often split their data.
const SYSTEMS: &str = "Debian RedHat Suse Arch Alpine Gentoo FreeBSD OpenBSD NetBSD Solaris Windows MacOS AIX Ubuntu \
    Raspbian Fedora CentOS Amazon Rocky AlmaLinux SUSE openSUSE Manjaro SmartOS Linux Darwin";

pub fn is_system(name: &str) -> bool {
    SYSTEMS.split_whitespace().any(|system| system == name)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FactKind {
    Grain,
    Pillar,
}

impl FactKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Grain => "grain",
            Self::Pillar => "pillar",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Certainty {
    Maybe,
    Sure,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Key(String),
    /// Every key in turn, as in a loop within a template.
    Each,
    /// One key that is worked out at run time. `UNKNOWN` stands for its unknown part.
    Chosen(String),
    /// A condition tests the value, so what lies below it may matter, and does if it is one of these words.
    Tested(Vec<String>),
    /// A macro has reshaped the data. A key with one of these names, at any depth, may be the one.
    Somewhere(Vec<String>),
}

impl Step {
    pub fn of(key: &str) -> Self {
        if key.contains(UNKNOWN) { Self::Chosen(key.to_owned()) } else { Self::Key(key.to_owned()) }
    }
}

/// The keys at the start of a path that are spelled out.
pub fn spelled_keys(path: &[Step]) -> impl Iterator<Item = &str> {
    path.iter().map_while(|step| if let Step::Key(key) = step { Some(key.as_str()) } else { None })
}

/// Whether a change of `key` changes what is at `wanted`. `instance` is the id and name of the state, which tell the turn
/// of a loop that made it.
pub fn overlap(wanted: &[Step], key: &[String], instance: &str) -> Option<Certainty> {
    let mut certainty = Certainty::Sure;
    for (at, (step, name)) in wanted.iter().zip(key).enumerate() {
        let has_one_of = |words: &[String]| key[at..].iter().any(|name| words.contains(name));
        match step {
            Step::Key(own) if own == name => {}
            Step::Key(own) if fits(name, own) => certainty = Certainty::Maybe,
            Step::Each => {}
            Step::Chosen(pattern) if fits(pattern, name) || name.contains(UNKNOWN) => {
                // An outermost key has the formula's name, as every id in the formula may.
                if !has_word(instance, name) || at == 0 && key.len() > 1 {
                    certainty = Certainty::Maybe;
                }
            }
            Step::Tested(words) if has_one_of(words) => return Some(certainty),
            Step::Tested(_) => return Some(Certainty::Maybe),
            Step::Somewhere(words) if has_one_of(words) => return Some(Certainty::Maybe),
            Step::Key(_) | Step::Chosen(_) | Step::Somewhere(_) => return None,
        }
    }
    Some(certainty)
}

/// Whether `word` stands in `text` with no letter or digit beside it.
pub fn has_word(text: &str, word: &str) -> bool {
    let is_alone = |(at, _): (usize, &str)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    };
    word.contains(char::is_alphanumeric) && text.match_indices(word).any(is_alone)
}

/// A grain or a pillar key that a state reads.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KeyRead {
    pub kind: FactKind,
    pub path: Vec<Step>,
    pub certainty: Certainty,
    /// It goes only into the contents of a managed file.
    pub is_content: bool,
}

impl KeyRead {
    pub fn covers(&self, key: &[String], instance: &str) -> Option<Certainty> {
        overlap(&self.path, key, instance).map(|certainty| certainty.min(self.certainty))
    }

    /// Whether it takes one turn of a loop over this key, and so only a part of it.
    pub fn loops_over(&self, key: &[String]) -> bool {
        matches!(self.path.get(key.len()), Some(Step::Chosen(_))) && self.covers(key, "").is_some()
    }

    /// The part of a minion's grains or pillar that holds all that is read.
    pub fn value_in<'a>(&self, facts: Value<'a>) -> Value<'a> {
        let mut value = facts;
        for key in spelled_keys(&self.path) {
            if value.is_map() {
                value = value.get(key);
            }
        }
        value
    }
}
