//! The reactor map with its files looked up, and what the master's log says of it.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;

use clap::Args;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Serialize, Serializer};

use super::file_server::{self, salt_url};
use super::files::{File, MissingSource};
use super::log_file::log_entries;
use super::question::{Outcome, Question, Scope};
use crate::document::words::counted;
use crate::document::{Document, Link, Node, Role};
use crate::salt::secrets::Masker;
use crate::salt::target::Glob;
use crate::salt::text::excerpt;
use crate::salt::{MAX_DEPTH, Value, yaml};
use crate::session::{Context, Gap, Gathered};
use crate::worker::blocking;

const LOG_BYTES: u64 = 1 << 20;
const LOGGERS: [&str; 4] = ["reactor", "fileserver", "gitfs", "fileclient"];
const MOST_LOG_ERRORS: usize = 200;
const ERRORS_SHOWN: usize = 40;

#[derive(Debug, Clone, Args)]
pub struct Reactors;

#[derive(Debug, Clone, Default, Serialize)]
pub struct ReactorMap {
    pub reactors: Vec<Reactor>,
    /// Reactor and file server errors from the end of the master's log, oldest first.
    pub log_errors: Vec<LoggedError>,
    /// Why the log could not be read.
    pub error: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Reactor {
    pub tag: String,
    #[serde(skip)]
    pub(super) glob: Glob,
    pub files: Vec<ReactorFile>,
}

#[derive(Debug, Clone, Serialize)]
pub struct ReactorFile {
    /// A `salt://` URL, or a path or glob on the master.
    pub name: String,
    pub status: FileStatus,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FileStatus {
    Found,
    Missing,
    Unknown(Gap),
}

impl Serialize for FileStatus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(match self {
            Self::Found => "found",
            Self::Missing => "missing",
            Self::Unknown(_) => "unknown",
        })
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct LoggedError {
    pub time: Option<Timestamp>,
    pub message: String,
}

impl Question for Reactors {
    type Answer = ReactorMap;

    async fn ask(self, context: &Context) -> Result<ReactorMap, Gap> {
        let (reactors, logged) = tokio::join!(resolved(context), logged(context));
        let error = logged.as_ref().err().map(Gap::to_string);
        Ok(ReactorMap { reactors: reactors?, log_errors: logged.unwrap_or_default(), error })
    }

    fn scope(&self) -> Scope<'_> {
        Scope::EachMaster
    }

    fn tell(map: &ReactorMap) -> Document {
        let with_files = |reactor: &Reactor| Node::plain(&reactor.tag).unfolded(reactor.files.iter().map(file_node));
        let reactors = map.reactors.iter().map(with_files).collect();
        let mut errors: Vec<Node> = map.log_errors.iter().rev().take(ERRORS_SHOWN).map(error_node).collect();
        errors.extend(map.error.iter().map(|why| Node::new(why, Role::Warning)));
        let nodes = vec![
            Node::section(
                "Events and their files",
                Ok(reactors),
                "None. `reactor` in the master's config sets them up.",
            ),
            Node::section(
                "Reactor and file server errors, newest first",
                Ok(errors),
                "None in the end of the master's log.",
            ),
        ];
        Document::new(
            "Reactors",
            format!("{}; {} missing", counted(map.reactors.len(), "reactor"), map.missing()),
            nodes,
        )
    }

    fn outcome(map: &ReactorMap) -> Outcome {
        Outcome::good_if(map.missing() == 0)
    }
}

fn file_node(ReactorFile { name, status }: &ReactorFile) -> Node {
    let node = match status {
        FileStatus::Found => Node::new(format!("found    {name}"), Role::Good),
        FileStatus::Missing => Node::new(format!("missing  {name}"), Role::Failed),
        FileStatus::Unknown(why) => Node::new(format!("unknown  {name}: {why}"), Role::Warning),
    };
    match salt_url(name, "base") {
        Some((_, saltenv)) if *status == FileStatus::Missing => {
            node.linked(Link::to(MissingSource { url: name.clone(), saltenv: saltenv.to_owned() }))
        }
        Some((path, saltenv)) => node.linked(Link::to(File::at(path, saltenv))),
        None => node,
    }
}

fn error_node(LoggedError { time, message }: &LoggedError) -> Node {
    let time = time.map(|time| TimeZone::system().to_datetime(time).strftime("%b %d %H:%M:%S  ").to_string());
    Node::new(format!("{}{message}", time.unwrap_or_default()), Role::Failed)
}

impl ReactorMap {
    /// For the Events screen, which shows whichever of the map and the log this user can read.
    pub async fn as_far_as_readable(context: Context) -> Self {
        let (reactors, logged) = tokio::join!(resolved(&context), logged(&context));
        Self { reactors: reactors.unwrap_or_default(), log_errors: logged.unwrap_or_default(), error: None }
    }

    /// The names of the files that an event with this tag would run, marked where they are missing.
    pub fn files_for(&self, tag: &str) -> Vec<String> {
        let marked = |file: &ReactorFile| match file.status {
            FileStatus::Missing => format!("{} (missing)", file.name),
            _ => file.name.clone(),
        };
        self.reactors.iter().filter(|reactor| reactor.glob.matches(tag)).flat_map(|it| &it.files).map(marked).collect()
    }

    fn missing(&self) -> usize {
        self.reactors
            .iter()
            .flat_map(|reactor| &reactor.files)
            .filter(|file| file.status == FileStatus::Missing)
            .count()
    }
}

impl Reactor {
    /// Reads the master's `reactor` setting. As Salt does, it passes over an entry with other than one tag.
    pub fn read_map(setting: Value) -> Vec<Self> {
        let mut reactors = Vec::new();
        for (tag, files) in setting.items().map(Value::entries).filter(|entry| entry.len() == 1).flatten() {
            let names = files.as_str().into_iter().chain(files.strings());
            let files =
                names.map(|name| ReactorFile { name: name.into(), status: FileStatus::Unknown(Gap::NotLookedFor) });
            reactors.push(Self { tag: tag.text().into_owned(), glob: Glob::new(&tag.text()), files: files.collect() });
        }
        reactors
    }
}

pub(super) async fn resolved(context: &Context) -> Gathered<Vec<Reactor>> {
    let mut setting = context.master_setting("reactor").await?;
    if let Some(path) = setting.value().as_str().filter(|path| !path.is_empty()).map(String::from) {
        if !context.is_on_master() {
            return Err(Gap::ReactorMapOnMaster(path));
        }
        let text = file_server::read_local(path.clone().into()).await?;
        setting =
            yaml::parse(&text, MAX_DEPTH).map_err(|error| Gap::ReactorMapInvalid { path, error: error.to_string() })?;
    }
    let mut reactors = Reactor::read_map(setting.value());
    let mut listings = BTreeMap::new();
    for reactor in &mut reactors {
        for file in &mut reactor.files {
            let Some((path, saltenv)) = salt_url(&file.name, "base") else {
                file.status = on_disk(context, &file.name);
                continue;
            };
            if !listings.contains_key(saltenv) {
                listings.insert(saltenv.to_owned(), file_server::list(context, saltenv, None).await);
            }
            file.status = match &listings[saltenv] {
                Ok(paths) if paths.contains(path) => FileStatus::Found,
                Ok(_) => FileStatus::Missing,
                Err(why) => FileStatus::Unknown(why.clone()),
            };
        }
    }
    Ok(reactors)
}

fn on_disk(context: &Context, name: &str) -> FileStatus {
    let (folder, pattern) = name.rsplit_once('/').unwrap_or_default();
    if !context.is_on_master() {
        return FileStatus::Unknown(Gap::PathOnMaster(name.to_owned()));
    }
    if !name.starts_with('/') || folder.contains(['*', '?', '[']) {
        return FileStatus::Unknown(Gap::PathUnsearchable(name.to_owned()));
    }
    let glob = Glob::new(pattern);
    let matches =
        |entry: std::fs::DirEntry| glob.matches(&entry.file_name().to_string_lossy()) && entry.path().exists();
    match std::fs::read_dir(Path::new("/").join(folder)).map(|entries| entries.flatten().any(matches)) {
        Ok(true) => FileStatus::Found,
        Err(error) if error.kind() != ErrorKind::NotFound => {
            FileStatus::Unknown(Gap::Unreadable { path: folder.to_owned(), error: error.to_string() })
        }
        _ => FileStatus::Missing,
    }
}

pub(super) async fn logged(context: &Context) -> Gathered<Vec<LoggedError>> {
    let log = context.gate.log_tail(LOG_BYTES).await?;
    let masker = context.masker().clone();
    Ok(blocking(move || log_errors(&log, &TimeZone::system(), &masker)).await)
}

/// A gitfs remote's URL may hold a password, so each message is masked.
pub fn log_errors(log: &str, zone: &TimeZone, masker: &Masker) -> Vec<LoggedError> {
    let mut entries = log_entries(log, zone);
    entries.retain(|entry| entry.is_error() && LOGGERS.iter().any(|logger| entry.logger.contains(logger)));
    let latest = &entries[entries.len().saturating_sub(MOST_LOG_ERRORS)..];
    latest
        .iter()
        .map(|entry| LoggedError { time: Some(entry.time), message: excerpt(&masker.text(&entry.message)) })
        .collect()
}
