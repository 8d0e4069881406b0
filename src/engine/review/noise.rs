//! Takes out of a preview what differs from one preview to the next, and leaves in what somebody wrote.
//!
//! `03:00:00` in a crontab and `30ms` in a config are meant. So a time is noise only where it looks read off a clock.

use std::borrow::Cow;
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};

use crate::engine::results::without_temporary_names;

/// A minion's clock may be in any time zone.
const A_DAY_AROUND: SignedDuration = SignedDuration::from_hours(26);

static READINGS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let time = r"[0-9]{2}:[0-9]{2}:[0-9]{2}(?:[.,][0-9]+)?(?:Z|[+-][0-9]{2}:?[0-9]{2})?";
    let forms = [
        format!(r"(?<date>[0-9]{{4}}[-/][0-9]{{2}}[-/][0-9]{{2}})(?:[T ](?:{time}|[0-9]{{2}}:[0-9]{{2}}))?"),
        format!(r"(?:[A-Z][a-z]{{2}} )?(?<day>[A-Z][a-z]{{2}} +[0-9]{{1,2}}) {time}"),
        format!("(?<time>{time})"),
        r"(?<epoch>[12][0-9]{9})(?:\.[0-9]+|(?:[0-9]{3}){1,3})?".to_owned(),
        r"[0-9]+\.[0-9]{3,} ?(?:s|secs?|seconds|ms)".to_owned(),
    ];
    Regex::new(&format!(r"(?-u:\b)(?:{})(?-u:\b)", forms.join("|"))).ok()
});

/// `when` is the time of the preview that `text` comes from.
pub fn without_noise(text: &str, when: Timestamp) -> String {
    let text = without_temporary_names(text);
    let Some(readings) = READINGS.as_ref() else { return text.into_owned() };
    let is_diff = text.starts_with("---");
    let of_line = |line| -> Cow<str> {
        // What a diff removes was written by an earlier run, whose clock we know nothing of.
        let is_old = is_diff && str::starts_with(line, ['-', ' ']);
        let replace =
            |found: &Captures| if is_old || is_reading(found, when) { "<time>" } else { &found[0] }.to_owned();
        readings.replace_all(line, replace)
    };
    text.split_inclusive('\n').map(of_line).collect()
}

fn is_reading(found: &Captures, when: Timestamp) -> bool {
    let is_a_day_near = |written: String, form: &str| {
        let days = [-24, 0, 24].map(|hours| when.checked_add(SignedDuration::from_hours(hours)).unwrap_or(when));
        days.iter().any(|day| day.strftime(form).to_string() == written)
    };
    if let Some(date) = found.name("date") {
        is_a_day_near(date.as_str().replace('/', "-"), "%Y-%m-%d")
    } else if let Some(day) = found.name("day") {
        is_a_day_near(day.as_str().replace(" 0", " ").replace("  ", " "), "%b %-d")
    } else if let Some(time) = found.name("time") {
        !time.as_str().ends_with(":00") && time.as_str() != "23:59:59"
    } else if let Some(epoch) = found.name("epoch") {
        epoch.as_str().parse::<i64>().is_ok_and(|second| (second - when.as_second()).abs() < A_DAY_AROUND.as_secs())
    } else {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clock_readings_go_and_written_times_stay() {
        let when: Timestamp = "2026-12-07T13:05:09Z".parse().unwrap();
        for (text, expected) in [
            ("# made 2026-12-07 13:05:00.123456", "# made <time>"),
            ("# made 2026-12-08T02:05:09+13:00", "# made <time>"),
            ("# made 2026/12/07", "# made <time>"),
            ("Mon Dec  7 13:05:00 UTC 2026", "<time> UTC 2026"),
            ("at 13:05:09, took 0.0231 s", "at <time>, took <time>"),
            ("stamp 1796648709.25 and 1796648709250", "stamp <time> and <time>"),
            ("pid 4242 in /tmp/__salt.tmp.ab12cd_9", "pid <pid> in /tmp/__salt.tmp.<tmp>"),
            (
                "--- \n-# made 2025-01-01 03:00:00\n+# made 2026-12-07 13:05:09\n",
                "--- \n-# made <time>\n+# made <time>\n",
            ),
        ] {
            assert_eq!(without_noise(text, when), expected);
        }
        for meant in
            ["OnCalendar=03:00:00", "timeout 30ms; delay 1.5s", "expires 2028-01-01 00:00:01", "serial 2026010101"]
        {
            assert_eq!(without_noise(meant, when), meant);
        }
    }
}
