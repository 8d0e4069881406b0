//! What has been done around each minion's job: the calls before and after it, and the wait for its restart.
//!
//! A run and its journal hold the same facts, as both take the same entries.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::engine::pace::Pace;
use crate::engine::results::{FailedCheck, WaveStep};
use crate::salt::restarts::Start;
use crate::salt::{Jid, MinionId};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum StepEntry {
    /// These are the minions' boots and processes just before their job.
    Noted {
        starts: BTreeMap<MinionId, Start>,
    },
    /// These minions have started anew since.
    Back {
        minions: Vec<MinionId>,
    },
    /// Written before the publish, which may or may not have followed.
    Sent {
        step: WaveStep,
        jid: Jid,
        minions: Vec<MinionId>,
    },
    Passed {
        step: WaveStep,
        minions: Vec<MinionId>,
    },
    Failed {
        failure: FailedCheck,
        minions: Vec<MinionId>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Sent(Jid),
    Passed,
    Failed(FailedCheck),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct MinionSteps {
    start: Option<Start>,
    states: BTreeMap<WaveStep, StepState>,
    /// It was sent the call before the job, in any attempt, and has not passed the call after it since.
    is_left_out: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Steps(BTreeMap<MinionId, MinionSteps>);

impl Steps {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, entry: &StepEntry) {
        match entry {
            StepEntry::Noted { starts } => {
                for (minion, start) in starts {
                    self.0.entry(minion.clone()).or_default().start = Some(start.clone());
                }
            }
            StepEntry::Back { minions } => self.set(minions, WaveStep::Restart, &StepState::Passed),
            StepEntry::Sent { step, jid, minions } => self.set(minions, *step, &StepState::Sent(jid.clone())),
            StepEntry::Passed { step, minions } => self.set(minions, *step, &StepState::Passed),
            StepEntry::Failed { failure, minions } => {
                self.set(minions, failure.step, &StepState::Failed(failure.clone()))
            }
        }
    }

    fn set(&mut self, minions: &[MinionId], step: WaveStep, state: &StepState) {
        for minion in minions {
            let steps = self.0.entry(minion.clone()).or_default();
            match (step, state) {
                (WaveStep::Before, StepState::Sent(_)) => steps.is_left_out = true,
                (WaveStep::After, StepState::Passed) => steps.is_left_out = false,
                _ => {}
            }
            steps.states.insert(step, state.clone());
        }
    }

    /// A retry does every step again for the minions that it sends the job, and for the others those that did not pass.
    pub fn begin_attempt(&mut self, queued: &[MinionId]) {
        for steps in self.0.values_mut() {
            steps.states.retain(|_, state| *state == StepState::Passed);
        }
        for minion in queued {
            if let Some(steps) = self.0.get_mut(minion) {
                *steps = MinionSteps { is_left_out: steps.is_left_out, ..MinionSteps::default() };
            }
        }
    }

    pub fn state(&self, minion: &str, step: WaveStep) -> Option<&StepState> {
        self.0.get(minion)?.states.get(&step)
    }

    pub fn has_passed(&self, minion: &str, step: WaveStep) -> bool {
        self.state(minion, step) == Some(&StepState::Passed)
    }

    /// Set if the minion's job is expected to take it down.
    pub fn noted_start(&self, minion: &str) -> Option<&Start> {
        self.0.get(minion)?.start.as_ref()
    }

    /// Why the minion was not sent the job, where a step that comes before it failed.
    pub fn refusal(&self, minion: &str) -> Option<&FailedCheck> {
        [WaveStep::Before, WaveStep::Noting].into_iter().find_map(|step| match self.state(minion, step)? {
            StepState::Failed(failure) => Some(failure),
            _ => None,
        })
    }

    pub fn refusals(&self) -> BTreeMap<&FailedCheck, Vec<MinionId>> {
        let mut alike: BTreeMap<&FailedCheck, Vec<MinionId>> = BTreeMap::new();
        for minion in self.0.keys() {
            if let Some(failure) = self.refusal(minion) {
                alike.entry(failure).or_default().push(minion.clone());
            }
        }
        alike
    }

    /// Whether the call that follows the health check is still due.
    pub fn owes_after(&self, minion: &str, pace: &Pace) -> bool {
        !pace.steps.after.is_empty() && !self.has_passed(minion, WaveStep::After)
    }

    pub fn left_out(&self) -> Vec<MinionId> {
        self.0.iter().filter(|(_, steps)| steps.is_left_out).map(|(minion, _)| minion.clone()).collect()
    }
}
