//! Which jobs of the job cache have been read, and which could not be. Jobs are known by their identity and not by
//! their dates, so no clock can make us skip one.

use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::coverage::{Coverage, LAST_READING};
use super::database::Database;
use super::error::HistoryError;
use super::model::RowId;
use super::sql::{JsonColumn, Micros, Statements, is_ahead, timestamp};
use crate::master::JobKey;
use crate::salt::MinionId;

/// Stands in the table `unread` for a job that may have been any minion's.
pub(super) const ANY_MINION: RowId = 0;

/// A job that we have met in the job cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CachedJob {
    pub time: Timestamp,
    pub progress: ReadProgress,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReadProgress {
    Unfinished,
    /// We have all that its folder held when that was last written at this time.
    AsOf(Timestamp),
    /// It can get no more returns.
    Final,
}

/// Why a job was not read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UnreadReason {
    /// The job cache has no readable account of what was asked.
    NoRequest,
    NoReturn,
    /// The runner that gives a job failed on this one.
    RunnerFailed,
    /// Reading it would have cost the master one runner too many.
    Left,
    /// The minion has answered a later job, and this one is not overdue yet.
    NotReturned,
    /// Jobs left the job cache before we read it.
    Vanished,
    /// The job cache does not say whom the job was sent to, so a minion that is down would leave no trace in it.
    Unaddressed,
}

/// A job that may have run states, and that the history lacks.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnreadJob {
    /// Its id or, where that is unknown too, another name that stays the same.
    pub job: String,
    /// None is any minion.
    pub minion: Option<MinionId>,
    /// It ran no later than this.
    pub time: Timestamp,
    pub why: UnreadReason,
}

/// What we knew of the job cache when we last looked.
#[derive(Debug, Default)]
pub struct LastReading {
    /// When we last had every job, by the clock of that reading.
    pub time: Option<Timestamp>,
    /// This does not go back with the clock.
    pub covered_until: Option<Timestamp>,
    pub jobs: HashMap<JobKey, CachedJob>,
}

/// What a look at some jobs found. It is stored after their returns.
#[derive(Debug, Default)]
pub struct ReadingNotes {
    pub met: Vec<(JobKey, CachedJob)>,
    /// The names of jobs that were tried. What was unread of them before is replaced by what is in `unread`.
    pub tried: Vec<String>,
    pub unread: Vec<UnreadJob>,
    pub gone: Vec<JobKey>,
}

impl ReadingNotes {
    pub fn is_empty(&self) -> bool {
        self.met.is_empty() && self.tried.is_empty() && self.unread.is_empty() && self.gone.is_empty()
    }
}

impl Database {
    pub fn last_reading_time(&mut self) -> Result<Option<Timestamp>, HistoryError> {
        Ok(self.read(|tables| tables.mark(LAST_READING))?.map(timestamp))
    }

    pub fn last_reading(&mut self) -> Result<LastReading, HistoryError> {
        self.read(|tables| {
            let jobs = tables.sql.rows("SELECT key, time, written FROM cached_jobs", [], |row| {
                let progress = match row.get::<_, Option<Micros>>(2)? {
                    None => ReadProgress::Final,
                    Some(0) => ReadProgress::Unfinished,
                    Some(written) => ReadProgress::AsOf(timestamp(written)),
                };
                Ok((JobKey(row.get(0)?), CachedJob { time: timestamp(row.get(1)?), progress }))
            })?;
            let covered_until = Coverage::read(tables)?.end();
            Ok(LastReading {
                covered_until,
                time: tables.mark(LAST_READING)?.map(timestamp),
                jobs: jobs.into_iter().collect(),
            })
        })
    }

    pub fn note_reading(&mut self, notes: &ReadingNotes) -> Result<(), HistoryError> {
        if notes.is_empty() {
            return Ok(());
        }
        self.write(|tables| {
            let sql = tables.sql;
            for job in &notes.tried {
                sql.run("DELETE FROM unread WHERE job = ?", [job])?;
            }
            for UnreadJob { job, minion, time, why } in &notes.unread {
                let minion = minion.as_ref().map_or(Ok(ANY_MINION), |id| tables.add_minion(id))?;
                let insert = "REPLACE INTO unread (job, minion, time, why) VALUES (?, ?, ?, ?)";
                sql.run(insert, (job, minion, time.as_microsecond(), JsonColumn(why)))?;
            }
            for (JobKey(key), job) in &notes.met {
                let written = match job.progress {
                    ReadProgress::Unfinished => Some(0),
                    ReadProgress::AsOf(written) => Some(written.as_microsecond()),
                    ReadProgress::Final => None,
                };
                let insert = "REPLACE INTO cached_jobs (key, time, written) VALUES (?, ?, ?)";
                sql.run(insert, (key, job.time.as_microsecond(), written))?;
            }
            for JobKey(key) in &notes.gone {
                sql.run("DELETE FROM cached_jobs WHERE key = ?", [key])?;
            }
            Ok(())
        })
    }

    /// Takes back the dates that a fast clock gave to unread jobs, which no later result could otherwise outdate. They
    /// stay newer than every result that is stored.
    pub fn date_unread_no_later_than(&mut self, latest: Timestamp) -> Result<(), HistoryError> {
        let latest = latest.as_microsecond();
        let newest: Option<Micros> = self.read(|tables| tables.sql.value("SELECT max(time) FROM unread", []))?;
        if !newest.is_some_and(|newest| is_ahead(newest, latest)) {
            return Ok(());
        }
        self.write(|tables| {
            let result: Option<Micros> = tables.sql.value("SELECT max(latest ->> 'last_result') FROM minions", [])?;
            let latest = latest.max(result.unwrap_or(0) + 1);
            tables.sql.run("UPDATE unread SET time = ?1 WHERE time > ?1", [latest]).map(drop)
        })
    }
}
