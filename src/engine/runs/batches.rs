//! Salt 3008's own batches, which send wave after wave under one job id.

use std::collections::HashSet;

use super::notes::{RunNote, SlotNote};
use super::run::Run;
use crate::engine::phase::Phase;
use crate::engine::results::Status;
use crate::salt::{Jid, Job, MinionId, Value};

/// The job and the step, if this is the tag of a batch's event.
pub fn batch_of(tag: &str) -> Option<(Jid, &str)> {
    let (jid, step) = tag.strip_prefix("salt/batch/")?.split_once('/')?;
    if !matches!(step, "new" | "progress" | "complete" | "halted") {
        return None;
    }
    Some((Jid::parse(jid)?, step))
}

/// A batch that `salt` drives puts its whole state in each event. One that the master drives gives only counts.
pub fn take_event(run: &mut Run, step: &str, data: Value) {
    let [state, abandoned, total] = data.pick(["state", "abandoned_pending", "total_minions"]);
    let unsent: Vec<MinionId> = state.get("pending").strings().chain(abandoned.strings()).map(MinionId::new).collect();
    let over = matches!(step, "complete" | "halted");
    await_minions(run, &unsent, over);
    if run.is_whole {
        return;
    }
    if step == "new"
        && let Some(total) = total.as_i64()
    {
        run.note(RunNote::SaltBatches(total));
    }
    // Until it ends there may be minions that we know nothing of, so it is no success yet.
    run.cut = !over;
}

/// Takes the minions of a cached job that its batch has not reached; see the job cache's `add_batch`.
pub fn take_cached(run: &mut Run, job: &Job) {
    if !job.target_type.ends_with("batch") {
        return;
    }
    let sent: HashSet<&str> = job.target.split(',').collect();
    let unsent: Vec<MinionId> = job.minions.iter().filter(|id| !sent.contains(&***id)).cloned().collect();
    await_minions(run, &unsent, job.target_type != "batch");
    if run.target_type == job.target_type {
        let all: Vec<&str> = job.minions.iter().map(|id| &**id).collect();
        run.target = all.join(",");
        run.target_type = "list".to_owned();
    }
}

/// They are queued, and so cannot be retried from here while Salt may still send to them.
fn await_minions(run: &mut Run, unsent: &[MinionId], over: bool) {
    if run.rollout.is_some() {
        return;
    }
    for minion in unsent {
        if run.phase(minion).is_none() {
            run.place(minion, Phase::Queued).note = Some(SlotNote::AwaitsSaltBatch);
        }
    }
    for minion in run.minions_where(|slot| over && slot.phase == Phase::Queued) {
        run.place(&minion, Phase::Done(Status::NotSent)).note = Some(SlotNote::MissedBySaltBatch);
    }
}
