//! What an operator should know about a call before it is sent. `export::notes` puts these into words.

use super::request::RenderedSteps;
use crate::engine::fleet::Fleet;
use crate::engine::force::Force;
use crate::engine::pace::Shape;
use crate::engine::results::WaveStep;
use crate::engine::runs::notes::{RunNote, SlotNote};
use crate::engine::runs::run::{Run, Slot};
use crate::salt::functions::StateSource;
use crate::salt::restarts::WaitFor;
use crate::salt::{Call, MinionId};

#[derive(Debug, Clone, PartialEq)]
pub enum SendWarning {
    /// It has `test=True`, which this function is not known to honour.
    TestIgnored(String),
    Mocked,
    /// The states come from the caller, and a preview still runs their `unless` and `onlyif`.
    CallerStates,
    /// Minions sync and load the custom modules of this environment.
    SyncsModules(String),
    RewritesPillarCache,
    /// The same, until the comparison has ended.
    BorrowsPillarCache,
    /// A large comparison could run on one minion of each kind.
    Unsampled,
    /// These steps of a previewed orchestration run for real.
    RealSteps(Vec<String>),
    StepsUnknown,
    /// So many minions at once can overload the master's file server.
    AllAtOnce,
    /// The run, or the rollout that it goes on with, has this health check, which these minions have failed.
    DropsGate {
        line: String,
        unhealthy: Vec<MinionId>,
        is_replaced: bool,
    },
    DropsStep(WaveStep),
    /// The call may take its minion down, and nothing waits for it to come back.
    Unawaited(WaitFor),
    /// It had these waves, and now starts on more minions at once.
    DropsWaves(Shape),
    DropsFailureLimit,
    /// These minions were sent the job before and never answered. A frozen one runs it when it wakes.
    MayRunTwice(Vec<MinionId>),
    /// These minions have `multiprocessing: False`, so a signal to the job ends the minion itself.
    KillsMinion(Vec<MinionId>),
    /// The same, where we have not asked the minions.
    MayKillMinion,
    /// On these minions the job may be waiting in the queue, where no signal reaches it.
    MayBeQueued(Vec<MinionId>),
}

impl SendWarning {
    /// Whether it is about giving up the waves or the gate that a run had.
    pub fn is_about_kept_pace(&self) -> bool {
        matches!(self, Self::DropsGate { .. } | Self::DropsStep(_) | Self::DropsWaves(_) | Self::DropsFailureLimit)
    }

    /// What the report of the run must then say as well.
    pub(in crate::engine) fn as_note(&self) -> Option<RunNote> {
        match self {
            Self::RealSteps(steps) => Some(RunNote::RealSteps(steps.clone())),
            Self::StepsUnknown => Some(RunNote::StepsUnknown),
            _ => None,
        }
    }
}

/// `job` is the call under the name that its job has.
pub fn of_call(job: &Call, steps: &RenderedSteps) -> Vec<SendWarning> {
    let mut warnings = Vec::new();
    if job.asks_for_test() && !job.is_preview() && job.facts().reads.is_none() {
        warnings.push(SendWarning::TestIgnored(job.function.clone()));
    }
    let previewed = if job.is_preview() { job.facts().states } else { None };
    match (previewed, steps) {
        (Some(StateSource::Caller), _) => warnings.push(SendWarning::CallerStates),
        (Some(StateSource::Orchestration), RenderedSteps::Unknown) => warnings.push(SendWarning::StepsUnknown),
        (Some(StateSource::Orchestration), RenderedSteps::Real(ids)) => {
            warnings.push(SendWarning::RealSteps(ids.clone()))
        }
        _ => {}
    }
    let signals = matches!(&*job.function, "saltutil.kill_job" | "saltutil.term_job" | "saltutil.signal_job");
    if signals {
        warnings.push(SendWarning::MayKillMinion);
    }
    if job.is_mock() {
        warnings.push(SendWarning::Mocked);
    }
    warnings.extend(job.syncs_modules_of().map(SendWarning::SyncsModules));
    if job.rewrites_cached_pillar() {
        warnings.push(SendWarning::RewritesPillarCache);
    }
    warnings
}

pub fn of_retry<'a>(run: &Run, minions: impl Iterator<Item = &'a MinionId>) -> Option<SendWarning> {
    let is_in_doubt = |slot: &Slot| slot.note.is_some_and(SlotNote::may_still_run);
    named(minions.filter(|id| run.slots.get(*id).is_some_and(is_in_doubt)), SendWarning::MayRunTwice)
}

pub fn of_stop(run: &Run, force: Force, minions: &[MinionId], fleet: &Fleet) -> Vec<SendWarning> {
    if force == Force::Gently {
        return Vec::new();
    }
    let in_process = minions.iter().filter(|id| fleet.get(id).is_some_and(|minion| minion.runs_jobs_in_process));
    let may_wait = |slot: &Slot| slot.note == Some(SlotNote::InMinionQueue) || run.asks_to_queue() && !slot.has_started;
    let queued = minions.iter().filter(|id| run.slots.get(*id).is_some_and(may_wait));
    [named(in_process, SendWarning::KillsMinion), named(queued, SendWarning::MayBeQueued)]
        .into_iter()
        .flatten()
        .collect()
}

fn named<'a>(
    minions: impl Iterator<Item = &'a MinionId>,
    warning: fn(Vec<MinionId>) -> SendWarning,
) -> Option<SendWarning> {
    Some(minions.cloned().collect::<Vec<_>>()).filter(|minions| !minions.is_empty()).map(warning)
}
