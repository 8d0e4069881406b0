//! Finds a run's place among those of its minion.
//!
//! A job id does not give it: a queued run waits after it gets its id, and a client can choose any id. So runs are
//! ordered by when their returns reached the master. Where that time is missing or wrong, a failure is placed as late
//! as it can have run, and a pass as early.

use jiff::Timestamp;
use rusqlite::Result;

use super::model::{RowId, StoredRun};
use super::runs::RunBatch;
use super::sql::{DAY, Micros, Statements, is_ahead};
use super::tables::Tables;

/// The smallest step between two places.
const STEP: Micros = 1000;
const HALF_A_DAY: Micros = DAY / 2;

/// What the clocks say at one reading of the jobs.
#[derive(Debug, Clone, Copy, Default)]
pub struct Clocks {
    pub now: Timestamp,
    /// When we last had every job. Whatever is new came after that.
    pub last_reading: Option<Timestamp>,
    /// The latest date on any job that this reading takes.
    pub newest_written: Option<Timestamp>,
}

/// The place of a run whose return has a date. `was_unread` says that it is older than this reading.
pub fn by_arrival(
    batch: &RunBatch,
    minion: RowId,
    run: &StoredRun,
    clocks: Clocks,
    was_unread: bool,
) -> Result<Micros> {
    let tables = batch.tables;
    let setback: Micros =
        tables.sql.row("SELECT clock_setback FROM minions WHERE id = ?", [minion], |row| row.get(0))?;
    let last_place = batch.last_place(minion)?;
    let now = clocks.now.as_microsecond();
    let last_reading = clocks.last_reading.map_or(0, |time| time.as_microsecond());
    let was_set_back = is_ahead(last_reading, now);
    let outcomes = tables.result(run.result)?;
    let has_failure = run.is_cut || outcomes.iter().any(|(_, outcome)| outcome.kind.is_failure() || run.preview);
    if is_ahead(run.arrived, now) {
        // The clock ran fast for a while since the last reading, and we cannot tell when.
        let arrived = if has_failure || was_set_back { run.arrived } else { last_reading };
        return Ok(arrived + setback);
    }
    if was_unread && !has_failure {
        return Ok(run.arrived);
    }
    let mut latest_date = last_place.unwrap_or(0) - setback;
    if was_set_back {
        latest_date = latest_date.max(clocks.newest_written.map_or(0, |time| time.as_microsecond()));
    }
    if !is_ahead(latest_date, now) {
        return Ok(run.arrived + setback);
    }
    // This run came after the clock was set back, and so after those with later dates.
    let setback = setback + latest_date - run.arrived + STEP;
    tables.sql.run("UPDATE minions SET clock_setback = ? WHERE id = ?", [setback, minion])?;
    Ok(run.arrived + setback)
}

/// The place of a run whose return has no date and whose job id says little: after each run that began before it on
/// the minion's own clock. That gives only the time of day, so runs within half a day are compared.
pub fn by_minion_clock(tables: Tables, minion: RowId, start_ms: u32, around: Micros) -> Result<Option<Micros>> {
    let before = "SELECT max(coalesce(place, time + lag_ms * 1000)) FROM runs
        WHERE minion = ?1 AND time BETWEEN ?2 - ?3 AND ?2 + ?3 AND (?4 - start_ms + ?5) % ?5 < ?5 / 2";
    let values = [minion, around, HALF_A_DAY, start_ms.into(), DAY / 1000];
    Ok(tables.sql.value::<Micros>(before, values)?.map(|place| place + STEP))
}
