//! The named views of a run.

use crate::engine::Run;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Grouping {
    /// An orchestration's steps.
    Step,
    Minion,
    Plan,
    State,
    Outcome,
    Matrix,
    Map,
    Slowest,
    /// Triage, which has a screen of its own.
    Cause,
}

impl Grouping {
    /// In the order of their tabs.
    pub const NAMED: [(Self, &str); 8] = [
        (Self::Step, "Steps"),
        (Self::Minion, "Minions"),
        (Self::Plan, "Plans"),
        (Self::State, "States"),
        (Self::Outcome, "Outcomes"),
        (Self::Matrix, "Matrix"),
        (Self::Map, "Map"),
        (Self::Slowest, "Slowest"),
    ];

    /// The view that a run opens in.
    pub fn natural(run: &Run) -> Self {
        if run.is_runner() && run.runs_states() {
            Self::Step
        } else if run.call.is_some() && (run.is_preview() || !run.runs_states()) {
            Self::Plan
        } else {
            Self::Minion
        }
    }

    /// The views that `run` has. Only an orchestration has steps.
    pub fn of(run: &Run) -> &'static [(Self, &'static str)] {
        &Self::NAMED[usize::from(Self::natural(run) != Self::Step)..]
    }
}
