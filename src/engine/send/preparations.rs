//! Makes a wave ready for its job: runs the call that comes before it, and notes each minion's boot and process.

use std::collections::BTreeMap;
use std::time::Duration;

use super::queries::{Queries, Query};
use super::shared::SharedParts;
use super::{dispatch, side_jobs};
use crate::engine::cleared::ClearedCall;
use crate::engine::ids::{QueryId, RunId};
use crate::engine::phase::Phase;
use crate::engine::results::{FailedCheck, Status, WaveStep};
use crate::engine::rollout::steps::StepEntry;
use crate::engine::rollout::unhealthy::Explainer;
use crate::engine::rollout::{Mandate, Stage};
use crate::salt::MinionId;
use crate::salt::restarts::Start;

#[derive(Debug)]
struct Preparation {
    /// The next step is the last.
    steps_left: Vec<WaveStep>,
    asked: Option<QueryId>,
}

#[derive(Debug, Default)]
pub(in crate::engine) struct Preparations(BTreeMap<RunId, Preparation>);

impl Preparations {
    pub fn settle(&mut self, shared: &mut SharedParts, queries: &mut Queries, id: RunId) {
        loop {
            let rollout = shared.runs.get(id).and_then(|run| run.rollout.as_ref());
            // After a hold, what was noted would be too old, so the wave is made ready anew. No call is sent again.
            let Some((rollout, Stage::Preparing(wave), None)) = rollout.map(|it| (it, &it.stage, it.held)) else {
                if let Some(query) = self.0.remove(&id).and_then(|preparation| preparation.asked) {
                    queries.take(query);
                }
                return;
            };
            let wave = wave.clone();
            let preparation = self.0.entry(id).or_insert_with(|| Preparation::of(&rollout.mandate));
            let has_ended = match preparation.steps_left.last() {
                Some(WaveStep::Noting) => preparation.note_starts(shared, queries, id, &wave),
                Some(&step) => side_jobs::advance(shared, id, step, &wave),
                None if shared.uplink.can_send() => {
                    self.0.remove(&id);
                    return dispatch::send_prepared(shared, id, wave);
                }
                None => false,
            };
            if !has_ended {
                return;
            }
            preparation.steps_left.pop();
            drop_refused(shared, id);
        }
    }
}

impl Preparation {
    /// A minion that cannot show its start is found out before it is taken out of service. The start that counts is
    /// the one just before the job.
    fn of(mandate: &Mandate) -> Self {
        let steps_left = match (mandate.pace.wait_for.is_nothing(), mandate.pace.steps.before.is_empty()) {
            (true, _) => vec![WaveStep::Before],
            (false, true) => vec![WaveStep::Noting],
            (false, false) => vec![WaveStep::Noting, WaveStep::Before, WaveStep::Noting],
        };
        Self { steps_left, asked: None }
    }

    /// Says whether that has ended.
    fn note_starts(&mut self, shared: &mut SharedParts, queries: &mut Queries, id: RunId, wave: &[MinionId]) -> bool {
        let Some(asked) = self.asked else {
            if shared.uplink.can_send() {
                self.asked = Some(queries.ask_for_rollout(shared, wave, ClearedCall::start(), Duration::ZERO));
            }
            return false;
        };
        if queries.get(asked).is_some_and(|query| !query.is_done()) {
            return false;
        }
        self.asked = None;
        let mandate = shared.runs.get(id).and_then(|run| Some(&run.rollout.as_ref()?.mandate));
        let (Some(query), Some(mandate)) = (queries.take(asked), mandate) else { return false };
        let mut starts = BTreeMap::new();
        let mut failures: BTreeMap<FailedCheck, Vec<MinionId>> = BTreeMap::new();
        for minion in wave {
            match start_of(minion, &query, mandate) {
                Ok(start) => drop(starts.insert(minion.clone(), start)),
                Err(failure) => failures.entry(failure).or_default().push(minion.clone()),
            }
        }
        shared.record_step(id, StepEntry::Noted { starts });
        for (failure, minions) in failures {
            shared.record_step(id, StepEntry::Failed { failure, minions });
        }
        true
    }
}

fn start_of(minion: &MinionId, query: &Query, mandate: &Mandate) -> Result<Start, FailedCheck> {
    let call = Start::call();
    let explainer = Explainer::new(&call, call.function.clone(), &mandate.masker);
    let failure = match (query.answers.get(minion), &query.error) {
        (Some(answer), _) => match Start::read(answer.value.value()) {
            Some(start) if start.can_show(mandate.pace.wait_for) => return Ok(start),
            Some(_) => explainer.failure("only Linux has a boot id; elsewhere, use --wait-for restart", Vec::new()),
            None => explainer.answered(answer),
        },
        (None, Some(why)) => explainer.not_asked(why),
        (None, None) => explainer.silent(),
    };
    Err(FailedCheck { step: WaveStep::Noting, ..failure })
}

/// A minion that failed a step is not sent the job, and counts as a failure of its wave.
fn drop_refused(shared: &mut SharedParts, id: RunId) {
    let Some(run) = shared.runs.wake(id) else { return };
    let Some(Stage::Preparing(wave)) = run.rollout.as_mut().map(|rollout| &mut rollout.stage) else { return };
    let refused: Vec<MinionId> = wave.extract_if(.., |minion| run.steps_done.refusal(minion).is_some()).collect();
    for minion in refused {
        let status = Some(run.status_before_retry(&minion)).filter(|status| !status.is_good());
        run.place(&minion, Phase::Done(status.unwrap_or(Status::NotSent)));
    }
}
