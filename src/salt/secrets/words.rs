//! Tells a secret by the name of its key.

use crate::salt::KEY_SEPARATOR;

pub const DEFAULT_WORDS: [&str; 12] = [
    "password",
    "passwd",
    "token",
    "key",
    "secret",
    "pass",
    "pw",
    "pwd",
    "passphrase",
    "psk",
    "credential",
    "authorization",
];

/// A word this long is a secret wherever it stands in a key; a shorter one only at the end of a word.
const DISTINCT_LENGTH: usize = 6;
/// These are too common to count before other words, as in `pass_max_days` and `pw_uid`.
const ONLY_LAST: &[&str] = &["pass", "pw", "pwd"];
#[rustfmt::skip]
const INNOCENT_WORDS: &[&str] = &[
    "askpass", "bandpass", "bypass", "compass", "donkey", "encompass", "highpass", "hockey", "hotkey", "lowpass",
    "monkey", "multipass", "overpass", "surpass", "trespass", "turkey", "underpass",
];
/// A key that ends in one of these says something about a secret, as `password_file` and `token_ttl` do.
#[rustfmt::skip]
const DESCRIBING_WORDS: &[&str] = &[
    "address", "age", "algorithm", "authentication", "backend", "bits", "comment", "count", "database", "days",
    "dir", "directory", "domain", "email", "enabled", "enc", "encryption", "endpoint", "ensure", "error",
    "exception", "expire", "expires", "expiry", "file", "filename", "fingerprint", "format", "group", "groups",
    "host", "hostname", "length", "lifetime", "location", "login", "method", "mode", "name", "namespace", "owner",
    "path", "policy", "port", "provider", "region", "server", "shell", "size", "source", "status", "stdin",
    "timeout", "ttl", "type", "user", "username", "version", "warning",
];
/// A name that begins with one of these is a switch or a public thing, as `--ask-pass` and `public_key` are.
#[rustfmt::skip]
const OPENING_WORDS: &[&str] = &[
    "ask", "delete", "foreign", "gen", "list", "no", "partition", "permit", "prompt", "pub", "pubkey", "public",
    "recv", "routing", "show", "skip", "sort", "without",
];

#[derive(Debug)]
pub(super) struct SecretWords {
    /// In lower case, with only their letters and digits, each with [`letters_in`] it.
    words: Vec<(String, u32)>,
}

impl SecretWords {
    /// `configured` are added to the defaults, so that no config can make a password show.
    pub fn new(configured: &[String]) -> Self {
        let mut words: Vec<String> = configured.iter().map(|word| squashed(word)).collect();
        words.extend(DEFAULT_WORDS.map(str::to_owned));
        words.retain(|word| !word.is_empty());
        words.sort_unstable();
        words.dedup();
        Self { words: words.into_iter().map(|word| (word.clone(), letters_in(word.as_bytes()))).collect() }
    }

    pub fn looks_secret(&self, key: &str) -> bool {
        if !self.may_be_in(key.as_bytes()) || key.contains(KEY_SEPARATOR) {
            return false;
        }
        let whole = squashed(key);
        let mut present = self.words.iter().map(|(word, _)| word).filter(|word| whole.contains(*word));
        present.any(|word| word.len() >= DISTINCT_LENGTH || whole == *word || ends_a_word(key, word))
    }

    /// Stricter than [`Self::looks_secret`], for where a mistake would hide text far from the key.
    pub fn names_secret(&self, key: &str) -> bool {
        self.looks_secret(key) && !describes(key)
    }

    /// Rules out nearly every key of every event, without allocating.
    pub fn may_be_in(&self, key: &[u8]) -> bool {
        let present = letters_in(key);
        let is_in = |word: &[u8]| {
            let from = |at: usize| key[at..].iter().filter(|byte| byte.is_ascii_alphanumeric());
            (0..key.len()).any(|at| {
                key[at].eq_ignore_ascii_case(&word[0])
                    && from(at).take(word.len()).map(u8::to_ascii_lowercase).eq(word.iter().copied())
            })
        };
        !key.is_ascii() || self.words.iter().any(|(word, wanted)| wanted & !present == 0 && is_in(word.as_bytes()))
    }
}

/// Whether the key's value is a fact about a secret or its owner, such as a file, a size or a user's name.
pub(super) fn describes(key: &str) -> bool {
    let words = words_of(key);
    words.last().is_some_and(|last| DESCRIBING_WORDS.contains(&&**last))
        || words.first().is_some_and(|first| OPENING_WORDS.contains(&&**first))
        || words.len() > 1 && words.iter().rev().nth(1).is_some_and(|word| word == "public" || word == "pub")
}

/// Whether the key is that of a password or of several, as `db_pass` and `passwords` are and `secrets` is not.
pub(super) fn names_password(key: &str) -> bool {
    let last = last_word(key);
    ["password", "passwd", "passphrase", "pass", "pw", "pwd"]
        .iter()
        .any(|word| last.ends_with(word) || last.strip_suffix('s').is_some_and(|one| one.ends_with(word)))
}

/// With no other word, `key` is mostly that of a map or of a package repository.
pub(super) fn is_bare_key(key: &str) -> bool {
    key.eq_ignore_ascii_case("key") || key.eq_ignore_ascii_case("keys")
}

pub(super) fn last_word(key: &str) -> String {
    words_of(key).pop().unwrap_or_default()
}

/// A bit for each ASCII letter, whatever its case. Other bytes share those bits.
fn letters_in(text: &[u8]) -> u32 {
    text.iter().fold(0, |set, byte| set | 1 << (byte % 32))
}

fn squashed(text: &str) -> String {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The words of a key in snake, kebab or camel case.
fn words_of(key: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower_case = false;
    for letter in key.chars() {
        if letter.is_uppercase() && after_lower_case {
            spaced.push(' ');
        }
        after_lower_case = letter.is_lowercase();
        spaced.extend(letter.to_lowercase());
    }
    spaced.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn ends_a_word(key: &str, secret: &str) -> bool {
    let mut words = words_of(key);
    if ONLY_LAST.contains(&secret) {
        words.pop_if(|last| ["hash", "old", "new", "plain"].contains(&last.as_str()));
        words.drain(..words.len().saturating_sub(1));
    }
    let mut forms = words.iter().flat_map(|word| [word.as_str(), word.strip_suffix('s').unwrap_or(word)]);
    forms.any(|word| word.ends_with(secret) && !INNOCENT_WORDS.contains(&word))
}
