//! Stores runs, and keeps each minion's latest results equal to the sum of its runs, in whatever order they come.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rusqlite::{OptionalExtension, Result, Row, params};

use super::latest::LatestResults;
use super::model::{RowId, StoredRun};
use super::sql::{DAY, JsonColumn, Micros, Statements};
use super::tables::Tables;

/// This mark grows with each run that is older than one which its minion had. A fleet's history copies only newer runs
/// while it stays the same.
pub const BACKDATED: &str = "backdated";

/// The runs before this mark have been pruned.
pub fn horizon(tables: Tables) -> Result<Micros> {
    Ok(tables.mark("horizon")?.unwrap_or(0))
}

pub fn is_stored(tables: Tables, minion: RowId, time: Micros) -> Result<bool> {
    Ok(tables.sql.value::<bool>("SELECT 1 FROM runs WHERE minion = ? AND time = ?", [minion, time])?.is_some())
}

pub fn stored(tables: Tables, minion: RowId, time: Micros) -> Result<Option<StoredRun>> {
    tables.sql.row("SELECT * FROM runs WHERE minion = ? AND time = ?", [minion, time], read_run).optional()
}

pub fn with_pid_and_commit(
    tables: Tables,
    minion: RowId,
    time: Micros,
) -> Result<(StoredRun, Option<String>, Option<String>)> {
    let find = "SELECT *, (SELECT hash FROM commits WHERE id = tree_commit) FROM runs WHERE minion = ? AND time = ?";
    tables.sql.row(find, [minion, time], |row| Ok((read_run(row)?, row.get(2)?, row.get(13)?)))
}

pub fn pid(tables: Tables, minion: RowId, time: Micros) -> Result<Option<String>> {
    tables.sql.value("SELECT pid FROM runs WHERE minion = ? AND time = ?", [minion, time])
}

/// The minion's `most` runs with the highest job ids up to `last`, in the order in which they ran.
pub fn recent(tables: Tables, minion: RowId, last: Micros, most: i64) -> Result<Vec<StoredRun>> {
    let newest = "SELECT * FROM runs WHERE minion = ? AND time <= ? ORDER BY time DESC LIMIT ?";
    let mut runs = tables.sql.rows(newest, [minion, last, most], read_run)?;
    runs.sort_unstable_by_key(|run| (run.place, run.time));
    Ok(runs)
}

/// Reads the columns in the order of `schema.sql`.
pub fn read_run(row: &Row) -> Result<StoredRun> {
    let time: Micros = row.get(1)?;
    let arrived = time + row.get::<_, i64>(9)? * 1000;
    Ok(StoredRun {
        time,
        arrived,
        place: row.get::<_, Option<Micros>>(10)?.unwrap_or(arrived),
        request: row.get(3)?,
        roster: row.get(5)?,
        result: row.get(6)?,
        preview: row.get(7)?,
        duration_ms: row.get(8)?,
        is_cut: row.get(12)?,
    })
}

pub fn latest(tables: Tables, minion: RowId) -> Result<LatestResults> {
    tables.sql.json("SELECT latest FROM minions WHERE id = ?", [minion])
}

/// Adds up a minion's runs from the oldest that is kept until the place `last`.
pub fn replay(tables: Tables, minion: RowId, last: Micros) -> Result<LatestResults> {
    let mut latest: LatestResults = tables.sql.json("SELECT latest FROM baselines WHERE minion = ?", [minion])?;
    let until = "SELECT * FROM runs WHERE minion = ? AND coalesce(place, time + lag_ms * 1000) <= ?";
    let mut runs = tables.sql.rows(until, [minion, last], read_run)?;
    runs.sort_by_key(|run| (run.place, run.time));
    for run in &runs {
        latest.take(tables, run)?;
    }
    Ok(latest)
}

/// What is stored with a run and takes no part in the sum.
#[derive(Default)]
pub struct RunDetails<'a> {
    pub pid: Option<&'a str>,
    pub commit: Option<RowId>,
    pub start_ms: Option<u32>,
}

/// The runs of one transaction.
pub struct RunBatch<'a> {
    pub tables: Tables<'a>,
    /// The latest results that have changed. Each is stored once, at the end, as it grows with a minion's failures.
    sums: BTreeMap<RowId, Rc<LatestResults>>,
    /// Minions with a run that is older than one which they had already.
    out_of_order: BTreeSet<RowId>,
    has_backdated: bool,
}

impl<'a> RunBatch<'a> {
    pub fn new(tables: Tables<'a>) -> Self {
        Self { tables, sums: BTreeMap::new(), out_of_order: BTreeSet::new(), has_backdated: false }
    }

    /// For a minion that is about to get many runs.
    pub fn add_up_at_the_end(&mut self, minion: RowId) {
        self.out_of_order.insert(minion);
    }

    /// With the runs of this batch.
    pub fn latest(&self, minion: RowId) -> Result<Rc<LatestResults>> {
        match self.sums.get(&minion) {
            Some(sum) => Ok(Rc::clone(sum)),
            None => latest(self.tables, minion).map(Rc::new),
        }
    }

    /// The place of the last run in the minion's latest results.
    pub fn last_place(&self, minion: RowId) -> Result<Option<Micros>> {
        match self.sums.get(&minion) {
            Some(sum) => Ok(sum.place),
            None => self.tables.sql.value("SELECT latest ->> 'place' FROM minions WHERE id = ?", [minion]),
        }
    }

    /// Gives the minion's results before and after, if this is its newest run. `arrived` must be a whole number of
    /// milliseconds after `time`.
    pub fn add(
        &mut self,
        minion: RowId,
        run: &StoredRun,
        details: &RunDetails,
    ) -> Result<Option<(Rc<LatestResults>, Rc<LatestResults>)>> {
        let Tables { sql, .. } = self.tables;
        let lag_ms = (run.arrived - run.time) / 1000;
        let place = (run.place != run.arrived).then_some(run.place);
        sql.run(
            "INSERT INTO runs (minion, time, pid, request, tree_commit, roster, result, preview, duration_ms, lag_ms,
                place, start_ms, is_cut) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                minion,
                run.time,
                details.pid,
                run.request,
                details.commit,
                run.roster,
                run.result,
                run.preview,
                run.duration_ms,
                lag_ms,
                place,
                details.start_ms,
                run.is_cut
            ],
        )?;
        if !self.has_backdated {
            let later = "SELECT 1 FROM runs WHERE minion = ? AND time > ?";
            self.has_backdated = sql.value::<bool>(later, [minion, run.time])?.is_some();
        }
        if !run.preview {
            for (_, outcome) in self.tables.result(run.result)? {
                let sighting = (outcome.state, run.time / DAY, run.result);
                sql.run("INSERT OR IGNORE INTO sightings (state, day, result) VALUES (?, ?, ?)", sighting)?;
            }
        }
        if !self.tables.request(run.request)?.bears_on_status() || self.out_of_order.contains(&minion) {
            return Ok(None);
        }
        let before = self.latest(minion)?;
        if before.place >= Some(run.place) {
            self.out_of_order.insert(minion);
            return Ok(None);
        }
        let mut after = LatestResults::clone(&before);
        after.take(self.tables, run)?;
        let after = Rc::new(after);
        self.sums.insert(minion, Rc::clone(&after));
        Ok(Some((before, after)))
    }

    pub fn finish(self) -> Result<()> {
        if self.has_backdated {
            self.tables.set_mark(BACKDATED, self.tables.mark(BACKDATED)?.unwrap_or(0) + 1)?;
        }
        for (&minion, sum) in &self.sums {
            self.store(minion, sum)?;
        }
        for &minion in &self.out_of_order {
            self.store(minion, &replay(self.tables, minion, Micros::MAX)?)?;
        }
        Ok(())
    }

    fn store(&self, minion: RowId, latest: &LatestResults) -> Result<()> {
        self.tables.sql.run("UPDATE minions SET latest = ? WHERE id = ?", (JsonColumn(latest), minion)).map(drop)
    }
}
