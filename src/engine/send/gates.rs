//! Takes the minions that have passed a wave's job through what follows it: the wait for their restart, the health
//! check, and the call that comes after.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::health_checks::{self, HealthCheck};
use super::queries::Queries;
use super::restart_waits::RestartWait;
use super::shared::SharedParts;
use super::side_jobs;
use crate::engine::ids::RunId;
use crate::engine::results::{FailedCheck, WaveStep};
use crate::engine::rollout::Stage;
use crate::engine::rollout::steps::StepState;
use crate::engine::runs::notes::SlotNote;
use crate::engine::time::later;
use crate::salt::MinionId;

type Failures = BTreeMap<MinionId, FailedCheck>;

#[derive(Debug)]
enum Waiting {
    ForRestart(RestartWait),
    /// The pace's wait, which runs from the moment that the minions are back.
    Until(Timestamp),
    ForSideJob(WaveStep),
    ForHealth(HealthCheck),
}

#[derive(Debug)]
struct Gate {
    /// Those that have passed every step so far. One that fails is left where it is, and the others go on.
    minions: Vec<MinionId>,
    waiting: Waiting,
    first_failed: Option<WaveStep>,
}

#[derive(Debug, Default)]
pub(in crate::engine) struct Gates(BTreeMap<RunId, Gate>);

impl Gates {
    pub fn start(&mut self, shared: &mut SharedParts, queries: &mut Queries, id: RunId, minions: Vec<MinionId>) {
        let Some(run) = shared.runs.wake(id) else { return };
        let Some(pace) = run.rollout.as_ref().map(|rollout| rollout.pace().clone()) else { return };
        let mut away = BTreeMap::new();
        for minion in &minions {
            if let (Some(start), Some(slot)) = (run.steps_done.noted_start(minion), run.slots.get_mut(minion))
                && !pace.wait_for.is_nothing()
                && !run.steps_done.has_passed(minion, WaveStep::Restart)
            {
                away.insert(minion.clone(), start.clone());
                slot.note = Some(SlotNote::AwaitsRestart);
            }
        }
        let now = shared.now();
        let waiting =
            if away.is_empty() { Waiting::Until(now) } else { Waiting::ForRestart(RestartWait::new(away, &pace, now)) };
        self.0.insert(id, Gate { minions, waiting, first_failed: None });
        self.settle(shared, queries);
    }

    pub fn settle(&mut self, shared: &mut SharedParts, queries: &mut Queries) {
        self.0.retain(|id, gate| gate.goes_on(shared, queries, *id));
    }
}

impl Gate {
    fn goes_on(&mut self, shared: &mut SharedParts, queries: &mut Queries, id: RunId) -> bool {
        loop {
            let Some(run) = shared.runs.get_mut(id) else { return self.cancel(queries) };
            let Some(rollout) = run.rollout.as_mut().filter(|rollout| matches!(rollout.stage, Stage::Checking(_)))
            else {
                return self.cancel(queries);
            };
            rollout.stage = Stage::Checking(self.step());
            let wait = rollout.pace().wait;
            self.waiting = match &mut self.waiting {
                Waiting::ForRestart(restart) => {
                    let Some(failures) = restart.advance(shared, queries, id) else { return true };
                    self.fail(shared, id, failures);
                    Waiting::Until(if self.minions.is_empty() { shared.now() } else { later(shared.now(), wait) })
                }
                Waiting::Until(time) if *time > shared.now() => return true,
                Waiting::Until(_) => Waiting::ForSideJob(WaveStep::Removal),
                Waiting::ForSideJob(step) => {
                    let step = *step;
                    if !side_jobs::advance(shared, id, step, &self.minions) {
                        return true;
                    }
                    self.fail(shared, id, failures_of(shared, id, step, &self.minions));
                    if step == WaveStep::After {
                        break;
                    }
                    Waiting::ForHealth(HealthCheck::new(self.minions.clone(), shared.now()))
                }
                Waiting::ForHealth(check) => {
                    let Some(unhealthy) = check.advance(shared, queries, id) else { return true };
                    if !unhealthy.is_empty() {
                        self.first_failed.get_or_insert(WaveStep::Health);
                    }
                    self.minions.retain(|minion| !unhealthy.contains(minion));
                    Waiting::ForSideJob(WaveStep::After)
                }
            };
        }
        if let Some(rollout) = shared.runs.wake(id).and_then(|run| run.rollout.as_mut()) {
            rollout.checked(self.first_failed);
        }
        false
    }

    fn step(&self) -> WaveStep {
        match self.waiting {
            Waiting::ForRestart(_) => WaveStep::Restart,
            Waiting::ForSideJob(step) => step,
            Waiting::Until(_) | Waiting::ForHealth(_) => WaveStep::Health,
        }
    }

    fn fail(&mut self, shared: &mut SharedParts, id: RunId, failures: Failures) {
        self.first_failed = self.first_failed.or(failures.values().next().map(|failure| failure.step));
        self.minions.retain(|minion| !failures.contains_key(minion));
        let outcomes = failures.into_iter().map(|(minion, failure)| (minion, Some(failure))).collect();
        health_checks::record(shared, id, &outcomes, true);
    }

    /// The rollout has been aborted, so the gate does not go on.
    fn cancel(&mut self, queries: &mut Queries) -> bool {
        match &mut self.waiting {
            Waiting::ForRestart(restart) => restart.cancel(queries),
            Waiting::ForHealth(check) => check.cancel(queries),
            Waiting::Until(_) | Waiting::ForSideJob(_) => {}
        }
        false
    }
}

fn failures_of(shared: &SharedParts, id: RunId, step: WaveStep, minions: &[MinionId]) -> Failures {
    let mut failures = Failures::new();
    for minion in minions {
        if let Some(StepState::Failed(failure)) = shared.runs.get(id).and_then(|run| run.steps_done.state(minion, step))
        {
            failures.insert(minion.clone(), failure.clone());
        }
    }
    failures
}
