//! Reads a job cache through runners, as through salt-api or from an external cache. Each job costs the master one.

use std::time::Duration;

use foldhash::{HashMap, HashSet};
use futures_util::StreamExt;
use jiff::Timestamp;

use super::archive::CollectError;
use super::reading::{ReadLimit, Reading};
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

impl Reading<'_> {
    pub async fn read_by_runner(&mut self, progress: &mut impl FnMut(usize, usize)) -> Result<(), CollectError> {
        let mut wanted = self.list_unfinished().await?;
        if let ReadLimit::Runners(most) = *self.limit
            && wanted.len() > most
        {
            for (jid, job) in leave_least_telling(&mut wanted, most) {
                self.collected.left += 1;
                self.collected.state_runs_left += usize::from(job.call.as_ref().is_some_and(runs_states));
                self.note_job_unread(&jid, &job, UnreadReason::Left);
            }
        }
        self.collected.jobs = wanted.len();
        // A queued run is placed among the others by the minion's clock, so those must be stored first.
        wanted.sort_by_cached_key(|(jid, job)| (job.call.as_ref().is_some_and(Call::asks_to_queue), jid.clone()));
        let mut own_jobs = None;
        let master = self.archive.master.clone();
        let read = move |(jid, listed): (Jid, Job)| {
            let master = master.clone();
            async move { (master.job(&jid, &[]).await, jid, listed) }
        };
        let mut reads = futures_util::stream::iter(wanted).map(read).buffered(READS_AT_ONCE).enumerate();
        while let Some((done, (found, jid, listed))) = reads.next().await {
            progress(done, self.collected.jobs);
            self.notes.tried.push(jid.to_string());
            let why = match found {
                Ok(Some(mut record)) if record.job.call.is_some() => {
                    if record.job.unnamed == Some(Unnamed::Unknown) {
                        if own_jobs.is_none() {
                            own_jobs = Some(self.own_jobs().await);
                        }
                        self.address(&jid, &mut record.job, own_jobs.as_mut().and_then(|own| own.remove(&jid)));
                    }
                    let progress = self.progress_of(&jid, &record);
                    self.add(record.job, record.returns).await?;
                    self.note_met(&jid, progress);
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
    async fn list_unfinished(&mut self) -> Result<Vec<(Jid, Job)>, CollectError> {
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

    /// A listing names no minions, so only a target that spells its ids out narrows down whose job it was.
    fn note_job_unread(&mut self, jid: &Jid, job: &Job, why: UnreadReason) {
        if !job.call.as_ref().is_none_or(runs_states) {
            return;
        }
        let is_spelt_out = match job.target_type.as_str() {
            "list" => !job.target.is_empty(),
            "glob" => !job.target.is_empty() && !job.target.contains(['*', '?', '[', ',']),
            _ => false,
        };
        let time = self.time_of(jid);
        if is_spelt_out {
            for minion in job.target.split(',').map(MinionId::new) {
                self.note_unread(jid, Some(&minion), time, why);
            }
        } else {
            self.note_unread(jid, None, time, why);
        }
    }
}

/// Takes out all but `most` of the jobs, which are newest first. The newest state run of each target says the most.
fn leave_least_telling(jobs: &mut Vec<(Jid, Job)>, most: usize) -> Vec<(Jid, Job)> {
    let mut kinds = HashSet::default();
    let mut telling = Vec::new();
    let mut state_runs = Vec::new();
    let mut others = Vec::new();
    for (jid, job) in jobs.drain(..) {
        let call = job.call.as_ref().filter(|call| runs_states(call));
        // Without the request to stop it, a stopped run would look whole.
        let is_stop = job.call.as_ref().is_some_and(|call| call.function == "state.soft_kill");
        if is_stop || call.is_some_and(|call| kinds.insert((job.target.clone(), call.title(), call.is_preview()))) {
            telling.push((jid, job));
        } else if call.is_some() {
            state_runs.push((jid, job));
        } else {
            others.push((jid, job));
        }
    }
    jobs.extend(telling.into_iter().chain(state_runs).chain(others));
    jobs.split_off(most)
}
