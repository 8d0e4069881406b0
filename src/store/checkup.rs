//! When doctor last ran on a master, and how that ended. It holds our own words alone, and none of a minion's.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::error::Result;
use super::versioned::Format;

const FORMAT: Format = Format { name: "saltdeck-checkup", version: 1 };

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkup {
    pub time: Timestamp,
    /// How many minions it was asked about.
    pub minions: usize,
    pub findings: Vec<Finding>,
    /// How many checks could not be made.
    pub unchecked: usize,
    /// How many minions had more masters than were in view.
    #[serde(default)]
    pub with_other_masters: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub check: String,
    pub severity: String,
    pub minions: usize,
}

pub fn load(path: &Path) -> Result<Option<Checkup>> {
    FORMAT.read_or_default(path)
}

pub fn save(path: &Path, checkup: &Checkup) -> Result<()> {
    FORMAT.write(path, checkup)
}
