//! Sets a run against earlier ones of its kind. Each minion is judged by its own past, so that a run on other minions,
//! or one that a minion never answered, is neither a fix nor a regression.

use jiff::Timestamp;
use rusqlite::Result;

use super::database::Database;
use super::error::HistoryError;
use super::habits::{StateTrend, Trend, Trends};
use super::latest::LatestResults;
use super::model::{OutcomeKind, Purpose, RowId, StoredRun};
use super::opened::OpenedRun;
use super::runs;
use super::sql::Statements;
use super::tables::Tables;
use super::timings::Timings;
use crate::salt::MinionId;

/// Among this many of a minion's rows, this many runs of the same kind are followed.
const ROWS_SEARCHED: i64 = 100;
const RUNS_FOLLOWED: usize = 10;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Comparison {
    /// Some minion has an earlier run of this kind. Without one there is nothing to compare.
    pub has_earlier_run: bool,
    /// In the order of [`Trend`], then largest first.
    pub findings: Vec<StateTrend>,
}

impl Database {
    /// For a run that has been recorded. Each minion is given with its job's time.
    pub fn compare(&mut self, returned: &[(MinionId, Timestamp)]) -> Result<Comparison, HistoryError> {
        self.read(|tables| {
            let mut trends = Trends::default();
            let mut has_earlier_run = false;
            for (id, time) in returned {
                let Some(minion) = tables.find_minion(id)? else { continue };
                let Some(run) = runs::stored(tables, minion, time.as_microsecond())? else { continue };
                let earlier = earlier_of_its_kind(tables, minion, &run)?;
                if earlier.is_empty() {
                    continue;
                }
                has_earlier_run = true;
                for (change, state) in changes(tables, &earlier, &run)?.into_iter().chain(slow(tables, minion, &run)?) {
                    trends.add(change, &tables.state(state)?.id, id);
                }
            }
            Ok(Comparison { has_earlier_run, findings: trends.ranked() })
        })
    }
}

/// Oldest first.
fn earlier_of_its_kind(tables: Tables, minion: RowId, run: &StoredRun) -> Result<Vec<StoredRun>> {
    let scope = tables.request(run.request)?.digests.scope;
    let mut earlier = Vec::new();
    // A run that waited in the queue comes after some with higher job ids.
    for other in runs::recent(tables, minion, run.time.max(run.arrived), ROWS_SEARCHED)? {
        let request = tables.request(other.request)?;
        let is_of_kind = request.digests.scope == scope && other.preview == run.preview;
        if is_of_kind && request.purpose == Purpose::Own && (other.place, other.time) < (run.place, run.time) {
            earlier.push(other);
        }
    }
    Ok(earlier.split_off(earlier.len().saturating_sub(RUNS_FOLLOWED - 1)))
}

fn changes(tables: Tables, earlier: &[StoredRun], run: &StoredRun) -> Result<Vec<(Trend, RowId)>> {
    let mut before = LatestResults::default();
    for other in earlier {
        before.take(tables, other)?;
    }
    let mut after = before.clone();
    after.take(tables, run)?;
    let run = OpenedRun::open(tables, run)?;
    let has_failed = |results: &LatestResults, state: RowId| {
        let failure = results.failures.get(&state).or(results.previewed.get(&state));
        failure.is_some_and(|failure| failure.kind.is_failure())
    };
    let mut found = Vec::new();
    for &state in run.outcomes.keys() {
        if run.kind(state) == Some(OutcomeKind::Failed) && !has_failed(&before, state) {
            found.push((Trend::NewlyFailing, state));
        }
    }
    for (state, failure) in before.open_failures() {
        if failure.kind == OutcomeKind::Failed && !has_failed(&after, state) && run.has_result_for(state)? {
            found.push((Trend::Fixed, state));
        }
    }
    for (change, state) in &mut found {
        if after.habits.flapping().any(|flapping| flapping == *state) {
            *change = Trend::Flapping;
        }
    }
    found.extend(after.habits.always_changing().map(|state| (Trend::AlwaysChanging, state)));
    Ok(found)
}

/// Durations are kept only of a minion's newest run.
fn slow(tables: Tables, minion: RowId, run: &StoredRun) -> Result<Vec<(Trend, RowId)>> {
    let timings: Timings = tables.sql.json("SELECT slow FROM minions WHERE id = ?", [minion])?;
    let time = tables.request(run.request)?.time_of(run);
    let of_run = timings.0.iter().filter(|(_, timing)| timing.time == time);
    Ok(of_run.map(|(state, timing)| (timing.trend(), *state)).collect())
}
