//! Which run the Run and Triage screens turn to by themselves.

use crate::engine::{Run, RunId, Runs};
use crate::salt::Jid;

/// Whether Run moves on to newer state runs by itself.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Follow {
    /// `saltdeck watch`.
    Always,
    /// Until the operator has turned to a run, which must not then change under their hands.
    #[default]
    WhileUnseen,
    No,
}

#[derive(Default)]
pub struct Following {
    pub mode: Follow,
    /// The job that is being read from the job cache, to be shown next.
    pub opening: Option<Jid>,
    /// The run on screen, if we have seen it under way and so should announce its end.
    pub awaited: Option<RunId>,
}

impl Following {
    /// The run to turn to, if any. `is_seen` says whether the operator is looking at `shown`.
    pub fn next_run(&self, runs: &Runs, shown: Option<&Run>, is_seen: bool) -> Option<RunId> {
        if self.mode == Follow::No || self.mode == Follow::WhileUnseen && is_seen && shown.is_some() {
            return None;
        }
        // An active run stays on screen if it is an orchestration, or if the newer run has only one minion.
        let outweighed = |newest: &Run| {
            shown.is_some_and(|shown| {
                shown.is_active() && (shown.is_runner() || newest.tally().total() == 1 && shown.tally().total() > 1)
            })
        };
        let newest = runs.newest_state_run()?;
        // On a scheduled fleet, a background run ends every second. It replaces only its own minion's earlier one.
        let is_passed_over = newest.is_background()
            && shown.is_some_and(|shown| !shown.is_background() || shown.target != newest.target);
        (!is_passed_over && !outweighed(newest)).then_some(newest.id)
    }
}
