//! The bounds on what we read from a master, and on how long we wait for it.

use std::time::Duration;

/// A runner is a new Python process that loads Salt's modules, so it needs far longer than a request.
pub const RUNNER_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub event_bytes: usize,
    pub depth: usize,
    pub request_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { event_bytes: 256 << 20, depth: crate::salt::MAX_DEPTH, request_timeout: Duration::from_secs(30) }
    }
}

pub fn over_limit(bytes: usize) -> String {
    let limit = if bytes.is_multiple_of(1 << 20) { format!("{} MiB", bytes >> 20) } else { format!("{bytes} bytes") };
    format!("larger than {limit}; raise limits.event_bytes in the config to read it")
}
