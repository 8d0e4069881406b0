//! What we keep of a state run after the job cache forgets it, and how one run differs from those before.

mod compare;
mod set;

use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Run;
use super::results::{Outcome, Status};
use crate::salt::secrets::Literals;
use crate::salt::{Jid, MinionId};

pub use compare::{Change, Comparison, Finding, Standing, compare};
pub use set::MinionSet;

/// Stands in for a state, so that a render error is compared like any other failure.
pub const WHOLE_RUN: &str = "(whole run)";

/// State ids that hold a minion's own name multiply by the fleet. Past this many, only failures are followed.
const STATES_FOLLOWED: usize = 20_000;
const STATE_BYTES_KEPT: usize = 1 << 20;
const LONGEST_NAME: usize = 200;

/// It holds no comment, diff or argument, and so no secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub jid: Jid,
    pub time: Timestamp,
    pub title: String,
    pub preview: bool,
    /// By id. A [`MinionSet`] holds positions in this list.
    pub minions: Vec<MinionSummary>,
    /// Where not all fit, those that failed, changed or took longest.
    pub states: Vec<StateSummary>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MinionSummary {
    pub id: MinionId,
    pub status: Status,
    pub succeeded: u32,
    pub failed: u32,
    pub changed: u32,
}

/// All that ran under one state id. A minion on which a requisite blocked it is in none of the sets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StateSummary {
    pub id: String,
    pub passing: MinionSet,
    pub failing: MinionSet,
    pub changing: MinionSet,
    pub median_ms: Option<f32>,
}

impl Summary {
    /// `None` unless it is a state run with a job id and at least one return.
    pub fn of(run: &Run) -> Option<Self> {
        let call = run.call.as_ref().filter(|call| call.runs_states())?;
        let jid = run.jids.first()?.clone();
        let time = run.started.or_else(|| jid.time())?;
        let literals = Literals::of(call);
        let name = |text: &str| literals.blank(text).chars().take(LONGEST_NAME).collect();
        let mut minions = Vec::new();
        let mut sightings = Sightings::default();
        for (position, (id, status)) in run.statuses().enumerate() {
            let reply = run.results.reply(id).filter(|reply| reply.status.is_some());
            let counts = reply.map(|reply| reply.counts).unwrap_or_default();
            let (succeeded, failed, changed) = (counts.succeeded, counts.failed, counts.changed);
            minions.push(MinionSummary { id: id.clone(), status, succeeded, failed, changed });
            if succeeded + failed > 0 || status.is_good() {
                sightings.add(WHOLE_RUN, position, Outcome::Unchanged, None);
                run.results
                    .states(id)
                    .for_each(|state| sightings.add(state.id, position, state.outcome, state.duration_ms));
            } else if status == Status::Failed {
                sightings.add(WHOLE_RUN, position, Outcome::Failed, None);
            }
        }
        let states = sightings.most_telling(name);
        // The title is compared from run to run, so only one that holds free text is blanked.
        let title = if call.title().contains(' ') { name(&call.title()) } else { call.title() };
        (!states.is_empty()).then(|| Self { jid, time, title, preview: run.is_preview(), minions, states })
    }

    pub fn minion(&self, id: &str) -> Option<&MinionSummary> {
        self.minions.get(self.minions.binary_search_by(|minion| (*minion.id).cmp(id)).ok()?)
    }
}

#[derive(Default)]
struct Sightings<'a>(HashMap<&'a str, Vec<Sighting>>);

struct Sighting {
    minion: u32,
    worst: Outcome,
    duration_ms: Option<f32>,
}

impl<'a> Sightings<'a> {
    fn add(&mut self, id: &'a str, minion: usize, outcome: Outcome, duration_ms: Option<f32>) {
        if self.0.len() >= STATES_FOLLOWED && outcome != Outcome::Failed && !self.0.contains_key(id) {
            return;
        }
        let seen = self.0.entry(id).or_default();
        match seen.last_mut().filter(|last| last.minion as usize == minion) {
            Some(last) => {
                last.worst = last.worst.min(outcome);
                last.duration_ms = last.duration_ms.into_iter().chain(duration_ms).reduce(|a, b| a + b);
            }
            None => seen.push(Sighting { minion: minion as u32, worst: outcome, duration_ms }),
        }
    }

    fn most_telling(self, name: impl Fn(&str) -> String) -> Vec<StateSummary> {
        let rank = |(id, seen): (&'a str, Vec<Sighting>)| {
            let worst = seen.iter().map(|sighting| sighting.worst).min();
            ((id != WHOLE_RUN, worst), median_ms(&seen), id, seen)
        };
        let mut ranked: Vec<_> = self.0.into_iter().map(rank).collect();
        ranked.sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then(b.1.unwrap_or(0.0).total_cmp(&a.1.unwrap_or(0.0))).then(a.2.cmp(b.2))
        });
        let summary = |(_, median_ms, id, seen): (_, _, &str, Vec<Sighting>)| {
            let with = |outcomes: &[Outcome]| {
                seen.iter().filter(|one| outcomes.contains(&one.worst)).map(|one| one.minion as usize).collect()
            };
            StateSummary {
                id: if id == WHOLE_RUN { id.to_owned() } else { name(id) },
                passing: with(&[Outcome::Changed, Outcome::Unchanged]),
                failing: with(&[Outcome::Failed]),
                changing: with(&[Outcome::Changed]),
                median_ms,
            }
        };
        let mut bytes = 0;
        let fits = |state: &StateSummary| {
            bytes += size_of::<StateSummary>() + state.id.len();
            bytes += state.passing.bytes() + state.failing.bytes() + state.changing.bytes();
            bytes <= STATE_BYTES_KEPT
        };
        ranked.into_iter().map(summary).take_while(fits).collect()
    }
}

/// Of the minions where it passed: how long a failure takes says nothing of how long the state does.
fn median_ms(seen: &[Sighting]) -> Option<f32> {
    let passed = seen.iter().filter(|sighting| !sighting.worst.is_failure());
    let mut durations: Vec<f32> =
        passed.filter_map(|sighting| sighting.duration_ms).filter(|ms| ms.is_finite()).collect();
    let middle = durations.len() / 2;
    (!durations.is_empty()).then(|| *durations.select_nth_unstable_by(middle, f32::total_cmp).1)
}
