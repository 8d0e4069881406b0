//! The append-only log of what we asked of a master, one JSON object to a line.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::error::{Result, StoreError};
use super::private;
use crate::salt::{Jid, MinionId, text};

const VERSION: u64 = 1;
/// A job waits for its line. It must not go out long after it was confirmed, when somebody lets go of the lock at last.
const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(3);
const LOCK_POLL: Duration = Duration::from_millis(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AuditKind {
    Publish,
    Runner,
    Wheel,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditEntry {
    pub time: Timestamp,
    pub user: String,
    pub sudo_user: Option<String>,
    pub master: String,
    pub kind: AuditKind,
    pub function: String,
    /// The words of a call that is already masked.
    pub args: Vec<String>,
    pub target: String,
    pub minions: Vec<MinionId>,
    pub jid: Option<Jid>,
    pub outcome: String,
}

/// Each line carries its version, since several releases may append to one log.
#[derive(Serialize)]
struct AuditLine<'a> {
    version: u64,
    #[serde(flatten)]
    entry: &'a AuditEntry,
}

#[derive(Debug, Clone)]
pub struct Audit {
    path: PathBuf,
}

impl Audit {
    /// Fails now, before anything is sent, if the log cannot be written.
    pub fn open(path: &Path) -> Result<Self> {
        private::open_append(path).map_err(StoreError::io("open the audit log", path))?;
        Ok(Self { path: path.to_owned() })
    }

    /// The entry is on disk when this returns. The log is opened each time, so it can be rotated under us.
    pub fn append(&self, entry: &AuditEntry) -> Result<()> {
        let written = open_locked(&self.path).and_then(|file| append_line(&file, entry));
        written.map_err(StoreError::io("write the audit log", &self.path))
    }
}

/// `forget` replaces the file under its lock, and a line that was added to the old one would be lost.
pub(super) fn open_locked(path: &Path) -> io::Result<File> {
    loop {
        let file = private::open_append(path)?;
        lock(&file)?;
        if file.metadata()?.nlink() > 0 {
            return Ok(file);
        }
    }
}

fn append_line(mut file: &File, entry: &AuditEntry) -> io::Result<()> {
    let mut last = [b'\n'];
    if let Some(end) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, end)?;
    }
    // A crash or a full disk may have torn the last line.
    let mut line = if last == [b'\n'] { Vec::new() } else { vec![b'\n'] };
    text::write_json(&mut line, &AuditLine { version: VERSION, entry }, false)?;
    file.write_all(&line)?;
    file.sync_data()
}

fn lock(file: &File) -> io::Result<()> {
    let since = Instant::now();
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if since.elapsed() < LONGEST_LOCK_WAIT => std::thread::sleep(LOCK_POLL),
            Err(TryLockError::WouldBlock) => return Err(io::Error::other("another process holds its lock")),
            outcome => return Ok(outcome?),
        }
    }
}
