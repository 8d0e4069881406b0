//! Copies into the history what it lacks: the job cache's jobs, the journals' health checks, and changes of machines.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use super::archive::{Archive, COLLECTED, CollectError};
use super::reading::{Collected, ReadLimit, Reading};
use crate::engine::journal::Check;
use crate::history::{Database, HistoryError};
use crate::salt::secrets::Masker;
use crate::salt::{Call, MinionId};
use crate::store::{journal, private, summaries};

/// The health checks of some rollouts, each with its call.
type ReadChecks = Vec<(Call, Vec<Check>)>;

impl Archive {
    pub(super) async fn catch_up_own(
        &self,
        limit: &ReadLimit,
        mut progress: impl FnMut(usize, usize),
    ) -> Result<Collected, CollectError> {
        let has_collector = self.collector_is_in_step().await;
        let last = self.with_database(|database| database.last_reading()).await?;
        let mut reading = Reading::new(self, limit, last, has_collector);
        let outcome = self.read_job_cache(&mut reading, &mut progress).await;
        reading.store().await?;
        outcome?;
        let Reading { began, clocks, whole_since, mut collected, active, .. } = reading;
        let is_whole_pass = !matches!(limit, ReadLimit::RecentOnly(_));
        if is_whole_pass {
            collected.accepted = self.accepted().await.ok();
            self.record_all_machines(self.accepted_or_known(collected.accepted.clone()).await?).await?;
        } else {
            self.record_facts(&Vec::from_iter(active)).await?;
        }
        let dir = self.dir.clone();
        let masker = self.setup.masker.clone();
        let is_all_read = is_whole_pass && collected.left == 0;
        let finish = move |database: &mut Database| {
            import_checks(database, &dir.join("rollouts"), began, &masker)?;
            if let (Some(since), true) = (whole_since, is_whole_pass) {
                database.cover(since..began)?;
                database.date_unread_no_later_than(began.max(clocks.newest_written.unwrap_or_default()))?;
            }
            if is_all_read { import_summaries(database, &dir.join("runs")) } else { Ok(0) }
        };
        collected.imported = self.with_database(finish).await?;
        if is_whole_pass {
            collected.read_until = (has_collector || whole_since.is_some()).then_some(began);
        }
        self.tidy_up(limit).await?;
        Ok(collected)
    }

    /// What follows each pass.
    pub(super) async fn tidy_up(&self, limit: &ReadLimit) -> Result<(), CollectError> {
        if !matches!(limit, ReadLimit::RecentOnly(_)) {
            self.prune().await?;
        }
        if *limit == ReadLimit::Everything {
            let _ = private::open_append(&self.dir.join(COLLECTED));
        }
        Ok(())
    }

    async fn read_job_cache(
        &self,
        reading: &mut Reading<'_>,
        progress: &mut impl FnMut(usize, usize),
    ) -> Result<(), CollectError> {
        let [has_cache, external] = self.master.info().config.value().pick(["job_cache", "ext_job_cache"]);
        reading.collected.has_no_cache = has_cache.as_bool() == Some(false) && !external.is_truthy();
        if reading.collected.has_no_cache {
            return Ok(());
        }
        if reading.read_folders(progress).await? {
            return Ok(());
        }
        match reading.limit {
            ReadLimit::RecentOnly(_) => Ok(()),
            ReadLimit::Runners(_) | ReadLimit::NewestFirst(_) if reading.has_collector => Ok(()),
            _ => reading.read_by_runner(progress).await,
        }
    }

    pub(super) async fn read_own_checks(&self) -> Result<ReadChecks, CollectError> {
        let journals = self.dir.join("rollouts");
        let masker = self.setup.masker.clone();
        let now = self.now();
        self.with_database(move |database| import_checks(database, &journals, now, &masker)).await
    }

    /// Notes the minions whose keys, grains or pillar have changed.
    pub(super) async fn record_machines(&self, minions: Vec<MinionId>) -> Result<(), CollectError> {
        self.record_keys(minions.clone()).await?;
        self.record_new_facts(minions).await
    }

    /// The same for every minion. Keys seldom change, so they are read only once one of their files has.
    async fn record_all_machines(&self, minions: Vec<MinionId>) -> Result<(), CollectError> {
        if let Some(stamp) = self.master.key_files_stamp(minions.clone()).await?
            && self.with_database(Database::key_files_stamp).await? != Some(stamp)
            && self.record_keys(minions.clone()).await?
        {
            self.with_database(move |database| database.set_key_files_stamp(stamp)).await?;
        }
        self.record_new_facts(minions).await
    }

    /// Tells whether it could read them. Somebody who may read the jobs need not be allowed to read the keys.
    async fn record_keys(&self, minions: Vec<MinionId>) -> Result<bool, CollectError> {
        let Some(keys) = self.master.accepted_keys(minions).await? else { return Ok(false) };
        if !keys.is_empty() {
            self.with_database(move |database| database.record_keys(keys)).await?;
        }
        Ok(true)
    }

    async fn record_new_facts(&self, minions: Vec<MinionId>) -> Result<(), CollectError> {
        let changed = match self.master.grains_dates(minions.clone()).await? {
            Some(dates) if dates.is_empty() => return Ok(()),
            Some(dates) => self.with_database(move |database| database.with_new_grains(dates)).await?,
            None => minions,
        };
        self.record_facts(&changed).await
    }
}

fn import_checks(
    database: &mut Database,
    dir: &Path,
    now: Timestamp,
    masker: &Masker,
) -> Result<ReadChecks, HistoryError> {
    let mut all = ReadChecks::new();
    let read = database.newest_journal_read()?.and_then(|time| Timestamp::from_microsecond(time).ok());
    // After the clock is set back, a new journal is older than one that we have read.
    let since = read.filter(|read| *read <= now + Duration::from_mins(1));
    let mut newest = since;
    for path in journal::changed_files(dir, since) {
        newest = newest.max(written_at(&path));
        let contents = journal::read_if(&path, |_| journal::is_gated(&path));
        if let Some(contents) = contents.filter(|contents| !contents.account.health_checks().is_empty()) {
            database.record_checks(&contents.call, contents.account.health_checks(), masker)?;
            all.push((contents.call, contents.account.health_checks().to_vec()));
        }
    }
    if let Some(newest) = newest
        .map(|newest| newest.min(now))
        .filter(|newest| Some(newest.as_microsecond()) != read.map(|read| read.as_microsecond()))
    {
        database.note_journal_read(newest.as_microsecond())?;
    }
    Ok(all)
}

fn import_summaries(database: &mut Database, dir: &Path) -> Result<usize, HistoryError> {
    match written_at(dir).map(|date| date.as_microsecond()) {
        Some(date) if !database.has_imported(date)? => database.import(&summaries::load(dir).0, date),
        _ => Ok(0),
    }
}

fn written_at(path: &Path) -> Option<Timestamp> {
    path.metadata().ok()?.modified().ok()?.try_into().ok()
}
