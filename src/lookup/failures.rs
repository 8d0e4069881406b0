//! The failure behind a row of a run or behind a cause, and its place in the trees.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::pillars::PillarCache;
use crate::engine::Run;
use crate::engine::results::{Cause, Location, Outcome, State, without_id};
use crate::master::Master;
use crate::salt::MinionId;
use crate::salt::fault::Fault;
use crate::salt::text::clean_line;
use crate::tree::{Failure, FaultTrace, MinionFacts, Trees, logged_pillar_error};
use crate::worker::blocking;

/// Each failed render logs a traceback of some kilobytes, so this reaches back about a thousand of them.
const LOG_BYTES: u64 = 8 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MinionFailure {
    pub minion: MinionId,
    pub failure: Failure,
    /// Later entries of the master's log are about other runs.
    pub until: Option<Timestamp>,
}

impl MinionFailure {
    /// With no `state`, the failure is the minion's whole return.
    pub fn of(run: &Run, minion: &MinionId, state: Option<&State>) -> Option<Self> {
        let text = match state {
            Some(state) => state.comment.get().into_owned(),
            None if run.runs_states() => {
                let value = run.results.value(minion)?;
                Vec::from_iter(value.as_str().into_iter().chain(value.strings())).join("\n")
            }
            None => return None,
        };
        if state.is_none() && text.is_empty() {
            return None;
        }
        Some(Self::in_run(run, minion, state, Fault::parse(&text)))
    }

    fn in_run(run: &Run, minion: &MinionId, state: Option<&State>, fault: Fault) -> Self {
        let saltenv = run.call.as_ref().and_then(|call| call.get("saltenv")?.as_str()).map(String::from);
        let mut failure = match state {
            Some(state) => {
                let sls = (!state.sls.is_empty()).then(|| state.sls.to_owned());
                Failure::of_state(saltenv, sls, state.id.to_owned(), fault)
            }
            None => Failure::of_run(saltenv, fault),
        };
        failure.is_by_name = run.call.as_ref().is_some_and(|call| !call.is_highstate());
        // A job read from the cache has no end of its own, and its pillar was rendered as it began.
        let end = run.ended.max(run.started.and_then(|start| start.checked_add(SignedDuration::from_mins(1)).ok()));
        Self { minion: minion.clone(), failure, until: if run.is_active() { None } else { end } }
    }

    /// One of a cause's minions, with a state in which the cause shows there.
    pub fn sample<'a>(run: &'a Run, cause: &'a Cause) -> Option<(&'a MinionId, Option<State<'a>>)> {
        let minion = cause.minions.first()?;
        let is_its = |state: &State| {
            state.outcome == Outcome::Failed
                && (cause.states.contains(state.id) || cause.states.contains(&without_id(state.id, minion)))
        };
        Some((minion, run.results.states(minion).find(is_its)))
    }

    pub fn of_cause(run: &Run, cause: &Cause) -> Option<Self> {
        let (minion, state) = Self::sample(run, cause)?;
        (run.runs_states() && !cause.is_health_check)
            .then(|| Self::in_run(run, minion, state.as_ref(), Fault::clone(&cause.fault).on(minion)))
    }
}

pub struct Traced {
    pub trace: FaultTrace,
    /// Why the master's log could not be read, where the error is there.
    pub log_gap: Option<String>,
}

/// Searches the trees with the minion's cached grains and pillar, and with the master's own account of a pillar error.
pub async fn trace(master: &Master, failed: &MinionFailure) -> Traced {
    let facts = PillarCache(master.clone()).facts(&failed.minion).await;
    trace_with(master, failed, facts).await
}

/// As [`trace`], for a caller that has the minion's facts.
pub async fn trace_with(master: &Master, failed: &MinionFailure, facts: MinionFacts) -> Traced {
    let master = master.of_minion(&failed.minion);
    let mut logged = None;
    let mut log_gap = None;
    if let Some(sls) = failed.failure.withheld_sls() {
        match master.log_tail(LOG_BYTES).await {
            Ok(log) => logged = logged_pillar_error(&log, sls, failed.until, &TimeZone::system()),
            Err(error) => log_gap = Some(error.to_string()),
        }
    }
    let trees = Trees::of(master.info().config.value());
    let failure = failed.failure.clone();
    Traced { trace: blocking(move || trees.trace(&facts, &failure, logged)).await, log_gap }
}

impl Traced {
    /// The better of the place in the tree and the one that the cause's own text names. A guessed line is left out.
    pub fn location(&self, cause: &Cause) -> Option<Location> {
        let Some(place) = &self.trace.place else { return cause.location.clone() };
        let names_its_line = cause.location.as_ref().is_some_and(|named| named.line.is_some());
        if names_its_line && !self.trace.is_exact {
            return cause.location.clone();
        }
        Some(Location {
            file: clean_line(&place.file()).into_owned(),
            line: if self.trace.is_exact { place.line.try_into().ok() } else { None },
            saltenv: place.environment.clone(),
            sls: None,
            is_rendered: false,
        })
    }
}
