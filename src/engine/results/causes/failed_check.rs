//! A failed health check, as a cause.

use serde::{Deserialize, Serialize};

use super::diagnosis::FaultDiagnosis;
use super::failure_text::FailureText;
use crate::engine::results::verdict::Expect;
use crate::salt::Value;

/// Why a minion did not pass a health check. It is made from a masked answer, because a journal keeps it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FailedCheck {
    /// The one line that explains it.
    pub reason: String,
    /// The health call, and then what the minion answered.
    pub detail: Vec<String>,
}

impl FailedCheck {
    /// Finds the explaining line in a command's output or in an error's text, as for a failed state.
    pub(in crate::engine) fn of_output(output: Value) -> Self {
        // With no id to blank, the words stay this minion's own.
        let wording = FaultDiagnosis::of(&FailureText::of_value("", output, Expect::Function, None)).wording;
        Self { reason: format!("{}{}", wording.summary, wording.ending), detail: wording.detail.to_vec() }
    }

    /// The summary of its cause.
    pub fn summary(&self) -> String {
        format!("Health check failed: {}", self.reason)
    }

    /// What is said of the minion, to follow its id.
    pub fn sentence(&self) -> String {
        format!("failed the health check: {}", self.reason)
    }

    pub(super) fn diagnose(&self, minion: &str) -> FaultDiagnosis {
        FaultDiagnosis::of_health_check(minion, &self.summary(), &self.detail)
    }
}
