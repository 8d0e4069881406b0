//! What follows from a return, wherever it came from.

use crate::engine::cleared::{ClearedCall, FIND_JOB, IS_RUNNING};
use crate::engine::force::Force;
use crate::engine::ids::RunId;
use crate::engine::router::Engine;
use crate::engine::runs::orchestration;
use crate::engine::runs::survey::past_run;
use crate::engine::send::{control_jobs, liveness};
use crate::engine::triage::preview_drift;
use crate::salt::{Call, Grains, Jid, Return};

const MOST_STEPS_READ: usize = 50;

impl Engine {
    /// Records a return in its run.
    pub(super) fn land(&mut self, id: RunId, jid: &Jid, answer: &Return) {
        let Some(run) = self.runs.get_mut(id).filter(|run| run.awaits(jid, &answer.minion)) else { return };
        for minion in run.record(Some(jid), answer) {
            if let Some(past) = past_run(run, &minion) {
                self.fleet.remember(&minion, past);
            }
        }
        let preview = run.preview;
        self.runs.wake(id);
        let most = if self.settings.follow_all && self.uplink.can_send() { MOST_STEPS_READ } else { 0 };
        for step in orchestration::settle_steps(&mut self.runs, id).iter().take(most) {
            self.uplink.read_job(step);
        }
        if let (Some(preview), Some(run)) = (preview.and_then(|id| self.runs.get(id)), self.runs.get(id)) {
            let drift = preview_drift(&preview.results, &run.results, &answer.minion);
            if !drift.is_empty()
                && let Some(run) = self.runs.get_mut(id)
            {
                run.preview_drift.insert(answer.minion.clone(), drift);
            }
        }
    }

    /// Takes what a return says about other jobs or about the minion, as `saltutil.find_job` and `grains.items` do.
    pub(super) fn hear_side_answer(&mut self, call: Option<&Call>, answer: &Return) {
        let (Some(call), value) = (call, answer.value.value()) else { return };
        match call.function.as_str() {
            FIND_JOB => {
                let asked = call.get("jid").or(call.args.first().map(|arg| arg.value())).unwrap_or(value.get("jid"));
                liveness::found_job(&mut self.shared(), &answer.minion, &asked.text(), value);
            }
            IS_RUNNING if value.is_list() => liveness::found_state_runs(&mut self.shared(), &answer.minion, value),
            "config.get" if *call == *ClearedCall::multiprocessing() => {
                let minion = self.fleet.get_mut(&answer.minion);
                if let Some(minion) = minion {
                    minion.runs_jobs_in_process = value.as_bool() == Some(false);
                }
            }
            "grains.items"
                if value.is_map() && call.args.is_empty() && call.kwargs.is_empty() && !answer.is_trimmed() =>
            {
                self.fleet.set_data(&answer.minion, Some(Grains::new(value)), Some(self.uplink.now));
            }
            _ => {
                if let Some((jid, _)) = Force::of_call(call).filter(|(_, force)| *force != Force::Gently) {
                    control_jobs::signal_answered(&mut self.shared(), &jid, &answer.minion, value);
                }
            }
        }
    }
}
