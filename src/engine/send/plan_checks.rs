//! Holds back each wave of a saved plan until its minions have shown that their inputs are still the plan's.
//!
//! Salt has no lock on its trees, and a confirmation or a rollout can take hours.

use std::collections::BTreeMap;
use std::time::Duration;

use super::dispatch;
use super::queries::{Queries, Query};
use super::shared::SharedParts;
use crate::engine::ids::{QueryId, RunId};
use crate::engine::phase::Phase;
use crate::engine::review::FleetInputs;
use crate::engine::rollout::Stage;
use crate::engine::rollout::reasons::StopReason;
use crate::engine::runs::notes::RunNote;
use crate::salt::MinionId;
use crate::salt::inputs::Comparison;

#[derive(Debug, Default)]
pub(in crate::engine) struct PlanChecks(BTreeMap<RunId, QueryId>);

impl PlanChecks {
    pub fn settle(&mut self, shared: &mut SharedParts, queries: &mut Queries, id: RunId) {
        let Some(run) = shared.runs.get(id) else { return };
        let (Some(guard), Some(rollout)) = (&run.plan_guard, &run.rollout) else { return };
        // After a hold, an earlier answer would be too old.
        let (Stage::CheckingPlan(wave), None) = (&rollout.stage, rollout.held) else {
            if let Some(query) = self.0.remove(&id) {
                queries.take(query);
            }
            return;
        };
        match self.0.get(&id) {
            None if shared.uplink.can_send() => {
                let minions = guard.guarded(wave);
                let call = rollout.mandate.call.inputs(Comparison::SameRunLater);
                let slack = Duration::from_secs(guard.seconds_to_read.saturating_mul(3));
                self.0.insert(id, queries.ask_for_rollout(shared, &minions, call, slack));
            }
            Some(&query) if queries.get(query).is_none_or(Query::is_done) && shared.uplink.can_send() => {
                let wave = wave.clone();
                self.0.remove(&id);
                conclude(shared, id, wave, queries.take(query).as_ref());
            }
            _ => {}
        }
    }
}

fn conclude(shared: &mut SharedParts, id: RunId, mut wave: Vec<MinionId>, query: Option<&Query>) {
    let Some(run) = shared.runs.wake(id) else { return };
    // A late return can take a minion out of the queue of a retry.
    wave.retain(|minion| run.phase(minion) == Some(Phase::Queued));
    let (Some(guard), Some(rollout)) = (&run.plan_guard, &mut run.rollout) else { return };
    let answer = |minion| query.and_then(|query| query.answers.get(minion)).map(|answer| answer.value.value());
    let mut now = FleetInputs::of(wave.iter().map(|minion| (minion, answer(minion))));
    now.mask(&rollout.mandate.masker.for_call(&rollout.mandate.call));
    let refused = wave.iter().filter(|minion| !guard.admits(minion, &now)).cloned();
    let (differing, unread): (Vec<_>, Vec<_>) = refused.partition(|minion| now.of_minion(minion).is_ok());
    rollout.stage = Stage::Going;
    if differing.is_empty() && unread.is_empty() {
        dispatch::prepare_or_send(shared, id, wave);
    } else {
        run.note(RunNote::LeftPlan { differing, unread });
        dispatch::end_rollout(shared, id, Some(StopReason::PlanIsStale));
    }
}
