//! Texts that the operator has had forgotten. Salt's job cache still has them, so they must be recognised when a job
//! is read again, by something that does not hold the text.

use std::borrow::Cow;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::diffs::{is_diff, replaced_in_diff};
use super::literals::{Literals, SHORTEST, spellings, telling_lines};
use super::spans::{Span, cover};
use crate::salt::json::pack::Packer;
use crate::salt::{Data, Value};

/// What is kept of one spelling of a forgotten line.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Trace {
    length: usize,
    /// Part of a rolling hash, which rules out nearly every place in a text without a digest.
    filter: u16,
    digest: String,
}

/// Finds texts by their traces, in one pass for each length that they have.
#[derive(Clone)]
pub struct Traces {
    key: [u8; 32],
    by_length: BTreeMap<usize, Vec<Trace>>,
}

impl std::fmt::Debug for Traces {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "Traces({})", self.by_length.len())
    }
}

impl Traces {
    /// Without `key`, a guess cannot be checked against a trace.
    pub fn new(key: [u8; 32], traces: impl IntoIterator<Item = Trace>) -> Self {
        let mut by_length: BTreeMap<usize, Vec<Trace>> = BTreeMap::new();
        for trace in traces.into_iter().filter(|trace| trace.length > 0) {
            by_length.entry(trace.length).or_default().push(trace);
        }
        for traces in by_length.values_mut() {
            traces.sort_unstable();
        }
        Self { key, by_length }
    }

    pub(super) fn has_key_of(&self, other: &Self) -> bool {
        self.key == other.key
    }

    fn trace_of(&self, bytes: &[u8]) -> Trace {
        Trace { length: bytes.len(), filter: filter_of(self.rolling_hash(bytes)), digest: self.digest(bytes) }
    }

    pub(super) fn find(&self, text: &str, found: &mut Vec<Span>) {
        let bytes = text.as_bytes();
        let base = self.base();
        for (&length, traces) in self.by_length.range(..=bytes.len()) {
            let weight_of_first = base.wrapping_pow(length as u32);
            let mut hash = self.rolling_hash(&bytes[..length]);
            for start in 0..=bytes.len() - length {
                let span = start..start + length;
                if traces.binary_search_by_key(&filter_of(hash), |trace| trace.filter).is_ok() {
                    let digest = self.digest(&bytes[span.clone()]);
                    if traces.iter().any(|trace| trace.digest == digest) {
                        found.push(span.clone());
                    }
                }
                let next = bytes.get(span.end).copied().unwrap_or_default();
                hash = hash.wrapping_sub(weight_of_first.wrapping_mul(bytes[start].into()));
                hash = hash.wrapping_add(next.into()).wrapping_mul(base);
            }
        }
    }

    fn base(&self) -> u64 {
        u64::from_le_bytes(self.key.first_chunk().copied().unwrap_or_default()) | 1
    }

    fn rolling_hash(&self, bytes: &[u8]) -> u64 {
        bytes.iter().fold(0, |hash: u64, &byte| hash.wrapping_add(byte.into()).wrapping_mul(self.base()))
    }

    fn digest(&self, bytes: &[u8]) -> String {
        hex::encode(Sha256::new().chain_update(self.key).chain_update(bytes).finalize())
    }
}

fn filter_of(hash: u64) -> u16 {
    (hash >> 48) as u16
}

#[derive(Debug, thiserror::Error)]
#[error(
    "there is nothing to forget: the text needs a line of {SHORTEST} characters or more, as a shorter one would be \
     found everywhere"
)]
pub struct TooShort;

/// Takes one text out of what is stored. Like any secret, it counts line by line and however it is quoted.
pub struct Eraser {
    spellings: Vec<String>,
    /// These also find a line that was cut short, or had its times and pids blanked, before it was stored.
    stored_forms: Literals,
}

impl Eraser {
    /// `blanked` gives a text as it is stored where its noise is left out.
    pub fn new(text: &str, blanked: fn(&str) -> Cow<'_, str>) -> Result<Self, TooShort> {
        let mut all: Vec<String> = telling_lines(text).flat_map(spellings).map(Cow::into_owned).collect();
        all.retain(|spelling| spelling.len() >= SHORTEST);
        all.sort_unstable();
        all.dedup();
        if all.is_empty() {
            return Err(TooShort);
        }
        let mut stored_forms = Literals::new([text]);
        for line in telling_lines(text).map(blanked) {
            // A line that is all noise becomes a mere `<time>`, which says nothing of it.
            if !line.starts_with('<') || !line.ends_with('>') {
                stored_forms.add(&line);
            }
        }
        Ok(Self { spellings: all, stored_forms })
    }

    pub fn traces(&self, key: [u8; 32]) -> Vec<Trace> {
        let keyed = Traces::new(key, []);
        self.spellings.iter().map(|spelling| keyed.trace_of(spelling.as_bytes())).collect()
    }

    /// The length of the longest bytes that [`Eraser::is_in`] looks for.
    pub fn longest(&self) -> usize {
        self.spellings.iter().map(String::len).max().unwrap_or(0)
    }

    pub fn is_in(&self, bytes: &[u8]) -> bool {
        self.spellings.iter().any(|spelling| memchr::memmem::find(bytes, spelling.as_bytes()).is_some())
    }

    /// The text is borrowed unless it changes.
    pub fn text<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let mut spans = Vec::new();
        self.stored_forms.find(text, &mut spans);
        for spelling in &self.spellings {
            spans.extend(text.match_indices(spelling).map(|(at, _)| at..at + spelling.len()));
        }
        if !spans.is_empty() && is_diff(text) {
            let replaced = replaced_in_diff(text, &spans);
            spans.extend(replaced.into_iter().map(|replaced| replaced.span));
        }
        cover(text, spans)
    }

    /// Its keys and numbers too. None where it does not hold the text.
    pub fn value(&self, value: Value) -> Option<Data> {
        let mut out = Packer::default();
        self.write(value, &mut out).then(|| out.finish())
    }

    /// Tells whether it changed anything.
    fn write(&self, value: Value, out: &mut Packer) -> bool {
        let mut has_changed = false;
        if value.is_map() {
            let head = out.open();
            for (key, inner) in value.entries() {
                has_changed |= self.write(key, out);
                has_changed |= self.write(inner, out);
            }
            out.close_map(head, value.entries().len());
        } else if value.is_list() {
            let head = out.open();
            for item in value.items() {
                has_changed |= self.write(item, out);
            }
            out.close_list(head, value.items().len());
        } else if !value.is_null()
            && value.as_bool().is_none()
            && let Cow::Owned(erased) = self.text(&value.text())
        {
            out.text(erased.as_bytes());
            has_changed = true;
        } else {
            out.raw(value.bytes());
        }
        has_changed
    }

    /// Only what is under one of `keys`, at any depth. Tells whether it changed.
    pub fn json_fields(&self, value: &mut Json, keys: &[&str]) -> bool {
        let mut has_changed = false;
        match value {
            Json::Array(items) => {
                for item in items {
                    has_changed |= self.json_fields(item, keys);
                }
            }
            Json::Object(entries) => {
                for (key, inner) in entries {
                    has_changed |=
                        if keys.contains(&key.as_str()) { self.json(inner) } else { self.json_fields(inner, keys) };
                }
            }
            _ => {}
        }
        has_changed
    }

    /// Its keys too. Tells whether it changed.
    pub fn json(&self, value: &mut Json) -> bool {
        let mut has_changed = false;
        match value {
            Json::String(text) => {
                if let Cow::Owned(erased) = self.text(text) {
                    *text = erased;
                    has_changed = true;
                }
            }
            Json::Array(items) => {
                for item in items {
                    has_changed |= self.json(item);
                }
            }
            Json::Object(entries) => {
                for (key, mut inner) in std::mem::take(entries) {
                    let erased = self.text(&key);
                    has_changed |= self.json(&mut inner) || erased != key;
                    entries.insert(erased.into_owned(), inner);
                }
            }
            _ => {}
        }
        has_changed
    }
}
