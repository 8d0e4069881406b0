//! Turns jobs and their returns into runs, and notes which minions have yet to answer.

use std::time::Duration;

use foldhash::HashSet;
use jiff::Timestamp;
use rusqlite::Result;

use super::database::Database;
use super::error::HistoryError;
use super::model::{Purpose, RequestExtent, RowId, StoredRun};
use super::order::{self, Clocks};
use super::request::{self, LONGEST_NAME, cut};
use super::returns::{JudgedReturn, ReturnReader};
use super::runs::{self, RunBatch, RunDetails};
use super::sql::{DAY, MINUTE, Micros, Statements, is_ahead, micros, timestamp};
use super::tables::Tables;
use super::{awaited, schedules, timings};
use crate::salt::secrets::Masker;
use crate::salt::{Call, Jid, Job, JobRecord, MinionId, Return, Starter};

/// Stands for the minion of a runner or wheel job. No minion's id can hold a slash.
pub const MASTER: &str = "/master";
/// Whoever waits for a job asks about it more often than this.
const STILL_RUNNING: Micros = MINUTE;
/// A part's number must fit its request.
const MOST_PARTS: usize = 256;

/// The commit that the state tree of an environment was at, at a time.
pub type CommitFinder<'a> = &'a dyn Fn(&str, Timestamp) -> Option<String>;

/// What recording needs to know beside the jobs.
#[derive(Clone, Copy)]
pub struct Intake<'a> {
    pub masker: &'a Masker,
    pub commit_at: CommitFinder<'a>,
    pub clocks: Clocks,
    /// The job cache says when each return arrived, as the master's own files do.
    pub cache_has_times: bool,
    /// Salt's `timeout` and `gather_job_timeout`.
    pub timeout: Duration,
    pub gather_timeout: Duration,
}

impl Database {
    /// Stores the returns that are new, and tells how many those were. Jobs may come in any order, and more than once.
    pub fn record(&mut self, records: &[JobRecord], intake: Intake) -> Result<usize, HistoryError> {
        self.write(|tables| {
            let mut batch = RunBatch::new(tables);
            let mut added = 0;
            for JobRecord { job, returns } in records {
                let (Some(jid), Some(call)) = (&job.jid, &job.call) else { continue };
                let Some(time) = jid.time() else { continue };
                let writer = JobWriter { tables, job, jid, call, time: time.as_microsecond(), intake };
                added += writer.record(&mut batch, returns)?;
            }
            batch.finish().map(|()| added)
        })
    }

    /// Those of these minions whose return to the job of this time is not stored.
    pub fn lacking(&mut self, minions: Vec<MinionId>, time: Timestamp) -> Result<Vec<MinionId>, HistoryError> {
        self.read(|tables| {
            let mut lacking = Vec::new();
            for minion in minions {
                match tables.find_minion(&minion)? {
                    Some(row) if runs::is_stored(tables, row, time.as_microsecond())? => {}
                    _ => lacking.push(minion),
                }
            }
            Ok(lacking)
        })
    }

    /// Notes that these minions started at these times, which ended whatever they were running.
    pub fn record_starts(&mut self, starts: &[(MinionId, Timestamp)]) -> Result<(), HistoryError> {
        self.write(|tables| {
            for (id, time) in starts {
                let minion = tables.add_minion(id)?;
                let time = time.as_microsecond();
                awaited::heard(tables, minion, time, time)?;
                awaited::runs_ended(tables, minion, [0, time], time)?;
            }
            Ok(())
        })
    }
}

struct JobWriter<'a> {
    tables: Tables<'a>,
    job: &'a Job,
    jid: &'a Jid,
    call: &'a Call,
    /// That of the job id.
    time: Micros,
    intake: Intake<'a>,
}

impl JobWriter<'_> {
    fn now(&self) -> Micros {
        self.intake.clocks.now.as_microsecond()
    }

    fn minion(&self, id: &str) -> Result<RowId> {
        let id = if request::runs_on_master(self.call) { MASTER } else { id };
        self.tables.add_minion(&cut(id, LONGEST_NAME))
    }

    /// The functions that the history keeps, each with its number in the job.
    fn kept_parts(&self) -> Vec<(usize, Call)> {
        let parts = self.call.parts().into_iter().enumerate().take(MOST_PARTS);
        parts.filter(|(_, call)| request::is_kept(call)).collect()
    }

    fn record(&self, batch: &mut RunBatch, returns: &[Return]) -> Result<usize> {
        let horizon = runs::horizon(self.tables)?;
        let mut added = 0;
        for (part, call) in self.kept_parts() {
            let time = self.time + part as Micros;
            let mut reader = None;
            for answer in returns {
                let minion = self.minion(&answer.minion)?;
                let is_pruned = self.arrival(answer).unwrap_or(self.time) < horizon;
                if is_pruned || runs::is_stored(self.tables, minion, time)? {
                    continue;
                }
                let reader = match &mut reader {
                    Some(reader) => reader,
                    None => reader.insert(ReturnReader::new(self.tables, self.job, &call, part, self.intake.masker)?),
                };
                let judged = reader.read(self.call.part_of_return(part, answer).as_ref(), &answer.minion)?;
                self.add_run(batch, minion, &call, time, self.arrival(answer), &judged)?;
                added += 1;
            }
        }
        if !request::runs_on_master(self.call) {
            self.note_answers(batch, returns)?;
        }
        Ok(added)
    }

    /// None where the job cache does not tell.
    fn arrival(&self, answer: &Return) -> Option<Micros> {
        let received = answer.received.map(|time| time.as_microsecond());
        // The master makes the id of a job that a minion began as the return arrives. Copying a file cannot change it.
        if self.job.starter != Starter::Master && !self.job.target.is_empty() {
            return received.map(|received| received.min(self.time));
        }
        received
    }

    fn add_run(
        &self,
        batch: &mut RunBatch,
        minion: RowId,
        call: &Call,
        time: Micros,
        arrival: Option<Micros>,
        judged: &JudgedReturn,
    ) -> Result<()> {
        let tables = self.tables;
        let request = tables.request(judged.run.request)?;
        let mut run = StoredRun { time, ..judged.run };
        // A request to stop matters from when it was sent.
        let arrived = match request.purpose {
            Purpose::Stops(_) => arrival.unwrap_or(time).min(time),
            _ => arrival.unwrap_or(time.min(self.now())),
        };
        let job_arrived = self.time + (arrived - self.time) / 1000 * 1000;
        run.arrived = job_arrived + (time - self.time);
        if let Some(start_ms) = judged.start_ms
            && request.is_dated_by_end
        {
            run.duration_ms = until_arrival(start_ms, run.duration_ms, run.arrived);
        }
        let was_unread = "DELETE FROM unread WHERE job = ? AND minion = ?";
        let was_unread = tables.sql.run(was_unread, (&**self.jid, minion))? > 0;
        run.place = match (arrival, &request.purpose) {
            _ if !request.bears_on_status() => run.arrived,
            (Some(_), _) => order::by_arrival(batch, minion, &run, self.intake.clocks, was_unread)?,
            // Such a run is placed at its job id, and the request to stop it must come before that.
            (None, Purpose::Stops(jid)) => run.arrived.min(jid.time().map_or(time, |it| it.as_microsecond() - 1)),
            (None, _) => self.place_without_arrival(minion, call, &run, judged)?,
        };
        let commit = (self.intake.commit_at)(request.environment(), timestamp(request.start_of(&run)));
        let details = RunDetails {
            pid: self.jid.split_once('_').map(|(_, pid)| pid),
            commit: commit.map(|hash| tables.add_commit(&hash)).transpose()?,
            start_ms: if self.intake.cache_has_times { None } else { judged.start_ms },
        };
        awaited::run_returned(tables, minion, time)?;
        if let (Some((before, after)), Some(roster)) = (batch.add(minion, &run, &details)?, run.roster)
            && !run.preview
        {
            timings::note_run(tables, minion, roster, &judged.durations_ms, &before, &after)?;
        }
        Ok(())
    }

    fn place_without_arrival(
        &self,
        minion: RowId,
        call: &Call,
        run: &StoredRun,
        judged: &JudgedReturn,
    ) -> Result<Micros> {
        let has_false_id = is_ahead(run.time, self.now());
        if !has_false_id && (self.job.starter != Starter::Master || !call.asks_to_queue()) {
            return Ok(run.arrived);
        }
        let earliest = if has_false_id { self.now() - DAY } else { run.arrived };
        match judged.start_ms {
            Some(start_ms) => {
                let after_others = order::by_minion_clock(self.tables, minion, start_ms, run.arrived)?;
                Ok(after_others.unwrap_or(earliest).max(earliest))
            }
            // No state began, so the run failed as a whole.
            None if run.result.is_some() => Ok(self.now()),
            None => Ok(earliest),
        }
    }

    fn note_answers(&self, batch: &RunBatch, returns: &[Return]) -> Result<()> {
        let tables = self.tables;
        let now = self.now();
        // A job id from the future is not believed, unless the job cache shows that our own clock is behind.
        let latest = now.max(self.intake.clocks.newest_written.map_or(0, |time| time.as_microsecond()));
        let sent = if is_ahead(self.time, latest) { now } else { self.time };
        let named = request::job_named(self.call).and_then(|jid| jid.time()).map(|time| time.as_microsecond());
        for answer in returns {
            let minion = self.minion(&answer.minion)?;
            awaited::heard(tables, minion, self.arrival(answer).unwrap_or(sent), now)?;
            schedules::note_return(tables, minion, self.job, answer, sent)?;
            match (self.call.function.as_str(), named) {
                ("saltutil.kill_job" | "saltutil.term_job", Some(job)) => {
                    awaited::runs_ended(tables, minion, [job, job], self.time)?;
                }
                ("saltutil.find_job", Some(job)) if answer.value.value().is_truthy() => {
                    awaited::run_goes_on(tables, minion, job, self.time + STILL_RUNNING)?;
                }
                _ => awaited::runs_overtaken(tables, minion, self.time)?,
            }
        }
        let answered: HashSet<&MinionId> = returns.iter().map(|answer| &answer.minion).collect();
        let mut state_runs = Vec::new();
        for (part, call) in self.kept_parts() {
            let request = request::real_request(tables, self.job, &call);
            if request.extent != RequestExtent::Nothing && !call.is_preview() {
                state_runs.push((self.time + part as Micros, request.digests.scope));
            }
        }
        for id in self.job.minions.iter().filter(|id| !answered.contains(id)) {
            let minion = self.minion(id)?;
            if runs::is_stored(tables, minion, self.time)? {
                continue;
            }
            let due = sent + self.patience(batch, minion)?;
            awaited::await_answer(tables, minion, sent, due, now)?;
            for &(time, scope) in &state_runs {
                if !runs::is_stored(tables, minion, time)? {
                    awaited::await_run(tables, minion, time, scope, due)?;
                }
            }
        }
        Ok(())
    }

    fn patience(&self, batch: &RunBatch, minion: RowId) -> Result<Micros> {
        let Intake { timeout, gather_timeout, .. } = self.intake;
        if !request::is_kept(self.call) {
            return Ok(micros(timeout.min(gather_timeout)));
        }
        let usual = Micros::from(batch.latest(minion)?.duration_ms) * 1000;
        Ok(micros(timeout + gather_timeout) + 3 * usual)
    }
}

/// Time zones differ by multiples of this.
pub(super) const QUARTER_HOUR_MS: i64 = 900_000;

/// How long before its return a run's first state began. The states' own durations leave out the time between them,
/// and that which the return took. A minion's clock is in its own time zone, so only the minutes within a quarter of an
/// hour are compared, and an answer that a wrong clock explains better is not taken.
fn until_arrival(start_ms: u32, duration_ms: u32, arrived: Micros) -> u32 {
    const LONGEST_DELAY_MS: i64 = 60_000;
    let delay = (arrived / 1000 - i64::from(start_ms) - i64::from(duration_ms)).rem_euclid(QUARTER_HOUR_MS);
    duration_ms + if delay <= LONGEST_DELAY_MS { delay as u32 } else { 0 }
}
