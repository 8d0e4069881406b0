//! Goes on from the bus, and fills each gap in it from the job cache.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};

use super::archive::{Archive, CollectError};
use super::events::RecentJobs;
use super::queue::EventQueue;
use super::reading::{Collected, ReadLimit};
use crate::history::{CachedJob, Clocks, ReadProgress, ReadingNotes};
use crate::master::{Error, backoff};
use crate::salt::{Event, MinionId};

/// How often a collector notes that it is still watching, and tries again after an error.
const HEARTBEAT: Duration = Duration::from_secs(30);
/// The master writes a job to its cache just after the event that we may have missed.
const CACHE_LAG: Duration = Duration::from_millis(250);
/// Over salt-api the grains take a runner.
const REMOTE_FACTS_EVERY: Duration = Duration::from_mins(30);
/// Only a pass over the job cache forgets the jobs that have left it.
const LONGEST_WITHOUT_PASS: Duration = Duration::from_hours(24);

#[derive(Debug)]
pub enum FollowNews {
    /// So many of so many jobs have been read from the job cache.
    Reading(usize, usize),
    CaughtUp(Collected),
    Recorded,
    /// The bus was lost, or the jobs could not be read or stored. It will be tried again.
    Problem(String),
    /// The same of one member of a fleet, while the others go on.
    MemberProblem(String),
}

struct Follower<'a> {
    archive: &'a Archive,
    queue: &'a EventQueue,
    limit: &'a ReadLimit,
    jobs: RecentJobs,
    /// Since then we have had every event. None while the history lacks some that the job cache may have.
    in_step_since: Option<Timestamp>,
    /// When the events before the latest were taken.
    last_taken: Option<Timestamp>,
    has_cache: bool,
    caught_up: Instant,
    pruned: Instant,
    facts_read: Instant,
    unread_facts: BTreeSet<MinionId>,
}

impl Archive {
    pub fn master_name(&self) -> &str {
        self.master.members().map_or(&self.master.info().name, |members| &members.fleet_info().name)
    }

    /// False where listing the keys takes a wheel call, which is a job on the master.
    pub async fn has_key_files(&self) -> bool {
        self.master.has_key_files().await
    }

    pub(super) async fn follow_bus(
        &self,
        queue: &EventQueue,
        limit: &ReadLimit,
        report: &(impl Fn(FollowNews) + Sync),
    ) -> CollectError {
        tokio::select! {
            error = self.follow_own(queue, limit, report) => error,
            error = self.read_bus(queue, report) => error.into(),
            () = self.answer_handshakes(queue), if *limit == ReadLimit::Everything => CollectError::Closed,
        }
    }

    pub(super) async fn follow_own(
        &self,
        queue: &EventQueue,
        limit: &ReadLimit,
        report: &(impl Fn(FollowNews) + Sync),
    ) -> CollectError {
        let mut follower = Follower::new(self, queue, limit);
        if *limit == ReadLimit::Everything {
            let _ = timeout(HEARTBEAT, queue.filled()).await;
        }
        loop {
            self.burst.over().await;
            match follower.take(report).await {
                Ok(()) if *limit == ReadLimit::Everything => drop(timeout(HEARTBEAT, queue.filled()).await),
                Ok(()) => queue.filled().await,
                Err(error) => {
                    follower.in_step_since = None;
                    queue.finish(false);
                    if error.is_lasting() {
                        return error;
                    }
                    report(FollowNews::Problem(error.to_string()));
                    sleep(if matches!(error, CollectError::Master(_)) { backoff(u32::MAX) } else { HEARTBEAT }).await;
                }
            }
        }
    }

    pub(super) async fn record_own(&self, queue: &EventQueue) -> Result<(), CollectError> {
        let backlog = queue.take();
        if backlog.events.is_empty() {
            return Ok(());
        }
        let mut records = RecentJobs::default().read(self, backlog.events).await.records;
        // A minion whose return is not among these may still have answered.
        for record in &mut records {
            record.job.minions.clear();
        }
        let last_reading = self.with_database(|database| database.last_reading_time()).await?;
        self.record(records, Clocks { last_reading, ..Clocks::default() }).await.map(drop)
    }

    async fn read_bus(&self, queue: &EventQueue, report: &impl Fn(FollowNews)) -> Error {
        let mut failures = 0;
        let mut is_reported = false;
        loop {
            let opened = Instant::now();
            let error = match self.master.subscribe().await {
                Ok(mut bus) => {
                    is_reported = false;
                    queue.set_open(true);
                    loop {
                        // The master's buffer for us has no limit, so it is not left to hold the events for long.
                        let _ = timeout(Duration::from_secs(2), queue.has_room()).await;
                        match bus.next().await {
                            Ok(items) => {
                                let came = self.now();
                                self.secrets.learn_for_events(&items).await;
                                queue.offer(&items, came);
                            }
                            Err(error) => break error,
                        }
                    }
                }
                Err(error @ Error::NeedsLogin(_)) => return error,
                Err(error) => error,
            };
            queue.set_open(false);
            if !std::mem::replace(&mut is_reported, true) {
                report(FollowNews::Problem(error.to_string()));
            }
            failures = if opened.elapsed() > HEARTBEAT { 0 } else { failures + 1 };
            sleep(backoff(failures)).await;
        }
    }
}

impl<'a> Follower<'a> {
    fn new(archive: &'a Archive, queue: &'a EventQueue, limit: &'a ReadLimit) -> Self {
        Self {
            archive,
            queue,
            limit,
            jobs: RecentJobs::default(),
            in_step_since: None,
            last_taken: None,
            has_cache: true,
            caught_up: Instant::now(),
            pruned: Instant::now(),
            facts_read: Instant::now(),
            unread_facts: BTreeSet::new(),
        }
    }

    async fn take(&mut self, report: &(impl Fn(FollowNews) + Sync)) -> Result<(), CollectError> {
        let archive = self.archive;
        let backlog = self.queue.take();
        let is_open = self.queue.is_open();
        let taken = archive.now();
        let mut collected = None;
        let is_pass_due = self.has_cache && self.caught_up.elapsed() >= LONGEST_WITHOUT_PASS;
        if backlog.has_gap || self.in_step_since.is_none() || is_pass_due {
            self.queue.finish(false);
            sleep(CACHE_LAG).await;
            let found = archive.catch_up_own(self.limit, |done, all| report(FollowNews::Reading(done, all))).await?;
            self.has_cache = !found.has_no_cache;
            self.caught_up = Instant::now();
            self.in_step_since = is_open.then_some(taken);
            collected = Some(found);
        }
        let has_news = !backlog.events.is_empty() && self.record(backlog.events).await?;
        if let Some(since) = self.in_step_since {
            archive.with_database(move |database| database.cover(since.min(taken)..taken)).await?;
        }
        self.last_taken = Some(taken);
        self.queue.finish(self.in_step_since.is_some());
        match collected {
            Some(collected) => report(FollowNews::CaughtUp(collected)),
            None if has_news => report(FollowNews::Recorded),
            None => {}
        }
        if self.pruned.elapsed() >= HEARTBEAT {
            self.pruned = Instant::now();
            archive.prune().await?;
        }
        Ok(())
    }

    /// Tells whether any was worth storing. A runner that only reads is not, and answering from the history can start one.
    async fn record(&mut self, events: Vec<Event>) -> Result<bool, CollectError> {
        let archive = self.archive;
        let digest = self.jobs.read(archive, events).await;
        let has_news = !(digest.records.is_empty() && digest.started.is_empty() && digest.refreshed.is_empty());
        // The facts come first, so that a failure is never seen without the change that led to it.
        self.unread_facts.extend(digest.refreshed);
        let has_start = !digest.started.is_empty();
        self.unread_facts.extend(digest.started.iter().map(|(minion, _)| minion.clone()));
        if archive.is_on_master() || self.facts_read.elapsed() >= REMOTE_FACTS_EVERY {
            self.facts_read = Instant::now();
            archive.record_machines(Vec::from_iter(std::mem::take(&mut self.unread_facts))).await?;
        }
        archive.record(digest.records, Clocks { last_reading: self.last_taken, ..Clocks::default() }).await?;
        let mut notes = ReadingNotes::default();
        if self.has_cache {
            for (jid, time) in &digest.finished {
                notes.met.push((archive.master.job_key(jid), CachedJob { time: *time, progress: ReadProgress::Final }));
            }
        }
        if has_start || !notes.is_empty() {
            let note = move |database: &mut crate::history::Database| {
                database.record_starts(&digest.started)?;
                database.note_reading(&notes)
            };
            archive.with_database(note).await?;
        }
        Ok(has_news)
    }
}
