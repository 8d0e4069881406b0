//! Writes our own files on other threads, so that a slow disk or another process's lock never holds up a key.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use std::time::{Duration, Instant};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::worker::Worker;

/// Another console holds a lock only for one write. A lock that is held for longer is worth telling the operator.
const USUAL_LOCK_TIME: Duration = Duration::from_millis(250);
const LOCK_POLL: Duration = Duration::from_millis(10);

/// Each folder has a lock, and so a worker of its own.
pub struct FileWriter<T> {
    folders: BTreeMap<PathBuf, FolderQueue>,
    sender: UnboundedSender<(PathBuf, WriteProgress<T>)>,
    progress: UnboundedReceiver<(PathBuf, WriteProgress<T>)>,
}

struct FolderQueue {
    worker: Worker,
    unwritten: usize,
    is_locked: bool,
}

enum WriteProgress<T> {
    WaitsForLock,
    Done(T),
}

impl<T> Default for FileWriter<T> {
    fn default() -> Self {
        let (sender, progress) = unbounded_channel();
        Self { folders: BTreeMap::new(), sender, progress }
    }
}

impl<T: Send + 'static> FileWriter<T> {
    /// Runs `write`, which may take the lock on `folder`, after the earlier writes to that folder.
    pub fn start(&mut self, folder: &Path, write: impl FnOnce() -> T + Send + 'static) {
        let new_queue = || FolderQueue { worker: Worker::new("files"), unwritten: 0, is_locked: false };
        let queue = self.folders.entry(folder.to_owned()).or_insert_with(new_queue);
        queue.unwritten += 1;
        let folder = folder.to_owned();
        let session = self.sender.clone();
        queue.worker.queue(move || {
            if stays_locked(&folder) {
                let _ = session.send((folder.clone(), WriteProgress::WaitsForLock));
            }
            let _ = session.send((folder, WriteProgress::Done(write())));
        });
    }

    /// Ends with the result of a write, or with None when one has begun to wait for a lock. It can be cancelled.
    pub async fn next(&mut self) -> Option<T> {
        let (folder, progress) = self.progress.recv().await?;
        let queue = self.folders.get_mut(&folder)?;
        queue.is_locked = matches!(progress, WriteProgress::WaitsForLock);
        let WriteProgress::Done(result) = progress else { return None };
        queue.unwritten -= 1;
        if queue.unwritten == 0 {
            self.folders.remove(&folder);
        }
        Some(result)
    }

    /// Whether a write is under way that does not wait for another process.
    pub fn is_writing(&self) -> bool {
        self.folders.values().any(|queue| !queue.is_locked)
    }

    /// The folders in which a write waits for another process's lock.
    pub fn locked_folders(&self) -> impl Iterator<Item = &Path> {
        self.folders.iter().filter(|(_, queue)| queue.is_locked).map(|(folder, _)| folder.as_path())
    }
}

fn stays_locked(folder: &Path) -> bool {
    let (Ok(folder), since) = (File::open(folder), Instant::now()) else { return false };
    while matches!(folder.try_lock(), Err(TryLockError::WouldBlock)) {
        if since.elapsed() >= USUAL_LOCK_TIME {
            return true;
        }
        std::thread::sleep(LOCK_POLL);
    }
    false
}
