//! Keeps the history within its age and its size. What pruned runs added up to stays, so no failure is forgotten.

use std::time::Duration;

use jiff::Timestamp;
use rusqlite::Result;

use super::database::Database;
use super::error::HistoryError;
use super::latest::{LatestResults, ReferredRows};
use super::model::RowId;
use super::runs;
use super::sql::{DAY, JsonColumn, Micros, Statements, json_in, micros};
use super::tables::Tables;

/// Over the size cap, this share of the runs goes at once.
const PARTS: Micros = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Retention {
    pub keep: Duration,
    pub max_bytes: u64,
}

impl Database {
    /// Prunes by age once a day, and by size whenever the history is too large. Otherwise it only reads.
    pub fn prune(&mut self, retention: Retention, now: Timestamp) -> Result<(), HistoryError> {
        let now = now.as_microsecond();
        let last = self.read(|tables| tables.mark("pruned"))?;
        if last.is_none_or(|last| (now - last).abs() >= DAY) {
            self.check()?;
            let cutoff = self.read(|tables| cutoff_by_age(tables, micros(retention.keep), now))?;
            self.prune_before(cutoff, now)?;
        }
        while self.bytes()? > retention.max_bytes {
            // By number and not by date, so that one wrong date cannot widen the share.
            let share = "SELECT coalesce(place, time + lag_ms * 1000) AS at FROM runs ORDER BY at
                LIMIT 1 OFFSET (SELECT count(*) FROM runs) / ?";
            let Some(last) = self.read(|tables| tables.sql.value::<Micros>(share, [PARTS]))? else { break };
            self.prune_before(last + 1, now)?;
        }
        Ok(())
    }

    /// The size of the pages that are in use.
    pub fn bytes(&mut self) -> Result<u64, HistoryError> {
        let size = "SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
        Ok(self.read(|tables| tables.sql.value::<i64>(size, []))?.unwrap_or(0).unsigned_abs())
    }

    fn prune_before(&mut self, cutoff: Micros, now: Micros) -> Result<(), HistoryError> {
        self.write(|tables| {
            let sql = tables.sql;
            let mut pruned = 0;
            for minion in sql.column::<RowId>("SELECT id FROM minions", [])? {
                pruned += prune_minion(tables, minion, cutoff, now)?;
            }
            sql.run("DELETE FROM coverage WHERE finish <= ?", [cutoff])?;
            sql.run("UPDATE coverage SET start = ?1 WHERE start < ?1", [cutoff])?;
            sql.run("DELETE FROM unread WHERE time < ?", [cutoff])?;
            tables.set_mark("pruned", now)?;
            if pruned > 0 {
                tables.set_mark("horizon", cutoff.min(now).max(runs::horizon(tables)?))?;
                sql.run("DELETE FROM sightings WHERE day < ?", [cutoff / DAY])?;
                drop_unused(tables)?;
            }
            // It frees one page for each row that it gives.
            sql.rows("PRAGMA incremental_vacuum", [], |_| Ok(())).map(drop)
        })
    }
}

/// Age counts back from the newest stored run, and not from the clock. If little would be left even so, the clock has
/// jumped or the history has rested, and age counts back from the last run before that.
fn cutoff_by_age(tables: Tables, keep: Micros, now: Micros) -> Result<Micros> {
    let last_until = |time: Micros| {
        let newest = "SELECT max((SELECT max(time) FROM runs WHERE minion = minions.id AND time <= ?)) FROM minions";
        tables.sql.value::<Micros>(newest, [time])
    };
    let Some(newest) = last_until(now)? else { return Ok(0) };
    let cutoff = newest.saturating_sub(keep);
    let oldest = "SELECT min((SELECT min(time) FROM runs WHERE minion = minions.id AND time > ?)) FROM minions";
    let oldest_kept = tables.sql.value::<Micros>(oldest, [cutoff])?.unwrap_or(newest);
    if newest - oldest_kept >= keep / 2 {
        return Ok(cutoff + 1);
    }
    Ok(last_until(cutoff)?.map_or(0, |before_jump| before_jump.saturating_sub(keep) + 1))
}

fn prune_minion(tables: Tables, minion: RowId, cutoff: Micros, now: Micros) -> Result<usize> {
    let sql = tables.sql;
    let old = [minion, cutoff];
    sql.run("DELETE FROM fact_changes WHERE minion = ? AND time < ?", old)?;
    // The first job that it missed says since when it has been silent.
    sql.run(
        "DELETE FROM awaited WHERE minion = ?1 AND time < ?2 AND time > (SELECT min(time) FROM awaited WHERE minion = ?1)",
        old,
    )?;
    let latest = runs::latest(tables, minion)?;
    let unreturned = "SELECT time, scope FROM unreturned WHERE minion = ?";
    for (time, scope) in sql.rows(unreturned, [minion], |row| <(Micros, i64)>::try_from(row))? {
        if latest.has_made_up_for(scope, time, now) {
            sql.run("DELETE FROM unreturned WHERE minion = ? AND time = ?", [minion, time])?;
        }
    }
    let baseline = JsonColumn(runs::replay(tables, minion, cutoff - 1)?);
    let pruned = sql.run("DELETE FROM runs WHERE minion = ? AND coalesce(place, time + lag_ms * 1000) < ?", old)?;
    if pruned > 0 {
        sql.run("UPDATE baselines SET latest = ? WHERE minion = ?", (baseline, minion))?;
    }
    Ok(pruned)
}

fn drop_unused(Tables { sql, .. }: Tables) -> Result<()> {
    let mut kept = ReferredRows::default();
    let all = "SELECT latest FROM minions UNION ALL SELECT latest FROM baselines";
    sql.rows(all, [], |row| json_in::<LatestResults>(row, 0).map(|latest| latest.add_referred_rows(&mut kept)))?;
    let timed = "SELECT CAST(key AS INTEGER) FROM baselines, json_each(timings)";
    kept.states.extend(sql.column::<RowId>(timed, [])?);
    sql.run("DELETE FROM results WHERE NOT EXISTS (SELECT 1 FROM runs WHERE result = results.id)", [])?;
    sql.run("DELETE FROM sightings WHERE result NOT IN (SELECT id FROM results)", [])?;
    sql.run(
        "DELETE FROM outcomes WHERE id NOT IN (SELECT value FROM json_each(?))
         AND id NOT IN (SELECT value FROM results, json_each(results.outcomes))",
        [JsonColumn(kept.outcomes)],
    )?;
    let used = "SELECT DISTINCT request, roster FROM runs";
    for (request, roster) in sql.rows(used, [], |row| <(RowId, Option<RowId>)>::try_from(row))? {
        kept.requests.push(request);
        kept.rosters.extend(roster);
    }
    sql.run("DELETE FROM requests WHERE id NOT IN (SELECT value FROM json_each(?))", [JsonColumn(kept.requests)])?;
    sql.run("DELETE FROM rosters WHERE id NOT IN (SELECT value FROM json_each(?))", [JsonColumn(kept.rosters)])?;
    sql.run(
        "DELETE FROM states WHERE id NOT IN (SELECT value FROM json_each(?)) AND id NOT IN (SELECT state FROM outcomes)
         AND id NOT IN (SELECT value FROM rosters, json_each(rosters.states))",
        [JsonColumn(kept.states)],
    )
    .map(drop)
}
