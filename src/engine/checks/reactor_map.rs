//! The reactor map, and what the master's log says of it.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::excerpt::excerpt;
use super::gap::Gap;
use crate::salt::Value;
use crate::salt::target::Glob;

const MOST_LOG_ERRORS: usize = 200;
const LOGGERS: [&str; 4] = ["reactor", "fileserver", "gitfs", "fileclient"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ReactorFileStatus {
    Found,
    Missing,
    Unknown(Gap),
}

#[derive(Debug, Clone)]
pub struct ReactorFile {
    /// A `salt://` URL, or a path or glob on the master.
    pub name: String,
    pub status: ReactorFileStatus,
}

#[derive(Debug, Clone)]
pub struct Reactor {
    pub tag: String,
    pub(super) glob: Glob,
    pub files: Vec<ReactorFile>,
}

impl Reactor {
    /// Reads the master's `reactor` setting. As Salt does, it passes over an entry with other than one tag.
    pub fn read_map(setting: Value) -> Vec<Self> {
        let read = |(tag, files): (Value, Value)| {
            let names = files.as_str().into_iter().chain(files.strings());
            let unknown = || ReactorFileStatus::Unknown(Gap::NotLookedFor);
            let files = names.map(|name| ReactorFile { name: name.into_owned(), status: unknown() }).collect();
            Self { tag: tag.text().into_owned(), glob: Glob::new(&tag.text()), files }
        };
        setting.items().map(Value::entries).filter(|entry| entry.len() == 1).flatten().map(read).collect()
    }
}

/// The path and environment of a `salt://` URL, which may name an environment of its own.
pub fn salt_url<'a>(url: &'a str, saltenv: &'a str) -> Option<(&'a str, &'a str)> {
    let rest = url.strip_prefix("salt://")?;
    let (path, saltenv) = rest.split_once("?saltenv=").unwrap_or((rest, saltenv));
    Some((path.trim_start_matches('/'), saltenv))
}

/// An error in the master's log.
#[derive(Debug, Clone)]
pub struct LoggedError {
    pub time: Option<Timestamp>,
    pub message: String,
}

/// What the Events screen needs to tell which reactors an event runs.
#[derive(Debug, Clone, Default)]
pub struct ReactorWatch {
    pub reactors: Vec<Reactor>,
    /// Reactor and file server errors from the end of the master's log, oldest first.
    pub log_errors: Vec<LoggedError>,
}

impl ReactorWatch {
    /// The reactor files that an event with this tag would run.
    pub fn matching(&self, tag: &str) -> Vec<&ReactorFile> {
        self.reactors.iter().filter(|reactor| reactor.glob.matches(tag)).flat_map(|reactor| &reactor.files).collect()
    }
}

/// Reads lines in Salt's default format, `time [logger][LEVEL][pid] message`, whose time is the master's local one.
pub fn log_errors(log: &str, zone: &TimeZone) -> Vec<LoggedError> {
    let read = |line: &str| {
        let (head, rest) = ["[ERROR", "[CRITICAL"].iter().find_map(|level| line.split_once(level))?;
        let (_, message) = rest.split_once("] ")?;
        let time = head.get(..19).and_then(|time| DateTime::strptime("%Y-%m-%d %H:%M:%S", time).ok());
        let time = time.and_then(|time| zone.to_timestamp(time).ok());
        LOGGERS.iter().any(|logger| head.contains(logger)).then(|| LoggedError { time, message: excerpt(message) })
    };
    let mut errors: Vec<_> = log.lines().rev().filter_map(read).take(MOST_LOG_ERRORS).collect();
    errors.reverse();
    errors
}
