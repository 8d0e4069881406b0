//! Short forms of a time and of a commit's id.

use jiff::Timestamp;

pub fn short(hash: &str) -> &str {
    hash.get(..7).unwrap_or(hash)
}

/// A time in UTC, as job ids are, with only as much of the date as is needed.
pub fn when(time: Timestamp, now: Timestamp) -> String {
    let day = |time: Timestamp| time.as_second().div_euclid(86_400);
    let format = match day(now) - day(time) {
        0 => "%H:%M",
        1..7 => "%a %H:%M",
        _ => "%Y-%m-%d %H:%M",
    };
    time.strftime(format).to_string()
}
