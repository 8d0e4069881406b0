//! Builds a run from Salt's printed output, return by return, or from a saved plan.

use crate::engine::ids::RunId;
use crate::engine::phase::Phase;
use crate::engine::results::{Results, Status};
use crate::engine::review::SavedPlan;
use crate::engine::router::Engine;
use crate::engine::runs::notes::RunNote;
use crate::engine::runs::run::Run;
use crate::salt::{Job, MinionId, Return};

impl Engine {
    /// Takes a return of a printed run. Its minions are all the fleet that we know.
    pub fn on_printed_return(&mut self, id: RunId, answer: &Return, is_repeat: bool) {
        let minions = self.runs.get_mut(id).map(|run| run.add_printed(answer, is_repeat)).unwrap_or_default();
        self.meet(id, &minions);
    }

    pub fn on_printed_end(&mut self, id: RunId, job: &Job, silent: &[MinionId]) {
        if let Some(run) = self.runs.get_mut(id) {
            run.end_printed(job, silent);
        }
        self.meet(id, &job.minions);
    }

    pub fn on_saved_plan(&mut self, plan: &SavedPlan) {
        let record = plan.as_record();
        let origin = &plan.origin;
        let mut run = Run::from_record(&record);
        run.note(RunNote::SavedPlan { master: origin.master.clone(), time: origin.time, commit: plan.commit.clone() });
        let id = self.runs.insert(run);
        self.meet(id, &record.job.minions);
    }

    fn meet(&mut self, id: RunId, minions: &[MinionId]) {
        for minion in minions {
            self.fleet.add(minion);
            if let Some(known) = self.fleet.get_mut(minion) {
                known.latest_run = Some(id);
            }
        }
    }
}

impl Run {
    /// Gives the minions whose status it set. A repeat counts only if it is no better than what its minion has.
    pub fn add_printed(&mut self, answer: &Return, is_repeat: bool) -> Vec<MinionId> {
        if is_repeat && let Some(Phase::Done(earlier)) = self.phase(&answer.minion) {
            let status = Results::default().record(answer).first().map_or(Status::Failed, |(_, status)| *status);
            if earlier < status.min(if answer.is_cut { Status::Incomplete } else { status }) {
                return Vec::new();
            }
        }
        let minions = self.record(None, answer);
        if answer.is_cut && self.phase(&answer.minion).is_some_and(|phase| phase.status() > Status::Incomplete) {
            self.place(&answer.minion, Phase::Done(Status::Incomplete));
        }
        minions
    }

    /// Takes what only the whole output tells: the job, and who was named and gave no return.
    pub fn end_printed(&mut self, job: &Job, silent: &[MinionId]) {
        let Self { call, target, target_type, user, jids, started, .. } = Self::new(job);
        self.call = call;
        self.target = target;
        self.target_type = target_type;
        self.user = user;
        self.jids = jids;
        self.started = started;
        for minion in silent {
            // It did not return, even if an earlier run or an orchestration has a result for it.
            if self.phase(minion).is_none_or(|phase| !phase.is_bad() && !self.is_runner()) {
                self.displace(minion);
                self.place(minion, Phase::Done(Status::NoResponse));
            }
        }
        for slot in self.slots.values_mut() {
            slot.jid.clone_from(&job.jid);
        }
    }
}
