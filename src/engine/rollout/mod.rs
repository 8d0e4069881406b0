//! Decides which of a run's queued minions are sent to next.

pub mod health;
pub mod journal;
pub(super) mod queue;
pub mod reasons;
pub mod steps;
pub(super) mod unhealthy;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;

use self::queue::{Entrant, WaveQueue};
use self::reasons::{Hold, StopReason};
use super::cleared::ClearedCall;
use super::fleet::Fleet;
use super::phase::Phase;
use super::results::WaveStep;
use super::time::later;
use crate::engine::pace::{Pace, Shape};
use crate::salt::secrets::Masker;
use crate::salt::{Call, Jid, MinionId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stage {
    Going,
    /// The master has not yet answered the publish of this job.
    Sending(Jid),
    /// These minions are sent to next, once they are out of service and their starts are noted.
    Preparing(Vec<MinionId>),
    /// The last wave has passed its job, and is at this step.
    Checking(WaveStep),
    /// These minions are sent to next, once they have shown that their inputs are still those of the saved plan.
    CheckingPlan(Vec<MinionId>),
    /// These minions are sent to next, once a ping has shown which member reaches each.
    Finding(Vec<MinionId>),
    /// It sends nothing more.
    Over,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum RolloutStep {
    Wait,
    Send(Vec<MinionId>),
    Check(Vec<MinionId>),
    Stop(StopReason),
    Finish,
}

/// The SLS names that each minion is to preview.
pub type SlsByMinion = BTreeMap<MinionId, Vec<String>>;

/// What a confirmed proposal lets a rollout send, and how.
#[derive(Debug, Clone)]
pub(super) struct Mandate {
    pub call: ClearedCall,
    pub step_calls: BTreeMap<WaveStep, ClearedCall>,
    pub pace: Pace,
    /// Whether to ask the minions for progress events, where the operator has said.
    pub progress: Option<bool>,
    /// These stand in for the SLS names of the call.
    pub own_states: Option<Arc<SlsByMinion>>,
    /// For the answers to the calls of the steps, which the journal quotes.
    pub masker: Masker,
}

impl Mandate {
    /// The jobs that carry out `step` on these minions.
    pub fn calls_of(&self, step: WaveStep, minions: Vec<MinionId>) -> Vec<(ClearedCall, Vec<MinionId>)> {
        let Some(call) = self.step_calls.get(&step) else { return Vec::new() };
        let (call, minions) =
            if step == WaveStep::Removal { call.removing_on(minions) } else { (call.clone(), minions) };
        if minions.is_empty() { Vec::new() } else { vec![(call, minions)] }
    }

    /// One call for each set of minions that have the same states. `call` is the mandate's, as this wave sends it.
    pub fn calls_for(&self, call: ClearedCall, minions: Vec<MinionId>) -> Vec<(ClearedCall, Vec<MinionId>)> {
        let Some(own_states) = &self.own_states else { return vec![(call, minions)] };
        let mut alike: BTreeMap<&[String], Vec<MinionId>> = BTreeMap::new();
        for (minion, names) in minions.iter().filter_map(|minion| own_states.get_key_value(minion)) {
            alike.entry(names).or_default().push(minion.clone());
        }
        alike.into_iter().map(|(names, minions)| (call.previewing_states(names), minions)).collect()
    }
}

#[derive(Debug, Clone)]
pub struct Rollout {
    pub(super) mandate: Mandate,
    pub stage: Stage,
    pub held: Option<Hold>,
    /// Waves sent so far.
    pub wave: usize,
    /// The id for its next job. It is that of a job which was written down, and which the master shows no sign of.
    pub(super) reused_jid: Option<Jid>,
    /// The minions of the first wave, until we have looked at what it changed.
    pub(super) canaries: Vec<MinionId>,
    total: usize,
    queue: WaveQueue,
    waves_left: VecDeque<usize>,
    in_flight: Vec<Entrant>,
    /// Minions of the run's earlier attempts that have not passed the health check. Those that ended well must pass it
    /// before anything is sent.
    earlier: Vec<MinionId>,
    /// Some of those have never been checked, so the wait has yet to pass for them.
    waits_for_earlier: bool,
    /// Minions that have ended well, and whose health has yet to be checked.
    unchecked: Vec<MinionId>,
    /// When each slot that a minion has freed may be used again.
    cooling: VecDeque<Timestamp>,
    failed: Vec<MinionId>,
    has_paused: bool,
    /// The first step that a minion has failed after its job.
    failed_step: Option<WaveStep>,
    /// The next wave has been made ready, and only its plan is checked once more.
    pub(super) is_prepared: bool,
}

impl Rollout {
    pub(super) fn new(mandate: Mandate, minions: &[MinionId], fleet: &Fleet) -> Self {
        let mut rollout = Self {
            queue: WaveQueue::new(minions, &mandate.pace, fleet),
            total: minions.len(),
            mandate,
            stage: Stage::Going,
            held: None,
            wave: 0,
            reused_jid: None,
            canaries: Vec::new(),
            waves_left: VecDeque::new(),
            in_flight: Vec::new(),
            earlier: Vec::new(),
            waits_for_earlier: false,
            unchecked: Vec::new(),
            cooling: VecDeque::new(),
            failed: Vec::new(),
            has_paused: false,
            failed_step: None,
            is_prepared: false,
        };
        rollout.plan_waves();
        rollout
    }

    pub fn pace(&self) -> &Pace {
        &self.mandate.pace
    }

    /// The call of a step as it is sent, with its secrets.
    pub fn call_of(&self, step: WaveStep) -> Option<&Call> {
        self.mandate.step_calls.get(&step).map(|call| &**call)
    }

    pub fn is_busy(&self) -> bool {
        self.stage != Stage::Over
    }

    /// The most minions in flight at once, at this point of the rollout.
    pub fn width(&self) -> usize {
        self.pace().width(self.wave.saturating_sub(1), self.total).min(self.total)
    }

    /// The sizes of the waves still to send. A sliding window has none.
    pub fn waves_left(&self) -> &VecDeque<usize> {
        &self.waves_left
    }

    /// Has these minions of earlier attempts checked before anything is sent.
    pub(super) fn check_first(&mut self, minions: Vec<MinionId>, after_wait: bool) {
        self.earlier = minions;
        self.waits_for_earlier = after_wait;
    }

    /// Takes up where a journal left off: these minions were sent to, in `waves` waves.
    pub(super) fn skip_sent(&mut self, sent: &HashSet<MinionId>, waves: usize) {
        self.in_flight = self.queue.remove(|minion| sent.contains(minion));
        self.wave = waves;
        self.plan_waves();
    }

    /// `phase` is by the job alone, without any health check. `queued` is how many minions the run still has queued.
    pub(super) fn step(
        &mut self,
        phase: impl Fn(&MinionId) -> Option<Phase>,
        queued: usize,
        now: Timestamp,
    ) -> RolloutStep {
        if self.stage != Stage::Going {
            return RolloutStep::Wait;
        }
        self.collect(&phase, now);
        self.cooling.retain(|until| *until > now);
        // A late return can take a minion out of the queue of a retry.
        if queued != self.queue.len() {
            self.queue.remove(|minion| phase(minion) != Some(Phase::Queued));
            self.plan_waves();
        }
        let all_checked = self.in_flight.is_empty() && self.earlier.is_empty() && self.unchecked.is_empty();
        let awaits_health = self.pace().is_gated() && !all_checked;
        if self.queue.is_empty() && !awaits_health {
            return RolloutStep::Finish;
        }
        if self.pace().takes_out_of_service()
            && let Some(step) = self.finish_wave()
        {
            return step;
        }
        if !self.queue.is_empty()
            && let Some(reason) = self.reason_to_stop()
        {
            return RolloutStep::Stop(reason);
        }
        if !self.pace().slides()
            && let Some(step) = self.finish_wave()
        {
            return step;
        }
        if self.held.is_some() {
            return RolloutStep::Wait;
        }
        let room = self.pace().width(self.wave, self.total).saturating_sub(self.in_flight.len() + self.cooling.len());
        let wave = self.queue.take(room, &self.in_flight);
        if wave.is_empty() {
            return RolloutStep::Wait;
        }
        let minions: Vec<MinionId> = wave.iter().map(|entrant| entrant.minion.clone()).collect();
        self.in_flight.extend(wave);
        self.waves_left.pop_front();
        self.wave += 1;
        if self.wave == 1 && self.pace().has_canary() && !self.queue.is_empty() {
            self.canaries.clone_from(&minions);
        }
        RolloutStep::Send(minions)
    }

    pub(super) fn checked(&mut self, failed_step: Option<WaveStep>) {
        self.failed_step = self.failed_step.or(failed_step);
        if matches!(self.stage, Stage::Checking(_)) {
            self.stage = Stage::Going;
        }
        self.unchecked.clear();
    }

    /// What is left to do about the last wave before the next may go. The health check comes after the wait, so that
    /// it sees a service that dies soon after its restart.
    fn finish_wave(&mut self) -> Option<RolloutStep> {
        if !self.in_flight.is_empty() || !self.earlier.is_empty() {
            return Some(RolloutStep::Wait);
        }
        let pauses = self.wave == 1 && self.pace().pause_after_canary && !self.queue.is_empty();
        if pauses && !std::mem::replace(&mut self.has_paused, true) {
            self.held = Some(Hold::AfterCanary);
        }
        if !self.cooling.is_empty() {
            return Some(RolloutStep::Wait);
        }
        if self.unchecked.is_empty() {
            return None;
        }
        self.stage = Stage::Checking(WaveStep::Health);
        Some(RolloutStep::Check(self.unchecked.clone()))
    }

    /// Frees the slots of minions that have ended.
    fn collect(&mut self, phase: &impl Fn(&MinionId) -> Option<Phase>, now: Timestamp) {
        let is_good = |minion: &MinionId| phase(minion).is_some_and(|phase| phase.status().is_good());
        // After a restart, the wait runs from the moment that the minion is back.
        let free_at = if self.pace().wait_for.is_nothing() { later(now, self.pace().wait) } else { now };
        for entrant in self.in_flight.extract_if(.., |entrant| phase(&entrant.minion) != Some(Phase::Running)) {
            self.failed.push(entrant.minion);
            self.cooling.push_back(free_at);
        }
        // This also takes in a silent minion whose good return came late, which has not failed after all.
        let passed: Vec<MinionId> = self.failed.extract_if(.., |minion| is_good(minion)).collect();
        if self.pace().is_gated() {
            self.unchecked.extend(passed);
        }
        for minion in self.earlier.extract_if(.., |minion| phase(minion) != Some(Phase::Running)) {
            if is_good(&minion) {
                self.unchecked.push(minion);
                if self.waits_for_earlier {
                    self.cooling.push_back(free_at);
                }
            }
        }
    }

    fn is_in_canary(&self) -> bool {
        self.wave == 1 && matches!(self.pace().shape, Shape::Waves(_))
    }

    fn reason_to_stop(&self) -> Option<StopReason> {
        let failed = self.failed.len();
        let budget = self.pace().max_failures.of(self.total);
        if let Some(step) = self.failed_step {
            Some(StopReason::StepFailed(step))
        } else if budget == 0 || failed == 0 {
            None
        } else if self.is_in_canary() {
            Some(StopReason::CanaryFailed)
        } else {
            (failed >= budget).then_some(StopReason::OverBudget { failed, budget })
        }
    }

    fn plan_waves(&mut self) {
        self.waves_left = self.queue.clone().wave_sizes(self.pace(), self.wave, self.total).into();
    }
}
