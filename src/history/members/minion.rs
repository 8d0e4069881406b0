//! Copies one minion from a member's history into the fleet's.

use std::collections::BTreeSet;

use foldhash::HashSet;
use rusqlite::{Result, params};

use super::copying::RowCopier;
use crate::history::latest::LatestResults;
use crate::history::model::{RowId, StoredRequest, StoredRun};
use crate::history::runs::{self, RunBatch, RunDetails};
use crate::history::sql::{JsonColumn, Micros, SECOND, Statements, json_in};
use crate::history::tables::Tables;
use crate::history::timings::Timings;
use crate::history::writer::QUARTER_HOUR_MS;

/// Each master dates a scheduled return by its own clock. The minion's clock says more exactly when the run began.
const SAME_ARRIVAL: Micros = 2 * SECOND;
const SAME_START_MS: i64 = 5;
const MOST_SKEW: Micros = 60 * SECOND;

pub struct MinionCopy<'a, 'b> {
    pub from: Tables<'a>,
    /// Its rows there and here.
    pub own: RowId,
    pub row: RowId,
    pub copier: &'b mut RowCopier<'a>,
    pub batch: &'b mut RunBatch<'a>,
}

impl MinionCopy<'_, '_> {
    pub fn all_runs(&mut self) -> Result<()> {
        self.batch.add_up_at_the_end(self.row);
        self.pruned_failures()?;
        self.runs_after(Micros::MIN)
    }

    /// The member keeps only the sum of the runs that it has pruned. Each failure in that sum gets the run in which it
    /// began and the last that showed it, and so keeps its date.
    fn pruned_failures(&mut self) -> Result<()> {
        let sum: LatestResults = self.from.sql.json("SELECT latest FROM baselines WHERE minion = ?", [self.own])?;
        let mut times = BTreeSet::new();
        for (&state, failure) in &sum.failures {
            let roster = if self.from.state(state)?.is_health_check() { None } else { failure.roster };
            times.extend([failure.since, failure.time].map(|time| (time, failure.request, roster)));
        }
        for (time, request, roster) in times {
            let states = roster.map(|roster| self.from.roster(roster)).transpose()?;
            let mut outcomes = Vec::new();
            for (&state, failure) in &sum.failures {
                if failure.since <= time && states.as_ref().map_or(failure.request == request, |it| it.has(state)) {
                    outcomes.push(failure.outcome);
                }
            }
            let run = StoredRun { time, arrived: time, place: time, request, roster, ..StoredRun::default() };
            let copy = StoredRun { result: self.copier.result(&run, &outcomes)?, ..self.copier.run(&run)? };
            if !runs::is_stored(self.batch.tables, self.row, time)? && !runs::is_stored(self.from, self.own, time)? {
                self.batch.add(self.row, &copy, &RunDetails::default())?;
            }
        }
        Ok(())
    }

    pub fn runs_after(&mut self, time: Micros) -> Result<()> {
        let to = self.batch.tables;
        let had = "SELECT time FROM runs WHERE minion = ? AND time > ?";
        let had: HashSet<Micros> = to.sql.column(had, [self.row, time])?.into_iter().collect();
        for run_time in
            self.from.sql.column::<Micros>("SELECT time FROM runs WHERE minion = ? AND time > ?", [self.own, time])?
        {
            if had.contains(&run_time) {
                continue;
            }
            let one =
                "SELECT runs.*, hash FROM runs LEFT JOIN commits ON id = tree_commit WHERE minion = ? AND time = ?";
            let (run, pid, commit, start_ms) = self.from.sql.row(one, [self.own, run_time], |row| {
                let text = |column: &str| row.get::<_, Option<String>>(column);
                Ok((runs::read_run(row)?, text("pid")?, text("hash")?, row.get("start_ms")?))
            })?;
            let copy = self.copier.run(&run)?;
            if !self.is_echo(&copy, start_ms)? {
                let commit = commit.map(|hash| to.add_commit(&hash)).transpose()?;
                self.batch.add(self.row, &copy, &RunDetails { pid: pid.as_deref(), commit, start_ms })?;
            }
        }
        Ok(())
    }

    /// Whether another member has given this scheduled run already. Salt's runners do not say that a job was scheduled,
    /// so a member that is read through them has it as a published job.
    fn is_echo(&self, run: &StoredRun, start_ms: Option<u32>) -> Result<bool> {
        let to = self.batch.tables;
        let request = to.request(run.request)?;
        // Masking makes a change a row of each member's own.
        let outline = |run: &StoredRun| {
            Ok::<_, rusqlite::Error>(Vec::from_iter(to.result(run.result)?.iter().map(|(_, it)| (it.state, it.kind))))
        };
        let near = "SELECT * FROM runs WHERE minion = ? AND time BETWEEN ? AND ?";
        let read = |row: &rusqlite::Row| Ok((runs::read_run(row)?, row.get("start_ms")?));
        for (other, its_start_ms) in to.sql.rows(near, [self.row, run.time - MOST_SKEW, run.time + MOST_SKEW], read)? {
            let its_request = to.request(other.request)?;
            if !is_same_call(&request, &its_request) || other.roster != run.roster || other.preview != run.preview {
                continue;
            }
            let has_no_start = request.bears_on_status() && run.roster.is_none();
            let may_be_scheduled = request.is_scheduled || its_request.is_scheduled || has_no_start;
            let starts =
                start_on_minion(&request, run, start_ms).zip(start_on_minion(&its_request, &other, its_start_ms));
            let is_same_time = may_be_scheduled && (other.time - run.time).abs() <= SAME_ARRIVAL
                || starts.is_some_and(|(one, other)| {
                    (one - other + SAME_START_MS).rem_euclid(QUARTER_HOUR_MS) <= 2 * SAME_START_MS
                });
            if is_same_time && outline(&other)? == outline(run)? && !runs::is_stored(self.from, self.own, other.time)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds to what the other members say.
    pub fn all_but_runs(&mut self) -> Result<()> {
        let (from, to) = (self.from.sql, self.batch.tables.sql);
        let own = "SELECT heard, replaced, slow FROM minions WHERE id = ?";
        let (heard, replaced, slow): (Option<Micros>, Option<Micros>, Timings) =
            from.row(own, [self.own], |row| Ok((row.get(0)?, row.get(1)?, json_in(row, 2)?)))?;
        let mut slow_here = Timings::default();
        for (state, timing) in slow.0 {
            slow_here.0.extend(self.copier.state(state)?.map(|state| (state, timing)));
        }
        let add = "UPDATE minions SET heard = max(coalesce(heard, ?1), coalesce(?1, heard)),
            replaced = max(coalesce(replaced, ?2), coalesce(?2, replaced)), slow = json_patch(slow, ?3) WHERE id = ?4";
        to.run(add, (heard, replaced, JsonColumn(slow_here), self.row))?;

        let changes =
            "SELECT time, kind, key, earliest, change, old_value, new_value FROM fact_changes WHERE minion = ?";
        for change in from.rows(changes, [self.own], |row| row.try_into())? {
            let (time, kind, key, earliest, how, old, new): (
                Micros,
                String,
                String,
                Micros,
                String,
                Option<String>,
                Option<String>,
            ) = change;
            let add = "INSERT OR IGNORE INTO fact_changes VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
            to.run(add, params![self.row, time, kind, key, earliest, how, old, new])?;
        }
        for (kind, time) in from.rows("SELECT kind, time FROM facts WHERE minion = ?", [self.own], |row| {
            <(String, Micros)>::try_from(row)
        })? {
            let add = "INSERT INTO facts VALUES (?1, ?2, ?3, 0) ON CONFLICT DO UPDATE SET time = max(time, ?3)";
            to.run(add, (self.row, kind, time))?;
        }
        // Only a schedule that does not report bears on the status, and any member's word for one stands.
        let unreported = "SELECT json FROM fact_keys WHERE minion = ? AND kind = 'schedule'
            AND EXISTS (SELECT 1 FROM json_each(fact_keys.json, '$.jobs') WHERE value ->> 'interval' IS NOT NULL)";
        if let Some(json) = from.value::<String>(unreported, [self.own])? {
            to.run("REPLACE INTO fact_keys (minion, kind, json) VALUES (?, 'schedule', ?)", (self.row, json))?;
        }
        Ok(())
    }
}

fn is_same_call(one: &StoredRequest, other: &StoredRequest) -> bool {
    one.function == other.function
        && one.arguments == other.arguments
        && one.digests == other.digests
        && one.part == other.part
        && one.purpose == other.purpose
}

/// In milliseconds by the minion's clock, and right only within a quarter of an hour.
fn start_on_minion(request: &StoredRequest, run: &StoredRun, start_ms: Option<u32>) -> Option<i64> {
    start_ms.map(i64::from).or(request.is_scheduled.then(|| request.start_of(run) / 1000))
}
