//! Finds the gitfs and git_pillar remotes that the master no longer fetches. It then serves their old files, and says
//! so at most in its log.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::engine::elapsed;
use crate::questions::file_server;
use crate::questions::log_file::{LogEntry, log_entries};
use crate::salt::secrets::Masker;
use crate::salt::text::excerpt;
use crate::session::{Context, Gap, Gathered};
use crate::tree::{GitRemote, git_remotes, without_credentials};
use crate::worker::blocking;

const LOG_BYTES: u64 = 1 << 20;
const LOCKS: [&str; 2] = ["update.lk", "checkout.lk"];
/// A fetch that is under way holds the lock and has emptied `FETCH_HEAD`, so we give it this many pauses to end.
const LOOKS: usize = 30;
const PAUSE: Duration = Duration::from_millis(100);
/// A remote is overdue after this many of its intervals, and this long for the fetches themselves.
const INTERVALS_MISSED: u32 = 3;
const LONGEST_FETCH: Duration = Duration::from_mins(5);
/// One skipped update is only two that were started together.
const SKIPS_OF_A_STUCK_LOCK: usize = 2;

#[derive(Debug, Clone)]
pub struct StalledRemote {
    /// Such as `gitfs remote https://git.example.com/states.git`.
    pub name: String,
    pub stall: Stall,
    /// How long ago it was last fetched, where git's record of that is still there.
    pub last_fetch: Option<Duration>,
}

#[derive(Debug, Clone)]
pub enum Stall {
    Locked {
        path: PathBuf,
        age: Duration,
    },
    /// With git's own reason, if the master's log has it.
    FetchFails(Option<String>),
    Overdue,
}

pub async fn gather(context: &Context) -> Gathered<Vec<StalledRemote>> {
    if !context.is_on_master() {
        let has_gitfs = file_server::has_gitfs(context).await?;
        return if has_gitfs { Err(Gap::PathOnMaster("the cache of gitfs".to_owned())) } else { Ok(Vec::new()) };
    }
    let remotes = git_remotes(context.gate.info().config.value());
    if remotes.is_empty() {
        return Ok(Vec::new());
    }
    let mut caches = Vec::new();
    let mut looks_left = LOOKS;
    for remote in &remotes {
        let mut cache = look_at(remote).await?;
        while cache.is_changing && looks_left > 0 {
            looks_left -= 1;
            tokio::time::sleep(PAUSE).await;
            cache = look_at(remote).await?;
        }
        caches.push(cache);
    }
    // The log only adds to what the caches show, and the master may send it to syslog.
    let log = context.gate.log_tail(LOG_BYTES).await.unwrap_or_default();
    let log = blocking(move || log_entries(&log, &TimeZone::system())).await;
    let now = Timestamp::now();
    let masker = context.masker();
    let mut stalled = Vec::new();
    for (remote, cache) in remotes.iter().zip(&caches) {
        if let Some(stall) = judge(remote, cache, &log, now, masker) {
            let name = masker.text(&format!("{} remote {}", remote.role, without_credentials(&remote.id))).into_owned();
            stalled.push(StalledRemote { name, stall, last_fetch: cache.fetched().map(|time| elapsed(time, now)) });
        }
    }
    Ok(stalled)
}

fn judge(remote: &GitRemote, cache: &RemoteCache, log: &[LogEntry], now: Timestamp, masker: &Masker) -> Option<Stall> {
    let patience = remote.interval.saturating_mul(INTERVALS_MISSED).saturating_add(LONGEST_FETCH);
    let is_overdue = |time: Timestamp| elapsed(time, now) > patience;
    let named = format!("{} remote '{}'", remote.role, remote.id);
    let about_it: Vec<&LogEntry> = log.iter().filter(|entry| entry.message.contains(&named)).collect();
    // The log's times are in whole seconds.
    let is_since = |entry: &LogEntry, time: Timestamp| entry.time.as_second() >= time.as_second();

    if let Some(lock) = &cache.lock {
        let is_skip = |entry: &&&LogEntry| entry.message.starts_with("Update lock file is present");
        let skips = about_it.iter().filter(is_skip).filter(|entry| is_since(entry, lock.written)).count();
        // Salt clears a lock only if it names a process, of this machine, that has ended.
        if lock.is_empty || skips >= SKIPS_OF_A_STUCK_LOCK || is_overdue(lock.written) {
            return Some(Stall::Locked { path: lock.path.clone(), age: elapsed(lock.written, now) });
        }
    }
    let is_of_last_try = |entry: &&&LogEntry| match cache.fetched() {
        Some(fetched) => is_since(entry, fetched),
        None => !is_overdue(entry.time),
    };
    let is_fetch_error = |entry: &&&LogEntry| {
        entry.is_error() && ["fetch", "requires authentication"].iter().any(|word| entry.message.contains(word))
    };
    if let Some(error) = about_it.iter().filter(is_fetch_error).rfind(is_of_last_try) {
        return Some(Stall::FetchFails(Some(excerpt(&masker.text(&reason(&error.message, &named))))));
    }
    match &cache.fetch_head {
        Some(head) if is_overdue(head.written) => Some(Stall::Overdue),
        // git empties the file as it begins, and fills it only once it has heard from the remote.
        Some(head) if head.is_empty && !cache.is_changing => Some(Stall::FetchFails(None)),
        None if cache.made.is_none_or(is_overdue) => Some(Stall::Overdue),
        _ => None,
    }
}

/// What git said, or else what Salt did.
fn reason(message: &str, named: &str) -> String {
    let from_git = message.lines().find_map(|line| line.split_once("fatal: ").or_else(|| line.split_once("error: ")));
    let first_line = message.lines().next().unwrap_or_default();
    let said = from_git.or_else(|| first_line.split_once(named)).map_or(first_line, |(_, said)| said);
    without_credentials(said.trim_start_matches([':', '.', ' ']))
}

#[derive(Debug, PartialEq)]
struct CacheFile {
    path: PathBuf,
    written: Timestamp,
    is_empty: bool,
}

#[derive(Default)]
struct RemoteCache {
    /// None where the master has made no cache for it.
    made: Option<Timestamp>,
    fetch_head: Option<CacheFile>,
    lock: Option<CacheFile>,
    /// A fetch may be under way.
    is_changing: bool,
}

impl RemoteCache {
    fn read(remote: &GitRemote) -> io::Result<Self> {
        let Some(folder) = &remote.folder else {
            // The map of the caches may be missing only because we may not read it.
            return present(fs::read_dir(&remote.caches)).map(|_| Self::default());
        };
        let mut repositories = with_subfolders(&remote.caches.join(folder))?;
        repositories.extend(repositories.iter().map(|path| path.join(".git")).collect::<Vec<_>>());
        let newest_fetch =
            || io::Result::Ok(files(&repositories, &["FETCH_HEAD"])?.into_iter().max_by_key(|file| file.written));
        let fetch_head = newest_fetch()?;
        let lock_folders = [with_subfolders(&remote.caches.join("work").join(folder))?, repositories.clone()].concat();
        let lock = files(&lock_folders, &LOCKS)?.into_iter().min_by_key(|file| file.written);
        let is_changing = lock.is_some() || newest_fetch()? != fetch_head;
        let made = file(remote.caches.join(folder))?.map(|folder| folder.written);
        Ok(Self { made, fetch_head, lock, is_changing })
    }

    fn fetched(&self) -> Option<Timestamp> {
        self.fetch_head.as_ref().filter(|head| !head.is_empty).map(|head| head.written)
    }
}

async fn look_at(remote: &GitRemote) -> Gathered<RemoteCache> {
    let path = remote.caches.display().to_string();
    let remote = remote.clone();
    blocking(move || RemoteCache::read(&remote))
        .await
        .map_err(|error| Gap::Unreadable { path, error: error.to_string() })
}

/// A remote's cache has a folder called `_`, or with `__env__` one for each branch. Older releases had none.
fn with_subfolders(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut folders = vec![folder.to_owned()];
    for entry in present(fs::read_dir(folder))?.into_iter().flatten() {
        folders.push(entry?.path());
    }
    Ok(folders)
}

fn files(folders: &[PathBuf], names: &[&str]) -> io::Result<Vec<CacheFile>> {
    let mut found = Vec::new();
    for folder in folders {
        for name in names {
            found.extend(file(folder.join(name))?);
        }
    }
    Ok(found)
}

fn file(path: PathBuf) -> io::Result<Option<CacheFile>> {
    let Some(metadata) = present(path.metadata())? else { return Ok(None) };
    let written = metadata.modified()?.try_into().map_err(io::Error::other)?;
    Ok(Some(CacheFile { path, written, is_empty: metadata.len() == 0 }))
}

fn present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}
