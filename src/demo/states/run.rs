//! One state run on one minion, a state at a time.

use std::borrow::Cow;

use super::catalog::{Catalog, CatalogEntry};
use super::declaration::Behaviour;
use super::outcome::{Attempt, StateOutcome};
use crate::demo::fleet::DemoMinion;
use crate::demo::jobs::DemoAnswer;
use crate::demo::pack::Map;
use crate::demo::scenario::Quirk;
use crate::salt::Call;

/// An empty msgpack map.
const NO_CHANGES: &[u8] = &[0x80];

/// Results stay this small until the return is written: a large fleet has millions under way at once.
struct Started {
    at_micros: i64,
    micros: u32,
    outcome: Option<Box<StateOutcome>>,
}

pub struct StateRun {
    plan: Vec<usize>,
    started: Vec<Started>,
    /// The minion's own clock, which runs at real speed whatever the demo's.
    clock_micros: i64,
    runs_ago: u32,
    /// Set by `state.soft_kill`: the id to stop before, or none for whichever is next.
    stop_before: Option<Option<String>>,
}

impl StateRun {
    pub fn new(plan: Vec<usize>, start: jiff::Timestamp, runs_ago: u32) -> Self {
        let started = Vec::with_capacity(plan.len());
        Self { plan, started, clock_micros: start.as_microsecond(), runs_ago, stop_before: None }
    }

    pub fn stop_before(&mut self, id: Option<String>) {
        self.stop_before = Some(id);
    }

    /// Starts the next state and says how many seconds it takes; none when the run is over.
    pub fn advance(&mut self, minion: &mut DemoMinion, call: &Call, catalog: &Catalog) -> Option<f64> {
        let number = *self.plan.get(self.started.len())?;
        let entry = &catalog.entries[number];
        let state = &entry.state;
        if self.stop_before.as_ref().is_some_and(|id| id.as_ref().is_none_or(|id| *id == state.id)) {
            return None;
        }
        let (outcome, millis) = match self.unmet_requisites(entry, catalog) {
            Some(comment) => (Some(StateOutcome::failed(comment)), 0.004),
            None => {
                let changed = |&watched: &usize| self.result_of(watched).is_some_and(|it| it.outcome.is_some());
                let preview = call.is_preview();
                let runs_ago = self.runs_ago;
                let attempt = Attempt { state, number, minion, call, preview, runs_ago };
                let outcome = attempt.outcome(entry.watches.iter().any(changed));
                let millis = match state.behaviour {
                    Behaviour::Slowed { runs_ago: since } if runs_ago > since => 150.0,
                    Behaviour::RunsEveryTime(_) | Behaviour::Migration if preview => 1.0,
                    _ => state.millis,
                };
                (outcome, millis)
            }
        };
        let pace = if minion.has(Quirk::Slow) { 6.0 } else { 1.0 };
        let micros = (millis * pace * (700.0 + 600.0 * minion.rng.f64())) as u32;
        self.started.push(Started { at_micros: self.clock_micros, micros, outcome: outcome.map(Box::new) });
        self.clock_micros += i64::from(micros + minion.rng.u32(120..900));
        Some(f64::from(micros) / 1e6)
    }

    /// Requisites are a few states back, so the search is short.
    fn result_of(&self, number: usize) -> Option<&Started> {
        self.plan.iter().zip(&self.started).rfind(|(planned, _)| **planned == number).map(|(_, started)| started)
    }

    fn unmet_requisites(&self, entry: &CatalogEntry, catalog: &Catalog) -> Option<String> {
        let mut failed = Vec::new();
        for &number in &entry.needs {
            let CatalogEntry { sls, state, .. } = &catalog.entries[number];
            let Some(needed) = self.result_of(number) else {
                let kind = if entry.watches.contains(&number) { "watch" } else { "require" };
                let (module, _) = state.function.split_once('.').unwrap_or_default();
                let missing = format!("{:19}{kind}:\n{:23}{module}: {}\n", "", "", state.id);
                return Some(format!("The following requisites were not found:\n{missing}"));
            };
            if needed.failed() {
                failed.push(format!("{sls}.{}", state.id));
            }
        }
        (!failed.is_empty()).then(|| format!("One or more requisite failed: {}", failed.join(", ")))
    }

    /// The `data` of the progress event for the latest state, with its run number.
    pub fn progress(&self, minion: &DemoMinion, catalog: &Catalog) -> Option<(usize, Map)> {
        let latest = self.started.len().checked_sub(1)?;
        let mut result = Map::new();
        let mut data = Map::new();
        self.write_result(latest, minion, catalog, &mut result);
        data.map("ret", &result).put("len", self.plan.len());
        Some((latest, data))
    }

    pub fn answer(&self, minion: &DemoMinion, catalog: &Catalog) -> DemoAnswer {
        let mut results = Map::new();
        let mut result = Map::new();
        for position in 0..self.started.len() {
            let entry = &catalog.entries[self.plan[position]];
            self.write_result(position, minion, catalog, result.clear());
            results.map(&personal(entry, &entry.key, minion), &result);
        }
        DemoAnswer { value: results.data(), retcode: if self.started.iter().any(Started::failed) { 2 } else { 0 } }
    }

    fn write_result(&self, position: usize, minion: &DemoMinion, catalog: &Catalog, out: &mut Map) {
        let entry = &catalog.entries[self.plan[position]];
        let started = &self.started[position];
        out.text("name", &personal(entry, &entry.state.name, minion));
        match started.outcome.as_deref() {
            Some(StateOutcome { result, comment, changes }) => {
                out.value("changes", changes.value()).put("result", result).text("comment", comment)
            }
            None => out
                .value("changes", crate::salt::Value::from_stored(NO_CHANGES))
                .put("result", true)
                .text("comment", &personal(entry, &entry.at_rest, minion)),
        };
        out.text("__sls__", entry.sls).put("__run_num__", position);
        out.text("start_time", std::str::from_utf8(&time_of_day(started.at_micros)).unwrap_or_default());
        out.put("duration", f64::from(started.micros) / 1000.0).text("__id__", &entry.state.id);
    }
}

impl Started {
    fn failed(&self) -> bool {
        self.outcome.as_ref().is_some_and(|outcome| outcome.result == Some(false))
    }
}

fn personal<'a>(entry: &CatalogEntry, text: &'a str, minion: &DemoMinion) -> Cow<'a, str> {
    if entry.personal { text.replace("{id}", &minion.id).into() } else { text.into() }
}

/// `HH:MM:SS.ffffff`, without the cost of a formatter.
fn time_of_day(micros: i64) -> [u8; 15] {
    let seconds = micros / 1_000_000;
    let clock = seconds / 3600 % 24 * 10_000 + seconds / 60 % 60 * 100 + seconds % 60;
    let mut digits = clock * 1_000_000 + micros % 1_000_000;
    let mut text = *b"00:00:00.000000";
    for place in text.iter_mut().rev().filter(|place| **place == b'0') {
        *place += (digits % 10) as u8;
        digits /= 10;
    }
    text
}
