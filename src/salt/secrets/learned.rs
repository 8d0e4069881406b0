//! The secrets that a masker has been told of, which it looks for in all text.

use foldhash::HashSet;

use super::forgotten::Traces;
use super::literals::Literals;
use super::ordinary::is_plain_word;
use super::spans::Span;

/// Past this many bytes of pillar secrets, private keys are no longer held: their armour gives them away too.
const ROOM_FOR_PRIVATE_KEYS: usize = 2 << 20;
const LONGEST_PATH: usize = 256;

/// A value to hide wherever it shows.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Secret {
    pub text: String,
    /// It is a plain word that merely lay near a secret, so it is none if the tree uses it in the open.
    pub is_doubtful: bool,
}

impl Secret {
    pub fn unless_open(text: String) -> Self {
        Self { is_doubtful: is_plain_word(&text), text }
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self { text, is_doubtful: false }
    }
}

/// An old value stays, as the diff of a changed password shows that too.
#[derive(Debug, Default)]
pub(super) struct Learned {
    certain: Literals,
    doubtful: Literals,
    /// The names that the state tree uses in the open.
    open_names: HashSet<String>,
    /// One for each master that this process has used.
    forgotten: Vec<Traces>,
}

impl Learned {
    pub fn add(&mut self, secret: &Secret) {
        if secret.is_doubtful {
            self.doubtful.add(&secret.text);
        } else if self.certain.bytes() < ROOM_FOR_PRIVATE_KEYS || !secret.text.contains("PRIVATE KEY-----") {
            self.certain.add(&secret.text);
        }
    }

    pub fn set_open_names(&mut self, names: HashSet<String>) {
        self.open_names = names;
    }

    pub fn set_forgotten(&mut self, traces: Traces) {
        self.forgotten.retain(|held| !held.has_key_of(&traces));
        self.forgotten.push(traces);
    }

    pub fn doubtful_count(&self) -> usize {
        self.doubtful.len()
    }

    pub fn is_empty(&self) -> bool {
        self.certain.is_empty() && self.doubtful.is_empty() && self.forgotten.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.certain.bytes() + self.doubtful.bytes()
    }

    pub fn contains(&self, text: &str) -> bool {
        let mut forgotten = Vec::new();
        self.find_forgotten(text, &mut forgotten);
        let is_doubtful = self.doubtful.contains(text) && !self.open_names.contains(text);
        self.certain.contains(text) || is_doubtful || forgotten.contains(&(0..text.len()))
    }

    pub fn find(&self, text: &str, found: &mut Vec<Span>) {
        self.certain.find(text, found);
        self.find_forgotten(text, found);
        let mut doubtful = Vec::new();
        self.doubtful.find(text, &mut doubtful);
        for span in doubtful {
            let word = text.get(span.clone()).unwrap_or_default();
            if !self.open_names.contains(word) && !is_word_of_path(text, &span) {
                found.push(span);
            }
        }
    }

    pub fn find_forgotten(&self, text: &str, found: &mut Vec<Span>) {
        for traces in &self.forgotten {
            traces.find(text, found);
        }
    }
}

/// A template can put a word into a path, as in `salt://app/{{ env }}.conf`, and the tree's files then do not show it.
fn is_word_of_path(text: &str, word: &Span) -> bool {
    let bytes = text.as_bytes();
    let is_in_path = |byte: &&u8| byte.is_ascii_alphanumeric() || b"/:._-".contains(byte);
    let length_before = bytes[..word.start].iter().rev().take(LONGEST_PATH).take_while(is_in_path).count();
    let path = &bytes[word.start - length_before..];
    let is_path = path.starts_with(b"salt://")
        || path.starts_with(b"/") && !bytes[word.start - length_before..word.start].contains(&b':');
    is_path && bytes[word.clone()].iter().all(u8::is_ascii_alphabetic)
}
