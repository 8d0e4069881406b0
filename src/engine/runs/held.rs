//! The runs in memory, and whose each job id is.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use super::notes::{RunNote, SlotNote};
use super::run::{Run, Slot};
use super::stopped::StoppedRollouts;
use crate::engine::fleet::Fleet;
use crate::engine::ids::{QueryId, RunId};
use crate::engine::rollout::Stage;
use crate::engine::rollout::reasons::Hold;
use crate::salt::members::Membership;
use crate::salt::{Jid, MinionId};

const MOST_RUNS: usize = 2_000;
const MOST_SIDE_JOBS: usize = 4_096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::engine) enum Owner {
    Run(RunId),
    Query(QueryId),
    /// A job of ours whose answers speak for themselves, such as `saltutil.find_job`.
    ControlJob,
}

#[derive(Default)]
pub struct Runs {
    /// Each new run gets it.
    pub(in crate::engine) membership: Arc<Membership>,
    runs: BTreeMap<RunId, Run>,
    active: BTreeSet<RunId>,
    owners: HashMap<Jid, Owner>,
    /// Jobs that are no run's, oldest first. They are remembered so that a late answer does not look like a new job.
    side_jobs: VecDeque<Jid>,
    /// Jobs of ours that the master has shown no sign of yet.
    pub(in crate::engine) unconfirmed: BTreeSet<Jid>,
    /// What each run held when it last came to rest. Working that out takes a pass over its minions.
    sizes: HashMap<RunId, usize>,
    made: u64,
    /// The run on screen, which is never evicted.
    pub watched: Option<RunId>,
    pub(in crate::engine) stopped: StoppedRollouts,
    /// Grows whenever a run begins or ends, which is when some saltdeck may be writing a journal.
    pub turnover: u64,
}

impl Runs {
    pub fn get(&self, id: RunId) -> Option<&Run> {
        self.runs.get(&id)
    }

    pub fn get_mut(&mut self, id: RunId) -> Option<&mut Run> {
        self.runs.get_mut(&id)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Run> {
        self.runs.values()
    }

    pub fn active(&self) -> impl Iterator<Item = &Run> {
        self.active.iter().filter_map(|id| self.runs.get(id))
    }

    pub fn by_jid(&self, jid: &str) -> Option<&Run> {
        match self.owners.get(jid)? {
            Owner::Run(id) => self.runs.get(id),
            _ => None,
        }
    }

    pub(in crate::engine) fn by_jid_mut(&mut self, jid: &str) -> Option<&mut Run> {
        let id = self.by_jid(jid)?.id;
        self.runs.get_mut(&id)
    }

    /// Whether this job of ours may never have reached the master.
    pub fn is_unconfirmed(&self, jid: &str) -> bool {
        self.unconfirmed.contains(jid)
    }

    /// The job of a step counts as its orchestration. A background run counts only where there is no other.
    pub fn newest_state_run(&self) -> Option<&Run> {
        let steps: BTreeSet<&Jid> =
            self.iter().flat_map(|run| &run.steps).filter_map(|step| step.jid.as_ref()).collect();
        let stands_alone = |run: &&Run| run.is_runner() || !run.jids.iter().any(|jid| steps.contains(jid));
        self.iter()
            .filter(|run| run.runs_states())
            .filter(stands_alone)
            .max_by_key(|run| (!run.is_background(), run.started, run.id))
    }

    pub fn insert(&mut self, mut run: Run) -> RunId {
        self.made += 1;
        self.turnover += 1;
        let id = RunId(self.made);
        run.id = id;
        run.membership = Arc::clone(&self.membership);
        for jid in &run.jids {
            self.owners.insert(jid.clone(), Owner::Run(id));
        }
        self.active.insert(id);
        self.runs.insert(id, run);
        id
    }

    pub(in crate::engine) fn owner(&self, jid: &str) -> Option<Owner> {
        self.owners.get(jid).copied()
    }

    pub(in crate::engine) fn own(&mut self, jid: &Jid, owner: Owner) {
        self.owners.insert(jid.clone(), owner);
        if !matches!(owner, Owner::Run(_)) {
            self.side_jobs.push_back(jid.clone());
        }
        if self.side_jobs.len() > MOST_SIDE_JOBS
            && let Some(oldest) = self.side_jobs.pop_front()
        {
            self.owners.remove(&oldest);
        }
    }

    /// A run that is about to change, and so must be looked at again for its end.
    pub(in crate::engine) fn wake(&mut self, id: RunId) -> Option<&mut Run> {
        let run = self.runs.get_mut(&id)?;
        self.active.insert(id);
        Some(run)
    }

    pub(in crate::engine) fn active_ids(&self) -> Vec<RunId> {
        self.active.iter().copied().collect()
    }

    /// The master has shown that it has this job of ours.
    pub(in crate::engine) fn confirm(&mut self, id: RunId, jid: &str) {
        if !self.unconfirmed.remove(jid) {
            return;
        }
        let Some(run) = self.wake(id) else { return };
        // A job sent to a list has nothing more to learn from the master's answer, which may never come.
        if !run.slots.is_empty()
            && let Some(rollout) = &mut run.rollout
            && rollout.stage == Stage::Sending(Jid::new(jid))
        {
            rollout.stage = Stage::Going;
        }
        // A wave can be several jobs, and word of one says nothing of the others.
        let is_in_doubt = |slot: &Slot| slot.note == Some(SlotNote::PublishUnanswered);
        let mut was_in_doubt = run.slots.is_empty() && run.error.is_some();
        for slot in run.slots.values_mut().filter(|slot| is_in_doubt(slot) && slot.jid.as_deref() == Some(jid)) {
            slot.note = None;
            was_in_doubt = true;
        }
        if !was_in_doubt {
            return;
        }
        run.note(RunNote::ReachedMaster(Jid::new(jid)));
        if !run.slots.values().any(is_in_doubt) {
            run.error = None;
            if let Some(rollout) = &mut run.rollout {
                rollout.held.take_if(|hold| *hold == Hold::PublishUnanswered);
            }
        }
    }

    /// Adds minions that the master says are to run `jid`.
    pub(in crate::engine) fn expect(
        &mut self,
        id: RunId,
        jid: &Jid,
        minions: &[MinionId],
        fleet: &mut Fleet,
        now: Timestamp,
    ) {
        let Some(run) = self.wake(id) else { return };
        let runs_states = run.runs_states();
        for minion in minions {
            if !run.slots.contains_key(minion) {
                run.start(minion, jid, now);
            }
            if runs_states && let Some(minion) = fleet.get_mut(minion) {
                minion.latest_run = Some(id);
            }
        }
    }

    /// True each time a run comes to rest: at its end, and again after a late return.
    pub(in crate::engine) fn close_if_ended(&mut self, id: RunId, now: Timestamp) -> bool {
        let Some(run) = self.runs.get_mut(&id).filter(|run| !run.is_active()) else { return false };
        let last_heard = run.slots.values().map(|slot| slot.heard).max().filter(|at| *at > Timestamp::UNIX_EPOCH);
        run.ended = last_heard.map(|at| at.min(now));
        run.revision += 1;
        self.sizes.insert(id, run.heap_bytes());
        self.turnover += 1;
        self.active.remove(&id)
    }

    pub fn remove(&mut self, id: RunId) {
        self.active.remove(&id);
        self.sizes.remove(&id);
        for jid in self.runs.remove(&id).iter().flat_map(|run| &run.jids) {
            if self.owners.get(jid) == Some(&Owner::Run(id)) {
                self.owners.remove(jid);
            }
        }
    }

    /// Drops the oldest ended runs until the rest fit, background runs first. They reload from the job cache when opened.
    pub(in crate::engine) fn evict(&mut self, most_bytes: usize) {
        let size = |run: &Run| match self.sizes.get(&run.id) {
            Some(size) if !self.active.contains(&run.id) => *size,
            _ => run.heap_bytes(),
        };
        let mut bytes: usize = self.iter().map(size).sum();
        let mut count = self.runs.len();
        let previews: Vec<RunId> = self.active().filter_map(|run| run.preview).collect();
        let mut leaving = Vec::new();
        let older = self.runs.values().take(count.saturating_sub(1));
        for run in older.clone().filter(|run| run.is_background()).chain(older.filter(|run| !run.is_background())) {
            if bytes <= most_bytes && count <= MOST_RUNS {
                break;
            }
            if !self.active.contains(&run.id) && self.watched != Some(run.id) && !previews.contains(&run.id) {
                bytes -= size(run);
                count -= 1;
                leaving.push(run.id);
            }
        }
        for id in leaving {
            self.remove(id);
        }
    }
}
