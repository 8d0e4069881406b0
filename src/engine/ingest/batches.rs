//! Salt 3008's own batches, which send wave after wave under one job id.

use std::collections::HashSet;

use crate::engine::results::Status;
use crate::engine::run::{Phase, RunId};
use crate::engine::runs::Owner;
use crate::engine::{Engine, Link};
use crate::salt::{Event, Jid, Job, MinionId, Value};

pub(super) fn batch_of(tag: &str) -> Option<(Jid, &str)> {
    let (jid, step) = tag.strip_prefix("salt/batch/")?.split_once('/')?;
    Some((Jid::parse(jid)?, step)).filter(|_| matches!(step, "new" | "progress" | "complete" | "halted"))
}

impl Engine {
    /// A batch that `salt` drives puts its whole state in each event. One that the master drives gives only counts.
    pub(super) fn on_batch(&mut self, jid: &Jid, step: &str, event: &Event) {
        let [state, abandoned, total, sender] =
            event.data.value().pick(["state", "abandoned_pending", "total_minions", "cmd"]);
        let id = match self.runs.owner(jid) {
            _ if !sender.is_null() => return,
            Some(Owner::Run(id)) => id,
            None if self.settings.follow_all && state.is_map() => self.add_run(&Job::from_load(jid.clone(), state)),
            _ => return,
        };
        let ids = |list: Value| list.strings().map(MinionId::new).collect::<Vec<_>>();
        let over = matches!(step, "complete" | "halted");
        self.await_batch(id, &[ids(state.get("pending")), ids(abandoned)].concat(), over);
        if step == "new" && !state.is_map() && self.link != Link::Offline {
            self.read_job(jid);
        }
        let Some(run) = self.runs.get_mut(id).filter(|run| !run.is_whole) else { return };
        if let Some(total) = total.as_i64().filter(|_| step == "new") {
            run.note(format!("Salt sends this job to {total} minions in batches."));
        }
        // Until it ends there may be minions that we know nothing of, so it is no success yet.
        run.cut = !over;
    }

    /// Takes the minions of a cached job that its batch has not reached; see the job cache's `add_batch`.
    pub(in crate::engine) fn on_cached_batch(&mut self, id: RunId, job: &Job) {
        if !job.target_type.ends_with("batch") {
            return;
        }
        let sent: HashSet<&str> = job.target.split(',').collect();
        let unsent: Vec<MinionId> = job.minions.iter().filter(|id| !sent.contains(&***id)).cloned().collect();
        self.await_batch(id, &unsent, job.target_type != "batch");
        if let Some(run) = self.runs.get_mut(id).filter(|run| run.target_type == job.target_type) {
            let all: Vec<&str> = job.minions.iter().map(|id| &**id).collect();
            (run.target, run.target_type) = (all.join(","), "list".to_owned());
        }
    }

    /// They are queued, and so cannot be retried from here while Salt may still send to them.
    fn await_batch(&mut self, id: RunId, unsent: &[MinionId], over: bool) {
        let Some(run) = self.runs.wake(id).filter(|run| run.rollout.is_none()) else { return };
        for minion in unsent {
            if run.phase(minion).is_none() {
                run.place(minion, Phase::Queued).note = Some("Salt's batch has not reached it");
            }
        }
        for minion in run.minions_where(|slot| over && slot.phase == Phase::Queued) {
            run.place(&minion, Phase::Done(Status::NotSent)).note = Some("Salt's batch ended before it");
        }
    }
}
