//! The names of the checks and of the severities. Scripts depend on both.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DoctorCheck {
    ReactorMissingFile,
    MineInterval,
    MineEmpty,
    PillarError,
    VersionDrift,
    ModuleUnavailable,
    KeysPending,
    KeysDenied,
    SharedId,
    SilentMinions,
    ClockSkew,
    LongRunningJob,
    StaleHighstate,
    LeftDisabled,
    MergedBranches,
    GitfsStalled,
    UnreportedSchedule,
    /// It is made only of several masters.
    Members,
}

impl DoctorCheck {
    /// The names of the checks of one master, in the order of the variants.
    pub const NAMES: [&str; 17] = [
        "reactor-missing-file",
        "mine-interval",
        "mine-empty",
        "pillar-error",
        "version-drift",
        "module-unavailable",
        "keys-pending",
        "keys-denied",
        "shared-id",
        "silent-minions",
        "clock-skew",
        "long-running-job",
        "stale-highstate",
        "left-disabled",
        "merged-branches",
        "gitfs-stalled",
        "unreported-schedule",
    ];

    pub fn name(self) -> &'static str {
        if self == Self::Members { "members" } else { Self::NAMES[self as usize] }
    }
}

/// The worst sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Jobs, states, reactions or fetches are failing now, or run where they should not.
    Critical,
    /// Something is wrong, but jobs still run.
    Warning,
    /// Somebody may have meant it, and it waits for a decision.
    Info,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Critical => "critical",
            Self::Warning => "warning",
            Self::Info => "info",
        }
    }
}
