//! Reads the run summaries that saltdeck 0.1 wrote, one file for each run, so that the history can take them in.

use std::fs;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use serde::Deserialize;

use super::StoreError;
use super::versioned::Format;
use crate::engine::results::Status;
use crate::salt::{Jid, MinionId};

const FORMAT: Format = Format { name: "saltdeck-summary", version: 1 };

#[derive(Debug, Deserialize)]
pub struct Summary {
    pub jid: Jid,
    pub time: Timestamp,
    pub title: String,
    pub preview: bool,
    pub minions: Vec<SummaryMinion>,
    pub states: Vec<SummaryState>,
}

#[derive(Debug, Deserialize)]
pub struct SummaryMinion {
    pub id: MinionId,
    pub status: Status,
}

/// All that ran under one state id. A minion on which a requisite blocked it is in none of the sets.
#[derive(Debug, Deserialize)]
pub struct SummaryState {
    pub id: String,
    pub passing: MinionSet,
    pub failing: MinionSet,
    pub changing: MinionSet,
}

/// Positions in a summary's list of minions, at one bit each.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct MinionSet(Vec<u8>);

impl MinionSet {
    pub fn contains(&self, position: usize) -> bool {
        self.0.get(position / 8).is_some_and(|byte| byte >> (position % 8) & 1 == 1)
    }
}

impl TryFrom<String> for MinionSet {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        STANDARD.decode(text).map(Self)
    }
}

/// Oldest first, with a problem for each file that could not be read.
pub fn load(dir: &Path) -> (Vec<Summary>, Vec<StoreError>) {
    let mut summaries = Vec::<Summary>::new();
    let mut problems = Vec::new();
    for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
        if entry.file_name().to_str().and_then(|name| name.strip_suffix(".json")).is_some_and(Jid::is_valid) {
            match FORMAT.read(&entry.path()) {
                Ok(summary) => summaries.push(summary),
                Err(problem) => problems.push(problem),
            }
        }
    }
    summaries.sort_by(|a, b| a.jid.cmp(&b.jid));
    (summaries, problems)
}
