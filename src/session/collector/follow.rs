//! Goes on from the bus, and fills each gap in it from the job cache.

use std::fs::File;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};

use super::archive::{Archive, CollectError};
use super::catch_up::{Collected, Effort};
use super::events::RecentJobs;
use super::tap::{Backlog, Tap};
use crate::master::Error;
use crate::salt::{Event, MinionId};
use crate::session::backoff::backoff;
use crate::store::private;

/// How often a collector notes that it is still watching, and tries again after an error.
const HEARTBEAT: Duration = Duration::from_secs(30);
/// The master writes a job to its cache just after the event that we may have missed.
const CACHE_LAG: Duration = Duration::from_millis(250);
/// Over salt-api the grains take a runner.
const REMOTE_FACTS_EVERY: Duration = Duration::from_mins(30);
/// A collector locks this file for as long as the history has every job that the bus has carried.
const LOCK_FILE: &str = "collector.lock";

#[derive(Debug)]
pub enum FollowNews {
    /// Events were missed, and the job cache is about to be read for them.
    Behind,
    /// So many of so many jobs have been read from the job cache.
    Reading(usize, usize),
    CaughtUp(Collected),
    Recorded,
    /// The bus was lost, or cannot be reached.
    BusLost(String),
    /// It will be tried again.
    Trouble(String),
}

struct Follower<'a> {
    archive: &'a Archive,
    effort: Effort,
    jobs: RecentJobs,
    /// Since then we have had every event. None while the history lacks some that the job cache may have.
    in_step_since: Option<Timestamp>,
    lock: Option<File>,
    pruned: Instant,
    facts_read: Instant,
    unread_facts: std::collections::BTreeSet<MinionId>,
}

impl Archive {
    /// Reads the bus itself, until the history cannot be used any more.
    pub async fn collect_for_ever(&self, report: impl Fn(FollowNews) + Sync) -> CollectError {
        let tap = Tap::default();
        tokio::select! {
            error = self.follow(&tap, Effort::Everything, &report) => error,
            error = self.read_bus(&tap, &report) => error.into(),
        }
    }

    /// Records what `tap` is offered. With less than the whole effort it is a guest in the console, and does nothing
    /// while the bus is quiet.
    pub async fn follow(&self, tap: &Tap, effort: Effort, report: &(impl Fn(FollowNews) + Sync)) -> CollectError {
        let mut follower = Follower {
            archive: self,
            effort: effort.clone(),
            jobs: RecentJobs::default(),
            in_step_since: None,
            lock: None,
            pruned: Instant::now(),
            facts_read: Instant::now(),
            unread_facts: Default::default(),
        };
        loop {
            match effort {
                Effort::Everything => drop(timeout(HEARTBEAT, tap.filled()).await),
                _ => tap.filled().await,
            }
            self.rush.over().await;
            match follower.take(tap.take(), report).await {
                Ok(()) => {}
                Err(error) if error.is_lasting() => return error,
                Err(error) => {
                    (follower.in_step_since, follower.lock) = (None, None);
                    report(FollowNews::Trouble(error.to_string()));
                    sleep(if matches!(error, CollectError::Master(_)) { backoff(u32::MAX) } else { HEARTBEAT }).await;
                }
            }
        }
    }

    async fn read_bus(&self, tap: &Tap, report: &impl Fn(FollowNews)) -> Error {
        let (mut failures, mut is_reported) = (0, false);
        loop {
            let opened = Instant::now();
            let error = match self.master.subscribe().await {
                Ok(mut bus) => {
                    is_reported = false;
                    tap.set_open(true);
                    loop {
                        // The master's buffer for us has no limit, so it is not left to hold the events for long.
                        let _ = timeout(Duration::from_secs(2), tap.has_room()).await;
                        match bus.next().await {
                            Ok(items) => {
                                self.secrets.learn_for_events(&items).await;
                                tap.offer(&items);
                            }
                            Err(error) => break error,
                        }
                    }
                }
                Err(error @ Error::NeedsLogin(_)) => return error,
                Err(error) => error,
            };
            tap.set_open(false);
            if !std::mem::replace(&mut is_reported, true) {
                report(FollowNews::BusLost(error.to_string()));
            }
            failures = if opened.elapsed() > HEARTBEAT { 0 } else { failures + 1 };
            sleep(backoff(failures)).await;
        }
    }

    /// Whether a collector is keeping the history whole at this moment.
    pub(super) async fn has_collector(&self) -> Result<bool, CollectError> {
        let path = self.dir.join(LOCK_FILE);
        self.with_database(move |database| {
            let is_locked = File::open(path).is_ok_and(|file| file.try_lock_shared().is_err());
            // A collector that is frozen still holds its lock.
            let is_awake = database.coverage()?.end().is_some_and(|end| Timestamp::now() < end + 2 * HEARTBEAT);
            Ok::<_, CollectError>(is_locked && is_awake)
        })
        .await
    }
}

impl Follower<'_> {
    async fn take(
        &mut self,
        (backlog, taken): (Backlog, Timestamp),
        report: &(impl Fn(FollowNews) + Sync),
    ) -> Result<(), CollectError> {
        let archive = self.archive;
        if backlog.has_gap || self.in_step_since.is_none() {
            (self.in_step_since, self.lock) = (None, None);
            report(FollowNews::Behind);
            sleep(CACHE_LAG).await;
            let collected =
                archive.catch_up(self.effort.clone(), |done, all| report(FollowNews::Reading(done, all))).await?;
            self.in_step_since = backlog.is_open.then_some(taken);
            report(FollowNews::CaughtUp(collected));
        }
        let has_events = !backlog.events.is_empty();
        if has_events {
            self.record(backlog.events).await?;
        }
        if let Some(since) = self.in_step_since {
            archive.with_database(move |database| database.cover(since..taken)).await?;
            if self.effort == Effort::Everything && self.lock.is_none() {
                self.lock = private::open_append(&archive.dir.join(LOCK_FILE)).ok().filter(|it| it.try_lock().is_ok());
            }
        }
        if self.pruned.elapsed() >= HEARTBEAT {
            self.pruned = Instant::now();
            archive.prune().await?;
        }
        if has_events {
            report(FollowNews::Recorded);
        }
        Ok(())
    }

    async fn record(&mut self, events: Vec<Event>) -> Result<(), CollectError> {
        let archive = self.archive;
        let digest = self.jobs.read(archive, events).await;
        let is_remote = !archive.master.info().config.value().is_map();
        // The facts come first, so that a failure is never seen without the change that led to it.
        self.unread_facts.extend(digest.refreshed);
        if !is_remote || self.facts_read.elapsed() >= REMOTE_FACTS_EVERY {
            self.facts_read = Instant::now();
            archive.record_facts(&Vec::from_iter(std::mem::take(&mut self.unread_facts))).await?;
        }
        archive.record(digest.records).await?;
        if !digest.started.is_empty() {
            archive.with_database(move |database| database.record_signs_of_life(&digest.started)).await?;
        }
        if is_remote && !digest.finished.is_empty() {
            archive.with_database(move |database| database.mark_read(&digest.finished)).await?;
        }
        Ok(())
    }
}
