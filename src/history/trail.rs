//! What the history has to offer in the search for a cause's suspects.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use jiff::Timestamp;
use rusqlite::Result;

use super::facts::{UNSEEN, changes_between};
use super::latest::{LatestResults, OpenFailure};
use super::model::{RowId, StateName};
use super::runs;
use super::spans::SpanFinder;
use super::sql::{DAY, MINUTE, Micros, Statements, timestamp};
use super::tables::Tables;
use crate::engine::results::Cause;
use crate::salt::MinionId;
use crate::tree::{ChangedKey, FactKind, RanState, RunSpan, Spread};

/// Minions with names like that of the failing one are the likeliest to have its inputs, so so many on each side of it
/// are looked at.
const NEIGHBOURS: usize = 20;
const MOST_PASSING: usize = 6;

/// Of the minion on which a cause showed first.
#[derive(Debug, Clone)]
pub struct Trail {
    pub minion: MinionId,
    /// None for a run that failed as a whole.
    pub state: Option<RanState>,
    /// Where we know of no run that passed, it is the day before the first failure.
    pub span: RunSpan,
    /// The keys that changed on at least half of the failing minions.
    pub keys: Vec<(ChangedKey, Spread)>,
    /// Some minions on which the state passes, each with when that run began.
    pub passing: Vec<(MinionId, Timestamp)>,
}

/// A minion's state that has failed longest.
#[derive(Clone, Copy)]
pub(super) struct FirstFailure<'a> {
    pub id: &'a MinionId,
    pub minion: RowId,
    pub state: RowId,
    pub failure: &'a OpenFailure,
}

/// `all` has each of the cause's minions.
pub(super) fn trail(tables: Tables, cause: &Cause, first: FirstFailure, all: &[FirstFailure]) -> Result<Trail> {
    let state = tables.state(first.state)?;
    let mut finder = SpanFinder::new(tables)?;
    let mut span = None;
    for run in runs::recent(tables, first.minion, first.failure.since + MINUTE, 100)? {
        if first.failure.last_pass.is_some() && tables.request(run.request)?.time_of(&run) == first.failure.since {
            span = finder.of_failure(first.minion, &run, first.state)?;
        }
    }
    let span = match span {
        Some(span) => span,
        None => {
            let from = timestamp(first.failure.last_pass.unwrap_or(first.failure.since - DAY));
            RunSpan {
                from,
                earliest: from,
                until: timestamp(first.failure.since),
                sls: finder.sls_of([first.failure.roster, None])?,
                job_sls: tables.request(first.failure.request)?.sls_names(),
                ..RunSpan::default()
            }
        }
    };
    Ok(Trail {
        minion: first.id.clone(),
        // Salt makes up a state of this function to say that the top file has nothing for the minion.
        state: (!state.is_whole_run() && state.function != "no.None").then(|| RanState::from(&*state)),
        span,
        keys: changed_keys(tables, cause, all)?,
        passing: passing(tables, cause, first.id, &state)?,
    })
}

/// The state's name may hold the minion's id, so it is known by its declaration.
fn passing(tables: Tables, cause: &Cause, near: &str, state: &StateName) -> Result<Vec<(MinionId, Timestamp)>> {
    let sides = [
        "SELECT id, name FROM minions WHERE name > ? ORDER BY name LIMIT ?",
        "SELECT id, name FROM minions WHERE name < ? ORDER BY name DESC LIMIT ?",
    ];
    let enough = (NEIGHBOURS + cause.minions.len()) as i64;
    let mut passing = Vec::new();
    for side in sides {
        let mut others: Vec<(RowId, String)> = tables.sql.rows(side, (near, enough), |row| row.try_into())?;
        others.retain(|(_, name)| !cause.minions.contains(name.as_str()));
        let most = passing.len() + MOST_PASSING / 2;
        for (minion, name) in others.into_iter().take(NEIGHBOURS) {
            if passing.len() == most {
                break;
            }
            let began = last_pass_of(tables, &runs::latest(tables, minion)?, state)?;
            passing.extend(began.map(|start| (MinionId::new(name), timestamp(start))));
        }
    }
    Ok(passing)
}

/// When the minion's latest run with this state began. None if it has no such run, or the state fails on it.
fn last_pass_of(tables: Tables, latest: &LatestResults, state: &StateName) -> Result<Option<Micros>> {
    for &row in latest.failures.keys() {
        let failed = tables.state(row)?;
        if (&failed.sls, &failed.id, &failed.function) == (&state.sls, &state.id, &state.function) {
            return Ok(None);
        }
    }
    let in_roster = "SELECT 1 FROM rosters, json_each(rosters.states) AS listed
        CROSS JOIN states ON states.id = listed.value
        WHERE rosters.id = ? AND sls = ? AND state = ? AND function = ? LIMIT 1";
    let mut began = None;
    for (roster, start) in latest.applied_runs() {
        if tables.sql.value::<i64>(in_roster, (roster, &state.sls, &state.id, &state.function))?.is_some() {
            began = began.max(Some(start));
        }
    }
    Ok(began)
}

fn changed_keys(tables: Tables, cause: &Cause, all: &[FirstFailure]) -> Result<Vec<(ChangedKey, Spread)>> {
    // The master caches what a run has as it begins, so a key that we saw by the end of the last pass did not break it.
    let end_of_run = |minion: RowId, time: Micros| -> Result<Micros> {
        let next = "SELECT time + lag_ms * 1000 FROM runs WHERE minion = ? AND time >= ? ORDER BY time LIMIT 1";
        Ok(tables.sql.value(next, [minion, time])?.unwrap_or(time).clamp(time, time + DAY))
    };
    let mut found: BTreeMap<(FactKind, String), (ChangedKey, HashSet<RowId>)> = BTreeMap::new();
    let mut start = Micros::MAX;
    let mut end = 0;
    for &FirstFailure { minion, failure, .. } in all {
        let Some(last_pass) = failure.last_pass else { continue };
        let passed = end_of_run(minion, last_pass)?.min(failure.since);
        let failed = end_of_run(minion, failure.since)?;
        let records = changes_between(tables, minion, passed, failed)?;
        let unseen = Vec::from_iter(records.iter().filter(|it| it.changed.key == UNSEEN).map(|it| it.time));
        for record in records {
            if record.changed.key != UNSEEN && (record.time <= failed || record.earliest <= passed) {
                start = start.min(passed);
                end = end.max(record.time).max(failed);
                let changed = ChangedKey { is_dated: !unseen.contains(&record.time), ..record.changed };
                found
                    .entry((changed.kind, changed.key.clone()))
                    .or_insert((changed, HashSet::default()))
                    .1
                    .insert(minion);
            }
        }
    }
    let failing = cause.minions.len();
    let mut keys = BTreeMap::new();
    for (name, (changed, minions)) in found {
        if 2 * minions.len() >= failing {
            keys.insert(name, (changed, Spread { failing_with: minions.len(), failing, ..Spread::default() }));
        }
    }
    if keys.is_empty() {
        return Ok(Vec::new());
    }
    let failing = HashSet::from_iter(all.iter().map(|first| first.minion));
    for kind in BTreeSet::from_iter(keys.keys().map(|(kind, _)| *kind)) {
        // Only a minion that we have looked at since can show that the key stayed as it was.
        let looked_at = "SELECT minion FROM facts WHERE kind = ? AND time > ?";
        let mut others = tables.sql.column::<RowId>(looked_at, (kind.name(), start))?;
        others.retain(|minion| !failing.contains(minion));
        for (_, spread) in keys.values_mut().filter(|(changed, _)| changed.kind == kind) {
            spread.others = others.len();
        }
        for minion in others {
            let changed =
                "SELECT DISTINCT key FROM fact_changes WHERE minion = ? AND time > ? AND earliest < ? AND kind = ?";
            for key in tables.sql.column::<String>(changed, (minion, start, end, kind.name()))? {
                keys.entry((kind, key)).and_modify(|(_, spread)| spread.others_with += 1);
            }
        }
    }
    Ok(keys.into_values().collect())
}
