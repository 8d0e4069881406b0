//! One pass over the job cache, whether that is read as files or through runners.
//!
//! A job counts as read only after its returns are stored, so a pass can be repeated or cut off anywhere.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashSet;
use jiff::Timestamp;

use super::archive::{Archive, CollectError};
use crate::engine::elapsed;
use crate::history::{AbsentMember, Clocks, LastReading, ReadingNotes, UnreadJob, UnreadReason, is_kept, runs_states};
use crate::master::JobKey;
use crate::salt::{Jid, Job, JobRecord, MinionId, Return};

/// Each read through a runner is a process on the master.
const USUAL_RUNNERS: usize = 300;
const BATCH_BYTES: usize = 2 << 20;
const BATCH_JOBS: usize = 256;
/// A file's date comes from a coarser clock than a job id does.
const DATE_GRAIN: Duration = Duration::from_millis(20);
/// The master removes its expired jobs every minute, unless it is busy.
const LONGEST_CLEANING: Duration = Duration::from_mins(10);
/// Leaves a gap between two stretches, however short.
const TICK: Duration = Duration::from_micros(1);

/// How much may be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ReadLimit {
    Everything,
    /// All of the master's files, but through runners at most this many jobs.
    Runners(usize),
    /// As `Runners`, for somebody who watches the status fill: the newest run of each target is read first. The older
    /// runs then come too late to tell how long their states usually take.
    NewestFirst(usize),
    /// The newest jobs in the master's files, and nothing through runners. Of a large job, only these minions' returns.
    RecentOnly(Arc<BTreeSet<MinionId>>),
}

impl ReadLimit {
    pub const USUAL: Self = Self::Runners(USUAL_RUNNERS);
    pub const CONSOLE: Self = Self::NewestFirst(USUAL_RUNNERS);
}

#[derive(Debug, Clone, Default)]
pub struct Collected {
    pub jobs: usize,
    /// The returns that were new.
    pub returns: usize,
    /// Minions' runs that came from the summaries of an earlier release.
    pub imported: usize,
    /// Jobs that the limit did not allow for.
    pub left: usize,
    /// Those of them that are known to have run states.
    pub state_runs_left: usize,
    /// Jobs that the master could not give, with the reason.
    pub unreadable: Vec<(String, String)>,
    /// The master has `job_cache: False`.
    pub has_no_cache: bool,
    /// Every job until then is stored or known to be unread. None where we cannot tell.
    pub read_until: Option<Timestamp>,
    /// The members of a fleet that could not be read.
    pub absent: Vec<AbsentMember>,
    /// The accepted minions, if the pass listed them.
    pub accepted: Option<Vec<MinionId>>,
}

impl Collected {
    /// Counts in a member's pass.
    pub(super) fn add(&mut self, pass: Self) {
        self.jobs += pass.jobs;
        self.returns += pass.returns;
        self.imported += pass.imported;
        self.left += pass.left;
        self.state_runs_left += pass.state_runs_left;
        self.unreadable.extend(pass.unreadable);
    }
}

pub(super) struct Reading<'a> {
    pub archive: &'a Archive,
    pub limit: &'a ReadLimit,
    pub last: Arc<LastReading>,
    pub began: Timestamp,
    pub clocks: Clocks,
    /// A collector has had every event, so nothing can have left the job cache unseen.
    pub has_collector: bool,
    /// With this pass done, we have every job since then. None until the job cache has been listed.
    pub whole_since: Option<Timestamp>,
    pub collected: Collected,
    pub notes: ReadingNotes,
    /// The minions that ran states, and so may have new grains or pillar.
    pub active: BTreeSet<MinionId>,
    /// The job folders that are still to be read, newest first, until they have been searched for changed passwords.
    pub newer_folders: Vec<PathBuf>,
    records: Vec<JobRecord>,
    bytes: usize,
}

impl<'a> Reading<'a> {
    pub fn new(archive: &'a Archive, limit: &'a ReadLimit, last: LastReading, has_collector: bool) -> Self {
        let began = archive.now();
        // The last pass may have had a slow clock, and was no earlier than the jobs that it met.
        let last_reading = last.time.max(last.jobs.values().map(|job| job.time).max());
        Self {
            archive,
            limit,
            began,
            clocks: Clocks { now: began, last_reading, newest_written: None },
            last: Arc::new(last),
            has_collector,
            whole_since: None,
            collected: Collected::default(),
            notes: ReadingNotes::default(),
            active: BTreeSet::new(),
            newer_folders: Vec::new(),
            records: Vec::new(),
            bytes: 0,
        }
    }

    /// Finds out whether jobs can have left the job cache unseen since the last pass. `listed` is all that it holds,
    /// and `new` has the earliest time and the last date of each job that we have not met.
    pub async fn check_continuity(
        &mut self,
        listed: &HashSet<JobKey>,
        new: &[(Timestamp, Timestamp)],
    ) -> Result<(), CollectError> {
        let still_there = self.last.jobs.iter().filter(|(key, _)| listed.contains(key));
        let oldest = new.iter().map(|(began, _)| *began).chain(still_there.map(|(_, job)| job.time)).min();
        let oldest = oldest.unwrap_or(self.began).min(self.began) - DATE_GRAIN;
        if self.has_collector || self.is_continuous(listed) {
            self.whole_since =
                Some(self.last.time.and(self.last.covered_until).map_or(oldest, |end| end.min(self.began)));
            return Ok(());
        }
        let last = self.clocks.last_reading;
        // A return to an old job makes its folder anew, so only an id from after our last pass dates the loss.
        let after_loss = |&(began, written): &(Timestamp, Timestamp)| {
            if Some(began) > last { began } else { written }
        };
        let since = new.iter().map(after_loss).filter(|time| Some(*time) > last).min();
        let since = since.unwrap_or(self.began).min(self.began) - DATE_GRAIN;
        let since = last.map_or(since, |last| since.max(last + TICK));
        self.whole_since = Some(since.min(self.began - TICK));
        // This goes first: once a new job is noted as met, nothing shows the loss any more.
        self.note_unread(&format!("before {since}"), None, since, UnreadReason::Vanished);
        self.store().await
    }

    /// Salt removes the oldest jobs first, so nothing newer than the newest job that we met has gone while that is there.
    fn is_continuous(&self, listed: &HashSet<JobKey>) -> bool {
        let keep = self.archive.master.keeps_jobs_for();
        let last = self.last.time.unwrap_or(self.began);
        let last_reading_is_recent = elapsed(last, self.began) < keep;
        let Some((key, newest)) = self.last.jobs.iter().max_by_key(|(_, job)| job.time) else {
            return last_reading_is_recent;
        };
        // If it was long past its time when we last saw it, its time says nothing: our clock is not the master's.
        let has_just_expired = elapsed(newest.time, self.began) >= keep
            && elapsed(newest.time, last) < keep.saturating_add(LONGEST_CLEANING);
        listed.contains(key) || has_just_expired && last_reading_is_recent
    }

    pub fn note_unread(&mut self, job: &str, minion: Option<&MinionId>, time: Timestamp, why: UnreadReason) {
        self.notes.unread.push(UnreadJob { job: job.to_owned(), minion: minion.cloned(), time, why });
    }

    /// The job's `minions` are those that it still waits for.
    pub async fn add(&mut self, job: Job, returns: Vec<Return>) -> Result<(), CollectError> {
        self.archive.burst.over().await;
        if let (Some(jid), true) = (&job.jid, job.call.as_ref().is_some_and(is_kept)) {
            if !returns.is_empty() && !matches!(self.limit, ReadLimit::RecentOnly(_)) {
                self.archive.secrets.learn_fleet().await;
            }
            // A pillar that was read when this pass began need not be read again for each older job.
            let as_of = Jid::at(self.began);
            self.archive.secrets.learn_for_returns(jid.max(&as_of), &returns).await;
        }
        if job.call.as_ref().is_some_and(runs_states) {
            self.active.extend(returns.iter().map(|answer| answer.minion.clone()));
        }
        self.bytes += returns.iter().map(|answer| answer.value.bytes().len() + 100).sum::<usize>();
        self.records.push(JobRecord { job, returns });
        if self.bytes >= BATCH_BYTES || self.records.len() >= BATCH_JOBS {
            self.store().await?;
        }
        Ok(())
    }

    pub async fn store(&mut self) -> Result<(), CollectError> {
        let records = std::mem::take(&mut self.records);
        let notes = std::mem::take(&mut self.notes);
        self.bytes = 0;
        if !records.is_empty() {
            self.collected.returns += self.archive.record(records, self.clocks).await?;
        }
        if !notes.is_empty() {
            self.archive.with_database(move |database| database.note_reading(&notes)).await?;
        }
        Ok(())
    }
}
