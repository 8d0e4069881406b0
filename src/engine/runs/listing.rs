//! The job cache's listing, and what the other jobs in it tell about a run that we did not see happen.

use std::collections::{BTreeMap, HashSet};
use std::ops::Deref;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::held::Runs;
use super::notes::{RunNote, SlotNote};
use super::run::Run;
use crate::engine::fleet::Fleet;
use crate::engine::force::Force;
use crate::engine::phase::{Phase, Tally};
use crate::engine::results::Status;
use crate::salt::{Call, Jid, Job, MinionId, Starter};

/// Every time zone is a whole number of these from UTC.
const QUARTER_HOUR_MS: i64 = 15 * 60 * 1000;
const DAY_MS: i64 = 24 * 3600 * 1000;
/// How far apart the clocks that make job ids may be.
const JID_SLACK: Duration = Duration::from_secs(5);
/// A stop that came this long after a minion's last state still counts as having cut it short.
const STOP_SLACK: SignedDuration = SignedDuration::from_secs(2);
const BATCHES_WITHIN: Duration = Duration::from_secs(600);
const MOST_CAUGHT_UP: usize = 50;

/// A job in the cache's listing.
#[derive(Debug, Clone)]
pub struct Listed {
    pub job: Job,
    /// Set once its returns have been read.
    pub tally: Option<Tally>,
    /// By their returns alone, for each of the job's minions.
    phases: Vec<Phase>,
}

/// The job cache as last listed.
#[derive(Debug, Default)]
pub struct JobListing {
    jobs: BTreeMap<Jid, Listed>,
    /// Jobs that began since then may have gone unseen, as we had no bus.
    unseen_since: Option<Timestamp>,
}

impl Deref for JobListing {
    type Target = BTreeMap<Jid, Listed>;

    fn deref(&self) -> &Self::Target {
        &self.jobs
    }
}

impl JobListing {
    pub(in crate::engine) fn missed_jobs_since(&mut self, since: Timestamp) {
        self.unseen_since = Some(self.unseen_since.map_or(since, |earlier| earlier.min(since)));
    }

    /// Takes a new listing, and gives the state jobs in it that began while we had no bus.
    pub(in crate::engine) fn replace(&mut self, jobs: Vec<Job>, runs: &Runs) -> Vec<Jid> {
        let mut before = std::mem::take(&mut self.jobs);
        for job in jobs {
            if let Some(jid) = job.jid.clone() {
                let listed = before.remove(&jid).unwrap_or(Listed { job, tally: None, phases: Vec::new() });
                self.jobs.insert(jid, listed);
            }
        }
        let Some(since) = self.unseen_since.take() else { return Vec::new() };
        let first = Jid::at(since.saturating_sub(JID_SLACK).unwrap_or(since));
        let unseen = self.jobs.range(first..).rev().filter(|(jid, listed)| {
            runs.owner(jid).is_none() && listed.job.call.as_ref().is_some_and(Call::runs_states)
        });
        let mut unseen = Vec::from_iter(unseen);
        // A schedule on every minion would leave no place for a published job, which may still be running.
        unseen.sort_by_key(|(_, listed)| listed.job.starter != Starter::Master);
        unseen.into_iter().take(MOST_CAUGHT_UP).map(|(jid, _)| jid.clone()).collect()
    }

    pub(in crate::engine) fn set_outcome(
        &mut self,
        jid: &Jid,
        minions: Vec<MinionId>,
        phases: Vec<Phase>,
        fleet: &Fleet,
    ) {
        if let Some(listed) = self.jobs.get_mut(jid) {
            listed.job.minions = minions;
            listed.phases = phases;
            listed.tally = Some(Tally::default());
            self.recount(jid, fleet);
        }
    }

    /// Counts the outcomes of a job that has been read, with the health checks that `fleet` knows of.
    pub(in crate::engine) fn recount(&mut self, jid: &Jid, fleet: &Fleet) {
        let Some(Listed { job, tally: Some(tally), phases }) = self.jobs.get_mut(jid) else { return };
        *tally = Tally::default();
        for (minion, phase) in job.minions.iter().zip(phases) {
            tally.add(if fleet.failed_check(minion, jid) { Phase::Done(Status::Failed) } else { *phase });
        }
    }

    /// A return that `state.soft_kill` cut short looks whole, and only the job that asked for the stop tells. This looks
    /// for such jobs from `first` on.
    pub(in crate::engine) fn recall_stops(&self, first: Option<&Jid>, runs: &mut Runs) {
        let first = first.cloned().unwrap_or_else(|| Jid::new(""));
        for (stop, Listed { job, .. }) in self.jobs.range(first..) {
            let Some((jid, force)) = job.call.as_ref().and_then(Force::of_call) else { continue };
            let Some(run) = runs.by_jid_mut(&jid).filter(|run| run.runs_states()) else { continue };
            if run.call.as_ref().is_some_and(|call| !force.works_on(call)) {
                continue;
            }
            // A return that we heard ourselves was judged with the stop in view.
            let unheard = run.minions_where(|slot| {
                slot.jid.as_deref() == Some(&jid) && (!slot.returned || slot.heard == Timestamp::UNIX_EPOCH)
            });
            // The jobs runner gives a job's target, but not whom that matched.
            let mut asked: HashSet<&str> = job.minions.iter().map(|minion| &**minion).collect();
            if job.target_type == "list" {
                asked.extend(job.target.split(','));
            }
            for minion in unheard.iter().filter(|minion| asked.is_empty() || asked.contains(&***minion)) {
                let in_time = |(ended, stop): (Timestamp, Timestamp)| stop.duration_since(ended) < STOP_SLACK;
                if !end_of_states(run, &Jid::new(&jid), minion).zip(stop.time()).is_none_or(in_time) {
                    continue;
                }
                if force == Force::Gently && run.phase(minion).is_some_and(|phase| phase.status().is_good()) {
                    run.place(minion, Phase::Done(Status::Incomplete)).note = Some(SlotNote::AskedToStop);
                }
                if let Some(slot) = run.slots.get_mut(minion) {
                    slot.stopping = Some(force);
                }
            }
        }
    }

    /// `salt --batch` leaves nothing in the job cache that ties its jobs together, so this goes by likeness.
    pub(in crate::engine) fn note_other_batches(&self, run: &mut Run) {
        if run.is_whole || run.target_type != "list" {
            return;
        }
        let Some(sent) = run.jids.first().and_then(Jid::time) else { return };
        let is_sibling = |job: &&Job| {
            let time = job.jid.as_ref().and_then(Jid::time);
            time.is_some_and(|time| time.duration_since(sent).unsigned_abs() <= BATCHES_WITHIN)
                && (&job.call, &job.user, &job.target_type) == (&run.call, &run.user, &run.target_type)
                && !job.target.split(',').any(|minion| run.slots.contains_key(minion))
        };
        let siblings = self.jobs.values().map(|listed| &listed.job).filter(is_sibling).count();
        if siblings > 0 {
            run.note(RunNote::SimilarJobs(siblings));
        }
    }
}

/// When a minion's last state ended. Salt gives only the minion's own time of day, so the first state is taken to have
/// begun within a quarter of an hour of the job. A minion's clock that is behind makes the answer later, not earlier.
fn end_of_states(run: &Run, jid: &Jid, minion: &str) -> Option<Timestamp> {
    if run.asks_to_queue() {
        return None;
    }
    let mut states = run.results.states(minion);
    let first = states.clone().next()?;
    let last = states.next_back()?;
    let sent = jid.time()?.as_millisecond();
    let began = i64::from(first.start_ms?);
    let worked = (i64::from(last.start_ms?) - began).rem_euclid(DAY_MS) + i64::from(last.duration_ms? as u32);
    Timestamp::from_millisecond((sent + (began - sent).rem_euclid(QUARTER_HOUR_MS)).checked_add(worked)?).ok()
}
