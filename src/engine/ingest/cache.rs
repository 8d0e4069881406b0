//! Folds what the master's job cache gives into the runs.

use std::time::Duration;

use crate::engine::ids::RunId;
use crate::engine::link::Link;
use crate::engine::phase::Phase;
use crate::engine::results::Status;
use crate::engine::router::Engine;
use crate::engine::runs::batches;
use crate::engine::runs::held::Owner;
use crate::engine::runs::notes::{RunNote, SlotNote};
use crate::engine::runs::run::{LivenessCheck, Run};
use crate::engine::runs::survey::Survey;
use crate::engine::send::liveness;
use crate::engine::time::elapsed;
use crate::engine::uplink::{Notice, OpenError};
use crate::salt::{Jid, Job, JobRecord, MinionId, Return, Starter};

/// A job older than this is taken to be over until a minion says otherwise.
const PROBABLY_OVER: Duration = Duration::from_secs(15 * 60);

/// Why the job cache could not be read. The engine only passes it on.
type CacheError = Box<dyn std::error::Error + Send + Sync>;

impl Engine {
    /// Makes a run of any job, from memory or the job cache. [`Notice::Opened`] follows.
    pub fn open_job(&mut self, jid: &Jid) {
        match self.runs.by_jid(jid) {
            Some(run) => self.uplink.notices.push(Notice::Opened(jid.clone(), Ok(run.id))),
            None => self.uplink.read_job(jid).is_opening = true,
        }
    }

    pub fn is_reading(&self) -> bool {
        !self.uplink.reads.is_empty()
    }

    /// A job with its first returns. More follow, and then [`Engine::on_cached`].
    pub fn on_cached_start(&mut self, jid: &Jid, record: &JobRecord) {
        let opening = self.uplink.reads.get(jid).is_some_and(|read| read.is_opening);
        let run = match self.runs.owner(jid) {
            Some(Owner::Run(id)) => Some(id),
            Some(_) if !opening => None,
            _ => Some(self.runs.insert(Run::new(&record.job))),
        };
        let added = run.map(|id| self.merge(id, jid, &record.job)).unwrap_or_default();
        let read = self.uplink.reads.entry(jid.clone()).or_default();
        read.added = added;
        read.call = record.job.call.clone();
        read.has_begun = true;
        self.on_cached_returns(jid, &record.returns);
    }

    pub fn on_cached_returns(&mut self, jid: &Jid, returns: &[Return]) {
        match self.runs.owner(jid) {
            Some(Owner::Run(id)) => {
                for answer in returns.iter() {
                    self.land(id, jid, answer);
                }
            }
            _ => self.hear_cached_answers(jid, returns),
        }
    }

    /// Ends a read. `record` is the whole job, unless that came in parts.
    pub fn on_cached(&mut self, jid: &Jid, record: Result<Option<JobRecord>, CacheError>) {
        if let Ok(Some(record)) = &record {
            self.on_cached_start(jid, record);
        }
        let read = self.uplink.reads.remove(jid).unwrap_or_default();
        let owner = self.runs.owner(jid).filter(|owner| matches!(owner, Owner::Run(_)) || !read.is_opening);
        let id = match (owner, &record) {
            (Some(Owner::Query(_) | Owner::ControlJob), _) => return,
            (Some(Owner::Run(id)), _) => Ok(id),
            // `salt-call` and a minion's schedule send progress for jobs that the master has yet to hear of.
            (None, _) if !read.held_events.is_empty() => Ok(self.runs.insert(Run::new(&Job {
                jid: Some(jid.clone()),
                starter: Starter::SaltCall,
                ..Job::default()
            }))),
            (None, Ok(_)) => Err(OpenError::NotInCache(jid.clone())),
            (None, Err(why)) => Err(OpenError::Unreadable(why.to_string())),
        };
        if let Ok(id) = id {
            if let (Err(why), Some(run), Link::Live) = (&record, self.runs.get_mut(id), &self.uplink.link) {
                run.note(RunNote::JobCacheUnreadable(why.to_string()));
            }
            if let Some(answer) = &read.trimmed {
                self.land(id, jid, answer);
            }
            self.ask_if_still_running(id, jid, read.added);
            self.listed.recall_stops(Some(jid), &mut self.runs);
            for event in &read.held_events {
                self.route(event);
            }
            if read.must_repeat {
                self.uplink.read_job(jid);
            } else {
                liveness::conclude_silent(&mut self.shared(), id, jid);
            }
        }
        if read.is_opening {
            self.uplink.notices.push(Notice::Opened(jid.clone(), id));
        }
    }

    /// The whole of a return that the bus trimmed or dropped, if the job cache had it.
    pub fn on_whole_return(&mut self, jid: &Jid, minion: &MinionId, answer: Result<Return, CacheError>) {
        match (self.runs.owner(jid), answer) {
            (Some(Owner::Run(id)), Ok(answer)) => self.land(id, jid, &answer),
            (Some(Owner::Query(id)), Ok(answer)) => self.senders.queries.on_answer(id, jid, &answer, self.uplink.now),
            (Some(Owner::Run(id)), Err(why)) => {
                if let Some(run) = self.runs.wake(id).filter(|run| run.awaits(jid, minion)) {
                    let slot = run.place(minion, Phase::Done(Status::Incomplete));
                    slot.note = Some(SlotNote::ReturnUnreadable);
                    run.note(RunNote::ReturnUnreadable(why.to_string()));
                }
            }
            _ => {}
        }
    }

    pub fn on_listing(&mut self, jobs: Vec<Job>) {
        let unseen = self.listed.replace(jobs, &self.runs);
        self.listed.recall_stops(None, &mut self.runs);
        for jid in &unseen {
            self.uplink.read_job(jid);
        }
    }

    /// Notes on a run that the listing has other jobs which look like batches of the same command.
    pub fn note_other_batches(&mut self, id: RunId) {
        if let Some(run) = self.runs.get_mut(id) {
            self.listed.note_other_batches(run);
        }
    }

    pub fn on_survey(&mut self, jid: &Jid, survey: Survey) {
        self.listed.set_outcome(jid, survey.minions, survey.phases, &self.fleet);
        for (minion, past) in survey.past_runs {
            self.fleet.remember(&minion, past);
        }
    }

    fn hear_cached_answers(&mut self, jid: &Jid, returns: &[Return]) {
        let call = self.uplink.reads.get(jid).and_then(|read| read.call.clone());
        for answer in returns {
            self.fleet.heard(&answer.minion, self.uplink.now);
            self.hear_side_answer(call.as_ref(), answer);
            if let Some(Owner::Query(id)) = self.runs.owner(jid) {
                self.senders.queries.on_answer(id, jid, answer, self.uplink.now);
            }
        }
    }

    /// Gives the minions that were new to the run.
    fn merge(&mut self, id: RunId, jid: &Jid, job: &Job) -> Vec<MinionId> {
        self.runs.confirm(id, jid);
        let Some(run) = self.runs.get_mut(id).filter(|run| run.master.is_none()) else { return Vec::new() };
        // The journal's call is masked, and only the real one tells which secrets the minions may echo.
        if run.arguments_withheld
            && let Some(call) = job.call.as_ref().filter(|call| !call.has_unknown_arguments())
        {
            run.call = Some(call.clone());
        }
        // Some job caches lose the target.
        if run.target.is_empty()
            || !run.is_whole && run.rollout.is_none() && run.jids.len() == 1 && !job.target.is_empty()
        {
            run.target = job.target.clone();
            run.target_type = job.target_type.clone();
            run.user.clone_from(&job.user);
        }
        batches::take_cached(run, job);
        run.take_unnamed(job);
        let new: Vec<MinionId> = job.minions.iter().filter(|id| !run.slots.contains_key(*id)).cloned().collect();
        self.shared().expect(id, jid, &new);
        new
    }

    /// Finds out whether minions that we know of only from the cache still run the job.
    fn ask_if_still_running(&mut self, id: RunId, jid: &Jid, new: Vec<MinionId>) {
        let asks = self.settings.follow_all && self.uplink.can_send();
        let Some(run) = self.runs.get_mut(id).filter(|run| !run.is_runner()) else { return };
        let over = jid.time().is_some_and(|sent| elapsed(sent, self.uplink.now) > PROBABLY_OVER);
        let mut unreturned = Vec::new();
        for minion in new {
            // We heard nothing from it ourselves: it was only read from the cache.
            let Some(slot) = run.slots.get_mut(&minion) else { continue };
            slot.heard = jiff::Timestamp::UNIX_EPOCH;
            if !slot.returned {
                slot.heard = jid.time().unwrap_or(self.uplink.now);
                slot.check = LivenessCheck::Asked { at: self.uplink.now, last: false };
                if over {
                    run.place(&minion, Phase::Done(Status::NoResponse)).heard = jiff::Timestamp::UNIX_EPOCH;
                }
                unreturned.push(minion);
            }
        }
        if asks && !unreturned.is_empty() {
            let (senders, shared) = &mut self.parts();
            senders.control_jobs.find_job(shared, jid, unreturned);
        }
    }
}
