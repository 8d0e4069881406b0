//! Saved Salt output, in any of the forms that people keep and paste.

use std::path::Path;

use crate::salt::{Event, JobRecord};

#[derive(Debug, Default)]
pub struct Saved {
    /// `job.minions` holds all that the file names, so one without a return is silent.
    pub record: JobRecord,
    /// Set in place of `record` by `state.event` and `saltdeck events` lines.
    pub events: Vec<Event>,
    /// Where and how the file was cut short, for people.
    pub cut: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SavedError(pub String);

/// The bytes of a file, or of standard input for `-`, refused quickly past `most_bytes`.
pub fn load(_path: &Path, _most_bytes: u64) -> Result<Vec<u8>, SavedError> {
    todo!()
}
pub fn parse(_bytes: &[u8], _max_depth: usize) -> Result<Saved, SavedError> {
    todo!()
}
