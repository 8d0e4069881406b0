//! The changes that an operator makes to our own files: mutes, typed history, the config and saved reports.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use super::file_writer::FileWriter;
use crate::engine::Mute;
use crate::session::command::{FileChange, SaveError};
use crate::store::recall::Recall;
use crate::store::{Setup, config, mutes, private};

/// How a write ended.
pub enum Written {
    /// After a change of mutes, it holds all the mutes in the file, which may include another console's.
    Change(FileChange, Result<Option<Vec<Mute>>, SaveError>),
}

pub fn typed_lines_file(setup: &Setup) -> PathBuf {
    setup.paths.state_dir.join("recall.json")
}

/// `mutes_file` is None in a session that has no master.
pub fn save(
    writer: &mut FileWriter<Written>,
    change: FileChange,
    setup: Arc<Setup>,
    mutes_file: Option<PathBuf>,
    now: Timestamp,
) -> Result<(), SaveError> {
    let file = match &change {
        FileChange::Mutes(_) => mutes_file.ok_or(SaveError::NoFleet)?,
        FileChange::TypedLine { .. } => typed_lines_file(&setup),
        FileChange::Target { .. } | FileChange::Run { .. } => setup.paths.config_file.clone(),
        FileChange::Report { path, .. } => path.clone(),
    };
    // A report is a new file and takes no lock, so it does not queue behind its folder's other writes.
    let is_report = matches!(change, FileChange::Report { .. });
    let queue = match file.parent() {
        Some(folder) if !is_report => folder.to_owned(),
        _ => file.clone(),
    };
    writer.start(&queue, move || {
        let outcome = write(&change, &file, &setup, now);
        Written::Change(change, outcome)
    });
    Ok(())
}

fn write(change: &FileChange, file: &Path, setup: &Setup, now: Timestamp) -> Result<Option<Vec<Mute>>, SaveError> {
    match change {
        FileChange::Mutes(change) => {
            change.store(file.parent().unwrap_or(file), &setup.masker, now)?;
            return Ok(Some(mutes::load(file)?));
        }
        FileChange::TypedLine { kind, line } => {
            Recall::load(file)?.with_masker(setup.masker.clone()).add(kind, line)?;
        }
        FileChange::Target { name, expression } => config::save_target(file, name, expression)?,
        FileChange::Run { name, run } => config::save_run(file, name, run)?,
        FileChange::Report { bytes, .. } => private::create_new(file)?.write_all(bytes)?,
    }
    Ok(None)
}
