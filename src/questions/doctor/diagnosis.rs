//! What the checks found, and what they could not look at.

use std::time::Duration;

use super::check::DoctorCheck;
use super::finding::DoctorFinding;
use crate::salt::MinionId;
use crate::session::Gap;

#[derive(Debug, Clone, Default)]
pub struct Diagnosis {
    /// The most severe come first.
    pub findings: Vec<DoctorFinding>,
    pub unchecked: Vec<Unchecked>,
    pub notes: Vec<DoctorNote>,
}

/// A check that lacked some or all of its evidence.
#[derive(Debug, Clone)]
pub struct Unchecked {
    pub check: DoctorCheck,
    pub why: Gap,
}

/// Something that is worth knowing but is no fault.
#[derive(Debug, Clone)]
pub enum DoctorNote {
    SilentButMuted {
        minion: MinionId,
        left: Duration,
        reason: String,
    },
    NoHighstateOnRecord {
        minions: usize,
        out_of: usize,
    },
    TreeNotSearched(Gap),
    /// No checked minion gets these SLS files, but they call a module that Salt 3008 does not ship.
    UnusedModuleLeavesSalt {
        module: String,
        sls: Vec<String>,
    },
}

impl Diagnosis {
    /// The names of the checks that had all their evidence and found nothing.
    pub fn passed(&self) -> Vec<&'static str> {
        let others = self.findings.iter().map(|it| it.kind.check()).chain(self.unchecked.iter().map(|it| it.check));
        let others: Vec<&str> = others.map(DoctorCheck::name).collect();
        DoctorCheck::NAMES.into_iter().filter(|name| !others.contains(name)).collect()
    }
}
