//! A failed health check, as a cause.

use serde::{Deserialize, Serialize};

use super::diagnosis::FaultDiagnosis;
use super::failure_text::FailureText;
use crate::engine::results::verdict::Expect;
use crate::salt::Value;

/// What a rollout does around a wave's job, in this order.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaveStep {
    Before,
    /// Noting the boot and the process, so that a new one can be told.
    Noting,
    Restart,
    /// An undo removes the files that the run created.
    Removal,
    #[default]
    Health,
    After,
}

impl WaveStep {
    /// Those whose call the operator types.
    pub const TYPED: [Self; 3] = [Self::Before, Self::Health, Self::After];

    pub fn name(self) -> &'static str {
        match self {
            Self::Before => "call before the job",
            Self::Noting => "reading of the boot and the process",
            Self::Restart => "wait for the restart",
            Self::Removal => "removal of created files",
            Self::Health => "health check",
            Self::After => "call after the job",
        }
    }

    /// The option that asks for it.
    pub fn option(self) -> &'static str {
        match self {
            Self::Before => "--before",
            Self::Noting | Self::Restart => "--wait-for",
            Self::Removal => "--remove-created",
            Self::Health => "--health",
            Self::After => "--after",
        }
    }

    fn is_health(&self) -> bool {
        *self == Self::Health
    }
}

/// Why a minion did not pass a step of its wave. It is made from a masked answer, because a journal keeps it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FailedCheck {
    #[serde(default, skip_serializing_if = "WaveStep::is_health")]
    pub step: WaveStep,
    /// The one line that explains it.
    pub reason: String,
    /// The call, and then what the minion answered.
    pub detail: Vec<String>,
}

impl FailedCheck {
    /// Finds the explaining line in a command's output or in an error's text, as for a failed state.
    pub(in crate::engine) fn of_output(output: Value) -> Self {
        // With no id to blank, the words stay this minion's own.
        let wording = FaultDiagnosis::of(&FailureText::of_value("", output, Expect::Function, None)).wording;
        Self {
            step: WaveStep::Health,
            reason: format!("{}{}", wording.summary, wording.ending),
            detail: wording.detail.to_vec(),
        }
    }

    /// The summary of its cause.
    pub fn summary(&self) -> String {
        let (first, rest) = self.step.name().split_at(1);
        format!("{}{rest} failed: {}", first.to_uppercase(), self.reason)
    }

    /// What is said of the minion, to follow its id.
    pub fn sentence(&self) -> String {
        format!("failed the {}: {}", self.step.name(), self.reason)
    }

    pub(super) fn diagnose(&self, minion: &str) -> FaultDiagnosis {
        FaultDiagnosis::of_health_check(minion, &self.summary(), &self.detail)
    }
}
