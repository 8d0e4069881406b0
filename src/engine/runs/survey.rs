//! The outcome of a cached job, without its rows.

use super::run::Run;
use crate::engine::fleet::PastRun;
use crate::engine::phase::Phase;
use crate::salt::{MinionId, job_in_the_way};

#[derive(Debug)]
pub struct Survey {
    pub(in crate::engine) minions: Vec<MinionId>,
    /// One for each of `minions`.
    pub(in crate::engine) phases: Vec<Phase>,
    pub(in crate::engine) past_runs: Vec<(MinionId, PastRun)>,
}

impl Survey {
    pub fn of(run: &Run) -> Self {
        let past_runs = run.slots.keys().filter_map(|minion| Some((minion.clone(), past_run(run, minion)?)));
        Self {
            minions: run.slots.keys().cloned().collect(),
            phases: run.slots.values().map(|slot| slot.phase).collect(),
            past_runs: past_runs.collect(),
        }
    }
}

/// How this run ended on one minion, if it ran states there.
pub fn past_run(run: &Run, minion: &str) -> Option<PastRun> {
    let slot = run.slots.get(minion).filter(|slot| slot.returned && run.runs_states() && !run.is_runner())?;
    let counts = run.results.reply(minion)?.counts;
    let preview = run.is_preview() || run.call.as_ref().is_some_and(|call| call.is_mock());
    let was_busy = run.results.value(minion).and_then(job_in_the_way).is_some();
    Some(PastRun { jid: slot.jid.clone()?, status: slot.phase.status(), counts, preview, was_busy })
}
