//! What other jobs in the cache's listing tell about a run that we did not see happen.

use std::collections::HashSet;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::control::Force;
use super::results::Status;
use super::run::{Phase, Run, RunId};
use super::{Engine, Listed};
use crate::salt::{Jid, Job};

/// Every time zone is a whole number of these from UTC.
const QUARTER_HOUR_MS: i64 = 15 * 60 * 1000;
const DAY_MS: i64 = 24 * 3600 * 1000;
const CLOCK_SLACK: SignedDuration = SignedDuration::from_secs(2);
const BATCHES_WITHIN: Duration = Duration::from_secs(600);

impl Engine {
    /// A return that `state.soft_kill` cut short looks whole; only the job that asked for the stop tells.
    pub(super) fn recall_stops(&mut self, only: Option<&Jid>) {
        let first = only.cloned().unwrap_or_else(|| Jid::new(""));
        for (stop, Listed { job, .. }) in self.listed.range(first..) {
            let Some(jid) = job.call.as_ref().and_then(Force::stopped_job) else { continue };
            let Some(run) = self.runs.by_jid_mut(&jid).filter(|run| run.runs_states()) else { continue };
            // A return that we heard ourselves was judged with the stop in view.
            let unheard = run.minions_where(|slot| {
                slot.jid.as_deref() == Some(&jid) && (!slot.returned || slot.heard == Timestamp::UNIX_EPOCH)
            });
            // The jobs runner gives a job's target, but not whom that matched.
            let mut asked: HashSet<&str> = job.minions.iter().map(|minion| &**minion).collect();
            asked.extend(job.target.split(',').filter(|_| job.target_type == "list"));
            for minion in unheard.iter().filter(|minion| asked.is_empty() || asked.contains(&***minion)) {
                let in_time = |(ended, stop): (Timestamp, Timestamp)| stop.duration_since(ended) < CLOCK_SLACK;
                if !end_of_states(run, &Jid::new(&jid), minion).zip(stop.time()).is_none_or(in_time) {
                    continue;
                }
                if run.phase(minion).is_some_and(|phase| phase.status().is_good()) {
                    run.place(minion, Phase::Done(Status::Incomplete)).note = Some("it was asked to stop");
                }
                run.slots.get_mut(minion).into_iter().for_each(|slot| slot.stopping = true);
            }
        }
    }

    /// `salt --batch` leaves nothing in the job cache that ties its jobs together, so this goes by likeness.
    pub fn note_other_batches(&mut self, id: RunId) {
        let Some(run) = self.runs.get_mut(id).filter(|run| !run.is_whole && run.target_type == "list") else { return };
        let Some(sent) = run.jids.first().and_then(Jid::time) else { return };
        let is_sibling = |job: &&Job| {
            let time = job.jid.as_ref().and_then(Jid::time);
            time.is_some_and(|time| time.duration_since(sent).unsigned_abs() <= BATCHES_WITHIN)
                && (&job.call, &job.user, &job.target_type) == (&run.call, &run.user, &run.target_type)
                && !job.target.split(',').any(|minion| run.slots.contains_key(minion))
        };
        let siblings = self.listed.values().map(|listed| &listed.job).filter(is_sibling).count();
        if siblings > 0 {
            run.note(format!(
                "This job may be one part of a batched run: the same call went to other minions in {siblings} more."
            ));
        }
    }
}

/// When a minion's last state ended. Salt gives only the minion's own time of day, so the first state is taken to have
/// begun within a quarter of an hour of the job. A minion's clock that is behind makes the answer later, not earlier.
fn end_of_states(run: &Run, jid: &Jid, minion: &str) -> Option<Timestamp> {
    if run.call.as_ref()?.get("queue").is_some_and(|queue| queue.is_truthy()) {
        return None;
    }
    let mut states = run.results.states(minion);
    let (first, last) = (states.clone().next()?, states.next_back()?);
    let (sent, began) = (jid.time()?.as_millisecond(), i64::from(first.start_ms?));
    let worked = (i64::from(last.start_ms?) - began).rem_euclid(DAY_MS) + i64::from(last.duration_ms? as u32);
    Timestamp::from_millisecond((sent + (began - sent).rem_euclid(QUARTER_HOUR_MS)).checked_add(worked)?).ok()
}
