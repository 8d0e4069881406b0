//! Removes a text from everything that is stored for one master, and then looks whether it is really gone.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

use crate::history::{self, Database};
use crate::salt::secrets::Eraser;
use crate::store::erasing::{self, Erase};
use crate::store::{StoreError, forgotten, mutes};

/// Where our files about one master are.
#[derive(Debug, Clone)]
pub struct StoredFiles {
    /// It holds the audit log and the typed lines, which all masters share.
    pub state_dir: PathBuf,
    pub master_dir: PathBuf,
}

#[derive(Debug, Default, Serialize)]
pub struct Forgotten {
    /// How many stored values and lines held the text.
    pub removed: usize,
    /// The files that held those.
    pub files: Vec<PathBuf>,
    /// The files that may still hold it.
    pub left: Vec<LeftIn>,
}

#[derive(Debug, Serialize)]
pub struct LeftIn {
    pub file: PathBuf,
    pub why: String,
}

impl StoredFiles {
    /// One file that cannot be cleaned does not keep the text in the others. It blocks.
    pub fn forget(&self, eraser: &Arc<Eraser>) -> Result<Forgotten, StoreError> {
        let _alone = forgotten::add_and_hold(&self.master_dir, eraser)?;
        let mut outcome = Forgotten::default();
        let database = self.master_dir.join(history::FILE);
        if database.exists() {
            let removed = Database::open(&self.master_dir).and_then(|mut history| history.forget(eraser));
            outcome.note(&database, removed.map_err(io::Error::other));
        }
        for file in self.files(&mut outcome) {
            if let Some(erase) = way_to_erase(&file) {
                outcome.note(&file, erase(&file, eraser));
            }
        }
        // The database is closed by now, as closing another handle on its file would drop SQLite's locks.
        for file in self.files(&mut outcome) {
            let is_traces = file.ends_with(forgotten::FILE);
            match erasing::is_in_file(&file, eraser) {
                Ok(true) if !is_traces => outcome.leave(&file, STILL_THERE),
                Ok(_) => {}
                Err(error) => outcome.note(&file, Err(error)),
            }
        }
        Ok(outcome)
    }

    fn files(&self, outcome: &mut Forgotten) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for entry in self.state_dir.read_dir().into_iter().flatten().flatten() {
            if entry.path().is_file() {
                files.push(entry.path());
            }
        }
        files.sort();
        match erasing::files_under(&self.master_dir) {
            Ok(own) => files.extend(own),
            Err(error) => outcome.note(&self.master_dir, Err(error)),
        }
        files
    }
}

const STILL_THERE: &str =
    "it is part of a minion's id or of the file's own format, or saltdeck did not write that file; look for yourself";

fn way_to_erase(file: &Path) -> Option<Erase> {
    let folder = file.parent()?.file_name()?.to_str()?;
    match (folder, file.file_name()?.to_str()?) {
        ("rollouts", _) => Some(erasing::from_journal),
        ("runs", _) => Some(erasing::from_run_summary),
        (_, mutes::FILE | history::CAUSES_FILE) => Some(erasing::from_mutes),
        (_, erasing::ALERTS_FILE) => Some(erasing::from_alerts),
        (_, "recall.json") => Some(erasing::from_typed_lines),
        // A log that has been rotated is still the same kind of file, unless it was compressed.
        (_, name) if name.starts_with("audit.jsonl") && !is_compressed(name) => Some(erasing::from_audit_log),
        _ => None,
    }
}

fn is_compressed(name: &str) -> bool {
    [".gz", ".bz2", ".xz", ".zst"].iter().any(|ending| name.ends_with(ending))
}

impl Forgotten {
    pub fn add(&mut self, more: Self) {
        self.removed += more.removed;
        self.files.extend(more.files);
        for left in more.left {
            self.leave(&left.file, &left.why);
        }
    }

    fn note(&mut self, file: &Path, removed: io::Result<usize>) {
        match removed {
            Ok(0) => {}
            Ok(count) => {
                self.removed += count;
                self.files.push(file.to_owned());
            }
            // Another saltdeck renames and prunes its files meanwhile. The last look lists them anew.
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => self.leave(file, &error.to_string()),
        }
    }

    fn leave(&mut self, file: &Path, why: &str) {
        if self.left.iter().all(|left| left.file != file) {
            self.left.push(LeftIn { file: file.to_owned(), why: why.to_owned() });
        }
    }
}
