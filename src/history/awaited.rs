//! What minions still owe: an answer to any job, without which one is silent, and the return of each state run.

use rusqlite::Result;

use super::model::{NameDigest, RowId};
use super::sql::{HOUR, Micros, Statements, is_ahead};
use super::tables::Tables;

/// Of one scope on one minion. A run that makes up for the newest does so for the older ones too.
const MOST_UNRETURNED: i64 = 4;

/// Notes that the minion answered a job of this time.
pub fn heard(tables: Tables, minion: RowId, time: Micros, now: Micros) -> Result<()> {
    if last_heard(tables, minion, now)? < Some(time) {
        tables.sql.run("UPDATE minions SET heard = ? WHERE id = ?", [time, minion])?;
        tables.sql.run("DELETE FROM awaited WHERE minion = ? AND time <= ?", [minion, time])?;
    }
    Ok(())
}

/// A time from a clock that was fast would hide the silence since.
fn last_heard(tables: Tables, minion: RowId, now: Micros) -> Result<Option<Micros>> {
    let heard: Option<Micros> = tables.sql.value("SELECT heard FROM minions WHERE id = ?", [minion])?;
    Ok(heard.filter(|heard| !is_ahead(*heard, now)))
}

pub fn await_answer(tables: Tables, minion: RowId, sent: Micros, due: Micros, now: Micros) -> Result<()> {
    if last_heard(tables, minion, now)? >= Some(sent) {
        return Ok(());
    }
    // A minion that is down for weeks costs one row an hour, however often it is asked, and one for the newest job.
    let superseded = "DELETE FROM awaited
        WHERE minion = ?1 AND time = (SELECT max(time) FROM awaited WHERE minion = ?1 AND time < ?2) AND EXISTS
        (SELECT 1 FROM awaited AS older WHERE minion = ?1 AND older.time BETWEEN awaited.time - ?3 AND awaited.time - 1
            AND older.due <= awaited.due)";
    tables.sql.run(superseded, [minion, sent, HOUR])?;
    tables.sql.run("INSERT OR IGNORE INTO awaited (minion, time, due) VALUES (?, ?, ?)", [minion, sent, due]).map(drop)
}

pub fn await_run(tables: Tables, minion: RowId, time: Micros, scope: NameDigest, due: Micros) -> Result<()> {
    let insert = "INSERT OR IGNORE INTO unreturned (minion, time, scope, due) VALUES (?, ?, ?, ?)";
    tables.sql.run(insert, [minion, time, scope, due])?;
    let older = "DELETE FROM unreturned WHERE minion = ?1 AND time IN
        (SELECT time FROM unreturned WHERE minion = ?1 AND scope = ?2 ORDER BY time DESC LIMIT -1 OFFSET ?3)";
    tables.sql.run(older, [minion, scope, MOST_UNRETURNED]).map(drop)
}

pub fn run_returned(tables: Tables, minion: RowId, time: Micros) -> Result<()> {
    tables.sql.run("DELETE FROM unreturned WHERE minion = ? AND time = ?", [minion, time]).map(drop)
}

/// The minion answered a job of this time, so a run that it was sent before may have been lost.
pub fn runs_overtaken(tables: Tables, minion: RowId, time: Micros) -> Result<()> {
    tables.sql.run("UPDATE unreturned SET is_overtaken = 1 WHERE minion = ? AND time < ?", [minion, time]).map(drop)
}

/// The minion said that it still runs the job of this time.
pub fn run_goes_on(tables: Tables, minion: RowId, time: Micros, due: Micros) -> Result<()> {
    let update = "UPDATE unreturned SET due = max(due, ?), is_overtaken = 0 WHERE minion = ? AND time = ?";
    tables.sql.run(update, [due, minion, time]).map(drop)
}

/// The runs that were sent in this span were ended at `time`, by a signal or a restart, and need no more patience.
pub fn runs_ended(tables: Tables, minion: RowId, [first, last]: [Micros; 2], time: Micros) -> Result<()> {
    let update = "UPDATE unreturned SET due = min(due, ?) WHERE minion = ? AND time BETWEEN ? AND ?";
    tables.sql.run(update, [time, minion, first, last]).map(drop)
}
