//! The reactor map, and what the master's log says of it.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::report::Draft;
use super::{Check, Evidence, PageRequest, excerpt, span};
use crate::engine::elapsed;
use crate::salt::Value;
use crate::salt::target::Glob;

const MOST_LOG_ERRORS: usize = 200;
const LOGGERS: [&str; 4] = ["reactor", "fileserver", "gitfs", "fileclient"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    Found,
    Missing,
    /// Why we cannot tell.
    Unknown(String),
}

#[derive(Debug, Clone)]
pub struct ReactorFile {
    /// A `salt://` URL, or a path or glob on the master.
    pub name: String,
    pub standing: Standing,
}

#[derive(Debug, Clone)]
pub struct Reactor {
    pub tag: String,
    glob: Glob,
    pub files: Vec<ReactorFile>,
}

impl Reactor {
    /// Reads the master's `reactor` setting. As Salt does, it passes over an entry with other than one tag.
    pub fn read_map(setting: Value) -> Vec<Self> {
        let read = |(tag, files): (Value, Value)| {
            let names = files.as_str().into_iter().chain(files.strings());
            let unknown = || Standing::Unknown("not looked for".to_owned());
            let files = names.map(|name| ReactorFile { name: name.into_owned(), standing: unknown() }).collect();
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

#[derive(Debug, Clone, Default)]
pub struct ReactorWatch {
    pub reactors: Vec<Reactor>,
    /// Reactor and file server errors from the end of the master's log, oldest first.
    pub log_errors: Vec<(Option<Timestamp>, String)>,
}

impl ReactorWatch {
    /// The reactor files that an event with this tag would run, marked where missing.
    pub fn matching(&self, tag: &str) -> Vec<String> {
        let files = self.reactors.iter().filter(|reactor| reactor.glob.matches(tag)).flat_map(|reactor| &reactor.files);
        let marked = |file: &ReactorFile| match file.standing {
            Standing::Missing => format!("{} (missing)", file.name),
            _ => file.name.clone(),
        };
        files.map(marked).collect()
    }
}

/// Reads lines in Salt's default format, `time [logger][LEVEL][pid] message`, whose time is the master's local one.
pub fn log_errors(log: &str, zone: &TimeZone) -> Vec<(Option<Timestamp>, String)> {
    let read = |line: &str| {
        let (head, rest) = ["[ERROR", "[CRITICAL"].iter().find_map(|level| line.split_once(level))?;
        let (_, message) = rest.split_once("] ")?;
        let time = head.get(..19).and_then(|time| DateTime::strptime("%Y-%m-%d %H:%M:%S", time).ok());
        let time = time.and_then(|time| zone.to_timestamp(time).ok());
        LOGGERS.iter().any(|logger| head.contains(logger)).then(|| (time, excerpt(message)))
    };
    let mut errors: Vec<_> = log.lines().rev().filter_map(read).take(MOST_LOG_ERRORS).collect();
    errors.reverse();
    errors
}

/// Salt logs the tag, but an empty name in place of the `salt://` file that it could not fetch.
fn missed_tag(message: &str) -> Option<&str> {
    let (_, rest) = message.strip_prefix("Can not render SLS ")?.split_once(" for tag ")?;
    Some(rest.split_once(". File missing").map_or(rest, |(tag, _)| tag))
}

pub(super) fn missing_files(evidence: &Evidence, draft: &mut Draft) {
    let check = Check::ReactorMissingFile;
    for reactor in draft.needs(check, &evidence.reactors).into_iter().flatten() {
        let misses = evidence.log_errors.iter().rev().filter_map(|(time, message)| {
            let tag = missed_tag(message).filter(|tag| reactor.glob.matches(tag))?;
            Some((elapsed((*time)?, evidence.now), tag))
        });
        let misses: Vec<_> = misses.collect();
        let logged =
            misses.first().map(|(age, tag)| format!("the master's log has a miss for {tag}, {} ago", span(*age)));
        for file in &reactor.files {
            match &file.standing {
                Standing::Found => {}
                Standing::Unknown(why) => draft.could_not(check, why),
                Standing::Missing => {
                    let summary = format!("The reactor file {} is missing, so its events do nothing", file.name);
                    let finding =
                        draft.find(check, summary, "restore the file, or mend `reactor` in the master's config");
                    finding.evidence.push(format!("it should run for {}", reactor.tag));
                    finding.evidence.extend(logged.clone());
                    finding.leads_to(match salt_url(&file.name, "base") {
                        Some(_) => PageRequest::MissingSource { url: file.name.clone(), saltenv: "base".to_owned() },
                        None => PageRequest::Reactors,
                    });
                }
            }
        }
        // Another reactor's missing file explains a miss for the same event.
        let is_explained = |tag: &str| {
            let same_event = evidence.reactors.iter().flatten().filter(|other| other.glob.matches(tag));
            same_event.flat_map(|other| &other.files).any(|file| file.standing == Standing::Missing)
        };
        if misses.first().is_some_and(|(age, tag)| *age < evidence.thresholds.reactor_log && !is_explained(tag)) {
            let summary = format!("The reactor for {} lately could not find its file", reactor.tag);
            let next =
                "if nobody has just restored it, the file server lost it for a while: read its errors in :reactors";
            let finding = draft.find(check, summary, next);
            finding.evidence.extend(logged);
            finding.leads_to(PageRequest::Reactors);
        }
    }
}
