//! Reads Salt's logs, and picks out the entries about a minion or around a job.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::salt::{Jid, MinionId};

const LEVELS: [&str; 8] = ["CRITICAL", "ERROR", "WARNING", "INFO", "PROFILE", "DEBUG", "TRACE", "GARBAGE"];
const ENTRIES_FOR_A_MINION: usize = 3;
const MOST_ENTRIES: usize = 300;

/// One line of a log, with the lines of a traceback that follow it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct LogEntry {
    pub time: Timestamp,
    /// Empty where the log's format has none.
    pub level: &'static str,
    #[serde(skip)]
    pub logger: String,
    #[serde(skip)]
    pub pid: Option<u32>,
    pub message: String,
    /// It names the job, or the job's own process wrote it.
    #[serde(rename = "of_job")]
    pub is_of_job: bool,
}

impl LogEntry {
    pub fn is_error(&self) -> bool {
        matches!(self.level, "CRITICAL" | "ERROR")
    }

    /// Reads `2026-01-31 03:10:00,123 [salt.minion :123][ERROR   ][4711] message`. Only the time has to be there.
    fn read(line: &str, zone: &TimeZone) -> Option<Self> {
        let line = line.trim_start_matches(['\u{feff}', '\0']);
        let clock = line.get(..19).filter(|clock| clock.starts_with(|first: char| first.is_ascii_digit()))?;
        let time = zone.to_timestamp(clock.parse::<DateTime>().ok()?).ok()?;
        let mut rest = line[19..].trim_start_matches(|it: char| it.is_ascii_digit() || ",.".contains(it)).trim_start();
        let mut entry = Self { time, ..Self::default() };
        // Where `log_fmt_logfile` has `%(jid)s`, its brackets stay in the message.
        while let Some((field, after)) = rest.strip_prefix('[').and_then(|it| it.split_once(']'))
            && !field.starts_with("JID")
        {
            if let Some(level) = LEVELS.into_iter().find(|name| *name == field.trim()) {
                entry.level = level;
            } else if let Ok(pid) = field.trim().parse() {
                entry.pid = Some(pid);
            } else {
                entry.logger += field;
            }
            rest = after;
        }
        entry.message = rest.trim().to_owned();
        Some(entry)
    }
}

/// The entries of a log whose clock is in `zone`. What comes before the first time, such as a cut line, is left out.
pub fn log_entries(log: &str, zone: &TimeZone) -> Vec<LogEntry> {
    let mut entries: Vec<LogEntry> = Vec::new();
    for line in log.lines() {
        match (LogEntry::read(line, zone), entries.last_mut()) {
            (Some(entry), _) => entries.push(entry),
            (None, Some(last)) => last.message.extend(["\n", line]),
            (None, None) => {}
        }
    }
    entries
}

/// The first line of the last few entries that name each of `minions`.
pub fn entries_naming(entries: &[LogEntry], minions: &BTreeSet<MinionId>) -> BTreeMap<MinionId, Vec<LogEntry>> {
    let mut found: BTreeMap<MinionId, Vec<LogEntry>> = BTreeMap::new();
    for entry in entries.iter().rev() {
        let line = entry.message.lines().next().unwrap_or_default();
        let words = line.split(|it: char| it.is_whitespace() || "'\"`,;:/()[]{}=".contains(it));
        for id in words.filter_map(|word| minions.get(word).or_else(|| minions.get(word.trim_end_matches('.')))) {
            let kept = found.entry(id.clone()).or_default();
            if kept.len() < ENTRIES_FOR_A_MINION && kept.iter().all(|later| later.message != line) {
                kept.insert(0, LogEntry { message: line.to_owned(), ..entry.clone() });
            }
        }
    }
    found
}

/// The part of one log that is shown.
#[derive(Debug, Clone, Default)]
pub struct LogExcerpt {
    pub entries: Vec<LogEntry>,
    /// How many more entries of that time there are.
    pub left_out: usize,
    /// The oldest entry that was read, if the time asked for begins before it and more of the log may exist.
    pub begins_at: Option<Timestamp>,
    /// The log has text but no line that begins with a time, so its format is not one that we read.
    pub is_unreadable: bool,
}

impl LogExcerpt {
    /// The entries within `window`, and any that belongs to `job` whenever it was written.
    pub fn of(log: &str, zone: &TimeZone, window: &RangeInclusive<Timestamp>, job: Option<&Jid>) -> Self {
        let mut entries = log_entries(log, zone);
        let is_unreadable = entries.is_empty() && !log.trim().is_empty();
        let begins_at = entries.first().map(|first| first.time).filter(|first| first > window.start());
        if let Some(jid) = job {
            // At level `info`, a minion logs the process that it starts for a job. Without multiprocessing, the
            // process that took the job is also the one that runs it, along with every other.
            let pid_of = |words: String| entries.iter().find(|it| it.message.contains(&words)).and_then(|it| it.pid);
            let daemon = pid_of(format!("with jid {jid}"));
            let process = pid_of(format!("Starting a new job {jid}")).filter(|pid| Some(*pid) != daemon);
            for entry in &mut entries {
                let is_its_process = process.is_some() && entry.pid == process && window.contains(&entry.time);
                entry.is_of_job = is_its_process || entry.message.contains(&**jid);
            }
        }
        entries.retain(|entry| entry.is_of_job || window.contains(&entry.time));
        // Errors are kept first, then the job's own entries, then the latest.
        let mut ranked: Vec<(usize, LogEntry)> = entries.into_iter().enumerate().collect();
        ranked.sort_by_key(|(place, entry)| std::cmp::Reverse((entry.is_error(), entry.is_of_job, *place)));
        let left_out = ranked.len().saturating_sub(MOST_ENTRIES);
        ranked.truncate(MOST_ENTRIES);
        ranked.sort_by_key(|(place, _)| *place);
        Self { entries: ranked.into_iter().map(|(_, entry)| entry).collect(), left_out, begins_at, is_unreadable }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JID: &str = "20260131031000000000";
    const LOG: &str = "ut off line\r
2026-01-31 03:00:00,001 [salt.minion      :10  ][WARNING ][7] long before, about web01.\r
2026-01-31 03:10:00,002 [salt.minion      :11  ][INFO    ][7] User ops Executing command state.apply with jid 20260131031000000000
2026-01-31 03:10:00,003 [salt.minion      :12  ][INFO    ][8] Starting a new job 20260131031000000000 with PID 8
2026-01-31 03:10:01,004 [salt.state       :13  ][ERROR   ][8] It broke on web011
Traceback:
2026-01-31 03:10:02,005 [salt.state       :14  ][ERROR   ][9] another job, for 'web01'
2026-01-31 04:00:00,006 [salt.minion      :15  ][WARNING ][8][JID: 20260131031000000000] much later
2026-01-31 04:00:01,007 [salt.minion      :16  ][WARNING ][8] the pid was used again";

    #[test]
    fn a_job_gets_its_time_and_is_told_from_other_jobs_by_its_id_and_process() {
        let jid = Jid::new(JID);
        let start = jid.time().unwrap_or_default();
        let found =
            LogExcerpt::of(LOG, &TimeZone::UTC, &(start..=start + jiff::SignedDuration::from_mins(1)), Some(&jid));
        let seen: Vec<_> = found.entries.iter().map(|it| (it.level, it.is_of_job)).collect();
        assert_eq!(seen, [("INFO", true), ("INFO", true), ("ERROR", true), ("ERROR", false), ("WARNING", true)]);
        assert_eq!(found.entries[2].message, "It broke on web011\nTraceback:");
        assert!(found.begins_at.is_none() && !found.is_unreadable);
        assert!(LogExcerpt::of("{\"msg\": 1}", &TimeZone::UTC, &(start..=start), None).is_unreadable);
    }

    #[test]
    fn a_minion_is_named_only_by_its_whole_id() {
        let found = entries_naming(&log_entries(LOG, &TimeZone::UTC), &[MinionId::new("web01")].into());
        let lines: Vec<&str> = found["web01"].iter().map(|it| &*it.message).collect();
        assert_eq!(lines, ["long before, about web01.", "another job, for 'web01'"]);
    }
}
