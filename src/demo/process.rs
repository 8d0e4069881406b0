//! What a minion is doing for a job.

use std::sync::Arc;

use super::jobs::{DemoAnswer, DemoJob};
use super::states::StateRun;

/// What a function does on being called.
pub enum Work {
    /// Answers after so many seconds.
    Answer(f64, DemoAnswer),
    /// Renders for so many seconds, then runs the states.
    States(f64, StateRun),
    /// Waits for the state run before it.
    Queued,
}

impl<T: Into<DemoAnswer>> From<T> for Work {
    fn from(answer: T) -> Self {
        Self::Answer(0.0, answer.into())
    }
}

pub struct Process {
    pub pid: u32,
    pub job: Arc<DemoJob>,
    pub work: Work,
    /// It came due while its minion was stalled.
    pub parked: bool,
}
