//! Times and their lengths. Like the rest of saltdeck, and like job ids, they are in UTC.

use std::time::Duration;

use jiff::Timestamp;

use crate::engine::elapsed;

/// Such as `0.4s`, `12s`, `3m05s`, `2h10m` or `3d`.
pub fn length(time: Duration) -> String {
    match time.as_secs() {
        ..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3_600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ ..172_800 => format!("{}h{:02}m", seconds / 3_600, seconds / 60 % 60),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// Such as `Jan 31 03:10 UTC (2h10m ago)`.
pub fn moment(time: Timestamp, now: Timestamp) -> String {
    format!("{} ({} ago)", time.strftime("%b %-d %H:%M UTC"), length(elapsed(time, now)))
}
