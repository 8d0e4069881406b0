//! What a check can find, and the observations that show it. `wording` puts them into words.

use std::time::Duration;

use super::check::{DoctorCheck, Severity};
use super::git_fetches::StalledRemote;
use crate::salt::schedule::UnreportedJob;
use crate::salt::{Jid, MinionId};
use crate::session::Gap;

#[derive(Debug, Clone)]
pub struct DoctorFinding {
    pub kind: FindingKind,
    /// Sorted by id. It is empty if the finding is about the master.
    pub minions: Vec<MinionId>,
    /// Each with the minion that it is about, if any.
    pub observations: Vec<(Option<MinionId>, Observation)>,
    /// A job that shows the fault.
    pub job: Option<Jid>,
}

impl DoctorFinding {
    pub(super) fn on(&mut self, minion: &MinionId, seen: Observation) -> &mut Self {
        self.minions.push(minion.clone());
        self.observations.push((Some(minion.clone()), seen));
        self
    }

    pub(super) fn on_master(&mut self, seen: impl IntoIterator<Item = Observation>) {
        self.observations.extend(seen.into_iter().map(|seen| (None, seen)));
    }
}

/// Minions whose faults compare equal share one finding.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum FindingKind {
    ReactorFileMissing {
        name: String,
    },
    /// The reactor's files are all there, but the master's log says that one lately was not.
    ReactorFileLatelyMissing {
        tag: String,
    },
    MineIntervalInvalid(SettingPlace),
    MineIntervalIgnored(SettingPlace),
    MineEmpty,
    PillarFailed,
    NewerThanMaster {
        master: String,
    },
    ModuleUnavailable {
        module: String,
        salt_version: Option<String>,
    },
    /// States call a module that this release of Salt does not ship, and no extension supplies it.
    ModuleNotShipped {
        module: String,
        release: u32,
    },
    /// States call a module that the minions' Salt ships, and 3008 does not.
    ModuleLeavesSalt {
        module: String,
    },
    KeysPending,
    RepeatedAuthentication,
    KeyDenied,
    SharedId,
    Silent,
    ClockSkew {
        limit: Duration,
    },
    LongJob {
        jid: Jid,
        function: String,
        /// None for a `startup_states` run, whose job id holds no time.
        age: Option<Duration>,
        blocks_states: bool,
    },
    NoGoodHighstate {
        limit: Duration,
    },
    PreviewNotApplied,
    Blackout,
    BeaconsDisabled,
    ScheduleDisabled,
    StatesDisabled,
    BranchesMerged,
    /// No other branch is served yet.
    NextBranchMerged,
    RemoteLocked,
    RemoteUnfetchable,
    RemoteOverdue,
    ScheduleUnreported,
    MemberAway,
    TreesDiffer {
        saltenv: String,
    },
    /// Members hold different keys under one id.
    KeysDiffer,
    /// A member lacks a key that the minion's config, or the other members' keys, say it should have.
    KeyLacking,
}

impl FindingKind {
    pub fn check(&self) -> DoctorCheck {
        self.classify().0
    }

    pub fn severity(&self) -> Severity {
        self.classify().1
    }

    fn classify(&self) -> (DoctorCheck, Severity) {
        use Severity::{Critical, Info, Warning};
        match self {
            Self::ReactorFileMissing { .. } => (DoctorCheck::ReactorMissingFile, Critical),
            Self::ReactorFileLatelyMissing { .. } => (DoctorCheck::ReactorMissingFile, Warning),
            Self::MineIntervalInvalid(_) | Self::MineIntervalIgnored(_) => (DoctorCheck::MineInterval, Warning),
            Self::MineEmpty => (DoctorCheck::MineEmpty, Warning),
            Self::PillarFailed => (DoctorCheck::PillarError, Critical),
            Self::NewerThanMaster { .. } => (DoctorCheck::VersionDrift, Warning),
            Self::ModuleUnavailable { .. } => (DoctorCheck::ModuleUnavailable, Critical),
            Self::ModuleNotShipped { .. } => (DoctorCheck::ModuleUnavailable, Critical),
            Self::ModuleLeavesSalt { .. } => (DoctorCheck::ModuleUnavailable, Info),
            Self::KeysPending => (DoctorCheck::KeysPending, Info),
            Self::RepeatedAuthentication => (DoctorCheck::KeysPending, Warning),
            Self::KeyDenied => (DoctorCheck::KeysDenied, Warning),
            Self::SharedId => (DoctorCheck::SharedId, Critical),
            Self::Silent => (DoctorCheck::SilentMinions, Critical),
            Self::ClockSkew { .. } => (DoctorCheck::ClockSkew, Warning),
            Self::LongJob { blocks_states: true, .. } => (DoctorCheck::LongRunningJob, Critical),
            Self::LongJob { blocks_states: false, .. } => (DoctorCheck::LongRunningJob, Warning),
            Self::NoGoodHighstate { .. } => (DoctorCheck::StaleHighstate, Warning),
            Self::PreviewNotApplied => (DoctorCheck::StaleHighstate, Info),
            Self::BranchesMerged => (DoctorCheck::MergedBranches, Critical),
            Self::NextBranchMerged => (DoctorCheck::MergedBranches, Warning),
            Self::RemoteLocked | Self::RemoteUnfetchable | Self::RemoteOverdue => (DoctorCheck::GitfsStalled, Critical),
            Self::ScheduleUnreported => (DoctorCheck::UnreportedSchedule, Warning),
            Self::MemberAway => (DoctorCheck::Members, Critical),
            Self::TreesDiffer { .. } | Self::KeyLacking => (DoctorCheck::Members, Warning),
            Self::KeysDiffer => (DoctorCheck::Members, Info),
            Self::Blackout => (DoctorCheck::LeftDisabled, Warning),
            Self::BeaconsDisabled | Self::ScheduleDisabled | Self::StatesDisabled => (DoctorCheck::LeftDisabled, Info),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SettingPlace {
    Pillar,
    MinionConfig,
}

/// The master logged that it had no reactor file for an event.
#[derive(Debug, Clone)]
pub struct LoggedMiss {
    pub tag: String,
    pub age: Duration,
}

/// One thing that was seen. None of them holds a value from pillar.
#[derive(Debug, Clone)]
pub enum Observation {
    ReactsTo {
        tag: String,
    },
    Logged(LoggedMiss),
    /// `setting` is `None` if it is set in pillar. `running` is the interval of the mine's job, if that differs.
    MineInterval {
        setting: Option<String>,
        running: Option<i64>,
    },
    MineLacks {
        functions: Vec<String>,
        has_no_job: bool,
    },
    PillarErrors(Vec<String>),
    SaltVersion(String),
    ModuleError {
        reason: String,
        run_title: String,
    },
    /// `is_unconfirmed` says that the minion did not tell us whether an extension supplies the module.
    CalledIn {
        sls: Vec<String>,
        is_unconfirmed: bool,
    },
    /// `attempts` is how often the minion has just tried to authenticate.
    KeyPending {
        attempts: u64,
    },
    KeyDenied {
        attempts: u64,
    },
    Authentications {
        count: u64,
        accepted: bool,
    },
    /// One of several machines that answered under this id, with the grains in which they differ.
    Machine {
        is_first: bool,
        grains: Vec<(&'static str, String)>,
    },
    /// How long ago the minion was last seen, if that is known.
    LastSeen(Option<Duration>),
    ClockOff {
        by: Duration,
        is_ahead: bool,
    },
    JobProcess {
        pid: String,
        has_blocked_a_run: bool,
    },
    Previewed {
        jid: Jid,
        age: Duration,
    },
    /// The ages of the latest highstate if it failed, and of the latest good one.
    Highstates {
        failed: Option<Duration>,
        good: Option<Duration>,
    },
    RefusedQuestions,
    /// The environments that a highstate takes the same SLS from.
    TakesStatesFrom(Vec<String>),
    NoTopEnvironment,
    Stalled(StalledRemote),
    Unreported(UnreportedJob),
    OnMember {
        member: String,
        seen: Box<Observation>,
    },
    Away(Gap),
    /// `commit` is none for a tree that is not in git.
    Serves {
        commit: Option<String>,
        fingerprint: String,
    },
    AcceptedBy(Vec<String>),
    /// `all` says that the whole schedule, or all beacons, are disabled.
    Disabled {
        all: bool,
        names: Vec<String>,
    },
}
