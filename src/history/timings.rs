//! How long each of a minion's states usually takes, and which have become slow.

use std::collections::BTreeMap;

use rusqlite::Result;
use serde::{Deserialize, Serialize};

use super::habits::Trend;
use super::latest::{LatestResults, MOST_FORMER_STATES};
use super::model::RowId;
use super::sql::{DAY, JsonColumn, Micros, Statements};
use super::tables::Tables;

/// A quicker state has no entry. It is taken to need this long, which is more than it does.
const QUICK_MS: f32 = 300.0;
/// Slow is both this many times as long as usual and this much longer.
const SLOWER_FACTOR: f32 = 3.0;
const SLOWER_MS: f32 = 1000.0;
/// After this long, the new pace is the usual one.
const HABIT: Micros = 7 * DAY;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Timing {
    pub usual_ms: f32,
    pub latest_ms: f32,
    pub slow_since: Option<Micros>,
    pub time: Micros,
}

impl Timing {
    pub fn trend(&self) -> Trend {
        Trend::Slower { before_ms: self.usual_ms, now_ms: self.latest_ms }
    }
}

/// By the row of a state.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Timings(pub BTreeMap<RowId, Timing>);

impl Timings {
    /// `ran_before` is asked only about a state that is slow and has no entry.
    fn note(&mut self, state: RowId, ms: f32, time: Micros, ran_before: impl FnOnce() -> Result<bool>) -> Result<()> {
        let known = self.0.get(&state).copied();
        let usual_ms = match known {
            Some(known) => known.usual_ms,
            None if ms < QUICK_MS => return Ok(()),
            None if ms >= SLOWER_MS && ran_before()? => QUICK_MS,
            None => ms,
        };
        let is_slow = ms >= usual_ms * SLOWER_FACTOR && ms - usual_ms >= SLOWER_MS;
        let slow_since = is_slow.then(|| known.and_then(|known| known.slow_since).unwrap_or(time));
        let (usual_ms, slow_since) = match slow_since {
            Some(since) if time - since > HABIT => (ms, None),
            Some(_) => (usual_ms, slow_since),
            None => ((usual_ms * 3.0 + ms) / 4.0, None),
        };
        self.0.insert(state, Timing { usual_ms: usual_ms.floor(), latest_ms: ms.round(), slow_since, time });
        Ok(())
    }

    /// Drops the states that are quick again, and those that no longer run.
    fn tidy(&mut self, now: Micros) {
        self.0.retain(|_, timing| timing.usual_ms >= QUICK_MS && now - timing.time <= HABIT);
    }

    fn slow(&self) -> Self {
        Self(self.0.iter().filter(|(_, timing)| timing.slow_since.is_some()).map(|(a, b)| (*a, *b)).collect())
    }
}

/// Takes the durations of a minion's newest real run, with its results before and after that run.
pub fn note_run(
    tables: Tables,
    minion: RowId,
    roster: RowId,
    durations_ms: &[Option<f32>],
    before: &LatestResults,
    after: &LatestResults,
) -> Result<()> {
    let time = after.last_run.unwrap_or_default();
    let held: Timings = tables.sql.json("SELECT timings FROM baselines WHERE minion = ?", [minion])?;
    let mut timings = held.clone();
    for (&state, &duration) in tables.roster(roster)?.order.iter().zip(durations_ms) {
        let ran_before = || {
            let rosters = before.rosters().map(|id| tables.roster(id)).collect::<Result<Vec<_>>>()?;
            Ok(before.shows_usual_time(state) && rosters.iter().any(|roster| roster.has(state)))
        };
        if let Some(ms) = duration
            && after.shows_usual_time(state)
        {
            timings.note(state, ms, time, ran_before)?;
        }
    }
    timings.tidy(time);
    if timings.0.len() > after.states as usize + durations_ms.len() + MOST_FORMER_STATES {
        let current = after.current_states(tables)?;
        timings.0.retain(|state, timing| current.contains(state) || timing.time == time);
    }
    if timings != held {
        tables.sql.run("UPDATE baselines SET timings = ? WHERE minion = ?", (JsonColumn(&timings), minion))?;
        tables.sql.run("UPDATE minions SET slow = ? WHERE id = ?", (JsonColumn(timings.slow()), minion))?;
    }
    Ok(())
}
