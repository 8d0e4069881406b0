//! Keeps our own requests from failing each other in rest_cherrypy.
//!
//! For every POST, before it runs the command, Salt deletes and rewrites `saltapi/.<user>_key` without a lock. Where two
//! requests overlap there, one is answered 500, and that looks the same as a failure after the command has run.

use std::time::Duration;

use tokio::sync::RwLock;
use tokio::time::timeout;

/// By then a request is past the key file, and a slow runner or a frozen master must not hold up the others.
const HEAD_START: Duration = Duration::from_secs(2);
/// A long queue must not make a job go out long after it was ordered.
const LONGEST_WAIT: Duration = Duration::from_secs(15);

#[derive(Debug, Clone, Copy)]
pub enum LockMode {
    Alone,
    /// For a request that can be sent again if it collides.
    Shared,
}

/// Requests get the lock in the order in which they asked for it.
#[derive(Default)]
pub struct RequestLock(RwLock<()>);

impl RequestLock {
    pub async fn hold<T>(&self, mode: LockMode, request: impl Future<Output = T>) -> T {
        match mode {
            LockMode::Alone => start_holding(timeout(LONGEST_WAIT, self.0.write()).await, request).await,
            LockMode::Shared => start_holding(timeout(LONGEST_WAIT, self.0.read()).await, request).await,
        }
    }
}

async fn start_holding<T>(guard: impl Sized, request: impl Future<Output = T>) -> T {
    tokio::pin!(request);
    let early = timeout(HEAD_START, &mut request).await;
    drop(guard);
    match early {
        Ok(answer) => answer,
        Err(_) => request.await,
    }
}
