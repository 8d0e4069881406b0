//! A failure as suspects are sought for it, and what its error says of a change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

use super::evidence::Spread;
use super::span::{ChangedKey, RanState, RunSpan};
use crate::salt::fault::Fault;
use crate::salt::secrets::Masked;
use crate::tree::jinja::MinionFacts;
use crate::tree::reads::{Delta, Input, Role, has_word};
use crate::tree::text::{UNKNOWN, fits, without_jinja};

/// Words that Salt and its tools put in many errors, and that say nothing about the cause.
const COMMON_WORDS: &str = "and are the not for has was with from this that but can could does such unable file files \
    directory found error errors failed failure line name jinja variable object attribute dict str rendering render sls \
    salt saltenv base state states command run true false none source pillar exist exists available undefined more one \
    following see log master details please exception traceback most recent call last stderr stdout retcode user group \
    package packages service install installed managed manage present running specified invalid etc usr var bin tmp srv \
    exit cannot must should expected unexpected while when than then you your use set get all any new end own yes off";
const MOST_QUOTED: usize = 3;
/// A shorter text would fit too much by chance.
const FEWEST_LETTERS: usize = 4;

/// What kind of thing is at fault, where the error tells.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultSite {
    Machine,
    Remote,
    /// A path, a user, a package or the like.
    Thing,
}

#[derive(Debug, Clone, Default)]
pub struct Symptom {
    /// The one that began to fail first. There is none where the run failed as a whole.
    pub state: Option<RanState>,
    /// The summary, and then whatever else the failure says. A reason quotes its words, and the masker could not
    /// recognise one word of a secret.
    pub error: Masked,
    /// What the error is about.
    pub subjects: Vec<Masked>,
    pub site: Option<FaultSite>,
    pub fault: Fault,
    pub minion: MinionFacts,
    /// Without a run that passed, it begins at a guess.
    pub span: RunSpan,
    pub has_passed: bool,
    /// The keys that changed on at least half of the failing minions.
    pub keys: Vec<(ChangedKey, Spread)>,
    /// Some of the minions on which the state passes, each with when that run began.
    pub passing: Vec<(MinionFacts, Timestamp)>,
}

/// What an error says, in the form in which a change is held against it.
pub struct Clues<'a> {
    subjects: Vec<Masked>,
    words: BTreeMap<&'a str, Masked>,
    marked: Option<String>,
    error: &'a Masked,
    /// The SLS that it names.
    pub sls: Vec<String>,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Each path or dotted name.
fn wholes_of(text: &str) -> impl Iterator<Item = &str> {
    let wholes = text.split(|letter: char| !letter.is_alphanumeric() && !"_-./\u{fffc}".contains(letter));
    wholes.map(|word| word.trim_matches(['.', '-', '/'])).filter(|word| !word.is_empty())
}

/// Each path or dotted name as a whole, and each of its parts.
fn words_of(text: &str) -> impl Iterator<Item = &str> {
    wholes_of(text).flat_map(|whole| [whole].into_iter().chain(whole.split(['/', '.'])))
}

fn is_common(word: &str) -> bool {
    COMMON_WORDS.split_whitespace().any(|common| common.eq_ignore_ascii_case(word))
}

fn letters_of(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).collect()
}

impl<'a> Clues<'a> {
    pub fn of(symptom: &'a Symptom) -> Self {
        static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:^|[\s(\[=])['"‘`]([^\s'"‘’`]+)['"’`]"#));
        static NAMED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?:require|watch|onchanges|onfail|prereq|listen)\w*:\s+\(?\w+: ([^\s)]+)|NotFound: (\S+)|salt://([^\s',]+)",
            )
        });
        static SLS: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bSLS ['\[](?:[^\s:']+:)?([\w./-]*\w)"));

        let Symptom { error, fault, .. } = symptom;
        let summary = error.lines().next().unwrap_or_default();
        let mut sls = Vec::from_iter(fault.sls.iter().chain(&fault.missing_sls).cloned());
        for found in SLS.captures_iter(error) {
            if !sls.contains(&found[1].to_owned()) && !fault.is_render_error {
                sls.push(found[1].to_owned());
            }
        }
        let mut subjects = symptom.subjects.clone();
        for found in QUOTED.captures_iter(summary).chain(NAMED.captures_iter(summary)) {
            let Some(name) = found.iter().skip(1).flatten().next().map(|name| name.as_str()) else { continue };
            let is_place = name.rsplit(':').next() == fault.sls.as_deref() || name.contains(':') && sls.len() > 1;
            // Jinja's own errors quote its keywords.
            if !is_common(name) && !is_place && !summary.contains("syntax error") {
                subjects.extend(error.part(name));
            }
        }
        // The server is there, and the fault is in the path that it was asked for.
        if has_word(summary, "404") {
            let url = summary.split_whitespace().find(|word| word.contains("://"));
            subjects.extend(url.and_then(|url| error.part(url.trim_end_matches([':', ',', '.']))));
        }
        subjects.retain(|subject| !subject.is_empty());
        let mut words = BTreeMap::new();
        for word in words_of(error).filter(|word| word.len() >= 3 && !is_common(word)) {
            words.extend(error.part(word).map(|masked| (word, masked)));
        }
        let marked = fault.quoted().and_then(|quoted| quoted.lines.into_iter().nth(quoted.marked));
        Self { subjects, words, marked, error, sls }
    }

    pub fn has_subjects(&self) -> bool {
        !self.subjects.is_empty()
    }

    /// Whether the error has this value as a word, or within what it is about.
    pub fn has_value(&self, value: &str) -> bool {
        self.words.contains_key(value) || self.within_subject(value).is_some()
    }

    /// As a version is within the name of an archive.
    fn within_subject(&self, word: &str) -> Option<Masked> {
        let subject = self.subjects.iter().find(|subject| word.len() >= 3 && has_word(subject, word))?;
        subject.part(subject.matches(word).next()?)
    }

    pub fn is_about(&self, input: &Input, subject: &str) -> bool {
        !places_of(std::slice::from_ref(input), subject).is_empty()
    }

    /// The line that the error gives in this file of the minion's.
    pub fn line_in(&self, path: &str) -> Option<usize> {
        static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^["']?(?::|,? (?:at |on )?line |\()([0-9]+)"#));
        self.error.split(path).skip(1).find_map(|rest| NUMBER.captures(rest)?[1].parse().ok())
    }

    pub fn subject_in(&self, text: &str) -> Option<&Masked> {
        self.subjects.iter().find(|subject| names(text, subject))
    }

    /// A subject that the change adds or removes, with which of the two. `whole` is what all changes did together, so
    /// that one which was undone does not count.
    pub fn changed_subject(&self, delta: &Delta, whole: &Delta, at_end: &[Input]) -> Option<(&Masked, bool)> {
        let moved = |delta: &Delta, subject: &str| {
            let [removed, added] = [&delta.removed, &delta.added].map(|inputs| places_of(inputs, subject));
            if removed.difference(&added).next().is_some() { Some(false) } else { (removed != added).then_some(true) }
        };
        self.subjects.iter().find_map(|subject| {
            let is_added = moved(delta, subject)?;
            let count = |inputs: &[Input]| inputs.iter().filter(|input| self.is_about(input, subject)).count();
            // One more mention of a name counts only as the kind of thing that is missing, as a group beside a user.
            let is_of_its_kind = |input: &Input| {
                let kind = input.key.rsplit(':').next().unwrap_or_default();
                self.is_about(input, subject) && (self.is_marked(input) || has_word(&self.error.to_lowercase(), kind))
            };
            let is_news = !is_added || count(at_end) <= count(&whole.added) || delta.added.iter().any(is_of_its_kind);
            (is_news && moved(whole, subject) == Some(is_added)).then_some((subject, is_added))
        })
    }

    pub fn is_marked(&self, input: &Input) -> bool {
        let Some(marked) = &self.marked else { return false };
        let own = letters_of(&input.text);
        let printed = without_jinja(&input.text);
        let is_same_code = match input.role {
            Role::Jinja => letters_of(marked).contains(&own),
            _ => letters_of(marked) == own,
        };
        own.len() >= FEWEST_LETTERS && is_same_code
            || letters_of(&printed).len() >= FEWEST_LETTERS && fits(printed.trim(), marked.trim())
    }

    /// The longest words of the error that the change brings or takes away. `at_end` has all that is read.
    pub fn changed_words(&self, delta: &Delta, whole: &Delta, at_end: &[Input], only_of_subject: bool) -> Vec<Masked> {
        let words_in = |inputs: &[Input]| {
            let mut found = BTreeSet::new();
            for word in inputs.iter().filter(|input| input.role != Role::Bytes).flat_map(|input| words_of(&input.text))
            {
                if word.contains(|letter: char| letter.is_ascii_digit()) || only_of_subject && !is_common(word) {
                    found.extend(self.within_subject(word));
                }
                if !only_of_subject {
                    found.extend(self.words.get(word).cloned());
                }
            }
            found
        };
        let moved = |delta: &Delta| &words_in(&delta.removed) ^ &words_in(&delta.added);
        let mut changed = Vec::from_iter(&moved(delta) & &moved(whole));
        // A word that other lines have too, such as the name of the formula, singles nothing out.
        changed.retain(|word| {
            let has_it = |input: &&Input| words_of(&input.text).any(|own| own == word.as_str());
            at_end.iter().filter(has_it).count() <= whole.added.iter().filter(has_it).count()
        });
        changed.sort_by_key(|word| std::cmp::Reverse(word.len()));
        let mut quoted: Vec<Masked> = Vec::new();
        for word in changed {
            if quoted.len() < MOST_QUOTED && !quoted.iter().any(|longer| longer.contains(word.as_str())) {
                quoted.push(word.clone());
            }
        }
        quoted
    }
}

/// Where some inputs have a subject: for data, the keys down to it or to the value that has it.
fn places_of(inputs: &[Input], subject: &str) -> BTreeSet<String> {
    let last_key = subject.rsplit(':').next().unwrap_or(subject);
    let mut places = BTreeSet::new();
    for input in inputs.iter().filter(|input| !matches!(input.role, Role::Bytes | Role::Imported)) {
        let is_data = matches!(input.role, Role::Pillar | Role::Data);
        let keys = Vec::from_iter(input.key.split(':'));
        let is_in_text = if input.role == Role::Route { input.text == subject } else { names(&input.text, subject) };
        if let Some(at) = keys.iter().position(|key| is_data && *key == last_key) {
            places.insert(keys[..=at].join(":"));
        } else if is_in_text {
            places.insert(if input.role == Role::Declaration { input.key.clone() } else { String::new() });
        }
    }
    places
}

/// Whether a line of a tree names a subject, of which it may spell out only the end.
fn names(text: &str, subject: &str) -> bool {
    let subject = subject.trim_start_matches("salt://").trim_end_matches('/');
    if let Some((start, last)) = subject.rsplit_once(':')
        && !subject.contains('/')
    {
        // A server is moved by its host or its port, and a line that has both must have both right.
        let has = |part: &str| wholes_of(text).any(|whole| whole == part);
        let has_port = text.contains(&format!("{start}:"));
        let is_server = last.bytes().all(|byte| byte.is_ascii_digit());
        return text.contains(subject) || is_server && !has_port && (has(start) || has(last));
    }
    if !subject.contains('/') {
        return words_of(text).any(|word| word == subject);
    }
    let file_name = subject.rsplit('/').next().unwrap_or(subject);
    let ends_subject = |path: &str| {
        let pattern = format!("{UNKNOWN}/{}", path.trim_start_matches([UNKNOWN, '/']));
        letters_of(path).len() >= 3 && fits(&pattern, &format!("/{subject}"))
    };
    let has_it = |text: &str| {
        wholes_of(text).any(|whole| {
            let folder = whole.rsplit_once('/').map(|(folder, _)| folder);
            ends_subject(whole) || folder.is_some_and(ends_subject) || file_name.split('.').next() == Some(whole)
        })
    };
    has_it(&without_jinja(text)) || text.contains(subject)
}
