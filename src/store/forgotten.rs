//! The traces of the texts that were forgotten for one master, which keep them from being stored again.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::digest_key::DigestKey;
use super::error::{Result, StoreError};
use super::private;
use super::versioned::Format;
use crate::salt::secrets::{Eraser, Masker, Trace, Traces};

const FORMAT: Format = Format { name: "saltdeck-forgotten", version: 1 };
pub const FILE: &str = "forgotten.json";
const LOCK_FILE: &str = "forgotten.lock";
/// A collector lets go after each piece of its work, so only one that has been stopped holds on this long.
const LONGEST_LOCK_WAIT: Duration = Duration::from_secs(60);
const LOCK_POLL: Duration = Duration::from_millis(2);

/// Has `masker` hide all that was forgotten in this master's folder.
pub fn teach(dir: &Path, masker: &Masker) -> Result<()> {
    let traces: BTreeSet<Trace> = FORMAT.read_or_default(&dir.join(FILE))?;
    if !traces.is_empty() {
        masker.learn_forgotten(Traces::new(key(dir)?, traces));
    }
    Ok(())
}

/// As [`teach`], for a piece of work on the history. Nothing is forgotten until the result is dropped, so the work
/// cannot store a text just after `forget` has removed it.
pub fn teach_and_hold(dir: &Path, masker: &Masker) -> Result<File> {
    let path = dir.join(LOCK_FILE);
    let lock = open_lock(&path).map_err(StoreError::io("write", &path))?;
    lock.lock_shared().map_err(StoreError::io("lock", &path))?;
    teach(dir, masker)?;
    Ok(lock)
}

/// Adds the text's traces, and waits until no process works on the history. None does until the result is dropped.
pub fn add_and_hold(dir: &Path, eraser: &Eraser) -> Result<File> {
    let new = eraser.traces(key(dir)?);
    FORMAT.update(&dir.join(FILE), |traces: &mut BTreeSet<Trace>| traces.extend(new))?;
    let path = dir.join(LOCK_FILE);
    open_lock(&path).and_then(lock_alone).map_err(StoreError::io("lock", &path))
}

/// Making a file syncs its folder, which is too slow for each piece of work.
fn open_lock(path: &Path) -> io::Result<File> {
    File::open(path).or_else(|_| private::open_append(path))
}

fn lock_alone(file: File) -> io::Result<File> {
    let since = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if since.elapsed() < LONGEST_LOCK_WAIT => std::thread::sleep(LOCK_POLL),
            Err(TryLockError::WouldBlock) => {
                return Err(io::Error::other("a stopped saltdeck holds it; let that go on or end it, and try again"));
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

fn key(dir: &Path) -> Result<[u8; 32]> {
    Ok(DigestKey::load_or_create(dir)?.digest(&[FORMAT.name.as_bytes()]))
}
