//! A minion that refused a state run because it was in the middle of another. It is not broken, and did nothing.

use super::phase::Phase;
use super::results::Cause;
use super::router::Engine;
use super::runs::run::Run;
use crate::salt::{Jid, job_in_the_way};

/// The job that a minion named as its reason for refusing.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlockingJob {
    pub jid: Jid,
    pub function: String,
}

impl BlockingJob {
    /// The job that was in the way when `minion` was sent `run`.
    pub fn of(run: &Run, minion: &str) -> Option<Self> {
        let (jid, function) = job_in_the_way(run.results.value(minion)?)?;
        Some(Self { jid, function })
    }

    /// Who sent it. A job from `salt-call` or the minion's own schedule is unknown to the master until it ends.
    pub fn user<'a>(&self, engine: &'a Engine) -> Option<&'a str> {
        let in_memory = engine.runs.by_jid(&self.jid).map(|run| &*run.user);
        in_memory.or_else(|| Some(&*engine.listed.get(&self.jid)?.job.user)).filter(|user| !user.is_empty())
    }

    /// Whether `minion` has answered it since. None where we cannot tell.
    pub fn has_ended_on(&self, minion: &str, engine: &Engine) -> Option<bool> {
        let slot = engine.runs.by_jid(&self.jid)?.slots().get(minion)?;
        (slot.returned || slot.phase == Phase::Running).then_some(slot.returned)
    }
}

/// The cause that holds the busy minions of `run`, if it has any.
pub fn busy_cause(run: &Run) -> Option<&Cause> {
    let is_busy = |cause: &&Cause| {
        cause.states.is_empty() && cause.minions.first().is_some_and(|minion| BlockingJob::of(run, minion).is_some())
    };
    run.results.causes().into_iter().find(is_busy)
}
