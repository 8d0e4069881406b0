//! Arithmetic on times that may come from other machines' clocks.

use std::time::Duration;

use jiff::Timestamp;

/// The time from `then` to `now`, or zero if a clock has gone back.
pub fn elapsed(then: Timestamp, now: Timestamp) -> Duration {
    now.duration_since(then).try_into().unwrap_or_default()
}
