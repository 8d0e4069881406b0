//! Why a rollout waits or stops. The front ends put these into words.

use crate::engine::results::WaveStep;

/// Why a rollout waits for the operator.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    ByOperator,
    AfterCanary,
    /// The master did not answer a publish, so the job may or may not have been sent.
    PublishUnanswered,
    /// After a long gap, as when a laptop wakes, the next wave is no longer what the operator expects to happen.
    LongGap {
        minutes: u64,
    },
}

/// Why we stopped waiting for minions that had not answered.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum GaveUp {
    MasterLost,
    FileEnded,
    NotInJobCache,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StopReason {
    CanaryFailed,
    OverBudget {
        failed: usize,
        budget: usize,
    },
    /// A minion did not pass this step after its job.
    StepFailed(WaveStep),
    /// The run applies a saved plan, and the next wave's inputs are not known to be the plan's any more.
    PlanIsStale,
    JobNotSent,
    Aborted,
    /// It was held, and a headless command has no operator to release it.
    Unattended(Hold),
    GaveUp(GaveUp),
}
