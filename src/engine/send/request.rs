//! What a front end asks to send, before anything has been decided about it.

use std::time::Duration;

use crate::engine::force::Force;
use crate::engine::ids::RunId;
use crate::engine::pace::{Pace, Shape, Size, StepWords};
use crate::engine::results::WaveStep;
use crate::engine::rollout::journal::Account;
use crate::engine::runs::notes::NotRepeatable;
use crate::engine::runs::run::Run;
use crate::salt::restarts::WaitFor;
use crate::salt::secrets::Masker;
use crate::salt::target::Target;
use crate::salt::{Call, Client, Data, Jid, MinionId, orchestration};

#[derive(Debug, Clone)]
pub struct SendRequest {
    pub intent: Intent,
    /// None until the ping has ended, and for the master's own work.
    pub recipients: Option<Recipients>,
    pub pacing: Pacing,
}

impl SendRequest {
    pub fn new(intent: Intent) -> Self {
        Self { intent, recipients: None, pacing: Pacing::default() }
    }

    #[must_use]
    pub fn to(self, minions: Vec<MinionId>) -> Self {
        Self { recipients: Some(Recipients { minions, silent: Vec::new() }), ..self }
    }
}

#[derive(Debug, Clone)]
pub enum Intent {
    /// `preview` is the run that this one applies.
    Launch {
        call: Call,
        target: Target,
        preview: Option<RunId>,
    },
    /// Previews `call` in its own environment and in `against`. With `sample`, only on one minion of each kind.
    Compare {
        call: Call,
        target: Target,
        against: String,
        sample: bool,
    },
    Retry(RunId),
    /// Goes on with a journalled rollout, at the journal's pace. `withdrawn` is a job of it that never went out.
    Resume {
        call: Call,
        account: Box<Account>,
        withdrawn: Option<Jid>,
    },
    Stop {
        run: RunId,
        force: Force,
    },
    Runner {
        call: Call,
        steps: RenderedSteps,
    },
    Wheel(Call),
}

/// What rendering a previewed orchestration has shown. Salt runs some steps for real in spite of `test=True`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum RenderedSteps {
    #[default]
    Unknown,
    AllPreview,
    /// The ids of the steps that run for real.
    Real(Vec<String>),
}

impl RenderedSteps {
    /// `answer` is what the proposal's render call returned, if the master took that.
    pub fn read(answer: Option<&Data>) -> Self {
        match answer.and_then(|answer| orchestration::real_steps_rendered(answer.value())) {
            None => Self::Unknown,
            Some(ids) if ids.is_empty() => Self::AllPreview,
            Some(ids) => Self::Real(ids),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Recipients {
    pub minions: Vec<MinionId>,
    /// These were targeted, but silent at the ping. They are reported as such, and sent nothing.
    pub silent: Vec<MinionId>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum WaveChoice {
    /// All at once, as `salt` sends it.
    #[default]
    Unsaid,
    /// The config's waves, if there are enough minions for them.
    BySize,
    Given(Shape),
}

/// What the operator said about the pace. The proposal fills in the rest from the config.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pacing {
    pub waves: WaveChoice,
    pub max_failures: Option<Size>,
    pub wait: Option<Duration>,
    pub pause_after_canary: bool,
    pub spread: Option<String>,
    pub by_member: bool,
    pub canary: Option<MinionId>,
    pub steps: StepWords,
    pub health_timeout: Duration,
    /// None leaves it to the call: one that is known to take its minion down is waited for.
    pub wait_for: Option<WaitFor>,
    /// Overrides the choice of progress events by the number of minions in flight.
    pub progress: Option<bool>,
    /// The pace that the operator started from, where the engine cannot know it, as for a saved run.
    pub started_from: Option<Pace>,
    /// A retry sends the job to its unhealthy minions again, and to no others, in place of checking them.
    pub resends_to_unhealthy: bool,
}

impl Pacing {
    /// Asks for exactly this pace.
    pub fn of(pace: &Pace) -> Self {
        Self {
            waves: WaveChoice::Given(pace.shape.clone()),
            max_failures: Some(pace.max_failures),
            wait: Some(pace.wait),
            pause_after_canary: pace.pause_after_canary,
            spread: pace.spread.clone(),
            by_member: pace.by_member,
            steps: pace.steps.clone(),
            health_timeout: pace.health_timeout,
            wait_for: Some(pace.wait_for),
            ..Self::default()
        }
    }

    /// For a command: what was typed, and for the rest that of `pace`.
    #[must_use]
    pub fn over(self, pace: Option<&Pace>) -> Self {
        let Some(kept) = pace.map(Self::of) else { return self };
        Self {
            waves: if self.waves == WaveChoice::Unsaid { kept.waves } else { self.waves },
            max_failures: self.max_failures.or(kept.max_failures),
            wait: self.wait.or(kept.wait),
            spread: self.spread.or(kept.spread),
            by_member: self.by_member || kept.by_member,
            steps: self.steps.or(kept.steps),
            health_timeout: if self.health_timeout.is_zero() { kept.health_timeout } else { self.health_timeout },
            wait_for: self.wait_for.or(kept.wait_for),
            ..self
        }
    }

    pub(super) fn is_gated(&self) -> bool {
        self.wait_for.is_some_and(|awaited| !awaited.is_nothing()) || self.steps != StepWords::default()
    }
}

/// What the config and the profile say about sending.
#[derive(Debug, Clone)]
pub struct SendRules<'a> {
    pub read_only: bool,
    pub production: bool,
    /// The most minions that work at once on something that nobody has paced.
    pub at_once: usize,
    pub confirm_preview_above: usize,
    pub waves_above: usize,
    pub waves: Shape,
    pub max_failures: Size,
    pub wait: Duration,
    pub masker: &'a Masker,
}

/// Why a request cannot be sent, whatever the operator answers.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("this is a saved file, with no master to send to")]
    NoMaster,
    #[error("read-only mode does not allow {0}; start without --read-only, or use another profile")]
    ReadOnly(String),
    #[error(
        "read-only mode does not allow {0} with these arguments; start without --read-only, or use another profile"
    )]
    ReadOnlyArguments(String),
    #[error(
        "read-only mode does not allow a preview with these arguments; start without --read-only, or use another profile"
    )]
    ReadOnlyPreview,
    #[error("this run is no longer in memory; open it again from Jobs")]
    RunGone,
    #[error(transparent)]
    NotRepeatable(#[from] NotRepeatable),
    #[error("this run still has minions to send to; let it end or abort it first")]
    StillSending,
    #[error("another saltdeck is still sending this run, or it was cut off; `resume` goes on with it or discards it")]
    UnfinishedElsewhere,
    #[error("nothing to retry: those minions have answered well since, or are still running")]
    NothingToRetry,
    #[error("this would reverse nothing, so it is not applied; revert the tree first")]
    NothingToUndo,
    #[error("{0} does not listen for a gentle stop; use SIGTERM instead")]
    CannotStopGently(String),
    #[error("{}: {why}", step.name())]
    BadStepCall { step: WaveStep, why: String },
    #[error(
        "the canary {0} is not among the minions that this goes to; choose one that is targeted and answers a ping"
    )]
    CanaryNotAmong(MinionId),
    #[error("a state run on the resource {0} would also run on its minion, as that id reads as a pattern; rename it")]
    UnreachableResource(MinionId),
    #[error(
        "there is nothing to compare; name the branch, as in saltenv=BRANCH, and another environment to compare it with"
    )]
    NothingToCompare,
    #[error("somebody else made this preview, with arguments that only a confirmation clears; preview it yourself")]
    NotOurPreview,
    #[error("a branch cannot be compared with {0}=; leave that out")]
    NotComparable(&'static str),
    #[error(
        "the keys of {0} on its masters cannot be compared, so one machine could get the job twice; allow key.print, or choose one with --member"
    )]
    MayBeOneMachine(String),
    #[error("this is done on one master at a time; choose one of {0} with --member, or open its own profile")]
    NeedsOneMember(String),
    #[error("--by-member needs a profile with `members`")]
    NoMembers,
    #[error("{0}")]
    BadTarget(String),
}

impl Refusal {
    /// Two rollouts of one run at once would send the job twice.
    pub(super) fn check_is_over(run: &Run) -> Result<(), Self> {
        if run.rollout.as_ref().is_some_and(|rollout| rollout.is_busy()) {
            return Err(Self::StillSending);
        }
        if run.is_unfinished_elsewhere { Err(Self::UnfinishedElsewhere) } else { Ok(()) }
    }

    /// Why read-only mode refuses `call`, if it does.
    pub fn in_read_only_mode(client: Client, call: &Call) -> Option<Self> {
        let job = call.as_job_of(client);
        if call.only_reads(client) {
            None
        } else if job.is_preview() {
            Some(Self::ReadOnlyPreview)
        } else if job.facts().reads.is_some() && !job.runs_states() {
            Some(Self::ReadOnlyArguments(call.function.clone()))
        } else {
            Some(Self::ReadOnly(call.function.clone()))
        }
    }
}
