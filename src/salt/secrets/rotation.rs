//! Learns a password that was changed from the state that changed it, so that the jobs before that one lose it too.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::diffs::{Replaced, is_diff, replaced_in_diff, replaced_in_value};
use super::learned::{Learned, Secret};
use super::ordinary::is_version;
use crate::salt::Value;

/// The keys under which states report a value that they changed.
pub(super) const OLD_AND_NEW: [(&str, &str); 2] = [("old", "new"), ("before", "after")];

/// Whether a return, in msgpack, may say what a file or a setting held before. It is asked of each event and of each
/// cached return, and so only looks for a hunk's header and for the keys `diff`, `old` and `before`.
pub fn may_show_old_content(msgpack: &[u8]) -> bool {
    static MARKS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?-u)@@ -|\xa4diff|\xa3old|\xa6before").expect("the pattern is valid"));
    MARKS.is_match(msgpack)
}

/// Adds the values that stood exactly where one that we know stands now.
pub(super) fn collect(value: Value, known: &Learned, found: &mut Vec<Secret>) {
    let known_in = |text: &str| {
        let mut spans = Vec::new();
        known.find(text, &mut spans);
        spans
    };
    if let Some(bytes) = value.raw_text() {
        // A diff has several lines, and nearly all the texts of a run have one.
        if memchr::memchr(b'\n', bytes).is_some()
            && let Some(text) = value.as_str().filter(|text| is_diff(text))
        {
            take(&text, &text, replaced_in_diff(&text, &known_in(&text)), known, found);
        }
        return;
    }
    for item in value.items() {
        collect(item, known, found);
    }
    for (key, inner) in value.entries() {
        for (old_key, new_key) in OLD_AND_NEW {
            if key.raw_text() == Some(old_key.as_bytes())
                && let (Some(old), Some(new)) = (inner.as_str(), value.get(new_key).as_str())
            {
                take(&old, &new, replaced_in_value(&old, &new, &known_in(&new)), known, found);
            }
        }
        collect(inner, known, found);
    }
}

fn take(old: &str, new: &str, replaced: Vec<Replaced>, known: &Learned, found: &mut Vec<Secret>) {
    for Replaced { span, by } in replaced {
        let Some(successor) = by.map(|by| &new[by]) else { continue };
        let value = &old[span];
        // A sentence where a token now stands was no password, and its words should stay readable elsewhere.
        let is_prose = value.contains(' ') && !successor.contains(' ');
        if known.contains(successor) && !known.contains(value) && !is_prose && !is_version(value) {
            found.push(Secret::unless_open(value.to_owned()));
        }
    }
}
