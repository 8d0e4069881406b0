//! Compares what one state said on several minions, to find the words that differ by chance.
//!
//! A word is taken for chance only on evidence, since two things to fix must never show as one.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::net::Ipv4Addr;

use crate::engine::results::normalize::{fingerprint, lasting_hash};

/// A longer text is compared only as a whole.
const MOST_WORDS: usize = 300;
/// With this many minions that each have a word of their own, the word is chance whatever it looks like.
const BEYOND_DOUBT: usize = 8;
/// A number after one of these says which fault it is.
const BEFORE_A_CODE: &str = "error errno err code status exit signal fault http port version returned rc uid gid";
const OWN_ID: &str = "<id>";

/// Which words of a fault's text may turn out to be chance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum MayVary {
    /// The minion's own id and address, in the subject of a known kind.
    OwnNames,
    /// Also generated names, in a path.
    RandomNames,
    /// For a fault of no known kind.
    Anything,
}

/// What went wrong, in the form in which it is compared.
#[derive(Clone)]
pub(super) struct Comparable {
    /// Equal keys are one cause.
    pub key: u64,
    /// Equal for the faults of one state that differ in nothing but words.
    pub family: u64,
    kind: String,
    text: String,
    may_vary: MayVary,
    plain_id: Option<String>,
}

impl Comparable {
    /// `site` stands for the state that failed.
    pub fn new(site: impl Hash, kind: &str, text: &str, may_vary: MayVary, plain_id: Option<&str>) -> Self {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let family = fingerprint((site, kind, may_vary, rewritten(&text, |_, _| "w")));
        Self {
            key: lasting_hash(kind, &text),
            family,
            kind: kind.into(),
            text,
            may_vary,
            plain_id: plain_id.map(Into::into),
        }
    }

    pub fn lasting_id(&self) -> Option<u64> {
        (self.may_vary != MayVary::Anything).then_some(self.key)
    }

    fn is_own_id(&self, word: &str) -> bool {
        word == OWN_ID || self.plain_id.as_deref() == Some(word)
    }
}

/// Each word with its offset. A point between digits is part of the word, as in `0.25` and in an address.
fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let bytes = text.as_bytes();
    let is_digit = |at: Option<usize>| at.and_then(|at| bytes.get(at)).is_some_and(u8::is_ascii_digit);
    let in_word = move |at: usize| match bytes[at] {
        b'.' => is_digit(at.checked_sub(1)) && is_digit(Some(at + 1)),
        byte => byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"_-+<>".contains(&byte),
    };
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = (end..bytes.len()).find(|&at| in_word(at))?;
        end = (start..bytes.len()).find(|&at| !in_word(at)).unwrap_or(bytes.len());
        Some((start, &text[start..end]))
    })
}

/// `text` with each word, given with its position, replaced.
fn rewritten<'a>(text: &'a str, replace: impl Fn(usize, &'a str) -> &'a str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut copied = 0;
    for (position, (start, word)) in words(text).enumerate() {
        out.extend([&text[copied..start], replace(position, word)]);
        copied = start + word.len();
    }
    out + &text[copied..]
}

/// One of the distinct texts of a family.
pub(super) struct Variant<'a> {
    pub what: &'a Comparable,
    /// Whether only one minion said it.
    pub is_lone: bool,
}

#[derive(Debug, PartialEq, Eq)]
enum PatternWord {
    Fixed(String),
    /// With its placeholder, such as `<n>` or `worker-<name>`.
    Varying(String),
}

/// A text in which some words vary by chance.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct WordPattern {
    key: u64,
    words: Vec<PatternWord>,
}

/// How one text fits a pattern.
pub(super) struct PatternFit<'a> {
    /// That of the cause.
    pub key: u64,
    placeholders: Vec<(&'a str, &'a str)>,
}

impl PatternFit<'_> {
    pub fn blank(&self, text: &str) -> String {
        rewritten(text, |_, word| {
            self.placeholders.iter().find(|(own, _)| *own == word).map_or(word, |(_, general)| general)
        })
    }
}

impl WordPattern {
    /// `what` must be of the family that the pattern was found in.
    pub fn fit<'a>(&'a self, what: &'a Comparable) -> Option<PatternFit<'a>> {
        let mut placeholders = Vec::new();
        for (expected, (_, word)) in self.words.iter().zip(words(&what.text)) {
            match expected {
                PatternWord::Fixed(fixed) if fixed == word => {}
                PatternWord::Varying(general) if general != OWN_ID || what.is_own_id(word) => {
                    placeholders.push((word, general.as_str()));
                }
                _ => return None,
            }
        }
        Some(PatternFit { key: self.key, placeholders })
    }
}

type SplitVariant<'a> = (&'a Variant<'a>, Vec<&'a str>);

/// The patterns among the distinct texts of one family.
pub(super) fn patterns(variants: &[Variant]) -> Vec<WordPattern> {
    let mut found = Vec::new();
    if variants.len() > 1 && words(&variants[0].what.text).nth(MOST_WORDS).is_none() {
        let split: Vec<SplitVariant> = variants
            .iter()
            .map(|variant| (variant, words(&variant.what.text).map(|(_, word)| word).collect()))
            .collect();
        divide(&split.iter().collect::<Vec<_>>(), &mut found);
    }
    found
}

/// Divides the texts by a word that tells faults apart, again and again, until all that differs in a group is chance.
fn divide(group: &[&SplitVariant], found: &mut Vec<WordPattern>) {
    let [(first, first_words), _, ..] = group else { return };
    let by_word = |position: usize| {
        let mut parts: BTreeMap<&str, Vec<&SplitVariant>> = BTreeMap::new();
        for &text in group.iter() {
            parts.entry(text.1[position]).or_default().push(text);
        }
        parts
    };
    let differs = |position: &usize| group.iter().any(|(_, words)| words[*position] != first_words[*position]);
    let differing: Vec<usize> = (0..first_words.len()).filter(differs).collect();
    let is_mostly_fixed = differing.len() * 3 <= first_words.len();
    let judged: BTreeMap<usize, Option<String>> =
        differing.iter().map(|&position| (position, placeholder(group, position, is_mostly_fixed))).collect();
    let telling = judged.iter().filter(|(_, general)| general.is_none()).map(|(&position, _)| by_word(position));
    if let Some(parts) = telling.min_by_key(BTreeMap::len) {
        for part in parts.values() {
            divide(part, found);
        }
        return;
    }
    let general = |position: usize| judged.get(&position).and_then(Option::as_deref);
    let text = rewritten(&first.what.text, |position, word| general(position).unwrap_or(word));
    let words = first_words.iter().enumerate().map(|(position, &word)| match general(position) {
        Some(general) => PatternWord::Varying(general.to_owned()),
        None => PatternWord::Fixed(word.to_owned()),
    });
    found.push(WordPattern { key: lasting_hash(&first.what.kind, &text), words: words.collect() });
}

/// What stands for the word at `position`, if it differs only by chance.
fn placeholder(group: &[&SplitVariant], position: usize, is_mostly_fixed: bool) -> Option<String> {
    if group.iter().all(|(variant, words)| variant.what.is_own_id(words[position])) {
        return Some(OWN_ID.to_owned());
    }
    let (first, first_words) = group.first()?;
    let values = distinct(group.iter().map(|(_, words)| words[position]));
    let each_has_its_own = values.len() == group.len() && group.iter().all(|(variant, _)| variant.is_lone);
    if values.iter().all(|value| value.parse::<Ipv4Addr>().is_ok()) {
        return (each_has_its_own && values.len() >= 3).then(|| "<address>".to_owned());
    }
    let may_vary = first.what.may_vary;
    let before = position.checked_sub(1).map_or("", |before| first_words[before]);
    let after = first_words.get(position + 1).copied().unwrap_or_default();
    // A number straight after a colon is a port.
    let follows_colon =
        words(&first.what.text).nth(position).is_some_and(|(at, _)| first.what.text[..at].ends_with(':'));
    let is_code = follows_colon || BEFORE_A_CODE.split(' ').any(|word| word.eq_ignore_ascii_case(before));
    let judge = |values: &[&str]| {
        if values.iter().all(|value| is_amount(value)) {
            (may_vary == MayVary::Anything && !is_code && are_counts(values, after)).then_some("<n>")
        } else {
            (may_vary >= MayVary::RandomNames && are_generated(values)).then_some("<name>")
        }
    };
    // In `worker-x7k2p`, each part is judged alone, so that a random part cannot hide a telling one.
    let parts: Vec<Vec<&str>> = values.iter().map(|value| value.split('-').collect()).collect();
    let by_look = if parts.iter().all(|own| own.len() == parts[0].len()) {
        let general = (0..parts[0].len()).map(|at| match &distinct(parts.iter().map(|own| own[at]))[..] {
            [same] => Some(*same),
            several => judge(several),
        });
        general.collect::<Option<Vec<_>>>().map(|general| general.join("-"))
    } else {
        judge(&values).map(str::to_owned)
    };
    let is_beyond_doubt = may_vary == MayVary::Anything && each_has_its_own && values.len() >= BEYOND_DOUBT;
    by_look.or_else(|| (is_beyond_doubt && is_mostly_fixed).then(|| "<name>".to_owned()))
}

fn distinct<'a>(values: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut values: Vec<&str> = values.collect();
    values.sort_unstable();
    values.dedup();
    values
}

/// A number, with or without a unit. A version such as `1.2.3` is none.
fn is_amount(word: &str) -> bool {
    let number = word.trim_end_matches(char::is_alphabetic);
    is_unit(&word[number.len()..])
        && number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
        && number.parse::<f64>().is_ok()
}

fn is_unit(word: &str) -> bool {
    "|s|ms|us|ns|m|h|d|b|k|kb|mb|g|gb|kib|mib|gib".split('|').any(|unit| unit.eq_ignore_ascii_case(word))
}

/// Two small numbers may well be two error codes, unless a unit or a plural is `after` them. So may any that are all HTTP
/// statuses.
fn are_counts(values: &[&str], after: &str) -> bool {
    let is_status = |value: &&str| value.parse::<u16>().is_ok_and(|code| matches!(code, 400..=429 | 500..=504));
    let is_plural = after.len() > 3 && after.ends_with('s') && !["does", "fails", "needs", "exists"].contains(&after);
    let has_unit =
        !after.is_empty() && is_unit(after) || values.iter().all(|value| value.ends_with(char::is_alphabetic));
    has_unit
        || is_plural
        || !values.iter().all(is_status) && (values.len() >= 3 || values.iter().all(|it| it.len() >= 5))
}

/// Generated names mostly share one length. With many of them, that is evidence enough, however they look.
fn are_generated(values: &[&str]) -> bool {
    let count = values.len();
    let length = values[0].len();
    let random = values.iter().filter(|value| looks_random(value)).count();
    if values.iter().any(|value| value.len() != length) {
        return random == count && values.iter().all(|value| value.len() >= 8);
    }
    let all_have_digits =
        values.iter().all(|value| value.contains(|letter: char| letter.is_ascii_digit()) && !value.contains('.'));
    match (count, length) {
        (_, ..5) => false,
        (2, ..8) => random == 2 && all_have_digits,
        (2, _) => random >= 1,
        (_, 5) => random * 2 >= count,
        _ => random * 3 >= count || all_have_digits,
    }
}

/// It switches often between letters, digits and capitals, or cannot be pronounced.
fn looks_random(word: &str) -> bool {
    let switches = |pair: &&[u8]| {
        pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
            || pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()
    };
    let is_consonant = |letter: char| letter.is_ascii_alphabetic() && !"aeiouyAEIOUY".contains(letter);
    word.as_bytes().windows(2).filter(|pair| !pair.contains(&b'.')).filter(switches).count() >= 3
        || word.len() >= 6 && word.bytes().all(|byte| byte.is_ascii_hexdigit())
        || word.split(|letter| !is_consonant(letter)).any(|consonants| consonants.len() >= 5)
        || word.matches(['j', 'q', 'x', 'z', 'J', 'Q', 'X', 'Z']).count() >= 2
}
