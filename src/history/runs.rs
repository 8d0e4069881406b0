//! Stores runs, and keeps each minion's standing equal to the sum of its runs, in whatever order they come.

use std::collections::BTreeSet;

use rusqlite::{Result, params};

use super::model::{RowId, StoredRun};
use super::sql::{DAY, JsonColumn, Micros, Statements};
use super::standing::Standing;
use super::tables::Tables;

/// The runs before this mark have been pruned.
pub fn horizon(tables: Tables) -> Result<Micros> {
    Ok(tables.sql.value("SELECT time FROM marks WHERE name = 'horizon'", [])?.unwrap_or(0))
}

pub fn is_stored(tables: Tables, minion: RowId, time: Micros) -> Result<bool> {
    Ok(tables.sql.value::<bool>("SELECT 1 FROM runs WHERE minion = ? AND time = ?", [minion, time])?.is_some())
}

pub fn standing(tables: Tables, minion: RowId) -> Result<Standing> {
    tables.sql.json("SELECT standing FROM minions WHERE id = ?", [minion])
}

/// Adds up a minion's runs from the oldest that is kept until `last`.
pub fn replay(tables: Tables, minion: RowId, last: Micros) -> Result<Standing> {
    let mut standing: Standing = tables.sql.json("SELECT standing FROM baselines WHERE minion = ?", [minion])?;
    let runs = tables.sql.rows(
        "SELECT time, request, roster, result, preview, duration_ms FROM runs WHERE minion = ? AND time <= ?
         ORDER BY time",
        [minion, last],
        |row| {
            let (time, request, roster, result, preview, duration_ms) = row.try_into()?;
            Ok(StoredRun { time, request, roster, result, preview, duration_ms })
        },
    )?;
    runs.iter().try_for_each(|run| standing.take(tables, run))?;
    Ok(standing)
}

/// The runs of one transaction.
pub struct RunBatch<'a> {
    pub tables: Tables<'a>,
    /// Minions with a run that is older than one which they had already.
    out_of_order: BTreeSet<RowId>,
}

impl<'a> RunBatch<'a> {
    pub fn new(tables: Tables<'a>) -> Self {
        Self { tables, out_of_order: BTreeSet::new() }
    }

    /// Gives the minion's standing before and after, if this is its newest run.
    pub fn add(
        &mut self,
        minion: RowId,
        run: &StoredRun,
        pid: Option<&str>,
        commit: Option<RowId>,
    ) -> Result<Option<(Standing, Standing)>> {
        let Tables { sql, .. } = self.tables;
        sql.run(
            "INSERT INTO runs (minion, time, pid, request, tree_commit, roster, result, preview, duration_ms)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![minion, run.time, pid, run.request, commit, run.roster, run.result, run.preview, run.duration_ms],
        )?;
        for (_, outcome) in self.tables.result(run.result.filter(|_| !run.preview))? {
            let sighting = (outcome.state, run.time / DAY, run.result);
            sql.run("INSERT OR IGNORE INTO sightings (state, day, result) VALUES (?, ?, ?)", sighting)?;
        }
        if self.tables.request(run.request)?.extent == super::model::RequestExtent::Nothing {
            return Ok(None);
        }
        let before = standing(self.tables, minion)?;
        if before.latest > Some(run.time) || self.out_of_order.contains(&minion) {
            self.out_of_order.insert(minion);
            return Ok(None);
        }
        let mut after = before.clone();
        after.take(self.tables, run)?;
        self.store(minion, &after)?;
        Ok(Some((before, after)))
    }

    pub fn finish(self) -> Result<()> {
        self.out_of_order.iter().try_for_each(|&minion| self.store(minion, &replay(self.tables, minion, Micros::MAX)?))
    }

    fn store(&self, minion: RowId, standing: &Standing) -> Result<()> {
        self.tables.sql.run("UPDATE minions SET standing = ? WHERE id = ?", (JsonColumn(standing), minion)).map(drop)
    }
}
