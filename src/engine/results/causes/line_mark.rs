//! What tells that a failing state printed the same line as a passing one.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::FixedState;

use super::stamp::without_stamp;

/// Stands for one line of one state. Times and pids do not count, and small numbers such as "0 failed" do.
pub(super) fn line_mark(state: &str, line: &str) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    state.hash(&mut hasher);
    for word in without_stamp(line.trim()).0.split_ascii_whitespace() {
        if word.len() <= 4 {
            hasher.write(word.as_bytes());
        } else {
            for letters in word.as_bytes().split(u8::is_ascii_digit).filter(|letters| !letters.is_empty()) {
                hasher.write(letters);
            }
        }
    }
    hasher.finish()
}
