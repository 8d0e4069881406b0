//! What qualifies a run, or one minion's part in it. `export::notes` puts these into words.

use crate::engine::rollout::reasons::{GaveUp, StopReason};
use crate::salt::{Jid, MinionId};

/// Why a minion stands as it does, where its status alone does not say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SlotNote {
    SilentAtPing,
    Muted,
    NoKey,
    /// No member that reaches it is there, so it was sent nothing.
    MemberAway,
    /// The member that it was sent the job through was lost, so the job may have run.
    MemberLost,
    PublishUnanswered,
    /// The job waits behind another state run, as `queue=True` asks.
    InMinionQueue,
    /// It answers other jobs, and does not have this one.
    NotRunningJob,
    /// It was sent the job and has not answered since. If it is only frozen, it runs the job when it wakes.
    MayStillRun,
    AwaitsRestart,
    /// Its job was to take it down, and never returned.
    WentDown,
    /// We saw it stop on request.
    Stopped,
    /// The job cache shows a stop request that may have cut its return short.
    AskedToStop,
    Trimmed,
    ReturnUnreadable,
    Mocked,
    /// The row of a second machine that answers under the same id.
    SecondMachine,
    /// This machine passed, and the second one did not.
    SecondMachineFailed,
    AwaitsSaltBatch,
    MissedBySaltBatch,
    GaveUp(GaveUp),
}

impl SlotNote {
    /// Whether the minion may yet run the job that it has not answered.
    pub fn may_still_run(self) -> bool {
        matches!(
            self,
            Self::MayStillRun | Self::MemberLost | Self::PublishUnanswered | Self::GaveUp(GaveUp::MasterLost)
        )
    }
}

/// What every report of a run must say.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RunNote {
    Stopped {
        unsent: usize,
        reason: StopReason,
    },
    /// Just before their wave, these minions had other inputs than the saved plan, or did not give theirs.
    LeftPlan {
        differing: Vec<MinionId>,
        unread: Vec<MinionId>,
    },
    NotSent(SendFailure),
    PublishUnanswered(Jid),
    ReachedMaster(Jid),
    JobCacheUnreadable(String),
    ReturnUnreadable(String),
    /// The master refused `saltutil.find_job`, for this reason.
    CannotAskMinions(String),
    GapInEvents,
    /// Salt's own batch sends the job to this many minions.
    SaltBatches(i64),
    /// The same call went to other minions in this many other jobs.
    SimilarJobs(usize),
    /// The canary passed without changing anything, so it proved nothing.
    CanaryUnchanged(Vec<MinionId>),
    /// These steps of a previewed orchestration run for real.
    RealSteps(Vec<String>),
    /// A previewed orchestration could not be searched for such steps.
    StepsUnknown,
    /// The run was read from a saved plan.
    SavedPlan {
        master: String,
        time: jiff::Timestamp,
        commit: Option<String>,
    },
    /// Words from outside the engine, such as what a reader found wrong with a file.
    Text(String),
}

impl RunNote {
    pub(super) fn overrides_preview(&self) -> bool {
        matches!(self, Self::RealSteps(_) | Self::StepsUnknown)
    }
}

impl<Words: AsRef<str>> From<Words> for RunNote {
    fn from(text: Words) -> Self {
        Self::Text(text.as_ref().to_owned())
    }
}

/// Why the master did not take, or did not confirm, a job.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SendFailure {
    /// The error from the master, the connection or the gate.
    Error(String),
    /// This target matches no minion.
    NoMatch(String),
    NoKeys,
}

impl SendFailure {
    pub fn text(&self) -> &str {
        match self {
            Self::Error(why) => why,
            Self::NoMatch(_) | Self::NoKeys => "the master has no accepted key for it",
        }
    }
}

/// Why a run's call cannot be sent to minions again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum NotRepeatable {
    #[error("this run does not say which function it ran")]
    FunctionUnknown,
    #[error("a runner is not retried minion by minion; start it again instead")]
    Runner,
    #[error("its secrets were not written to disk; start it again from Fleet")]
    SecretsWithheld,
    #[error("the bus trimmed this job's arguments, so they cannot be repeated")]
    ArgumentsTrimmed,
    #[error("the job cache lost this job's arguments, so it cannot be repeated; start it again from Fleet")]
    ArgumentsUnknown,
    #[error("this run is one side of a comparison, and cannot be repeated alone; compare the branch again")]
    Comparison,
}
