//! Brings a history of version 1 up to date. Every run and entry stays, and so does what each minion's runs add up to.
//!
//! Version 1 told things apart by their stored text. That is their real name unless it was masked or cut, so the new
//! digests are made from it. A failure whose name was masked matches no later state, and ends as one that has left.

use rusqlite::Result;
use serde_json::{Map, Value, json};

use super::model::{RowId, StoredRequest, WHOLE_RUN};
use super::request;
use super::sql::{JsonColumn, Statements, json_in};
use super::tables::Tables;
use crate::salt::secrets::{MASK, Masker};
use crate::salt::{Data, MAX_DEPTH};

const NEW_SHAPE: &str = "
    ALTER TABLE minions RENAME COLUMN standing TO latest;
    ALTER TABLE baselines RENAME COLUMN standing TO latest;
    ALTER TABLE minions ADD COLUMN clock_setback INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE minions ADD COLUMN key INTEGER;
    ALTER TABLE minions ADD COLUMN replaced INTEGER;
    ALTER TABLE states ADD COLUMN source INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN lag_ms INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE runs ADD COLUMN place INTEGER;
    ALTER TABLE runs ADD COLUMN start_ms INTEGER;
    ALTER TABLE runs ADD COLUMN is_cut INTEGER NOT NULL DEFAULT 0;
    DROP TABLE read_jobs;
    CREATE TABLE cached_jobs (key INTEGER PRIMARY KEY, time INTEGER NOT NULL, written INTEGER);
    CREATE TABLE unreturned (
        minion INTEGER NOT NULL, time INTEGER NOT NULL, scope INTEGER NOT NULL, due INTEGER NOT NULL,
        is_overtaken INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (minion, time)
    ) WITHOUT ROWID;
    CREATE TABLE unread (
        job TEXT NOT NULL, minion INTEGER NOT NULL, time INTEGER NOT NULL, why TEXT NOT NULL,
        PRIMARY KEY (job, minion)
    ) WITHOUT ROWID";
/// How many of a state's results version 1 kept, at one bit each.
const RECENT_RESULTS: u32 = 10;

pub fn from_version_1(tables: Tables) -> Result<()> {
    tables.sql.execute_batch(NEW_SHAPE)?;
    requests(tables)?;
    states(tables)?;
    diffs(tables)?;
    for (read, write) in [
        ("SELECT id, latest FROM minions", "UPDATE minions SET latest = ? WHERE id = ?"),
        ("SELECT minion, latest FROM baselines", "UPDATE baselines SET latest = ? WHERE minion = ?"),
    ] {
        for (minion, old) in tables.sql.rows(read, [], |row| Ok((row.get::<_, RowId>(0)?, json_in(row, 1)?)))? {
            tables.sql.run(write, (JsonColumn(latest_results(tables, old)), minion))?;
        }
    }
    Ok(())
}

fn requests(tables: Tables) -> Result<()> {
    let read = |row: &rusqlite::Row| Ok((row.get::<_, RowId>(0)?, json_in::<StoredRequest>(row, 1)?));
    for (id, mut request) in tables.sql.rows("SELECT id, json FROM requests", [], read)? {
        request.digests = request::digests_of(tables, &request);
        // Scrubbing a secret out can have made two rows alike, and one of them then keeps its old digest.
        tables.sql.run("UPDATE OR IGNORE requests SET digest = ? WHERE id = ?", [tables.digest(&request), id])?;
        tables.sql.run("UPDATE requests SET json = ? WHERE id = ?", (JsonColumn(request), id))?;
    }
    Ok(())
}

fn states(tables: Tables) -> Result<()> {
    let all = "SELECT id, sls, state, function, name FROM states";
    for row in tables.sql.rows(all, [], |row| row.try_into())? {
        let (row, sls, id, function, name): (RowId, String, String, String, String) = row;
        let source = if id == WHOLE_RUN { tables.scope_digest(&name) } else { tables.name_digest(&sls) };
        let digest = tables.digest(&[sls, id, function, name]);
        tables.sql.run("UPDATE OR IGNORE states SET digest = ?, source = ? WHERE id = ?", [digest, source, row])?;
    }
    Ok(())
}

/// Version 1 left the old password in a diff whose new one it masked.
fn diffs(tables: Tables) -> Result<()> {
    let masker = Masker::default();
    for id in tables.sql.column::<RowId>("SELECT id FROM outcomes WHERE instr(changes, CAST(? AS BLOB))", [MASK])? {
        let bytes: Vec<u8> = tables.sql.row("SELECT changes FROM outcomes WHERE id = ?", [id], |row| row.get(0))?;
        let Ok(changes) = Data::from_msgpack(bytes.into(), MAX_DEPTH) else { continue };
        let masked = masker.mask_value(changes.value()).into_data();
        let update = "UPDATE OR IGNORE outcomes SET changes = ?, digest = ? WHERE id = ?";
        tables.sql.run(update, (masked.bytes(), tables.digest(&id), id))?;
    }
    Ok(())
}

fn latest_results(tables: Tables, mut sum: Map<String, Value>) -> Map<String, Value> {
    let mut take = |name: &str| sum.remove(name).unwrap_or_default();
    let entries = |map: Value| if let Value::Object(map) = map { map } else { Map::new() };
    let [last_run, periods] = ["latest", "spells"].map(&mut take);
    let [recent, changing, applied, tested] = ["recent", "changing", "applied", "tested"].map(take).map(entries);

    let mut habits = json!({"recent": {}, "changing": {}});
    for (state, results) in recent {
        // It did not say which faults these were, so they count as one.
        let failed = results["failed"].as_u64().unwrap_or(0);
        let faults = Vec::from_iter((0..RECENT_RESULTS).rev().map(|age| -i64::from(failed >> age & 1 == 1)));
        habits["recent"][state] = json!({"faults": faults, "time": results["time"]});
    }
    for (state, runs) in changing {
        habits["changing"][state] = json!({"any": runs, "same": 1, "outcome": 0});
    }
    let highstates = applied.iter().filter(|(scope, _)| scope.split(' ').next() == Some("highstate"));
    let last_applied_highstate = highstates.filter_map(|(_, run)| run["start"].as_i64()).max();
    let last_highstate = sum.get("last_highstate").filter(|time| !time.is_null());
    let by_digest = |scopes: Map<String, Value>| {
        Map::from_iter(scopes.into_iter().map(|(scope, run)| (tables.scope_digest(&scope).to_string(), run)))
    };
    let new = json!({
        "place": last_run,
        "last_run": last_run,
        "newest_job": last_run,
        "last_result": last_run,
        "last_whole_result": last_highstate.unwrap_or(&last_run),
        "last_applied_highstate": last_applied_highstate,
        "failing_periods": if periods.is_null() { json!([]) } else { periods },
        "habits": habits,
        "applied": by_digest(applied),
        "tested": by_digest(tested),
    });
    sum.extend(entries(new));
    sum
}
