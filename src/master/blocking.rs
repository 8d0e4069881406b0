//! Moves file reads and long parses to another thread.

use super::error::Error;

/// The runtime has one thread, and it draws the screen.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Unavailable(format!("reading a file: {error}")))
}
