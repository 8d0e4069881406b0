//! Folds what the master's job cache gives into the runs.

use std::collections::BTreeSet;
use std::time::Duration;

use super::control_job::Request;
use super::fleet::PastRun;
use super::results::Status;
use super::run::{Check, Phase, Run, RunId, Tally};
use super::runs::Owner;
use super::{Effect, Engine, Link, Notice, elapsed};
use crate::salt::{Call, Event, Jid, Job, JobRecord, MinionId, Return};

/// A job older than this is taken to be over until a minion says otherwise.
const PROBABLY_OVER: Duration = Duration::from_secs(15 * 60);
/// Job ids come from other machines' clocks.
const CLOCK_SLACK: Duration = Duration::from_secs(5);
const MOST_HELD_EVENTS: usize = 100_000;
const MOST_CAUGHT_UP: usize = 50;

/// A job in the cache's listing.
#[derive(Debug, Clone)]
pub struct Listed {
    pub job: Job,
    /// Set once its returns have been read.
    pub tally: Option<Tally>,
}

/// The outcome of a cached job, without its rows.
#[derive(Debug)]
pub struct Survey {
    tally: Tally,
    minions: Vec<MinionId>,
    past_runs: Vec<(MinionId, PastRun)>,
}

impl Survey {
    pub fn of(run: &Run) -> Self {
        let past_runs = run.slots.keys().filter_map(|minion| Some((minion.clone(), past_run(run, minion)?)));
        Self { tally: run.tally(), minions: run.slots.keys().cloned().collect(), past_runs: past_runs.collect() }
    }
}

#[derive(Debug, Default)]
pub(super) struct Reading {
    /// The front end waits to hear of it.
    opening: bool,
    /// It was asked for again meanwhile, and the first read may be too old for that.
    again: bool,
    held: Vec<Event>,
    /// The job and its first returns have come.
    has_begun: bool,
    call: Option<Call>,
    /// Minions that this read added to the run.
    added: Vec<MinionId>,
    /// A runner's return as the bus trimmed it, in case the cache has nothing better.
    trimmed: Option<Return>,
}

impl Engine {
    /// Makes a run of any job, from memory or the job cache. [`Notice::Opened`] follows.
    pub fn open_job(&mut self, jid: &Jid) {
        match self.runs.by_jid(jid) {
            Some(run) => self.notices.push(Notice::Opened(jid.clone(), Ok(run.id))),
            None => {
                self.read_job(jid);
                self.reading.entry(jid.clone()).or_default().opening = true;
            }
        }
    }

    /// Takes a finished run from a file, whose minions are then all the fleet that we know.
    pub fn load(&mut self, run: Run) {
        for minion in run.slots.keys() {
            self.fleet.add(minion);
        }
        let id = self.runs.insert(run);
        self.runs.get(id).into_iter().flat_map(|run| run.slots.keys()).for_each(|minion| {
            self.fleet.get_mut(minion).into_iter().for_each(|known| known.latest_run = Some(id));
        });
    }

    pub fn is_reading(&self) -> bool {
        !self.reading.is_empty()
    }

    /// A job with its first returns. More follow, and then [`Engine::on_cached`].
    pub fn on_cached_start(&mut self, jid: &Jid, record: &JobRecord) {
        let opening = self.reading.get(jid).is_some_and(|reading| reading.opening);
        let run = match self.runs.owner(jid) {
            Some(Owner::Run(id)) => Some(id),
            Some(_) if !opening => None,
            _ => Some(self.runs.insert(Run::new(&record.job))),
        };
        let added = run.map(|id| self.merge(id, jid, &record.job)).unwrap_or_default();
        let reading = self.reading.entry(jid.clone()).or_default();
        (reading.added, reading.call, reading.has_begun) = (added, record.job.call.clone(), true);
        self.on_cached_returns(jid, &record.returns);
    }

    pub fn on_cached_returns(&mut self, jid: &Jid, returns: &[Return]) {
        match self.runs.owner(jid) {
            Some(Owner::Run(id)) => returns.iter().for_each(|answer| self.land(id, jid, answer)),
            _ => self.hear_cached_answers(jid, returns),
        }
    }

    /// Whether some of a run's cached returns have come and others are about to. It has not ended before those have.
    pub(super) fn is_half_read(&self, id: RunId) -> bool {
        self.reading.iter().any(|(jid, reading)| reading.has_begun && self.runs.owner(jid) == Some(Owner::Run(id)))
    }

    /// Ends a read. `record` is the whole job, unless that came in parts.
    pub fn on_cached(&mut self, jid: &Jid, record: Result<Option<JobRecord>, String>) {
        if let Ok(Some(record)) = &record {
            self.on_cached_start(jid, record);
        }
        let reading = self.reading.remove(jid).unwrap_or_default();
        let owner = self.runs.owner(jid).filter(|owner| matches!(owner, Owner::Run(_)) || !reading.opening);
        let id = match (owner, &record) {
            (Some(Owner::Query(_) | Owner::ControlJob), _) => return,
            (Some(Owner::Run(id)), _) => Ok(id),
            // `salt-call` and a minion's schedule send progress for jobs that the master has yet to hear of.
            (None, _) if !reading.held.is_empty() => {
                Ok(self.runs.insert(Run::new(&Job { jid: Some(jid.clone()), ..Job::default() })))
            }
            (None, Ok(_)) => Err(format!("job {jid} is not in the master's job cache, which keeps a day by default")),
            (None, Err(why)) => Err(why.clone()),
        };
        if let Ok(id) = id {
            if let (Err(why), Some(run), Link::Live) = (&record, self.runs.get_mut(id), &self.link) {
                run.note(format!("The job cache could not be read: {why}"));
            }
            reading.trimmed.iter().for_each(|answer| self.land(id, jid, answer));
            self.ask_after(id, jid, reading.added);
            self.recall_stops(Some(jid));
            reading.held.iter().for_each(|event| self.route(event));
            if reading.again { self.read_job(jid) } else { self.conclude_silent(id, jid) }
        }
        if reading.opening {
            self.notices.push(Notice::Opened(jid.clone(), id));
        }
    }

    /// The whole of a return that the bus trimmed or dropped, if the job cache had it.
    pub fn on_whole_return(&mut self, jid: &Jid, minion: &MinionId, answer: Result<Return, String>) {
        match (self.runs.owner(jid), answer) {
            (Some(Owner::Run(id)), Ok(answer)) => self.land(id, jid, &answer),
            (Some(Owner::Query(id)), Ok(answer)) => self.query_answered(id, jid, &answer),
            (Some(Owner::Run(id)), Err(why)) => {
                if let Some(run) = self.runs.wake(id).filter(|run| run.awaits(jid, minion)) {
                    let slot = run.place(minion, Phase::Done(Status::Incomplete));
                    slot.note = Some("it returned, but the return could not be read whole");
                    run.note(format!("A return was too large for the bus, and the job cache did not give it: {why}"));
                }
            }
            _ => {}
        }
    }

    pub fn on_listing(&mut self, jobs: Vec<Job>) {
        let mut before = std::mem::take(&mut self.listed);
        for job in jobs {
            if let Some(jid) = job.jid.clone() {
                let listed = before.remove(&jid).unwrap_or(Listed { job, tally: None });
                self.listed.insert(jid, listed);
            }
        }
        self.recall_stops(None);
        let Some(since) = self.unseen_since.take() else { return };
        let first = Jid::at(since.saturating_sub(CLOCK_SLACK).unwrap_or(since));
        let unseen = self.listed.range(first..).rev().filter(|(jid, listed)| {
            self.runs.owner(jid).is_none() && listed.job.call.as_ref().is_some_and(Call::runs_states)
        });
        for jid in unseen.take(MOST_CAUGHT_UP).map(|(jid, _)| jid.clone()).collect::<Vec<_>>() {
            self.read_job(&jid);
        }
    }

    pub fn on_survey(&mut self, jid: &Jid, survey: Survey) {
        if let Some(listed) = self.listed.get_mut(jid) {
            (listed.tally, listed.job.minions) = (Some(survey.tally), survey.minions);
        }
        for (minion, past) in survey.past_runs {
            self.fleet.get_mut(&minion).into_iter().for_each(|minion| minion.remember(past.clone()));
        }
    }

    pub(super) fn read_job(&mut self, jid: &Jid) {
        if let Some(reading) = self.reading.get_mut(jid) {
            reading.again |= self.link == Link::Live;
            return;
        }
        let returned = |run: &Run| run.minions_where(|slot| slot.returned && slot.jid.as_ref() == Some(jid));
        let except = self.runs.by_jid(jid).map(returned).unwrap_or_default();
        self.reading.insert(jid.clone(), Reading::default());
        self.effects.push(Effect::ReadJob { jid: jid.clone(), except });
    }

    /// The master caches a runner's return before it fires the event, so one look is enough.
    pub(super) fn read_whole_runner(&mut self, jid: &Jid, trimmed: Return) {
        self.read_job(jid);
        let reading = self.reading.entry(jid.clone()).or_default();
        reading.trimmed = Some(trimmed).filter(|_| !reading.again);
    }

    /// Looks in the job cache for every return that a run still lacks.
    pub(super) fn read_unreturned(&mut self, id: RunId) {
        let slots = self.runs.get(id).into_iter().flat_map(|run| run.slots.values());
        let jids: BTreeSet<Jid> = slots.filter(|slot| !slot.returned).filter_map(|slot| slot.jid.clone()).collect();
        jids.iter().for_each(|jid| self.read_job(jid));
    }

    /// Keeps a progress event of a job that began before we did, until the cache has said what that job is.
    pub(super) fn hold_until_known(&mut self, jid: &str, event: &Event) {
        if !self.reading.contains_key(jid) {
            self.read_job(&Jid::new(jid));
        }
        if let Some(reading) = self.reading.get_mut(jid).filter(|reading| reading.held.len() < MOST_HELD_EVENTS) {
            reading.held.push(event.detached());
        }
    }

    /// Records a return, and all that follows from it.
    pub(super) fn land(&mut self, id: RunId, jid: &Jid, answer: &Return) {
        let Some(run) = self.runs.get_mut(id).filter(|run| run.awaits(jid, &answer.minion)) else { return };
        for minion in run.record(Some(jid), answer) {
            if let (Some(past), Some(known)) = (past_run(run, &minion), self.fleet.get_mut(&minion)) {
                known.remember(past);
            }
        }
        let preview = run.preview;
        self.runs.wake(id);
        self.settle_steps(id);
        if let (Some(preview), Some(run)) = (preview.and_then(|id| self.runs.get(id)), self.runs.get(id)) {
            let preview_drift = super::triage::preview_drift(&preview.results, &run.results, &answer.minion);
            if let Some(run) = self.runs.get_mut(id).filter(|_| !preview_drift.is_empty()) {
                run.preview_drift.insert(answer.minion.clone(), preview_drift);
            }
        }
    }

    fn hear_cached_answers(&mut self, jid: &Jid, returns: &[Return]) {
        let call = self.reading.get(jid).and_then(|reading| reading.call.clone());
        for answer in returns {
            self.fleet.heard(&answer.minion, self.now);
            self.hear_side_answer(call.as_ref(), answer);
            if let Some(Owner::Query(id)) = self.runs.owner(jid) {
                self.query_answered(id, jid, answer);
            }
        }
    }

    /// Gives the minions that were new to the run.
    fn merge(&mut self, id: RunId, jid: &Jid, job: &Job) -> Vec<MinionId> {
        self.confirm(id, jid);
        let Some(run) = self.runs.get_mut(id).filter(|run| run.master.is_none()) else { return Vec::new() };
        if run.target.is_empty() || run.rollout.is_none() && run.jids.len() == 1 {
            (run.target, run.target_type) = (job.target.clone(), job.target_type.clone());
            run.user.clone_from(&job.user);
        }
        self.on_cached_batch(id, job);
        let Some(run) = self.runs.get(id) else { return Vec::new() };
        let new: Vec<MinionId> = job.minions.iter().filter(|id| !run.slots.contains_key(*id)).cloned().collect();
        self.expect(id, jid, &new);
        new
    }

    /// Finds out whether minions that we know of only from the cache still run the job.
    fn ask_after(&mut self, id: RunId, jid: &Jid, new: Vec<MinionId>) {
        let asks = self.settings.follow_all && self.can_send();
        let Some(run) = self.runs.get_mut(id).filter(|run| !run.is_runner()) else { return };
        let over = jid.time().is_some_and(|sent| elapsed(sent, self.now) > PROBABLY_OVER);
        let mut unreturned = Vec::new();
        for minion in new {
            // We heard nothing from it ourselves: it was only read from the cache.
            let Some(slot) = run.slots.get_mut(&minion) else { continue };
            slot.heard = jiff::Timestamp::UNIX_EPOCH;
            if !slot.returned {
                (slot.heard, slot.check) = (jid.time().unwrap_or(self.now), Check::Asked { at: self.now, last: false });
                if over {
                    run.place(&minion, Phase::Done(Status::NoResponse)).heard = jiff::Timestamp::UNIX_EPOCH;
                }
                unreturned.push(minion);
            }
        }
        if asks && !unreturned.is_empty() {
            self.send_control_job(jid, unreturned, Request::FindJob);
        }
    }
}

fn past_run(run: &Run, minion: &str) -> Option<PastRun> {
    let slot = run.slots.get(minion).filter(|slot| slot.returned && run.runs_states() && !run.is_runner())?;
    let counts = run.results.reply(minion)?.counts;
    Some(PastRun { jid: slot.jid.clone()?, status: slot.phase.status(), counts, preview: run.is_preview() })
}
