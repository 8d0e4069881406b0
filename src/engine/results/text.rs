//! A state's name or comment, stored without the minion's host name so that the whole fleet shares one copy.

use std::borrow::Cow;
use std::fmt;

/// What is cut out of a minion's texts. Paths hold either this or the whole id, which begins with it.
pub(super) fn host_of(minion: &str) -> &str {
    // This runs for each state, and an id is too short for a search to pay for its start.
    &minion[..minion.bytes().position(|byte| byte == b'.').unwrap_or(minion.len())]
}

#[derive(Debug, Clone, Copy)]
pub struct Text<'a>([&'a str; 3]);

impl<'a> Text<'a> {
    pub(super) fn new(stored: &'a str, host_at: Option<usize>, minion: &'a str) -> Self {
        match host_at.and_then(|at| stored.split_at_checked(at)) {
            Some((before, after)) => Self([before, host_of(minion), after]),
            None => Self([stored, "", ""]),
        }
    }

    pub fn get(self) -> Cow<'a, str> {
        if self.is_as_stored() { self.0[0].into() } else { self.0.concat().into() }
    }

    /// Whether it reads the same for every minion that shares it.
    pub(in crate::engine) fn is_as_stored(self) -> bool {
        self.0[1].is_empty() && self.0[2].is_empty()
    }

    /// As [`Text::get`], for a pass over millions of rows.
    pub(super) fn joined_in(self, buffer: &mut String) -> &str {
        buffer.clear();
        buffer.extend(self.0);
        buffer
    }
}

impl fmt::Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&self.get())
    }
}
