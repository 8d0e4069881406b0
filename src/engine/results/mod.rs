//! The returns of one run, as compact rows.

use crate::salt::{MinionId, Progress, Return, Value};

/// The JSON contract's `status`, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Failed,
    Incomplete,
    NoResponse,
    NotSent,
    Previewed,
    Changed,
    Ok,
}
impl Status {
    pub fn is_good(self) -> bool {
        matches!(self, Self::Ok | Self::Changed)
    }
    /// The contract's word.
    pub fn name(self) -> &'static str {
        todo!()
    }
}

/// What the job was, which decides how a return is judged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Expect {
    Apply,
    Preview,
    Function,
    /** A file that does not say: judge by shape. */
    #[default]
    Unknown,
}

/// One state's outcome, worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Outcome {
    Failed,
    Blocked,
    Changed,
    Unchanged,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub succeeded: u32,
    /** Includes `blocked`. */
    pub failed: u32,
    pub blocked: u32,
    pub changed: u32,
}

pub struct Reply {
    /// None while only progress events have come.
    pub status: Option<Status>,
    pub counts: Counts,
    /// How many states the progress events announced; 0 without them.
    pub expected_states: u32,
    pub duration_ms: f64,
}

#[derive(Clone, Copy)]
pub struct State<'a> {
    pub id: &'a str,
    pub name: &'a str,
    /// Such as `file.managed`; empty for a progress event.
    pub function: &'a str,
    pub sls: &'a str,
    pub outcome: Outcome,
    pub comment: &'a str,
    pub changes: Value<'a>,
    pub warnings: Value<'a>,
    pub duration_ms: Option<f32>,
    /// Milliseconds after the minion's midnight.
    pub start_ms: Option<u32>,
}

#[derive(Default)]
pub struct Results;

impl Results {
    pub fn new(_expect: Expect) -> Self {
        todo!()
    }
    /// Replaces whatever this minion had, in rows, causes and plans. Gives the minions whose status it set: this
    /// one, and those nested in an orchestration.
    pub fn record(&mut self, _answer: &Return) -> Vec<(MinionId, Status)> {
        todo!()
    }
    /// Adds one finished state. A repeat, or one that comes after the return, changes nothing.
    pub fn record_progress(&mut self, _minion: &MinionId, _progress: Progress) {
        todo!()
    }
    /// Drops a minion's rows, as before a retry.
    pub fn forget(&mut self, _minion: &str) {
        todo!()
    }
    pub fn reply(&self, _minion: &str) -> Option<&Reply> {
        todo!()
    }
    /// In the order they ran; `nth` and `next_back` cost O(1).
    pub fn states(&self, _minion: &str) -> impl DoubleEndedIterator<Item = State<'_>> + ExactSizeIterator {
        std::iter::empty()
    }
    /// The return itself, where it is not a set of states.
    pub fn value(&self, _minion: &str) -> Option<Value<'_>> {
        todo!()
    }
    pub fn heap_bytes(&self) -> usize {
        todo!()
    }
}
