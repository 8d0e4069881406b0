//! Copies into the history what the job cache holds and the history lacks.
//!
//! A stretch of time counts as seen only once all its jobs are stored, so this can be repeated or cut off anywhere.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use jiff::Timestamp;

use super::archive::{Archive, COLLECTED, CollectError};
use crate::history::{Coverage, is_kept};
use crate::master::{Error, PartialJob};
use crate::salt::{Call, Jid, Job, JobRecord, MinionId, Return};
use crate::store::{private, summaries};

const READS_AT_ONCE: usize = 4;
const RETURNS_PER_READ: usize = 32;
const BATCH_BYTES: usize = 2 << 20;
const BATCH_JOBS: usize = 256;
/// The master makes a minion's folder a moment before it writes the return into it.
const FOLDER_SETTLES: Duration = Duration::from_secs(2);
/// A runner does not say when a job last got a return, so a job that lacks some is read again for this long.
const JOB_SETTLES: Duration = Duration::from_hours(1);
const FIRST_LISTING: usize = 2000;
/// Each read through a runner is a process on the master.
const MOST_RUNNER_READS: usize = 300;
const MOST_GLANCED_AT: usize = 500;
/// A job with more returns than this is large.
const MOST_RETURNS_GLANCED_AT: usize = 500;

/// How much may be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effort {
    Everything,
    /// All of the master's files, but through runners only the newest jobs.
    Considerate,
    /// The newest jobs in the master's files, and nothing through runners. Of a large job, only these minions' returns.
    Glance(Arc<BTreeSet<MinionId>>),
}

#[derive(Debug, Clone, Default)]
pub struct Collected {
    pub jobs: usize,
    /// The returns that were new.
    pub returns: usize,
    /// Minions' runs that came from the summaries of an earlier release.
    pub imported: usize,
    /// Jobs that the effort did not allow for.
    pub left: usize,
    /// Jobs that the master could not give, with the reason.
    pub unreadable: Vec<(Jid, String)>,
    /// The master has `job_cache: False`.
    pub has_no_cache: bool,
}

/// The jobs to read, each with its place in the coverage.
struct ReadingList {
    jobs: Vec<(Jid, Timestamp)>,
    /// With these read, we have every job since then. None for an empty job cache.
    whole_since: Option<Timestamp>,
    left: usize,
    by_runner: bool,
}

#[derive(Default)]
struct JobBatch {
    records: Vec<JobRecord>,
    bytes: usize,
    finished: Vec<Jid>,
}

impl Archive {
    /// `progress` is told how many of how many jobs have been read.
    pub async fn catch_up(
        &self,
        effort: Effort,
        mut progress: impl FnMut(usize, usize),
    ) -> Result<Collected, CollectError> {
        let coverage = self.with_database(|database| database.coverage()).await?;
        let [has_cache, external] = self.master.info().config.value().pick(["job_cache", "ext_job_cache"]);
        let has_no_cache = has_cache.as_bool() == Some(false) && !external.is_truthy();
        let began = Timestamp::now();
        let mut list = match has_no_cache {
            true => ReadingList { jobs: Vec::new(), whole_since: None, left: 0, by_runner: false },
            false => self.reading_list(&coverage, &effort).await?,
        };
        self.rush.allow_waiting(!has_no_cache && !list.by_runner);
        // In this order each run is added to its minion's standing, which is otherwise added up anew.
        list.jobs.sort_unstable();
        let mut collected = Collected { jobs: list.jobs.len(), left: list.left, has_no_cache, ..Collected::default() };
        let (mut batch, mut holes, mut active) = (JobBatch::default(), Vec::new(), BTreeSet::new());
        let master = self.master.clone();
        let read = move |(jid, time): (Jid, Timestamp)| {
            let master = master.clone();
            async move { (master.job_in_part(&jid, &[], RETURNS_PER_READ).await, jid, time) }
        };
        let mut reads = futures_util::stream::iter(list.jobs).map(read).buffered(READS_AT_ONCE).enumerate();
        while let Some((done, (part, jid, time))) = reads.next().await {
            progress(done, collected.jobs);
            match part {
                Ok(Some(mut part)) => {
                    if let Effort::Glance(wanted) = &effort
                        && part.1.len() > MOST_RETURNS_GLANCED_AT
                    {
                        // The others must not count as silent, nor the job as seen.
                        part.0.job.minions.clear();
                        part.1.retain(|minion| wanted.contains(minion));
                        holes.push(time);
                    }
                    if list.by_runner && is_finished(&part.0, time, began) {
                        batch.finished.push(jid.clone());
                    }
                    let job = CachedJob { jid, part, secrets_as_of: Jid::at(began) };
                    collected.returns += self.add_job(job, &mut batch, &mut active).await?;
                }
                Ok(None) => {}
                Err(Error::Unavailable(why)) => {
                    holes.push(time);
                    collected.unreadable.push((jid, why));
                }
                Err(error) => return Err(self.store(&mut batch).await.err().unwrap_or(error.into())),
            }
        }
        collected.returns += self.store(&mut batch).await?;
        if effort == Effort::Everything {
            active.extend(self.master.keys().await.map(|keys| keys.accepted).unwrap_or_default());
        }
        self.record_facts(&Vec::from_iter(active)).await?;
        if let Some(since) = list.whole_since {
            self.cover_around(since, began, holes).await?;
        }
        if !matches!(effort, Effort::Glance(_)) {
            if list.left == 0 {
                collected.imported = self.import_summaries().await?;
            }
            self.prune().await?;
        }
        if effort == Effort::Everything {
            let _ = private::open_append(&self.dir.join(COLLECTED));
        }
        Ok(collected)
    }

    async fn reading_list(&self, coverage: &Coverage, effort: &Effort) -> Result<ReadingList, CollectError> {
        let seen = coverage.clone();
        let most = if matches!(effort, Effort::Glance(_)) { MOST_GLANCED_AT } else { usize::MAX };
        match self.master.jobs_written(move |time| !seen.holds(time, FOLDER_SETTLES), most).await? {
            Some(found) => {
                Ok(ReadingList { jobs: found.jobs, whole_since: found.whole_since, left: found.left, by_runner: false })
            }
            None if matches!(effort, Effort::Glance(_)) => {
                Ok(ReadingList { jobs: Vec::new(), whole_since: None, left: 0, by_runner: true })
            }
            None => self.list_by_runner(coverage, effort).await,
        }
    }

    async fn list_by_runner(&self, coverage: &Coverage, effort: &Effort) -> Result<ReadingList, CollectError> {
        let oldest = Timestamp::now().saturating_sub(self.setup.config.history.keep).unwrap_or_default();
        let time_of = |job: &Job| job.jid.as_ref().and_then(Jid::time).unwrap_or_default();
        let is_settled = |job: &Job| time_of(job) < oldest || coverage.holds(time_of(job), JOB_SETTLES);
        let mut most = FIRST_LISTING;
        let listed = loop {
            let listed = self.master.jobs(most).await?;
            // An older gap may lie beyond the jobs that are settled.
            let has_no_gap = coverage.0.len() == 1 && listed.last().is_some_and(is_settled);
            if listed.len() < most || has_no_gap || *effort != Effort::Everything {
                break listed;
            }
            most *= 8;
        };
        let read = self.with_database(|database| database.jobs_read()).await?;
        let is_wanted = |job: &Job| !is_settled(job) && job.jid.as_ref().is_some_and(|jid| !read.contains(jid));
        let mut chosen: Vec<bool> = listed.iter().map(is_wanted).collect();
        let wanted = chosen.iter().filter(|wanted| **wanted).count();
        if *effort != Effort::Everything && wanted > MOST_RUNNER_READS {
            // The newest state run for each target says the most about the fleet.
            let mut kinds = HashSet::new();
            let is_newest_of_kind = |job: &Job| {
                let call = job.call.as_ref().filter(|call| call.runs_states());
                call.is_some_and(|call| kinds.insert((job.target.clone(), call.title(), call.is_preview())))
            };
            let mut ranked: Vec<(bool, usize)> = listed.iter().map(is_newest_of_kind).zip(0..).collect();
            ranked.retain(|(_, at)| chosen[*at]);
            ranked.sort_by_key(|(is_first, _)| !is_first);
            ranked[MOST_RUNNER_READS..].iter().for_each(|(_, at)| chosen[*at] = false);
        }
        let whole = listed.iter().zip(&chosen).take_while(|(job, chosen)| **chosen || !is_wanted(job));
        let whole_since = whole.last().map(|(job, _)| time_of(job).max(oldest));
        let jobs = listed.iter().zip(&chosen).filter(|(_, chosen)| **chosen);
        let jobs: Vec<_> = jobs.filter_map(|(job, _)| Some((job.jid.clone()?, time_of(job)))).collect();
        Ok(ReadingList { left: wanted - jobs.len(), jobs, whole_since, by_runner: true })
    }

    /// Tells how many returns were new, of those that it had to store to make room.
    async fn add_job(
        &self,
        CachedJob { jid, part: (JobRecord { mut job, mut returns }, unread), secrets_as_of }: CachedJob,
        batch: &mut JobBatch,
        active: &mut BTreeSet<MinionId>,
    ) -> Result<usize, CollectError> {
        let is_kept = job.call.as_ref().is_some_and(is_kept);
        let mut unread = unread;
        if !is_kept {
            // That a minion answered is all that we keep of such a job.
            returns.extend(unread.drain(..).map(|minion| Return::new(minion, Default::default())));
        } else if let Some(time) = jid.time().filter(|_| !unread.is_empty()) {
            unread = self.with_database(move |database| database.lacking(unread, time)).await?;
        }
        let (mut added, mut rest) = (0, unread.chunks(RETURNS_PER_READ));
        loop {
            self.rush.over().await;
            if is_kept {
                self.secrets.learn_for_returns((&jid).max(&secrets_as_of), &returns).await;
            }
            if job.call.as_ref().is_some_and(Call::runs_states) {
                active.extend(returns.iter().map(|answer| answer.minion.clone()));
            }
            batch.bytes += returns.iter().map(|answer| answer.value.bytes().len() + 100).sum::<usize>();
            batch.records.push(JobRecord { job: job.clone(), returns });
            if batch.bytes >= BATCH_BYTES || batch.records.len() >= BATCH_JOBS {
                added += self.store(batch).await?;
            }
            let Some(minions) = rest.next() else { return Ok(added) };
            returns = self.master.job_returns(&jid, minions.to_vec()).await?;
            job.minions.clear();
        }
    }

    async fn store(&self, batch: &mut JobBatch) -> Result<usize, CollectError> {
        let JobBatch { records, finished, .. } = std::mem::take(batch);
        let added = if records.is_empty() { 0 } else { self.record(records).await? };
        if !finished.is_empty() {
            self.with_database(move |database| database.mark_read(&finished)).await?;
        }
        Ok(added)
    }

    /// Each job that could not be read leaves a gap of a second on either side.
    async fn cover_around(
        &self,
        from: Timestamp,
        to: Timestamp,
        mut holes: Vec<Timestamp>,
    ) -> Result<(), CollectError> {
        const SECOND: Duration = Duration::from_secs(1);
        holes.sort_unstable();
        self.with_database(move |database| {
            let starts = [from].into_iter().chain(holes.iter().map(|hole| *hole + SECOND));
            let ends = holes.iter().map(|hole| *hole - SECOND).chain([to]);
            starts.zip(ends).filter(|(start, end)| start < end).try_for_each(|(start, end)| database.cover(start..end))
        })
        .await
    }

    async fn import_summaries(&self) -> Result<usize, CollectError> {
        let (dir, keep) = (self.dir.join("runs"), self.setup.config.history.keep);
        self.with_database(move |database| {
            // The files' names tell whether any is worth opening.
            let (coverage, read) = (database.coverage()?, database.jobs_read()?);
            let oldest = Timestamp::now().saturating_sub(keep).unwrap_or_default();
            let is_unseen = |time| time >= oldest && !coverage.holds(time, Duration::ZERO);
            let files = std::fs::read_dir(&dir).into_iter().flatten().flatten();
            let jids = files.filter_map(|file| Jid::parse(file.path().file_stem()?.to_str()?));
            let new: Vec<Jid> = jids.filter(|jid| jid.time().is_some_and(is_unseen) && !read.contains(jid)).collect();
            if new.is_empty() {
                return Ok(0);
            }
            let imported = database.import(&summaries::load(&dir).0, oldest)?;
            database.mark_read(&new).map(|()| imported)
        })
        .await
    }
}

struct CachedJob {
    jid: Jid,
    part: PartialJob,
    /// A pillar that was read when this began need not be read again for each older job.
    secrets_as_of: Jid,
}

fn is_finished(record: &JobRecord, time: Timestamp, now: Timestamp) -> bool {
    let patience = if record.job.call.as_ref().is_some_and(is_kept) { JOB_SETTLES } else { Duration::from_mins(1) };
    record.returns.len() >= record.job.minions.len().max(1) || time + patience < now
}
