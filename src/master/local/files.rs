//! What the master keeps on disk: keys, cached grains and pillar, and jobs. Everything here blocks.
//!
//! `ErrorKind::Unsupported` means that this master keeps it somewhere else.

mod job_folders;
mod machines;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use sha2::{Sha224, Sha256, Sha384, Sha512};

use super::config::MasterConfig;
use crate::master::history;
use crate::master::info::hex_digest;
use crate::master::limits::{Limits, over_limit};
use crate::master::replies::{CachedMinion, Keys, PartialJob, ids, is_one_name, key_digest};
use crate::salt::{Data, Grains, Jid, Job, MinionId, Return, Value};

/// Many small files cost a wait each, on the disk or the kernel.
const READERS: usize = 4;
const FILES_WORTH_A_THREAD: usize = 64;
/// How many of the newest jobs are searched for the minions behind syndics.
const JOBS_SEARCHED: usize = 1000;
/// A folder that changes twice within this time may show one time of change for both.
const CLOCK_GRAIN: Duration = Duration::from_secs(1);

type FilesById = HashMap<String, Vec<PathBuf>>;

pub struct Files {
    pki: Option<PathBuf>,
    cache: PathBuf,
    caches_minions: bool,
    minions_are_files: bool,
    pillars_are_files: bool,
    orders_masters: bool,
    /// Syndics that run no minion, as of the last look at the keys.
    bare_syndics: Mutex<Vec<MinionId>>,
    /// The last listing of the pillar bank, with the time of change that the folder had.
    environment_pillars: Mutex<Option<(SystemTime, Arc<FilesById>)>>,
    /// Names a job's folder. None where the job cache is not one that we can read.
    job_hash: Option<fn(&str) -> String>,
    limits: Limits,
}

impl Files {
    pub fn new(config: &MasterConfig, limits: Limits) -> Self {
        let is = |key: &str, usual: &str| [usual, ""].contains(&&*config.text(key));
        let clustered = config.get("cluster_id").is_truthy() && config.get("cluster_pki_dir").is_truthy();
        let job_hash: Option<fn(&str) -> String> = match &*config.text("hash_type").to_lowercase() {
            "sha224" => Some(hex_digest::<Sha224>),
            "sha256" => Some(hex_digest::<Sha256>),
            "sha384" => Some(hex_digest::<Sha384>),
            "sha512" => Some(hex_digest::<Sha512>),
            _ => None,
        };
        Self {
            pki: is("keys.cache_driver", "localfs_key")
                .then(|| config.path(if clustered { "cluster_pki_dir" } else { "pki_dir" })),
            cache: config.path("cachedir"),
            caches_minions: config.get("minion_data_cache").is_truthy(),
            minions_are_files: is("cache", "localfs"),
            pillars_are_files: is("cache", "localfs") && is("pillar.cache_driver", "localfs"),
            orders_masters: config.get("order_masters").is_truthy(),
            bare_syndics: Mutex::default(),
            environment_pillars: Mutex::default(),
            job_hash: if is("master_job_cache", "local_cache") && is("ext_job_cache", "") { job_hash } else { None },
            limits,
        }
    }

    pub fn keys(&self) -> io::Result<Keys> {
        let pki = self.pki.as_ref().ok_or(ErrorKind::Unsupported)?;
        // A master that has run has this folder; without it, "no minions" would be a lie.
        pki.metadata().map_err(|error| at(pki, &error))?;
        let mut lists: [Vec<MinionId>; 4] = Default::default();
        for (list, state) in lists.iter_mut().zip(Keys::STATES) {
            list.extend(names(&pki.join(state))?.iter().filter(|name| !name.starts_with('.')).map(MinionId::new));
        }
        let mut keys = Keys::new(lists);
        // The keys are right without what the cache adds, so a cache that is not ours to read is no error.
        keys.resources = self.resources().unwrap_or_default();
        if self.orders_masters {
            let _ = self.find_syndics(&mut keys);
        }
        Ok(keys)
    }

    pub fn key_digests(&self, ids: &[MinionId]) -> io::Result<Vec<(MinionId, String)>> {
        let accepted = self.pki.as_ref().ok_or(ErrorKind::Unsupported)?.join("minions");
        let digests = in_parallel(ids, |id| {
            let path = accepted.join(&**id);
            Ok(if_present(&path, fs::read_to_string(&path))?.map(|pem| (id.clone(), key_digest(&pem))))
        })?;
        Ok(digests.into_iter().flatten().collect())
    }

    /// 3008 caches the grains of each resource under `<type>:<id>`.
    fn resources(&self) -> io::Result<Vec<(MinionId, String, Grains)>> {
        let bank = self.cache.join("resource_grains");
        let read = in_parallel(&names(&bank)?, |name| {
            let Some((kind, id)) = name.strip_suffix(".p").and_then(|key| key.split_once(':')) else { return Ok(None) };
            let grains = self.read_lenient(&bank.join(name))?;
            Ok(grains.map(|(grains, _)| (MinionId::new(id), kind.to_owned(), Grains::new(grains.value()))))
        })?;
        Ok(read.into_iter().flatten().collect())
    }

    /// A master marks each syndic that has returned to it, and files whom each one expects with every job.
    fn find_syndics(&self, keys: &mut Keys) -> io::Result<()> {
        let is_accepted = |id: &MinionId| keys.accepted.binary_search(id).is_ok();
        let marked = names(&self.cache.join("syndics"))?;
        let syndics: Vec<MinionId> = marked.iter().map(MinionId::new).filter(is_accepted).collect();
        let mut bare = syndics.clone();
        let mut behind = BTreeSet::new();
        for (_, folder) in self.job_folders()?.iter().take(JOBS_SEARCHED) {
            // A minion on the syndic's host shares its key and its cached grains, and shows only by its returns.
            bare.retain(|syndic| !folder.join(&**syndic).is_dir());
            for syndic in &syndics {
                let expected = self.read_lenient(&folder.join(format!(".minions.{syndic}.p")))?.unwrap_or_default().0;
                behind.extend(ids(expected.value()));
            }
        }
        keys.behind_syndics = behind.into_iter().filter(|id| !is_accepted(id)).collect();
        self.bare_syndics.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&bare);
        keys.syndics = bare;
        Ok(())
    }

    pub fn minions(&self, ids: &[MinionId]) -> io::Result<Vec<CachedMinion>> {
        if self.caches_minions && !self.minions_are_files {
            return Err(ErrorKind::Unsupported.into());
        }
        let has_banks = self.cache.join("grains").is_dir();
        in_parallel(ids, |id| self.minion(id, has_banks))
    }

    /// 3008 has a bank for grains and one for pillar; before it they shared a file, which an upgrade leaves behind.
    fn minion(&self, id: &MinionId, has_banks: bool) -> io::Result<CachedMinion> {
        if self.caches_minions && is_one_name(id) {
            let in_bank = self.cache.join("grains").join(format!("{id}.p"));
            if has_banks && let Some((grains, time)) = self.read_lenient(&in_bank)? {
                return Ok(CachedMinion::new(id, grains.value(), time));
            }
            if let Some((both, time)) = self.read_lenient(&self.shared_file(id))? {
                return Ok(CachedMinion::new(id, both.get("grains"), time));
            }
        }
        Ok(CachedMinion::new(id, Value::NULL, None))
    }

    /// Every minion of which the master has cached anything, whatever has become of its key.
    pub fn cached_ids(&self) -> io::Result<Vec<MinionId>> {
        let mut ids = names(&self.cache.join("minions"))?;
        for file in names(&self.cache.join("grains"))? {
            ids.extend(file.strip_suffix(".p").map(str::to_owned));
        }
        ids.sort_unstable();
        ids.dedup();
        Ok(ids.iter().map(MinionId::new).collect())
    }

    /// Holds one minion's pillars for each reading thread, and no more.
    pub fn pillars<T: Send>(
        &self,
        ids: &[MinionId],
        keep: impl Fn(&MinionId, &[Data]) -> T + Sync,
    ) -> io::Result<Vec<(MinionId, T)>> {
        if !self.caches_minions || !self.pillars_are_files {
            return Err(ErrorKind::Unsupported.into());
        }
        let by_environment = self.environment_pillars()?;
        let kept = in_parallel(ids, |id| {
            let pillars = self.pillars_of(id, by_environment.get(&**id).map_or(&[], Vec::as_slice))?;
            Ok((!pillars.is_empty()).then(|| (id.clone(), keep(id, &pillars))))
        })?;
        Ok(kept.into_iter().flatten().collect())
    }

    /// 3008 files the pillar of a minion that has a `pillarenv` under `<id>:<env>`. These are those files, by id.
    fn environment_pillars(&self) -> io::Result<Arc<FilesById>> {
        let bank = self.cache.join("pillar");
        let changed = if_present(&bank, bank.metadata().and_then(|about| about.modified()))?;
        let mut last = self.environment_pillars.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, listing)) = last.as_ref().filter(|(listed_at, _)| Some(*listed_at) == changed) {
            return Ok(Arc::clone(listing));
        }
        let settled = changed.filter(|time| time.elapsed().is_ok_and(|since| since > CLOCK_GRAIN));
        let mut found = FilesById::new();
        for name in names(&bank)? {
            // An id can hold a colon too, and then it has grains under that whole name.
            if let Some((id, _)) = name.strip_suffix(".p").and_then(|key| key.rsplit_once(':'))
                && !self.cache.join("grains").join(&name).exists()
            {
                found.entry(id.to_owned()).or_default().push(bank.join(&name));
            }
        }
        let found = Arc::new(found);
        *last = settled.map(|time| (time, Arc::clone(&found)));
        Ok(found)
    }

    /// The pillar with no environment comes first, as the master matches against it. The others follow, newest first.
    fn pillars_of(&self, id: &MinionId, environments: &[PathBuf]) -> io::Result<Vec<Data>> {
        if !is_one_name(id) {
            return Ok(Vec::new());
        }
        let mut found = Vec::new();
        for path in environments {
            found.extend(self.read_lenient(path)?);
        }
        found.sort_by_key(|(_, written)| Reverse(*written));
        let file = format!("{id}.p");
        let plain = if self.cache.join("grains").join(&file).exists() {
            self.read_lenient(&self.cache.join("pillar").join(&file))?.map(|(pillar, _)| pillar)
        } else {
            self.read_lenient(&self.shared_file(id))?.map(|(both, _)| both.share(both.get("pillar")))
        };
        let all = plain.into_iter().chain(found.into_iter().map(|(pillar, _)| pillar));
        Ok(all.filter(|pillar| pillar.value().is_map()).collect())
    }

    /// Where Salt kept both grains and pillar before 3008.
    fn shared_file(&self, id: &str) -> PathBuf {
        self.cache.join("minions").join(id).join("data.p")
    }

    /// Folder names are hashes, but a folder is written after its job began. So we open the last written first, and
    /// stop at those written before the oldest job that we keep.
    pub fn jobs(&self, most: usize) -> io::Result<Vec<Job>> {
        let folders = self.job_folders()?;
        let mut jobs: Vec<Job> = Vec::new();
        for batch in folders.chunks(most.max(FILES_WORTH_A_THREAD)) {
            let to_beat = if jobs.len() == most { jobs.last().and_then(|oldest| oldest.jid.clone()) } else { None };
            if to_beat.as_ref().and_then(Jid::time).is_some_and(|began| batch[0].0 < began) {
                break;
            }
            let loads = in_parallel(batch, |(_, folder)| match jid_in(folder)? {
                Some(jid) if Some(&jid) > to_beat.as_ref() => self.load(&jid),
                _ => Ok(None),
            })?;
            jobs.extend(loads.into_iter().flatten().filter(|job| !history::is_noise(job)));
            jobs.sort_by(|a, b| b.jid.cmp(&a.jid));
            jobs.truncate(most);
        }
        Ok(jobs)
    }

    /// The last written first.
    fn job_folders(&self) -> io::Result<Vec<(Timestamp, PathBuf)>> {
        self.job_hash.ok_or(ErrorKind::Unsupported)?;
        let root = self.cache.join("jobs");
        let shards = in_parallel(&names(&root)?, |shard| dated_folders(&root.join(shard)))?;
        let mut folders: Vec<(Timestamp, PathBuf)> = shards.into_iter().flatten().collect();
        folders.sort_unstable_by_key(|(written, _)| Reverse(*written));
        Ok(folders)
    }

    /// The job with up to `most` of its returns, and the minions whose returns that leaves.
    pub fn job(&self, jid: &Jid, except: &HashSet<MinionId>, most: usize) -> io::Result<Option<PartialJob>> {
        let is_minion = |name: &&String| !name.starts_with('.') && !except.contains(name.as_str());
        let mut minions: Vec<MinionId> =
            names(&self.job_dir(jid)?)?.iter().filter(is_minion).map(MinionId::new).collect();
        minions.sort_unstable();
        let unread = minions.split_off(minions.len().min(most));
        let returns = self.returns(jid, &minions)?;
        let bare = || (returns.len() + unread.len() > 0).then(|| Job { jid: Some(jid.clone()), ..Job::default() });
        Ok(self.load(jid)?.or_else(bare).map(|job| (history::record(job, returns), unread)))
    }

    /// Of minions that [`Files::job`] named.
    pub fn returns(&self, jid: &Jid, minions: &[MinionId]) -> io::Result<Vec<Return>> {
        let dir = self.job_dir(jid)?;
        Ok(in_parallel(minions, |id| self.return_in(&dir, id))?.into_iter().flatten().collect())
    }

    pub fn job_return(&self, jid: &Jid, minion: &MinionId) -> io::Result<Option<Return>> {
        let dir = self.job_dir(jid)?;
        if !is_one_name(minion) {
            return Ok(None);
        }
        let stored = self.read(&dir.join(&**minion).join("return.p"))?;
        Ok(stored.map(|(stored, received)| Return { received, ..history::entry(minion.clone(), &stored) }))
    }

    /// A runner's `ret` event, untrimmed. It is filed under the master's own id.
    pub fn runner_result(&self, jid: &Jid) -> io::Result<Option<Data>> {
        let dir = self.job_dir(jid)?;
        let found = names(&dir)?.into_iter().find_map(|id| self.job_return(jid, &MinionId::new(id)).transpose());
        Ok(found.transpose()?.map(|entry| entry.value))
    }

    /// One minion's unreadable return must not hide the others', nor pass for a good one.
    fn return_in(&self, dir: &Path, minion: &MinionId) -> io::Result<Option<Return>> {
        match self.read(&dir.join(&**minion).join("return.p")) {
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                let value = Data::of(&format!("saltdeck cannot read this return: {error}"));
                Ok(Some(Return { retcode: Some(1), success: Some(false), ..Return::new(minion.clone(), value) }))
            }
            stored => Ok(stored?.map(|(stored, _)| history::entry(minion.clone(), &stored))),
        }
    }

    fn load(&self, jid: &Jid) -> io::Result<Option<Job>> {
        let dir = self.job_dir(jid)?;
        let Some((load, _)) = self.read_lenient(&dir.join(".load.p"))? else { return Ok(None) };
        let mut job = history::stored_job(jid.clone(), load.value());
        // Each syndic adds a list of its own, `.minions.<syndic>.p`.
        let files = names(&dir)?;
        for list in files.iter().filter(|name| name.starts_with(".minions.")) {
            job.minions.extend(ids(self.read_lenient(&dir.join(list))?.unwrap_or_default().0.value()));
        }
        if job.target_type != "list" {
            let bare = self.bare_syndics.lock().unwrap_or_else(PoisonError::into_inner);
            job.minions.retain(|id| !(bare.contains(id) && files.contains(&format!(".minions.{id}.p"))));
        }
        if let Some((batch, _)) = self.read_lenient(&dir.join(".batch.p"))? {
            history::add_batch(&mut job, batch.value());
        }
        job.minions.sort_unstable();
        job.minions.dedup();
        Ok(Some(job))
    }

    fn job_dir(&self, jid: &Jid) -> io::Result<PathBuf> {
        let hash = self.job_hash.ok_or(ErrorKind::Unsupported)?(jid);
        Ok(self.cache.join("jobs").join(&hash[..2]).join(&hash[2..]))
    }

    /// A msgpack file and when it was written; none if it is not there.
    fn read(&self, path: &Path) -> io::Result<Option<(Data, Option<Timestamp>)>> {
        let invalid = |why: String| io::Error::new(ErrorKind::InvalidData, why);
        let read = |mut file: File| {
            let about = file.metadata()?;
            if about.len() > self.limits.event_bytes as u64 {
                return Err(invalid(over_limit(self.limits.event_bytes)));
            }
            // Salt replaces these files whole, so the size cannot change under us.
            let mut bytes = vec![0; about.len() as usize];
            file.read_exact(&mut bytes).map_err(|error| invalid(error.to_string()))?;
            let data = Data::from_msgpack(bytes.into(), self.limits.depth).map_err(|why| invalid(why.to_string()))?;
            Ok((data, about.modified().ok().and_then(|time| time.try_into().ok())))
        };
        if_present(path, File::open(path).and_then(read))
    }

    /// As `read`, for where a damaged file costs only itself.
    fn read_lenient(&self, path: &Path) -> io::Result<Option<(Data, Option<Timestamp>)>> {
        self.read(path).or_else(|error| if error.kind() == ErrorKind::InvalidData { Ok(None) } else { Err(error) })
    }
}

/// The last whole lines of a file.
pub fn tail(path: &Path, most_bytes: u64) -> io::Result<String> {
    // The log can be a device or a pipe, where opening it could block for ever.
    let size =
        Some(path.metadata()?).filter(fs::Metadata::is_file).ok_or(io::Error::other("not a regular file"))?.len();
    let mut file = File::open(path)?;
    let start = file.seek(SeekFrom::Start(size.saturating_sub(most_bytes)))?;
    let mut bytes = Vec::new();
    file.take(most_bytes).read_to_end(&mut bytes)?;
    let cut_line = if start == 0 { 0 } else { memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1) };
    Ok(String::from_utf8_lossy(&bytes[cut_line..]).into_owned())
}

fn dated_folders(shard: &Path) -> io::Result<Vec<(Timestamp, PathBuf)>> {
    let entries = if_present(shard, fs::read_dir(shard))?.into_iter().flatten().flatten();
    Ok(entries
        .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?.try_into().ok()?, entry.path())))
        .collect())
}

fn jid_in(folder: &Path) -> io::Result<Option<Jid>> {
    let path = folder.join("jid");
    Ok(if_present(&path, fs::read(&path))?.and_then(|text| Jid::parse(String::from_utf8_lossy(&text).trim())))
}

fn names(dir: &Path) -> io::Result<Vec<String>> {
    let entries = if_present(dir, fs::read_dir(dir))?.into_iter().flatten().flatten();
    Ok(entries.filter_map(|entry| entry.file_name().into_string().ok()).collect())
}

/// The master adds and removes files while we read, so a missing one is no error.
fn if_present<T>(path: &Path, result: io::Result<T>) -> io::Result<Option<T>> {
    use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
    match result {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | InvalidFilename) => Ok(None),
        other => other.map(Some).map_err(|error| at(path, &error)),
    }
}

fn at(path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

fn in_parallel<T: Sync, R: Send>(items: &[T], read: impl Fn(&T) -> io::Result<R> + Sync) -> io::Result<Vec<R>> {
    let read_all = |share: &[T]| share.iter().map(&read).collect::<io::Result<Vec<R>>>();
    if items.len() <= FILES_WORTH_A_THREAD {
        return read_all(items);
    }
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(READERS));
        let readers: Vec<_> = shares.map(|share| scope.spawn(|| read_all(share))).collect();
        let mut all = Vec::with_capacity(items.len());
        for reader in readers {
            all.extend(reader.join().map_err(|_| io::Error::other("a reader thread failed"))??);
        }
        Ok(all)
    })
}
