//! The waves and the gate that a request takes over from an earlier run, and what it gives up of them.

use super::request::{Intent, Recipients};
use super::warnings::SendWarning;
use crate::engine::rollout::pace::{Pace, Shape};
use crate::engine::runs::held::Runs;
use crate::engine::runs::run::Run;
use crate::salt::{Call, MinionId};

#[derive(Debug, Clone)]
pub(in crate::engine) struct Kept {
    pub pace: Pace,
    /// The health call with its secrets, where this saltdeck has sent it.
    pub health: Option<Call>,
    pub unhealthy: Vec<MinionId>,
}

impl Kept {
    pub fn of_pace(pace: Pace) -> Self {
        Self { pace, health: None, unhealthy: Vec::new() }
    }

    fn of_run(run: &Run) -> Option<Self> {
        let pace = run.pace.clone().filter(Pace::is_staged)?;
        Some(Self { health: health_call_of(run, &pace), unhealthy: run.unhealthy(), pace })
    }

    /// What `pace` gives up of this one, for `count` minions.
    pub fn losses(&self, pace: &Pace, count: usize) -> Vec<SendWarning> {
        let mut losses = Vec::new();
        if self.pace.is_gated() && pace.health != self.pace.health {
            let line = self.pace.health_line();
            let unhealthy = self.unhealthy.clone();
            losses.push(SendWarning::DropsGate { line, unhealthy, is_replaced: pace.is_gated() });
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
            let Some(stopped) = runs.stopped.continued_by(&call.normalised(), minions) else {
                return Kept::of_run(runs.get((*preview)?)?);
            };
            let health = runs.by_jid(&stopped.first_jid).and_then(|run| health_call_of(run, &stopped.pace));
            Some(Kept { pace: stopped.pace.clone(), health, unhealthy: stopped.unhealthy.clone() })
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

fn health_call_of(run: &Run, pace: &Pace) -> Option<Call> {
    let rollout = run.rollout.as_ref().filter(|rollout| rollout.pace().health == pace.health)?;
    rollout.health_call().cloned()
}
