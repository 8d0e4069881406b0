//! Turns a job's returns into rows. Whatever is stored has passed the masker here.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash, Hasher};
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::Result;

use super::database::Database;
use super::error::HistoryError;
use super::model::{FaultMark, OutcomeKind, RequestExtent, RowId, StateName, StoredOutcome, StoredRequest, StoredRun};
use super::request::{self, LONGEST_COMMENT, LONGEST_NAME, cut, kept_changes};
use super::runs::{self, RunBatch};
use super::sql::{DAY, HOUR, JsonColumn, Micros, Statements, micros, timestamp};
use super::standing::Standing;
use super::tables::Tables;
use super::timings::Timings;
use crate::engine::Run;
use crate::engine::results::{ID_SCHEME, Outcome, Results, State, Status, without_passing};
use crate::salt::secrets::Masker;
use crate::salt::{Call, Data, Jid, Job, JobRecord, MinionId, Return, Value, job_in_the_way};

const MOST_ROSTERS_REMEMBERED: usize = 50_000;
/// Stands for the minion of a runner or wheel job. No minion's id can hold a slash.
pub const MASTER: &str = "/master";
const TRIMMED: &str = "Salt trimmed this return; raise max_event_size on the minion and the master";

/// The commit that the state tree of an environment was at, at a time.
pub type CommitFinder<'a> = &'a dyn Fn(&str, Timestamp) -> Option<String>;

/// What recording needs to know beside the jobs.
#[derive(Clone, Copy)]
pub struct Intake<'a> {
    pub masker: &'a Masker,
    pub commit_at: CommitFinder<'a>,
    pub now: Timestamp,
    /// Older jobs are passed over.
    pub keep: Duration,
    /// Salt's `timeout` and `gather_job_timeout`.
    pub timeout: Duration,
    pub gather_timeout: Duration,
}

impl Database {
    /// Stores the returns that are new, and tells how many those were. Jobs may come in any order, and more than once.
    pub fn record(&mut self, records: &[JobRecord], intake: Intake) -> Result<usize, HistoryError> {
        self.write(|tables| {
            let mut batch = RunBatch::new(tables);
            let oldest = runs::horizon(tables)?.max(intake.now.as_microsecond() - micros(intake.keep));
            // A run with a job id from the future would outrank every later one.
            let times = oldest..intake.now.as_microsecond() + DAY;
            let mut added = 0;
            for JobRecord { job, returns } in records {
                let Some((jid, time)) = job.jid.as_ref().and_then(|jid| Some((jid, jid.time()?.as_microsecond())))
                else {
                    continue;
                };
                if times.contains(&time) {
                    added += record_job(&mut batch, job, (jid, time), returns, intake)?;
                }
            }
            batch.finish().map(|()| added)
        })
    }

    /// Those of these minions whose return to the job of this time is not stored.
    pub fn lacking(&mut self, minions: Vec<MinionId>, time: Timestamp) -> Result<Vec<MinionId>, HistoryError> {
        self.read(|tables| {
            let lacks = |id: MinionId| match tables.find_minion(&id)? {
                Some(row) if runs::is_stored(tables, row, time.as_microsecond())? => Ok(None),
                _ => Ok(Some(id)),
            };
            minions.into_iter().map(lacks).filter_map(Result::transpose).collect()
        })
    }

    /// Notes that these minions were there at these times, as when one starts.
    pub fn record_signs_of_life(&mut self, signs: &[(MinionId, Timestamp)]) -> Result<(), HistoryError> {
        self.write(|tables| {
            signs.iter().try_for_each(|(id, time)| heard(tables, tables.add_minion(id)?, time.as_microsecond()))
        })
    }
}

fn record_job(
    batch: &mut RunBatch,
    job: &Job,
    (jid, time): (&Jid, Micros),
    returns: &[Return],
    intake: Intake,
) -> Result<usize> {
    let tables = batch.tables;
    let Some(call) = &job.call else { return Ok(0) };
    let (on_master, is_kept) = (request::runs_on_master(call), request::is_kept(call));
    let mut writer = None;
    let mut added = 0;
    for answer in returns.iter().filter(|_| is_kept || !on_master) {
        let minion = tables.add_minion(&cut(if on_master { MASTER } else { &answer.minion }, LONGEST_NAME))?;
        if !on_master {
            heard(tables, minion, time)?;
        }
        if is_kept && !runs::is_stored(tables, minion, time)? {
            let writer = match &mut writer {
                Some(writer) => writer,
                None => writer.insert(JobWriter::new(tables, job, call, (jid, time), intake)?),
            };
            writer.add(batch, minion, answer)?;
            added += 1;
        }
    }
    for minion in job.minions.iter().filter(|_| !on_master) {
        await_answer(tables, tables.add_minion(&cut(minion, LONGEST_NAME))?, call, time, intake)?;
    }
    Ok(added)
}

fn heard(tables: Tables, minion: RowId, time: Micros) -> Result<()> {
    let update = "UPDATE minions SET heard = ?2 WHERE id = ?1 AND coalesce(heard, 0) < ?2";
    if tables.sql.run(update, [minion, time])? > 0 {
        tables.sql.run("DELETE FROM awaited WHERE minion = ? AND time <= ?", [minion, time])?;
    }
    Ok(())
}

fn await_answer(tables: Tables, minion: RowId, call: &Call, time: Micros, intake: Intake) -> Result<()> {
    if tables.sql.value("SELECT heard FROM minions WHERE id = ?", [minion])? >= Some(time) {
        return Ok(());
    }
    let patience = if request::is_kept(call) {
        let usual = Micros::from(runs::standing(tables, minion)?.duration_ms) * 1000;
        micros(intake.timeout + intake.gather_timeout) + 3 * usual
    } else {
        micros(intake.timeout.min(intake.gather_timeout))
    };
    // A minion that is down for weeks costs one row an hour, however often it is asked.
    let insert = "INSERT OR IGNORE INTO awaited (minion, time, due) SELECT ?1, ?2, ?3
        WHERE NOT EXISTS (SELECT 1 FROM awaited WHERE minion = ?1 AND time BETWEEN ?2 - ?4 AND ?2 AND due <= ?2)";
    tables.sql.run(insert, [minion, time, time + patience, HOUR]).map(drop)
}

/// What the returns of one job share.
struct JobWriter<'a> {
    tables: Tables<'a>,
    job: &'a Job,
    call: &'a Call,
    jid: &'a Jid,
    time: Micros,
    request: StoredRequest,
    request_row: RowId,
    masker: Masker,
    commit_at: CommitFinder<'a>,
}

impl<'a> JobWriter<'a> {
    fn new(
        tables: Tables<'a>,
        job: &'a Job,
        call: &'a Call,
        (jid, time): (&'a Jid, Micros),
        intake: Intake<'a>,
    ) -> Result<Self> {
        let request = request::describe(job, call, intake.masker);
        let (request_row, masker) = (tables.add_request(&request)?, intake.masker.for_call(call));
        Ok(Self { tables, job, call, jid, time, request, request_row, masker, commit_at: intake.commit_at })
    }

    fn add(&self, batch: &mut RunBatch, minion: RowId, answer: &Return) -> Result<()> {
        let mut judged = Run::new(self.job);
        judged.absorb(Some(self.jid), std::slice::from_ref(answer));
        let (id, results) = (&*answer.minion, &judged.results);
        let status = judged.phase(id).map_or(Status::Failed, |phase| phase.status());
        let duration_ms = results.reply(id).map_or(0.0, |reply| reply.duration_ms.min(86_400_000.0)) as u32;
        let first_start = results.states(id).find_map(|state| state.start_ms).filter(|_| self.request.is_dated_by_end);
        let duration_ms = first_start.map_or(duration_ms, |start| until_job_id(start, duration_ms, self.time));
        let (roster, outcomes) = match results.value(id) {
            _ if self.request.extent == RequestExtent::Nothing => {
                (None, vec![self.of_function(status, results.value(id))?])
            }
            Some(value) => (None, Vec::from_iter(self.of_whole_run(results, id, value)?)),
            None => {
                let roster = self.roster(results, id)?;
                (Some(roster), self.of_states(results, id, roster)?)
            }
        };
        let run = StoredRun {
            time: self.time,
            request: self.request_row,
            roster,
            result: self.tables.add_result(&outcomes)?,
            // A minion can be configured only to preview, and then its results are null.
            preview: self.call.is_preview() || self.call.is_mock() || status == Status::Previewed,
            duration_ms,
        };
        let saltenv = Some(self.request.saltenv.as_str()).filter(|name| !name.is_empty()).unwrap_or("base");
        let commit = (self.commit_at)(saltenv, timestamp(self.request.start(self.time, duration_ms)));
        let commit = commit.map(|hash| self.tables.add_commit(&hash)).transpose()?;
        let standings = batch.add(minion, &run, self.jid.split_once('_').map(|(_, pid)| pid), commit)?;
        match (standings, roster) {
            (Some((before, after)), Some(roster)) if !run.preview => {
                self.note_timings(minion, results.states(id), roster, (&before, &after))
            }
            _ => Ok(()),
        }
    }

    fn name(&self, text: &str) -> String {
        cut(&self.masker.text(text), LONGEST_NAME).into_owned()
    }

    fn roster(&self, results: &Results, minion: &str) -> Result<RowId> {
        let known = &self.tables.remembered.roster_ids;
        let mut hasher = known.borrow().hasher().build_hasher();
        self.request_row.hash(&mut hasher);
        results.states(minion).for_each(|it| (it.sls, it.id, it.function, it.name.get()).hash(&mut hasher));
        let key = hasher.finish();
        let remembered = known.borrow().get(&key).copied();
        if let Some(row) = self.tables.sql.value("SELECT id FROM rosters WHERE id = ?", [remembered])? {
            return Ok(row);
        }
        let add = |state: State| {
            let [sls, id, function, name] =
                [state.sls, state.id, state.function, &state.name.get()].map(|text| self.name(text));
            self.tables.add_state(&StateName { sls, id, function, name })
        };
        let row = self.tables.add_roster(&results.states(minion).map(add).collect::<Result<Vec<_>>>()?)?;
        let mut known = known.borrow_mut();
        if known.len() >= MOST_ROSTERS_REMEMBERED {
            known.clear();
        }
        known.insert(key, row);
        Ok(row)
    }

    fn of_states(&self, results: &Results, minion: &str, roster: RowId) -> Result<Vec<StoredOutcome>> {
        let mut outcomes = Vec::new();
        for (position, state) in results.states(minion).enumerate() {
            let kind = match state.outcome {
                Outcome::Unchanged => continue,
                Outcome::Changed => OutcomeKind::Changed,
                Outcome::Blocked => OutcomeKind::Blocked,
                Outcome::Failed => OutcomeKind::Failed,
            };
            let row = *self.tables.roster(roster)?.order.get(position).ok_or(rusqlite::Error::QueryReturnedNoRows)?;
            let changes = self.masker.value(state.changes);
            let comment = state.comment.get();
            let is_masked = changes.value() != state.changes
                || [&comment, &state.name.get()].iter().any(|it| self.masker.text(it) != **it);
            let fault = if is_masked { FaultMark::default() } else { fault_mark(results, minion, Some(state.id)) };
            outcomes.push(self.outcome(row, kind, &comment, changes.value(), fault));
        }
        Ok(outcomes)
    }

    /// None where the minion refused because it was busy with another run, which says nothing about its states.
    fn of_whole_run(&self, results: &Results, minion: &str, value: Value) -> Result<Option<StoredOutcome>> {
        if job_in_the_way(value).is_some() {
            return Ok(None);
        }
        let masked = self.masker.returned(Some(self.call), value);
        let text = match masked.value() {
            lines if lines.is_list() => lines.items().map(Value::text).collect::<Vec<_>>().join("\n").into(),
            trimmed if trimmed.raw_text() == Some(b"VALUE_TRIMMED") => TRIMMED.into(),
            other => other.text(),
        };
        let state = self.tables.add_state(&StateName::whole_run(&self.request))?;
        let fault = if masked.value() == value { fault_mark(results, minion, None) } else { FaultMark::default() };
        Ok(Some(self.outcome(state, OutcomeKind::Failed, &text, Value::NULL, fault)))
    }

    /// Only a diff or an error is kept. Any other answer may be a secret that was asked for, such as a file's text.
    fn of_function(&self, status: Status, value: Option<Value>) -> Result<StoredOutcome> {
        let (function, name) = (self.request.function.clone(), self.request.arguments.clone());
        let state = self.tables.add_state(&StateName { function, name, ..StateName::default() })?;
        let returned = self.masker.returned(Some(self.call), value.unwrap_or(Value::NULL));
        let diff = returned.value().as_str().filter(|text| text.starts_with("--- ") && text.contains("\n@@ "));
        let (kind, changes) = match diff {
            Some(_) if status.is_good() => (OutcomeKind::Changed, Data::map([("diff", returned.value())])),
            _ if status.is_good() || status == Status::Previewed => (OutcomeKind::Ran, Data::default()),
            _ => (OutcomeKind::Failed, returned.clone()),
        };
        Ok(self.outcome(state, kind, "", changes.value(), FaultMark::default()))
    }

    /// A failure is kept without its times and pids, so that it is stored once however often it repeats.
    fn outcome(
        &self,
        state: RowId,
        kind: OutcomeKind,
        comment: &str,
        changes: Value,
        fault: FaultMark,
    ) -> StoredOutcome {
        let edit: fn(&str) -> Cow<str> = if kind.is_failure() { without_passing } else { |text| text.into() };
        let comment = edit(&cut(&self.masker.text(comment), LONGEST_COMMENT)).into_owned();
        StoredOutcome { state, kind, fault, comment, changes: kept_changes(changes, edit) }
    }

    fn note_timings<'s>(
        &self,
        minion: RowId,
        states: impl Iterator<Item = State<'s>>,
        roster: RowId,
        (before, after): (&Standing, &Standing),
    ) -> Result<()> {
        let (tables, roster) = (self.tables, self.tables.roster(roster)?);
        let held: Timings = tables.sql.json("SELECT timings FROM baselines WHERE minion = ?", [minion])?;
        let mut timings = held.clone();
        for (state, &row) in states.zip(&roster.order) {
            let ran_before = || {
                let rosters = before.rosters().map(|id| tables.roster(id)).collect::<Result<Vec<_>>>()?;
                let was_timed = before.shows_usual_time(row);
                Ok::<_, rusqlite::Error>(was_timed && rosters.iter().any(|roster| roster.position(row).is_some()))
            };
            if let Some(ms) = state.duration_ms.filter(|_| after.shows_usual_time(row)) {
                timings.note(row, ms, self.time, ran_before)?;
            }
        }
        timings.tidy(self.time);
        if timings != held {
            tables.sql.run("UPDATE baselines SET timings = ? WHERE minion = ?", (JsonColumn(&timings), minion))?;
            tables.sql.run("UPDATE minions SET slow = ? WHERE id = ?", (JsonColumn(timings.slow()), minion))?;
        }
        Ok(())
    }
}

/// How long before its job id a run's first state began. The states' own durations leave out the time between them,
/// and that which the return took. A minion's clock is in its own time zone, so only the minutes within a quarter of an
/// hour are compared, and an answer that a wrong clock explains better is not taken.
fn until_job_id(start_ms: u32, duration_ms: u32, time: Micros) -> u32 {
    const QUARTER_HOUR_MS: i64 = 900_000;
    const LONGEST_DELAY_MS: i64 = 60_000;
    let delay = (time / 1000 - i64::from(start_ms) - i64::from(duration_ms)).rem_euclid(QUARTER_HOUR_MS);
    duration_ms + if delay <= LONGEST_DELAY_MS { delay as u32 } else { 0 }
}

/// Only for a failure with no secret in it, as its id is a hash by which a guess could be checked.
fn fault_mark(results: &Results, minion: &str, state: Option<&str>) -> FaultMark {
    let id = results.lasting_ids(minion).find(|(failed, _)| *failed == state).map(|(_, id)| id.cast_signed());
    FaultMark { scheme: ID_SCHEME, id }
}
