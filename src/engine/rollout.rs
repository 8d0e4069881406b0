//! Decides which of a run's queued minions are sent to next.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;

use super::fleet::Fleet;
use super::pace::{Pace, Shape};
use super::run::Phase;
use crate::salt::{Jid, MinionId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stage {
    Going,
    /// The master has not yet answered the publish of this job.
    Sending(Jid),
    CheckingHealth,
    /// It sends nothing more.
    Over,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Step {
    Wait,
    Send(Vec<MinionId>),
    CheckHealth(Vec<MinionId>),
    Stop(String),
    Finish,
}

#[derive(Debug, Clone)]
struct Member {
    minion: MinionId,
    /// Its value of the grain to spread across. Minions without the grain share one.
    group: Option<Arc<str>>,
}

#[derive(Debug, Clone)]
pub struct Rollout {
    pub pace: Pace,
    pub stage: Stage,
    /// Why it waits for the operator.
    pub held: Option<String>,
    /// Waves sent so far.
    pub wave: usize,
    total: usize,
    queue: VecDeque<Member>,
    in_flight: Vec<Member>,
    /// Minions of the current wave that have ended well.
    passed: Vec<MinionId>,
    /// The wave that was last sent has yet to be judged.
    unjudged: bool,
    /// When each slot that a minion has freed may be used again.
    cooling: VecDeque<Timestamp>,
    failed: Vec<MinionId>,
    unhealthy: usize,
    /// Whether to ask the minions for progress events, where the operator has said.
    pub progress: Option<bool>,
    /// The id for its next job: that of a job which was written down, and which the master shows no sign of.
    pub(super) reused_jid: Option<Jid>,
}

impl Rollout {
    pub fn new(pace: Pace, minions: &[MinionId], fleet: &Fleet) -> Self {
        let member = |minion: &MinionId| {
            let value = |grain: &String| fleet.grains(minion).and_then(|grains| grains.at(grain));
            let group = pace.spread.as_ref().map(|grain| value(grain).map_or("".into(), |value| value.text().into()));
            Member { minion: minion.clone(), group }
        };
        Self {
            queue: minions.iter().map(member).collect(),
            total: minions.len(),
            pace,
            stage: Stage::Going,
            held: None,
            wave: 0,
            in_flight: Vec::new(),
            passed: Vec::new(),
            unjudged: false,
            cooling: VecDeque::new(),
            failed: Vec::new(),
            unhealthy: 0,
            progress: None,
            reused_jid: None,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.stage != Stage::Over
    }

    /// The most minions in flight at once, at this point of the rollout.
    pub fn width(&self) -> usize {
        self.pace.width(self.wave.saturating_sub(1), self.total).min(self.total)
    }

    /// The sizes of the waves still to send; none for a sliding window.
    pub fn waves_left(&self) -> Vec<usize> {
        let mut rest = Self { in_flight: Vec::new(), ..self.clone() };
        let mut sizes = Vec::new();
        while !self.pace.slides() && !rest.queue.is_empty() {
            sizes.push(rest.take(rest.pace.width(self.wave + sizes.len(), self.total)).len());
            rest.in_flight.clear();
        }
        sizes
    }

    /// Takes up where a journal left off: these minions were sent to, in `waves` jobs.
    pub(super) fn skip_sent(&mut self, sent: &HashSet<MinionId>, waves: usize) {
        let (flying, queued): (VecDeque<_>, _) = self.queue.drain(..).partition(|member| sent.contains(&member.minion));
        (self.in_flight, self.queue) = (flying.into(), queued);
        (self.wave, self.unjudged) = (waves, waves > 0);
    }

    pub(super) fn step(&mut self, phase: impl Fn(&MinionId) -> Option<Phase>, queued: usize, now: Timestamp) -> Step {
        if self.stage != Stage::Going {
            return Step::Wait;
        }
        self.collect(&phase, now);
        // A late return can take a minion out of the queue of a retry.
        if queued != self.queue.len() {
            self.queue.retain(|member| phase(&member.minion) == Some(Phase::Queued));
        }
        if self.queue.is_empty() {
            return Step::Finish;
        }
        if let Some(reason) = self.reason_to_stop() {
            return Step::Stop(reason);
        }
        if !self.pace.slides() {
            if !self.in_flight.is_empty() {
                return Step::Wait;
            }
            if std::mem::take(&mut self.unjudged) {
                if self.wave == 1 && self.pace.pause_after_canary {
                    self.held = Some("the canary is done".to_owned());
                }
                let passed = std::mem::take(&mut self.passed);
                if !self.pace.health.is_empty() && !passed.is_empty() {
                    self.stage = Stage::CheckingHealth;
                    return Step::CheckHealth(passed);
                }
            }
        }
        self.cooling.retain(|until| *until > now);
        if self.held.is_some() || !self.pace.slides() && !self.cooling.is_empty() {
            return Step::Wait;
        }
        let room = self.pace.width(self.wave, self.total).saturating_sub(self.in_flight.len() + self.cooling.len());
        match self.take(room) {
            batch if batch.is_empty() => Step::Wait,
            batch => {
                (self.wave, self.unjudged) = (self.wave + 1, true);
                Step::Send(batch)
            }
        }
    }

    pub(super) fn health_checked(&mut self, unhealthy: usize) {
        self.unhealthy += unhealthy;
        if self.stage == Stage::CheckingHealth {
            self.stage = Stage::Going;
        }
    }

    /// Frees the slots of minions that have ended.
    fn collect(&mut self, phase: &impl Fn(&MinionId) -> Option<Phase>, now: Timestamp) {
        for member in std::mem::take(&mut self.in_flight) {
            match phase(&member.minion) {
                Some(Phase::Running) => {
                    self.in_flight.push(member);
                    continue;
                }
                Some(Phase::Done(status)) if status.is_good() => self.passed.push(member.minion),
                _ => self.failed.push(member.minion),
            }
            self.cooling.push_back(now.saturating_add(self.pace.wait).unwrap_or(now));
        }
        // A silent minion whose good return came late has not failed after all.
        self.failed.retain(|minion| phase(minion).is_none_or(|phase| !phase.status().is_good()));
    }

    fn reason_to_stop(&self) -> Option<String> {
        let (failed, budget) = (self.failed.len(), self.pace.max_failures.of(self.total));
        let in_canary = self.wave == 1 && matches!(self.pace.shape, Shape::Waves(_));
        match () {
            () if self.unhealthy > 0 => Some("the health check did not pass".to_owned()),
            () if budget == 0 || failed == 0 => None,
            () if in_canary => Some("the canary did not pass".to_owned()),
            () if failed >= budget => Some(format!("{failed} failed or fell silent, and the limit is {budget}")),
            () => None,
        }
    }

    /// Moves up to `room` queued minions into flight, passing over those whose group is already there.
    fn take(&mut self, room: usize) -> Vec<MinionId> {
        let mut busy: HashSet<Arc<str>> = self.in_flight.iter().filter_map(|member| member.group.clone()).collect();
        let (mut batch, mut passed_over) = (Vec::new(), Vec::new());
        while batch.len() < room
            && let Some(member) = self.queue.pop_front()
        {
            if member.group.clone().is_none_or(|group| busy.insert(group)) {
                batch.push(member.minion.clone());
                self.in_flight.push(member);
            } else {
                passed_over.push(member);
            }
        }
        passed_over.into_iter().rev().for_each(|member| self.queue.push_front(member));
        batch
    }
}
