//! Where in the trees a failure comes from, with the master's own account of a pillar error.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::facts::{facts, is_on_master, with_trees};
use crate::engine::Run;
use crate::engine::results::{Cause, Outcome, State, without_id};
use crate::salt::MinionId;
use crate::session::handle::Handle;
use crate::tree::{FailureAccount, FaultTrace, logged_pillar_error};

/// Each failed render logs a traceback of some kilobytes, so this reaches back about a thousand of them.
const LOG_BYTES: u64 = 8 << 20;
/// A run with more causes than this is read for its first ones.
const MOST_TRACED: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FaultQuestion {
    pub minion: MinionId,
    pub account: FailureAccount,
    /// Later entries of the master's log are about other runs.
    pub until: Option<Timestamp>,
}

#[derive(Debug)]
pub struct TracedFault {
    pub question: FaultQuestion,
    pub trace: FaultTrace,
    /// Why the master's log could not be read, where the error is there.
    pub log_gap: Option<String>,
}

impl FaultQuestion {
    /// With no `state`, the failure is the minion's whole return.
    pub fn of(run: &Run, minion: &MinionId, state: Option<&State>) -> Option<Self> {
        let saltenv = run.call.as_ref().and_then(|call| call.get("saltenv")?.as_str()).map(String::from);
        let account = match state {
            Some(state) => FailureAccount {
                saltenv,
                sls: Some(state.sls.to_owned()).filter(|sls| !sls.is_empty()),
                state_id: Some(state.id.to_owned()),
                error: state.comment.get().to_string(),
            },
            None => {
                let value = run.results.value(minion).filter(|_| run.runs_states())?;
                let texts: Vec<_> = value.as_str().into_iter().chain(value.strings()).collect();
                FailureAccount {
                    saltenv,
                    error: Some(texts.join("\n")).filter(|it| !it.is_empty())?,
                    ..Default::default()
                }
            }
        };
        // A job read from the cache has no end of its own, and its pillar was rendered as it began.
        let until = run.ended.max(run.started.and_then(|start| start.checked_add(SignedDuration::from_mins(1)).ok()));
        Some(Self { minion: minion.clone(), account, until: until.filter(|_| !run.is_active()) })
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
        let mut question = Self::of(run, minion, state.as_ref())?;
        // One return can hold the errors of several SLS files, and each is a cause of its own.
        if let Some(sls) =
            cause.location.as_ref().and_then(|location| location.sls.as_ref()).filter(|_| state.is_none())
            && let Some(own) =
                run.results.value(minion)?.strings().find(|text| text.contains(&format!(":{sls}' failed")))
        {
            question.account.error = own.into_owned();
        }
        Some(question)
    }
}

pub async fn trace(handle: &Handle, question: FaultQuestion) -> TracedFault {
    let (mut logged, mut log_gap) = (None, None);
    if let Some(sls) = question.account.withheld_sls() {
        match handle.gate.log_tail(LOG_BYTES).await {
            Ok(log) => logged = logged_pillar_error(&log, sls, question.until, &TimeZone::system()),
            Err(error) => log_gap = Some(error.to_string()),
        }
    }
    let (facts, account) = (facts(handle, &question.minion).await, question.account.clone());
    let trace = with_trees(handle, move |trees| trees.trace(&facts, &account, logged)).await;
    TracedFault { question, trace, log_gap }
}

/// Each cause of a finished run by its key, for the run's report.
pub async fn trace_causes(handle: &Handle, run: &Run) -> Vec<(u64, TracedFault)> {
    let mut traced = Vec::new();
    for cause in run.results.causes().into_iter().take(MOST_TRACED) {
        let can_tell = |question: &FaultQuestion| is_on_master(handle) || question.account.withheld_sls().is_some();
        if let Some(question) = FaultQuestion::of_cause(run, cause).filter(can_tell) {
            traced.push((cause.key, trace(handle, question).await));
        }
    }
    traced
}
