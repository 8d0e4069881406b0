//! What reading a minion's log takes, and the state modules that it has.

use std::fmt::Write;

use jiff::SignedDuration;

use super::invocation::{DemoFunction, Invocation, reply};
use crate::data;
use crate::demo::arguments::required;
use crate::demo::jobs::DemoAnswer;
use crate::demo::scenario::Quirk;

pub const LOG_FILE: &str = "/var/log/salt/minion";
const STATE_MODULES: [&str; 7] = ["cmd", "file", "pkg", "salt", "service", "sysctl", "user"];

pub const FUNCTIONS: &[DemoFunction] = &[
    ("file.stats", "The size of a file. The demo has only the minion's log.", |it| {
        Ok(data!({"size": log(it)?.len()}).into())
    }),
    ("file.seek_read", "Some bytes of a file, from an offset.", |it| {
        let number = |name, place| Ok::<_, DemoAnswer>(required(it.call, name, place)?.text().parse().unwrap_or(0));
        let (size, offset): (usize, usize) = (number("size", 1)?, number("offset", 2)?);
        reply(&log(it)?.chars().skip(offset).take(size).collect::<String>())
    }),
    ("sys.list_state_modules", "The state modules that load.", |_| reply(&STATE_MODULES)),
];

/// The log at level `info`, by the minion's own clock.
fn log(it: &mut Invocation) -> Result<String, DemoAnswer> {
    let path = required(it.call, "path", 0)?.text();
    if path != LOG_FILE {
        return Err(DemoAnswer::failed(&format!("ERROR: Path not found: {path}")));
    }
    let minion = it.minion();
    let ahead = SignedDuration::from_mins(if minion.has(Quirk::FastClock) { 7 } else { 0 });
    let mut text = String::new();
    for (pid, (jid, error)) in (4_100..).zip(&minion.logged) {
        let sent = jid.time().unwrap_or_default() + ahead;
        let mut write = |seconds, level: &str, message: &str| {
            let clock = (sent + SignedDuration::from_secs(seconds)).strftime("%F %T");
            let _ = writeln!(text, "{clock},000 [salt.minion      :1900][{level:<8}][{pid}] {message}");
        };
        write(0, "INFO", &format!("Starting a new job {jid} with PID {pid}"));
        if let Some(error) = &error {
            write(2, "ERROR", error);
        }
        write(3, "INFO", &format!("Returning information for job: {jid}"));
    }
    Ok(text)
}
