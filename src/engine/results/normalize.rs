//! Takes out of a text what differs from one minion to the next.

use std::borrow::Cow;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;
use sha2::{Digest, Sha256};

/// Stored beside the ids of causes. Raise it with any change that gives a fault of a known kind another id.
pub const ID_SCHEME: u32 = 4;

/// Ids that are likelier to stand in a state or a diff as a word than as the minion's name.
const COMMON_WORDS: &str = "admin api app apache backup base build cache ci data database db dev dns docker file git \
    host log mail main master minion monitor mysql nginx node postgres prod proxy redis root salt server staging test \
    user web worker www";

type Rules = LazyLock<RuleSet>;

struct RuleSet {
    /// Most texts fit no rule, and one search tells so.
    any: Option<Regex>,
    each: Vec<(&'static str, OnceLock<Option<Regex>>, &'static str)>,
}

fn regex(pattern: &str) -> Option<Regex> {
    // ASCII word boundaries keep the regex engine on its fast path.
    Regex::new(&pattern.replace(r"\b", r"(?-u:\b)")).ok()
}

fn compile(rules: &[(&'static str, &'static str)]) -> RuleSet {
    let patterns: Vec<&str> = rules.iter().map(|(pattern, _)| *pattern).collect();
    let each = rules.iter().map(|&(pattern, replacement)| (pattern, OnceLock::new(), replacement)).collect();
    RuleSet { any: regex(&patterns.join("|")), each }
}

const TEMPORARY_PATHS: [(&str, &str); 2] = [
    (r"(__salt\.tmp\.|/tmp\.?)[A-Za-z0-9_]{6,12}\b", "${1}<tmp>"),
    (
        r"(/tmp/(?:[A-Za-z_.-]*[._-])?)(?:[A-Za-z_]*[0-9]+[A-Za-z_][A-Za-z0-9_]{3,}|[A-Za-z_]*[0-9]{4,}[A-Za-z0-9_]*|[A-Za-z0-9_]{5,}[0-9][A-Za-z0-9_]*)",
        "${1}<tmp>",
    ),
];
const TIMES: [(&str, &str); 2] = [
    (
        concat!(
            r"\b(?:[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T ]|(?:[0-9]{4}, |[A-Z][a-z]{2} )?[A-Z][a-z]{2} +[0-9]{1,2} )?",
            r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?(?:Z|[+-][0-9]{2}:?[0-9]{2})?\b",
        ),
        "<time>",
    ),
    (r"\b[0-9]+(?:\.[0-9]+ ?(?:s|secs?|seconds)| ?(?:ms|milliseconds))\b", "<duration>"),
];
const HANDLES: [(&str, &str); 4] = [
    (r"\b20[0-9]{18}(?:_[0-9]+)?\b", "<jid>"),
    (r"\b((?:[Pp]id|PID|[Pp]rocess)[ :=]+)[0-9]+", "${1}<pid>"),
    (r"([a-z] ?\[)[0-9]{2,}\]:", "${1}<pid>]:"),
    (r"\b0x[0-9a-f]{8,}\b", "<pointer>"),
];

/// What differs between any two runs, even on one minion.
static PASSING: Rules = LazyLock::new(|| compile(&[&TEMPORARY_PATHS[..], &TIMES, &HANDLES].concat()));
static TEMPORARY: Rules = LazyLock::new(|| compile(&[&TEMPORARY_PATHS[..], &HANDLES].concat()));

/// What tells minions apart without telling faults apart.
static PARTICULAR: Rules = LazyLock::new(|| {
    compile(&[
        // With a port that Linux picks for a client, from 32768 to 60999.
        (
            r"\b(?:[0-9]{1,3}\.){3}[0-9]{1,3}:(?:3276[89]|327[7-9][0-9]|32[89][0-9]{2}|(?:3[3-9]|[45][0-9]|60)[0-9]{3})\b",
            "<address>",
        ),
        (r"\b(?:[0-9]{1,3}\.){3}[0-9]{1,3}\b", "<address>"),
        (r"\b(?:[0-9a-fA-F]{1,4}:){5,7}[0-9a-fA-F]{1,4}\b", "<address>"),
        (r"\b[0-9a-f]{4}(?::[0-9a-f]{1,4})*::[0-9a-f]{1,4}(?::[0-9a-f]{1,4})*\b", "<address>"),
        (r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b|\b[0-9a-f]{12,}\b", "<hash>"),
        (r"\b[0-9A-F]{16}:", "<thread>:"),
        (r"\b[0-9]+#[0-9]+:", "<pid>:"),
        (r"(\[[A-Z]+\] +\()[0-9]{2,}\)", "${1}<pid>)"),
        // A shell gives the pid of a command that a signal ended.
        (r"(line [0-9]+: ) *[0-9]+ ", "${1}<pid> "),
    ])
});

/// A file that is rendered for each minion has its fault in another line on each.
static LINE_NUMBERS: Rules = LazyLock::new(|| {
    compile(&[
        (r"\b([Ll]ine|column|char|position) [0-9]+", "$1 <n>"),
        (r"([^/]/[A-Za-z0-9_.-]+|^[A-Za-z0-9_.-]+\.[a-z]+):[0-9]+(?::[0-9]+)?\b", "$1:<n>"),
    ])
});

fn apply<'a>(rules: &Rules, mut text: Cow<'a, str>) -> Cow<'a, str> {
    // Most comments have nothing to find, and a run of only those never compiles the rules.
    let may_fit = text.bytes().any(|byte| byte.is_ascii_digit()) || text.contains("tmp");
    if may_fit && rules.any.as_ref().is_none_or(|any| any.is_match(&text)) {
        for (pattern, compiled, replacement) in &rules.each {
            if let Some(compiled) = compiled.get_or_init(|| regex(pattern))
                && let Cow::Owned(replaced) = compiled.replace_all(&text, *replacement)
            {
                text = replaced.into();
            }
        }
    }
    text
}

/// Without times, pids and temporary paths.
pub fn without_passing(text: &str) -> Cow<'_, str> {
    apply(&PASSING, text.into())
}

/// Without pids, job ids and temporary paths, and with its times.
pub fn without_temporary_names(text: &str) -> Cow<'_, str> {
    apply(&TEMPORARY, text.into())
}

/// Without addresses and hashes too. Two changes that differ in those are different, but two errors are not.
pub(super) fn without_particulars(text: &str) -> Cow<'_, str> {
    // Addresses go first: part of a MAC address can read as a time.
    apply(&PASSING, apply(&PARTICULAR, text.into()))
}

pub(super) fn without_line_numbers(text: &str) -> Cow<'_, str> {
    apply(&LINE_NUMBERS, text.into())
}

/// `text` with `<id>` for the minion's id, unless that is a common word such as `app`.
pub fn without_id<'a>(text: &'a str, minion: &str) -> Cow<'a, str> {
    if is_plain(minion) && COMMON_WORDS.split(' ').any(|word| word == minion) {
        text.into()
    } else {
        without_word(text, minion)
    }
}

/// The same, but only for an id that cannot be a word at all. Comparing minions shows whether another means the minion.
pub(super) fn without_distinct_id<'a>(text: &'a str, minion: &str) -> Cow<'a, str> {
    if is_plain(minion) { text.into() } else { without_word(text, minion) }
}

pub(super) fn holds_plain_id(text: &str, minion: &str) -> bool {
    is_plain(minion) && text.contains(minion)
}

fn is_plain(minion: &str) -> bool {
    minion.chars().all(char::is_alphabetic)
}

/// `text` with `<id>` wherever the minion's id, or the host name that it starts with, stands as a word.
pub(super) fn without_word<'a>(text: &'a str, minion: &str) -> Cow<'a, str> {
    // `salt-call` names every minion "local", and a number or a letter would match by chance.
    if minion == "local" || minion.len() < 2 || minion.bytes().all(|byte| byte.is_ascii_digit()) {
        return text.into();
    }
    let is_host = |name: &&str| name.contains(char::is_alphabetic) && name.contains(char::is_numeric);
    let host = minion.split('.').next().filter(is_host).unwrap_or(minion);
    if !text.contains(host) {
        return text.into();
    }
    let mut general = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(host) {
        let ends_word = |name: &&str| {
            text[start..].strip_prefix(*name).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric))
        };
        if start >= copied
            && !text[..start].ends_with(char::is_alphanumeric)
            && let Some(name) = [minion, host].into_iter().find(ends_word)
        {
            general.extend([&text[copied..start], "<id>"]);
            copied = start + name.len();
        }
    }
    if copied == 0 { text.into() } else { (general + &text[copied..]).into() }
}

/// A key that is the same in every build, and so can be stored.
pub(super) fn lasting_hash(kind: &str, text: &str) -> u64 {
    let digest = Sha256::new().chain_update(kind).chain_update([0]).chain_update(text).finalize();
    digest.iter().take(8).fold(0, |key, &byte| key << 8 | u64::from(byte))
}

/// A key that is the same in every run of one build.
pub(super) fn fingerprint(value: impl std::hash::Hash) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
