//! Arithmetic on times that may come from other machines' clocks.

use std::time::Duration;

use jiff::Timestamp;

/// The time from `then` to `now`, or zero if a clock has gone back.
pub fn elapsed(then: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(then).try_into().unwrap_or_default()
}

pub fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.saturating_add(by).unwrap_or(time)
}
