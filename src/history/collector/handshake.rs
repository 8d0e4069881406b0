//! Lets a command ask a running collector whether it has stored every event so far.
//!
//! A collector can be frozen, or far behind, while it holds any lock. So only its answer counts.

use std::fs::{self, File};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{sleep, timeout};

use super::archive::Archive;
use super::queue::EventQueue;
use crate::store::private;

/// The collector that locks this file is the one that answers.
const LOCK_FILE: &str = "collector.lock";
const SOCKET: &str = "collector.sock";
const IN_STEP: u8 = b'y';
const PATIENCE: Duration = Duration::from_secs(1);
const BETWEEN_TRIES: Duration = Duration::from_secs(30);

impl Archive {
    pub(super) async fn collector_is_in_step(&self) -> bool {
        let ask = async { UnixStream::connect(self.dir.join(SOCKET)).await?.read_u8().await };
        matches!(timeout(PATIENCE, ask).await, Ok(Ok(IN_STEP)))
    }

    /// Never ends. It begins to answer once the history is first in step, and no other collector answers.
    pub(super) async fn answer_handshakes(&self, queue: &EventQueue) {
        let (_lock, listener) = loop {
            queue.stored_until(self.now()).await;
            match self.listen() {
                Some(listening) => break listening,
                None => sleep(BETWEEN_TRIES).await,
            }
        };
        loop {
            let Ok((mut asker, _)) = listener.accept().await else {
                sleep(PATIENCE).await;
                continue;
            };
            if queue.read_until(self.now()).is_some() && timeout(PATIENCE, queue.stored_until(self.now())).await.is_ok()
            {
                let _ = asker.write_u8(IN_STEP).await;
            }
        }
    }

    fn listen(&self) -> Option<(File, UnixListener)> {
        let lock = private::open_append(&self.dir.join(LOCK_FILE)).ok()?;
        lock.try_lock().ok()?;
        let path = self.dir.join(SOCKET);
        let _ = fs::remove_file(&path);
        let listener = UnixListener::bind(path).inspect_err(|error| tracing::warn!(%error, "cannot answer commands"));
        Some((lock, listener.ok()?))
    }
}
