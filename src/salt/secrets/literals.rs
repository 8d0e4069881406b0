//! Finds known values in text: a state can echo a secret in a comment, a diff or its own name.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Included, Unbounded};

use super::spans::Span;
use crate::salt::text::clean;

/// Blanking `1` or `on` everywhere would ruin the text and hide nothing.
pub(super) const SHORTEST: usize = 4;
/// A plain word or a number below this length is blanked only where it stands alone: `prod` is not in `product`.
const SHORTEST_INSIDE_A_WORD: usize = 8;
/// A longer line is held in pieces, which bounds the work at each position of a text.
const PIECE: usize = 256;
/// A text that ends in this much of a value has been cut there, even without an ellipsis.
const SURELY_CUT: usize = 32;
const FILTER_BITS_PER_VALUE: usize = 32;

/// Values can be added at any time, and a search takes about as long for 100,000 of them as for one.
#[derive(Clone, Default)]
pub(super) struct Literals {
    values: BTreeSet<Box<[u8]>>,
    /// A bit for the hash of each value's first bytes, which rules out nearly every position of a text.
    openings: Vec<u64>,
    bytes: usize,
}

impl std::fmt::Debug for Literals {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "Literals({})", self.values.len())
    }
}

impl Literals {
    pub fn new(values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut literals = Self::default();
        for value in values {
            literals.add(value.as_ref());
        }
        literals
    }

    /// A value of several lines counts line by line, since a diff puts a mark before each.
    pub fn add(&mut self, value: &str) {
        for line in telling_lines(value) {
            // Most of a fleet's secrets come again with each minion.
            if self.contains(line) {
                continue;
            }
            for spelling in spellings(line) {
                let mut rest = spelling.as_bytes();
                while rest.len() >= SHORTEST {
                    let (piece, after) = rest.split_at(if rest.len() < 2 * PIECE { rest.len() } else { PIECE });
                    self.insert(piece);
                    rest = after;
                }
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn contains(&self, text: &str) -> bool {
        self.values.contains(text.as_bytes())
    }

    pub fn find(&self, text: &str, found: &mut Vec<Span>) {
        if self.is_empty() {
            return;
        }
        let text = text.as_bytes();
        let mut at = 0;
        while let Some(opening) = text[at..].first_chunk() {
            let (word, bit) = self.place_of(*opening);
            let is_candidate = self.openings[word] & bit != 0;
            if is_candidate && let Some(length) = self.length_at(text, at) {
                found.push(at..at + length);
                at += length;
            } else {
                at += 1;
            }
        }
    }

    fn insert(&mut self, value: &[u8]) {
        if self.values.contains(value) {
            return;
        }
        self.values.insert(value.into());
        self.bytes += value.len();
        let wanted = (self.values.len() * FILTER_BITS_PER_VALUE / 64).max(16).next_power_of_two();
        let mut openings: Vec<[u8; SHORTEST]> = value.first_chunk().copied().into_iter().collect();
        if wanted > self.openings.len() {
            self.openings = vec![0; wanted];
            openings = self.values.iter().filter_map(|value| value.first_chunk().copied()).collect();
        }
        for opening in openings {
            let (word, bit) = self.place_of(opening);
            self.openings[word] |= bit;
        }
    }

    #[inline]
    fn place_of(&self, opening: [u8; SHORTEST]) -> (usize, u64) {
        let hash = (u64::from(u32::from_le_bytes(opening)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
        ((hash >> 6) & (self.openings.len() - 1), 1 << (hash & 63))
    }

    /// The longest value that starts at `at`, or the start of one that was cut short for a screen or a summary.
    fn length_at(&self, text: &[u8], at: usize) -> Option<usize> {
        let rest = &text[at..];
        let before = |bound: &[u8]| self.values.range::<[u8], _>((Unbounded, Included(bound))).next_back();
        let after = self.values.range::<[u8], _>((Excluded(rest), Unbounded)).next();
        let shared = before(rest).into_iter().chain(after).map(|value| shared_length(value, rest)).max()?;
        let is_cut = |left: &[u8]| {
            left.is_empty() && shared >= SURELY_CUT
                || ["...", "…", "<id>"].iter().any(|mark| left.starts_with(mark.as_bytes()))
        };
        let is_at_word = at == 0 || !text[at - 1].is_ascii_alphanumeric();
        if shared >= SHORTEST_INSIDE_A_WORD - 2 * usize::from(is_at_word) && is_cut(&rest[shared..]) {
            return Some(shared);
        }
        let mut most = shared;
        while most >= SHORTEST {
            let value = before(&rest[..most])?;
            if rest.starts_with(value) && stands_alone(text, at..at + value.len()) {
                return Some(value.len());
            }
            most = shared_length(value, rest).min(value.len() - 1);
        }
        None
    }
}

pub(super) fn telling_lines(value: &str) -> impl Iterator<Item = &str> {
    value.lines().map(str::trim).filter(|line| is_telling(line))
}

/// The armour of a PEM file and a rule of dashes are the same in every file.
fn is_telling(line: &str) -> bool {
    let is_armour = (line.starts_with("-----BEGIN ") || line.starts_with("-----END ")) && line.len() < 50;
    let is_rule = line.bytes().all(|byte| b"*-=#".contains(&byte));
    line.len() >= SHORTEST && !is_armour && !is_rule
}

/// How a line can look once Python, JSON, a shell, a URL or our own wording has quoted it.
pub(super) fn spellings(line: &str) -> Vec<Cow<'_, str>> {
    let is_unreserved = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte);
    if line.bytes().all(is_unreserved) {
        return vec![line.into()];
    }
    let in_json = serde_json::to_string(line).unwrap_or_default();
    let in_json = in_json.get(1..in_json.len().saturating_sub(1)).unwrap_or_default();
    let in_python = |letter: char| match letter {
        '\0'..='\x7f' => letter.to_string(),
        _ => letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
    };
    let in_url = |byte: u8| if is_unreserved(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") };
    let mut all = vec![
        line.into(),
        clean(line),
        clean(line).split_whitespace().collect::<Vec<_>>().join(" ").into(),
        in_json.to_owned().into(),
        in_json.chars().map(in_python).collect::<String>().into(),
        line.replace('\\', r"\\").replace('\'', r"\'").into(),
        line.replace('\'', r#"'"'"'"#).into(),
        line.replace('\'', "''").into(),
    ];
    // A line of a key's file is never put in a URL, and there can be very many.
    if line.len() < 64 {
        all.push(line.bytes().map(in_url).collect::<String>().into());
    }
    all.dedup();
    all
}

fn shared_length(left: &[u8], right: &[u8]) -> usize {
    left.iter().zip(right).take_while(|(left, right)| left == right).count()
}

fn stands_alone(text: &[u8], span: Span) -> bool {
    let value = &text[span.clone()];
    let neighbours = [text[..span.start].last(), text.get(span.end)];
    let runs_on =
        |is_alike: fn(&u8) -> bool| value.iter().all(is_alike) && neighbours.into_iter().flatten().any(is_alike);
    value.len() >= SHORTEST_INSIDE_A_WORD || !runs_on(u8::is_ascii_lowercase) && !runs_on(u8::is_ascii_digit)
}
