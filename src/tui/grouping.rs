//! The named views of a run.

use crate::engine::Run;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Grouping {
    /// An orchestration's steps.
    Step,
    Minion,
    Changes,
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
    const NAMED: [(Self, &str); 8] = [
        (Self::Step, "Steps"),
        (Self::Minion, "Minions"),
        (Self::Changes, "Groups"),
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
            Self::Changes
        } else {
            Self::Minion
        }
    }

    /// Why `run` does not have this view, if it does not.
    pub fn misfit(self, run: &Run) -> Option<&'static str> {
        match self {
            Self::Step if Self::natural(run) != Self::Step => Some("Only an orchestration has steps."),
            Self::State | Self::Matrix | Self::Slowest if !has_states(run) => Some("This job ran no states."),
            _ => None,
        }
    }

    /// The views that `run` has, with their names.
    pub fn of(run: &Run) -> Vec<(Self, &'static str)> {
        let fitting = Self::NAMED.into_iter().filter(|(view, _)| view.misfit(run).is_none());
        fitting
            .map(|(view, name)| (view, if view == Self::Changes && !has_states(run) { "Answers" } else { name }))
            .collect()
    }
}

/// Saved output may not say what was called.
fn has_states(run: &Run) -> bool {
    run.runs_states() || run.results.rows_decoded() > 0
}
