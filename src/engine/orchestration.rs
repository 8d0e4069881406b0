//! Runners as runs, and the steps of an orchestration with the minion jobs that they publish.

use super::results::Outcome;
use super::{Engine, RunId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    pub name: String,
    /// None while it runs.
    pub outcome: Option<Outcome>,
    pub comment: String,
    /// The job that it sent to minions.
    pub run: Option<RunId>,
}

impl Engine {
    /// In the order they ran.
    pub fn orchestration_steps(&self, run: RunId) -> Vec<Step> {
        let Some(run) = self.runs.get(run).filter(|run| run.is_runner()) else { return Vec::new() };
        let states = run.slots.keys().take(1).flat_map(|master| run.results.states(master));
        states
            .map(|state| Step {
                name: state.id.to_owned(),
                outcome: Some(state.outcome),
                comment: state.comment.to_owned(),
                run: None,
            })
            .collect()
    }
}
