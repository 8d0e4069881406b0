//! Reads a job cache through runners, as through salt-api or from an external cache. Each job costs the master one.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use futures_util::StreamExt;
use jiff::Timestamp;

use super::archive::CollectError;
use super::reading::{ReadLimit, Reading};
use crate::history::request::runs_on_master;
use crate::history::schedules::LISTING as SCHEDULE_LISTING;
use crate::history::{CachedJob, ReadProgress, UnreadReason, is_kept, runs_states};
use crate::master::Error;
use crate::salt::{Call, Jid, Job, JobRecord, MinionId, Unnamed};
use crate::store::journal;
use crate::worker::blocking;

const READS_AT_ONCE: usize = 4;
const FIRST_LISTING: usize = 2000;
/// A runner does not say when a job last got a return, so a job that lacks some is read again for this long.
const JOB_SETTLES: Duration = Duration::from_hours(1);
const PING_SETTLES: Duration = Duration::from_mins(1);

type ListedJob = (Jid, Job);
/// The newest job that each minion is known to have answered.
type Answered = HashMap<MinionId, Jid>;

/// What one pass has learnt so far.
#[derive(Default)]
struct Known {
    answered: Answered,
    /// Whom our own jobs were sent to, once a job has needed that.
    own_jobs: Option<HashMap<Jid, Vec<MinionId>>>,
}

impl Reading<'_> {
    pub async fn read_by_runner(&mut self, progress: &mut impl FnMut(usize, usize)) -> Result<(), CollectError> {
        let mut wanted = self.list_unfinished().await?;
        if let ReadLimit::Runners(most) | ReadLimit::NewestFirst(most) = *self.limit
            && wanted.len() > most
        {
            for (jid, job) in leave_least_telling(&mut wanted, most) {
                self.collected.left += 1;
                self.collected.state_runs_left += usize::from(job.call.as_ref().is_some_and(runs_states));
                self.note_job_unread(&jid, &job, UnreadReason::Left);
            }
        }
        let all = wanted.len();
        self.collected.jobs = all;
        let mut done = 0;
        let mut count_one = || {
            progress(done, all);
            done += 1;
        };
        let (signs_of_life, kept): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|(_, job)| is_sign_of_life(job));
        let mut known = Known::default();
        self.read_jobs(self.in_reading_order(kept), &mut known, &mut count_one).await?;
        self.read_signs_of_life(signs_of_life, &mut known, &mut count_one).await
    }

    /// `jobs` are newest first.
    fn in_reading_order(&self, mut jobs: Vec<ListedJob>) -> Vec<ListedJob> {
        let is_queued = |job: &Job| job.call.as_ref().is_some_and(Call::asks_to_queue);
        let mut ordered = Vec::new();
        if matches!(self.limit, ReadLimit::NewestFirst(_)) {
            let mut kinds = HashSet::default();
            ordered.extend(jobs.extract_if(.., |(_, job)| is_telling(job, &mut kinds) && !is_queued(job)));
        }
        // A queued run is placed among the others by the minion's clock, so those must be stored first.
        jobs.sort_by_cached_key(|(jid, job)| (is_queued(job), jid.clone()));
        ordered.extend(jobs);
        ordered
    }

    /// A job such as a ping is not worth a runner once each minion that it can have gone to has answered a later one.
    async fn read_signs_of_life(
        &mut self,
        mut jobs: Vec<ListedJob>,
        known: &mut Known,
        count_one: &mut impl FnMut(),
    ) -> Result<(), CollectError> {
        // Listing the keys costs as much as reading a job.
        let accepted = if jobs.len() > READS_AT_ONCE { self.archive.accepted().await.ok() } else { None };
        jobs.sort_by(|(one, _), (other, _)| other.cmp(one));
        let mut next = Vec::new();
        for (jid, job) in jobs {
            if is_outdated(&jid, &job, &known.answered, accepted.as_deref()) {
                count_one();
                self.note_met(&jid, ReadProgress::Final);
            } else {
                next.push((jid, job));
            }
            if next.len() == READS_AT_ONCE {
                self.read_jobs(std::mem::take(&mut next), known, count_one).await?;
            }
        }
        self.read_jobs(next, known, count_one).await
    }

    async fn read_jobs(
        &mut self,
        jobs: Vec<ListedJob>,
        known: &mut Known,
        count_one: &mut impl FnMut(),
    ) -> Result<(), CollectError> {
        let master = self.archive.master.clone();
        let read = move |(jid, listed): ListedJob| {
            let master = master.clone();
            async move { (master.job(&jid, &[]).await, jid, listed) }
        };
        let mut reads = futures_util::stream::iter(jobs).map(read).buffered(READS_AT_ONCE);
        while let Some((found, jid, listed)) = reads.next().await {
            count_one();
            self.notes.tried.push(jid.to_string());
            let why = match found {
                Ok(Some(mut record)) if record.job.call.is_some() => {
                    if record.job.unnamed == Some(Unnamed::Unknown) {
                        if known.own_jobs.is_none() {
                            known.own_jobs = Some(self.own_jobs().await);
                        }
                        self.address(&jid, &mut record.job, known.own_jobs.as_mut().and_then(|own| own.remove(&jid)));
                    }
                    // A job id from a fast clock would outdate the jobs that came after it.
                    if jid.time().is_some_and(|time| time <= self.began) {
                        note_answers(&jid, &record, &mut known.answered);
                    }
                    let progress = self.progress_of(&jid, &record);
                    self.add(record.job, record.returns).await?;
                    self.note_met(&jid, progress);
                    // The next job is long in coming, and the console shows what is stored.
                    self.store().await?;
                    continue;
                }
                Ok(_) => "the job cache does not say what it was".to_owned(),
                Err(Error::Unavailable(why)) => why,
                Err(error) => return Err(error.into()),
            };
            self.note_met(&jid, ReadProgress::Unfinished);
            self.note_job_unread(&jid, &listed, UnreadReason::RunnerFailed);
            self.collected.unreadable.push((jid.to_string(), why));
        }
        Ok(())
    }

    /// Newest first.
    async fn list_unfinished(&mut self) -> Result<Vec<ListedJob>, CollectError> {
        let master = &self.archive.master;
        let is_final =
            |jid: &Jid| self.last.jobs.get(&master.job_key(jid)).is_some_and(|job| job.progress == ReadProgress::Final);
        let mut most = FIRST_LISTING;
        let listed = loop {
            let listed = master.jobs(most).await?;
            let reaches_read_jobs = listed.last().and_then(|job| job.jid.as_ref()).is_some_and(is_final);
            if listed.len() < most || reaches_read_jobs || *self.limit != ReadLimit::Everything {
                break listed;
            }
            most *= 8;
        };
        let is_complete = listed.len() < most;
        let mut listed = Vec::from_iter(listed.into_iter().filter_map(|job| Some((job.jid.clone()?, job))));
        let keys: HashSet<_> = listed.iter().map(|(jid, _)| master.job_key(jid)).collect();
        let oldest = listed.last().and_then(|(jid, _)| jid.time());
        let is_new = |jid: &&Jid| !self.last.jobs.contains_key(&master.job_key(jid));
        let new = listed.iter().map(|(jid, _)| jid).filter(is_new).filter_map(Jid::time);
        let new = Vec::from_iter(new.map(|time| (time, time)));
        listed.retain(|(jid, _)| !is_final(jid));
        self.check_continuity(&keys, &new).await?;
        for (key, job) in &self.last.jobs {
            if !keys.contains(key) && (is_complete || Some(job.time) > oldest) {
                self.notes.gone.push(*key);
            }
        }
        Ok(listed)
    }

    /// Whom each job in our own journals was sent to.
    async fn own_jobs(&self) -> HashMap<Jid, Vec<MinionId>> {
        let dir = self.archive.dir.join("rollouts");
        let journals = blocking(move || journal::changed_since(&dir, None)).await;
        journals.into_iter().flat_map(|journal| journal.account.sends).collect()
    }

    /// Gives a job the minions that the job cache has lost, or notes that any may have missed it.
    fn address(&mut self, jid: &Jid, job: &mut Job, sent_to: Option<Vec<MinionId>>) {
        if let Some(minions) = sent_to {
            job.minions = minions;
            job.unnamed = None;
        } else if !job.call.as_ref().is_some_and(Call::is_preview) {
            self.note_job_unread(jid, job, UnreadReason::Unaddressed);
        }
    }

    fn time_of(&self, jid: &Jid) -> Timestamp {
        jid.time().unwrap_or(self.began).min(self.began)
    }

    fn note_met(&mut self, jid: &Jid, progress: ReadProgress) {
        self.notes.met.push((self.archive.master.job_key(jid), CachedJob { time: self.time_of(jid), progress }));
    }

    fn progress_of(&self, jid: &Jid, record: &JobRecord) -> ReadProgress {
        let patience = if record.job.call.as_ref().is_some_and(is_kept) { JOB_SETTLES } else { PING_SETTLES };
        let has_all = record.job.unnamed.is_none() && record.returns.len() >= record.job.minions.len().max(1);
        if has_all || self.time_of(jid) + patience < self.began {
            ReadProgress::Final
        } else {
            ReadProgress::Unfinished
        }
    }

    fn note_job_unread(&mut self, jid: &Jid, job: &Job, why: UnreadReason) {
        if !job.call.as_ref().is_none_or(runs_states) {
            return;
        }
        let time = self.time_of(jid);
        match spelt_out_minions(job) {
            Some(minions) => {
                for minion in minions {
                    self.note_unread(jid, Some(&minion), time, why);
                }
            }
            None => self.note_unread(jid, None, time, why),
        }
    }
}

/// A listing names no minions, so only a target that spells its ids out narrows down whose job it was.
fn spelt_out_minions(job: &Job) -> Option<Vec<MinionId>> {
    let is_spelt_out = match job.target_type.as_str() {
        "list" => !job.target.is_empty(),
        "glob" => !job.target.is_empty() && !job.target.contains(['*', '?', '[', ',']),
        _ => false,
    };
    is_spelt_out.then(|| job.target.split(',').map(MinionId::new).collect())
}

/// Whether the history takes nothing from this job but who answered it.
fn is_sign_of_life(job: &Job) -> bool {
    let says_more = |part: &Call| is_kept(part) || part.function == SCHEDULE_LISTING;
    job.call.as_ref().is_some_and(|call| !call.parts().iter().any(says_more))
}

fn is_outdated(jid: &Jid, job: &Job, answered: &Answered, accepted: Option<&[MinionId]>) -> bool {
    if job.call.as_ref().is_some_and(runs_on_master) {
        return true;
    }
    let has_answered_since = |minion: &MinionId| answered.get(minion).is_some_and(|newest| newest > jid);
    match spelt_out_minions(job) {
        Some(minions) => minions.iter().all(has_answered_since),
        None => accepted.is_some_and(|minions| minions.iter().all(has_answered_since)),
    }
}

fn note_answers(jid: &Jid, record: &JobRecord, answered: &mut Answered) {
    for answer in &record.returns {
        if answered.get(&answer.minion).is_none_or(|newest| newest < jid) {
            answered.insert(answer.minion.clone(), jid.clone());
        }
    }
}

/// The newest state run of each target says the most. Jobs must come newest first, and `kinds` holds those that have.
fn is_telling(job: &Job, kinds: &mut HashSet<(String, String, bool)>) -> bool {
    let Some(call) = &job.call else { return false };
    // Without the request to stop it, a stopped run would look whole.
    call.function == "state.soft_kill"
        || runs_states(call) && kinds.insert((job.target.clone(), call.title(), call.is_preview()))
}

/// Takes out all but `most` of the jobs, which are newest first.
fn leave_least_telling(jobs: &mut Vec<ListedJob>, most: usize) -> Vec<ListedJob> {
    let mut kinds = HashSet::default();
    let mut telling = Vec::new();
    let mut state_runs = Vec::new();
    let mut others = Vec::new();
    for (jid, job) in jobs.drain(..) {
        if is_telling(&job, &mut kinds) {
            telling.push((jid, job));
        } else if job.call.as_ref().is_some_and(runs_states) {
            state_runs.push((jid, job));
        } else {
            others.push((jid, job));
        }
    }
    jobs.extend(telling.into_iter().chain(state_runs).chain(others));
    jobs.split_off(most)
}
