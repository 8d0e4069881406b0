//! The limits beyond which a check reports a finding.

use std::time::Duration;

/// The `doctor:` section of the config.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Thresholds {
    pub stale_highstate: Duration,
    pub long_running_job: Duration,
    pub clock_skew: Duration,
    /// How long a reactor's miss in the master's log stays a finding once its file is back.
    pub reactor_log: Duration,
    /// This many authentications by one minion within two minutes are a loop.
    pub auth_attempts: usize,
    /// Whether to render each pillar afresh, which makes the master rewrite its cached copy.
    pub render_pillar: bool,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            stale_highstate: Duration::from_hours(24),
            long_running_job: Duration::from_mins(30),
            clock_skew: Duration::from_secs(30),
            reactor_log: Duration::from_hours(1),
            auth_attempts: 5,
            render_pillar: false,
        }
    }
}
