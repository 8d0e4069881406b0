//! The failure behind a row of a run or behind a cause.

use jiff::{SignedDuration, Timestamp};

use crate::engine::Run;
use crate::engine::results::{Cause, Location, Outcome, State, without_id};
use crate::history::Onset;
use crate::salt::MinionId;
use crate::salt::fault::Fault;
use crate::salt::text::clean_line;
use crate::tree::{Failure, FaultTrace};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FaultQuestion {
    pub minion: MinionId,
    pub account: Failure,
    /// Later entries of the master's log are about other runs.
    pub until: Option<Timestamp>,
}

impl FaultQuestion {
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
        let account = match state {
            Some(state) => {
                let sls = (!state.sls.is_empty()).then(|| state.sls.to_owned());
                Failure::of_state(saltenv, sls, state.id.to_owned(), fault)
            }
            None => Failure::of_run(saltenv, fault),
        };
        // A job read from the cache has no end of its own, and its pillar was rendered as it began.
        let end = run.ended.max(run.started.and_then(|start| start.checked_add(SignedDuration::from_mins(1)).ok()));
        Self { minion: minion.clone(), account, until: if run.is_active() { None } else { end } }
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

    /// For a cause of the history, where no run is at hand.
    pub fn of_dated<Tree>(cause: &Cause, onset: &Onset<Tree>) -> Option<Self> {
        let minion = cause.minions.first()?;
        let fault = Fault::clone(&cause.fault).on(minion);
        let saltenv = (onset.saltenv != "base").then(|| onset.saltenv.clone());
        let account = match &onset.state {
            Some(id) => Failure::of_state(saltenv, onset.sls.clone(), id.replace("<id>", minion), fault),
            None => Failure::of_run(saltenv, fault),
        };
        Some(Self { minion: minion.clone(), account, until: None })
    }
}

/// The better of the place in the tree and the one that the cause's own text names. A line that is a guess is left out.
pub fn location(cause: &Cause, trace: &FaultTrace) -> Option<Location> {
    let has_line = cause.location.as_ref().is_some_and(|named| named.line.is_some());
    let Some(place) = trace.place.as_ref().filter(|_| trace.is_exact || !has_line) else {
        return cause.location.clone();
    };
    Some(Location {
        file: clean_line(&place.file()).into_owned(),
        line: u32::try_from(place.line).ok().filter(|_| trace.is_exact),
        saltenv: place.environment.clone(),
        sls: None,
        is_rendered: false,
    })
}
