//! What a minion's states do from run to run: which flap, and which change every time.

use std::collections::BTreeMap;

use foldhash::HashSet;
use rusqlite::Result;
use serde::{Deserialize, Serialize};

use super::model::{OutcomeKind, RowId};
use super::opened::OpenedRun;
use super::sql::{DAY, Micros};
use crate::salt::MinionId;

/// A state flaps if it began to fail in the same way twice within this many of its runs.
const FLAPPING_RUNS: usize = 10;
const FORGOTTEN_AFTER: Micros = 7 * DAY;
/// A state changes on every run if it made the same change this often in a row, or any change that often.
const SAME_CHANGES: u32 = 3;
const ANY_CHANGES: u32 = 10;
/// Stands for a pass among the faults of a state's runs.
const PASSED: i64 = 0;

/// What one state has been doing on some minions.
#[derive(Debug, Clone, PartialEq)]
pub struct StateTrend {
    pub change: Trend,
    pub state: String,
    pub minions: Vec<MinionId>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trend {
    NewlyFailing,
    Flapping,
    Slower { before_ms: f32, now_ms: f32 },
    AlwaysChanging,
    Fixed,
}

/// Gathers the minions of each state and trend.
#[derive(Default)]
pub struct Trends(BTreeMap<(u8, String), StateTrend>);

impl Trends {
    pub fn add(&mut self, change: Trend, state: &str, minion: &MinionId) {
        let rank = match change {
            Trend::NewlyFailing => 0,
            Trend::Flapping => 1,
            Trend::Slower { .. } => 2,
            Trend::AlwaysChanging => 3,
            Trend::Fixed => 4,
        };
        let new = || StateTrend { change, state: state.to_owned(), minions: Vec::new() };
        self.0.entry((rank, state.to_owned())).or_insert_with(new).minions.push(minion.clone());
    }

    /// In the order of [`Trend`], then largest first.
    pub fn ranked(self) -> Vec<StateTrend> {
        let mut ranked = Vec::from_iter(self.0);
        for (_, trend) in &mut ranked {
            trend.minions.sort_unstable();
            trend.minions.dedup();
        }
        ranked.sort_by_key(|((rank, _), trend)| (*rank, std::cmp::Reverse(trend.minions.len())));
        ranked.into_iter().map(|(_, trend)| trend).collect()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
struct RecentResults {
    /// Oldest first. Equal numbers are the same fault.
    faults: Vec<i64>,
    time: Micros,
}

/// A state's changes in a row.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Changes {
    any: u32,
    /// Those that nothing explains but the state itself.
    same: u32,
    outcome: RowId,
}

/// Each map is by the row of a state.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Habits {
    recent: BTreeMap<RowId, RecentResults>,
    changing: BTreeMap<RowId, Changes>,
}

impl Habits {
    pub fn is_empty(&self) -> bool {
        self.recent.is_empty() && self.changing.is_empty()
    }

    pub fn states(&self) -> impl Iterator<Item = RowId> {
        self.recent.keys().chain(self.changing.keys()).copied()
    }

    pub fn count(&self) -> usize {
        self.recent.len() + self.changing.len()
    }

    pub fn keep_only(&mut self, states: &HashSet<RowId>) {
        self.recent.retain(|state, _| states.contains(state));
        self.changing.retain(|state, _| states.contains(state));
    }

    pub fn flapping(&self) -> impl Iterator<Item = RowId> {
        self.recent.iter().filter(|(_, recent)| recent.is_flapping()).map(|(state, _)| *state)
    }

    pub fn always_changing(&self) -> impl Iterator<Item = RowId> {
        let always = self.changing.iter().filter(|(_, it)| it.same >= SAME_CHANGES || it.any >= ANY_CHANGES);
        always.map(|(state, _)| *state)
    }

    pub fn changes_in_a_row(&self, state: RowId) -> u32 {
        self.changing.get(&state).map_or(0, |changes| changes.any)
    }

    /// Takes a real run.
    pub fn note(&mut self, run: &OpenedRun) -> Result<()> {
        self.note_failures(run)?;
        self.note_changes(run)
    }

    fn note_failures(&mut self, run: &OpenedRun) -> Result<()> {
        for (&state, (_, outcome)) in &run.outcomes {
            if outcome.kind == OutcomeKind::Failed {
                self.recent.entry(state).or_default();
            }
        }
        for (&state, recent) in &mut self.recent {
            let fault = match run.outcomes.get(&state) {
                Some((_, outcome)) if outcome.kind == OutcomeKind::Blocked => continue,
                // A fault of no known kind is the same only if its words are.
                Some((row, outcome)) if outcome.kind == OutcomeKind::Failed => outcome.fault.id.unwrap_or(*row),
                _ if run.has_result_for(state)? => PASSED,
                _ => continue,
            };
            recent.faults.push(fault);
            recent.faults.drain(..recent.faults.len().saturating_sub(FLAPPING_RUNS));
            recent.time = run.time();
        }
        self.recent.retain(|_, recent| {
            recent.faults.iter().any(|fault| *fault != PASSED) && run.time() - recent.time <= FORGOTTEN_AFTER
        });
        Ok(())
    }

    fn note_changes(&mut self, run: &OpenedRun) -> Result<()> {
        let mut repeated = Vec::new();
        let mut has_new_change = false;
        for (&state, (row, outcome)) in &run.outcomes {
            if outcome.kind != OutcomeKind::Changed {
                continue;
            }
            // A command's changes are its output, which says nothing of why it ran.
            let function = &run.tables.state(state)?.function;
            let is_command = function.starts_with("cmd.") || function.starts_with("module.");
            let changes = self.changing.entry(state).or_default();
            if changes.any > 0 && (changes.outcome == *row || is_command) {
                repeated.push(state);
            } else {
                changes.same = 1;
                has_new_change |= changes.any > 0;
            }
            changes.any = changes.any.saturating_add(1);
            changes.outcome = *row;
        }
        let mut quiet = Vec::new();
        for (&state, changes) in &mut self.changing {
            // A service restarts in the same way for each new config, so a new change in the run explains the others.
            if repeated.binary_search(&state).is_ok() && !has_new_change {
                changes.same = changes.same.saturating_add(1);
            }
            let has_changed = run.kind(state) == Some(OutcomeKind::Changed);
            if !has_changed && (run.is_whole_highstate() || run.has_result_for(state)?) {
                quiet.push(state);
            }
        }
        self.changing.retain(|state, _| quiet.binary_search(state).is_err());
        Ok(())
    }
}

impl RecentResults {
    /// Whether one fault has come back after a pass.
    fn is_flapping(&self) -> bool {
        let mut before_a_pass: &[i64] = &[];
        for (at, fault) in self.faults.iter().enumerate() {
            if *fault == PASSED {
                before_a_pass = &self.faults[..at];
            } else if before_a_pass.contains(fault) {
                return true;
            }
        }
        false
    }
}
