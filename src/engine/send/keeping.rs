//! The waves and the gate that a request takes over from an earlier run, and what it gives up of them.

use std::collections::BTreeMap;

use super::request::{Intent, Pacing, Recipients};
use super::warnings::SendWarning;
use crate::engine::pace::{Pace, Shape};
use crate::engine::results::WaveStep;
use crate::engine::runs::held::Runs;
use crate::engine::runs::run::Run;
use crate::salt::secrets::MASK;
use crate::salt::{Call, MinionId};

pub(super) type StepCalls = BTreeMap<WaveStep, Call>;

#[derive(Debug, Clone)]
pub(in crate::engine) struct Kept {
    pub pace: Pace,
    /// The calls of its steps with their secrets, where this saltdeck has sent them.
    pub calls: StepCalls,
    pub unhealthy: Vec<MinionId>,
}

impl Kept {
    pub fn of_pace(pace: Pace) -> Self {
        Self { pace, calls: StepCalls::new(), unhealthy: Vec::new() }
    }

    fn of_run(run: &Run) -> Option<Self> {
        let pace = run.pace.clone().filter(Pace::is_staged)?;
        Some(Self { calls: calls_of(run, &pace), unhealthy: run.unhealthy(), pace })
    }

    /// Puts the whole call in place of each one that was typed with this pace's masks. Gives a step whose secrets this
    /// saltdeck does not have.
    pub fn restore_secrets(&self, typed: &Pacing, pace: &mut Pace, calls: &mut StepCalls) -> Option<WaveStep> {
        let mut lacking = None;
        for (&step, call) in calls {
            if self.pace.withholds(step) && typed.steps.of(step).iter().any(|word| word.contains(MASK)) {
                pace.set_words(step, pace.steps.of(step).to_vec(), true);
                match self.calls.get(&step) {
                    Some(whole) if typed.steps.of(step) == self.pace.steps.of(step) => *call = whole.clone(),
                    _ => lacking = Some(step),
                }
            }
        }
        lacking
    }

    /// What `pace` gives up of this one, for `count` minions.
    pub fn losses(&self, pace: &Pace, count: usize) -> Vec<SendWarning> {
        let mut losses = Vec::new();
        if !self.pace.steps.health.is_empty() && pace.steps.health != self.pace.steps.health {
            let line = self.pace.line(WaveStep::Health);
            let unhealthy = self.unhealthy.clone();
            losses.push(SendWarning::DropsGate { line, unhealthy, is_replaced: !pace.steps.health.is_empty() });
        }
        if pace.wait_for < self.pace.wait_for {
            losses.push(SendWarning::DropsStep(WaveStep::Restart));
        }
        for step in [WaveStep::Before, WaveStep::After] {
            if pace.steps.of(step).is_empty() && !self.pace.steps.of(step).is_empty() {
                losses.push(SendWarning::DropsStep(step));
            }
        }
        let is_wider = pace.width(0, count).min(count) > self.pace.width(0, count);
        if self.pace.shape != Shape::AllAtOnce && (pace.shape == Shape::AllAtOnce || is_wider) {
            losses.push(SendWarning::DropsWaves(self.pace.shape.clone()));
        } else if self.pace.max_failures.of(count.max(1)) > 0 && pace.max_failures.of(count.max(1)) == 0 {
            losses.push(SendWarning::DropsFailureLimit);
        }
        losses
    }
}

/// `minions` are those that the request goes to, once that is known.
pub(in crate::engine) fn kept_by(intent: &Intent, minions: Option<&[MinionId]>, runs: &Runs) -> Option<Kept> {
    match intent {
        Intent::Retry(id) => Kept::of_run(runs.get(*id)?),
        Intent::Launch { call, preview, .. } if !call.normalised().is_preview() => {
            if let Some(undo) = preview.and_then(|id| runs.get(id)?.undo()) {
                let pace = undo.past.pace.clone().filter(Pace::is_staged)?;
                let calls = runs.by_jid(&undo.past.jid).map(|run| calls_of(run, &pace)).unwrap_or_default();
                return Some(Kept { calls, ..Kept::of_pace(pace) });
            }
            let Some(stopped) = runs.stopped.continued_by(&call.normalised(), minions) else {
                return Kept::of_run(runs.get((*preview)?)?);
            };
            let calls = runs.by_jid(&stopped.first_jid).map(|run| calls_of(run, &stopped.pace)).unwrap_or_default();
            Some(Kept { pace: stopped.pace.clone(), calls, unhealthy: stopped.unhealthy.clone() })
        }
        _ => None,
    }
}

/// A minion that is `due` for a check, which is sorted, already has the change, and is not sent the job again.
pub(super) fn narrow_retry(recipients: &mut Recipients, run: &Run, due: &[MinionId], only_unhealthy: bool) {
    if only_unhealthy {
        recipients.minions.retain(|minion| run.failed_check(minion).is_some());
    }
    recipients.minions.retain(|minion| due.binary_search(minion).is_err());
    recipients.silent.retain(|minion| due.binary_search(minion).is_err());
}

fn calls_of(run: &Run, pace: &Pace) -> StepCalls {
    let call_of = |step: WaveStep| {
        let rollout = run.rollout.as_ref().filter(|rollout| rollout.pace().steps.of(step) == pace.steps.of(step))?;
        Some((step, rollout.call_of(step)?.clone()))
    };
    WaveStep::TYPED.into_iter().filter_map(call_of).collect()
}
