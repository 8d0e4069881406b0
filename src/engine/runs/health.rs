//! A run's health checks, and the other steps after a job. A minion that fails one has failed, until it passes a later one or is sent the job again.

use super::notes::SlotNote;
use super::run::{Health, Run, Slot};
use crate::engine::phase::Phase;
use crate::engine::results::{FailedCheck, Status, WaveStep};
use crate::engine::rollout::journal::Check;
use crate::engine::rollout::steps::{StepEntry, Steps};
use crate::salt::MinionId;

impl Run {
    pub fn failed_check(&self, minion: &str) -> Option<&FailedCheck> {
        self.health.get(minion)?.failure.as_ref()
    }

    /// By id.
    pub fn unhealthy(&self) -> Vec<MinionId> {
        let failed = self.health.iter().filter(|(_, health)| health.failure.is_some());
        failed.map(|(minion, _)| minion.clone()).collect()
    }

    /// In a gated run, the minions on which the job passed, and that were never checked. A rollout that stops leaves
    /// its last wave so.
    pub fn never_checked(&self) -> Vec<MinionId> {
        if !self.needs_health_checks {
            return Vec::new();
        }
        let mut minions = self.not_passed();
        minions.retain(|minion| self.phase(minion).is_some_and(|phase| phase.status().is_good()));
        minions
    }

    /// The minions that a gated retry checks before it sends anything.
    pub fn due_for_check(&self) -> Vec<MinionId> {
        let mut minions = self.not_passed();
        minions.retain(|minion| self.phase_of_job(minion).is_some_and(|phase| phase.status().is_good()));
        minions
    }

    /// Where a minion stands by its return alone.
    pub(in crate::engine) fn phase_of_job(&self, minion: &str) -> Option<Phase> {
        match (self.phase(minion)?, self.results.status_before_check(minion)) {
            (Phase::Done(_), Some(returned)) => Some(Phase::Done(returned)),
            // The job cache has lost its return, but a check only ever follows a good one.
            (Phase::Done(Status::NoResponse), None) if self.health.contains_key(minion) => {
                Some(Phase::Done(Status::Ok))
            }
            (Phase::Done(Status::NoResponse), None) if self.may_have_gone_down(minion) => Some(Phase::Done(Status::Ok)),
            (phase, _) => Some(phase),
        }
    }

    /// Its job was to take it down and has shown no failure, so that it may never return is no fault.
    fn may_have_gone_down(&self, minion: &str) -> bool {
        let is_unreturned = |slot: &Slot| slot.jid.is_some() && !slot.returned && slot.stopping.is_none();
        self.steps_done.noted_start(minion).is_some()
            && self.slots.get(minion).is_some_and(is_unreturned)
            && self.results.reply(minion).is_none_or(|reply| reply.counts.failed == 0)
    }

    pub(in crate::engine) fn take_step(&mut self, entry: &StepEntry) {
        self.steps_done.take(entry);
        if let StepEntry::Back { minions } = entry {
            for minion in minions {
                self.end_restart_wait(minion);
            }
        }
        self.revision += 1;
    }

    /// As a journal tells them.
    pub(in crate::engine) fn set_steps(&mut self, steps: Steps) {
        self.steps_done = steps;
        for minion in self.minions_where(|slot| !slot.returned) {
            if self.steps_done.has_passed(&minion, WaveStep::Restart) {
                self.end_restart_wait(&minion);
            }
        }
    }

    /// From here on, a job that never returned counts by what has followed it.
    fn end_restart_wait(&mut self, minion: &MinionId) {
        if self.may_have_gone_down(minion) {
            let status = self.results.pass_without_return(minion);
            self.place(minion, Phase::Done(status)).note = Some(SlotNote::WentDown);
        } else if let Some(slot) = self.slots.get_mut(minion) {
            slot.note.take_if(|note| *note == SlotNote::AwaitsRestart);
        }
    }

    pub(in crate::engine) fn has_been_checked(&self, minion: &str) -> bool {
        self.health.contains_key(minion)
    }

    /// The minions that have been sent the job, however it ended, and have not passed a health check since.
    pub(in crate::engine) fn not_passed(&self) -> Vec<MinionId> {
        let pace = self.rollout.as_ref().map(|rollout| rollout.pace()).or(self.pace.as_ref());
        let owes_after = |minion: &MinionId| pace.is_some_and(|pace| self.steps_done.owes_after(minion, pace));
        let mut minions = Vec::new();
        for (minion, slot) in &self.slots {
            let has_passed =
                self.health.get(minion).is_some_and(|health| health.failure.is_none()) && !owes_after(minion);
            if slot.jid.is_some() && slot.phase != Phase::Queued && !has_passed && !self.is_second_machine(minion) {
                minions.push(minion.clone());
            }
        }
        minions
    }

    pub(in crate::engine) fn take_check(&mut self, check: &Check) {
        for minion in &check.minions {
            if self.slots.get(minion).is_some_and(|slot| slot.jid.as_ref() == Some(&check.jid)) {
                self.health.insert(minion.clone(), Health { time: check.time, failure: check.failure.clone() });
                self.end_restart_wait(minion);
                self.judge_by_health(minion);
            }
        }
        self.revision += 1;
    }

    /// As a journal keeps them.
    pub(in crate::engine) fn checks(&self) -> Vec<Check> {
        Check::gather(self.health.iter().filter_map(|(minion, health)| {
            Some((minion, health.time, self.slots.get(minion)?.jid.as_ref()?, health.failure.as_ref()))
        }))
    }

    pub(super) fn judge_by_health(&mut self, minion: &MinionId) {
        let Some(health) = self.health.get(minion) else { return };
        if self.phase_of_job(minion).is_some_and(|phase| phase.status().is_good())
            && let Some(status) = self.results.set_health(minion, health.failure.as_ref())
        {
            let note = self.slots.get(minion).and_then(|slot| slot.note).filter(|note| *note == SlotNote::WentDown);
            self.place(minion, Phase::Done(status)).note = note;
        }
    }

    /// The row of a second machine has an id that no job can be sent to.
    fn is_second_machine(&self, row: &str) -> bool {
        self.slots.get(row).is_some_and(|slot| slot.note == Some(SlotNote::SecondMachine))
    }
}
