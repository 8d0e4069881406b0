//! The job cache's folders as the history reads them. It must know what it could not read, so nothing here is lenient.

use std::fs;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use sha2::Sha256;

use super::{Files, if_present, in_parallel, jid_in, names};
use crate::master::history;
use crate::master::info::hex_digest;
use crate::master::replies::{FolderContents, JobFolder, JobKey, ids};
use crate::salt::{Jid, MinionId, Return};

impl Files {
    /// Every job's folder. Those that `is_final` are not asked for their date, which is most of the cost.
    pub fn list_job_folders(&self, is_final: impl Fn(JobKey) -> bool + Sync) -> io::Result<Vec<JobFolder>> {
        self.job_hash.ok_or(ErrorKind::Unsupported)?;
        let root = self.cache.join("jobs");
        let of_shard = |shard: &String| {
            let mut folders = Vec::new();
            for name in names(&root.join(shard))? {
                let Some(key) = JobKey::of_hash(&format!("{shard}{name}")) else { continue };
                let path = root.join(shard).join(name);
                let written = if is_final(key) { None } else { written_at(&path)? };
                folders.push(JobFolder { key, written, path });
            }
            Ok(folders)
        };
        Ok(in_parallel(&names(&root)?, of_shard)?.into_iter().flatten().collect())
    }

    pub fn has_job_folders(&self) -> bool {
        self.job_hash.is_some()
    }

    pub fn job_key(&self, jid: &Jid) -> JobKey {
        JobKey::of_hash(&self.job_hash.unwrap_or(hex_digest::<Sha256>)(jid)).unwrap_or_default()
    }

    /// Each folder's job id, where it has one.
    pub fn jids_in(&self, folders: &[JobFolder]) -> io::Result<Vec<Option<Jid>>> {
        in_parallel(folders, |folder| jid_in(&folder.path))
    }

    pub fn open_job_folder(&self, folder: &Path, jid: Option<&Jid>) -> io::Result<FolderContents> {
        let job = match jid {
            Some(jid) => self.load(jid)?.filter(|job| job.call.is_some()),
            None => None,
        };
        let mut contents = FolderContents { job, ..FolderContents::default() };
        for name in names(folder)? {
            let path = folder.join(&name);
            if name.starts_with(".minions.") && contents.job.is_none() {
                contents.expected.extend(ids(self.read_lenient(&path)?.unwrap_or_default().0.value()));
            } else if !name.starts_with('.') && path.is_dir() {
                let arrived = match written_at(&path.join("return.p"))? {
                    None => written_at(&path)?,
                    written => written,
                };
                contents.returned.push((MinionId::new(name), arrived.unwrap_or_default()));
            }
        }
        contents.returned.sort_unstable();
        Ok(contents)
    }

    /// Those of these minions' returns that are whole, each with the time that it was written.
    pub fn whole_returns(&self, folder: &Path, minions: &[MinionId]) -> io::Result<Vec<Return>> {
        let found = in_parallel(minions, |minion| {
            let Some((stored, received)) = self.read_lenient(&folder.join(&**minion).join("return.p"))? else {
                return Ok(None);
            };
            let is_whole = stored.value().find("return").is_some();
            Ok(is_whole.then(|| Return { received, ..history::entry(minion.clone(), &stored) }))
        })?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Nothing is decoded, and a return that cannot be read is passed over: whoever stores it reports that.
    pub fn find_returns(
        &self,
        folders: &[PathBuf],
        is_read: impl Fn(&MinionId, usize) -> bool + Sync,
        test: fn(&[u8]) -> bool,
    ) -> io::Result<Vec<(PathBuf, Vec<MinionId>)>> {
        let passes = |path: PathBuf| {
            let file = fs::File::open(path).ok()?;
            let size = file.metadata().ok()?.len().min(self.limits.event_bytes as u64);
            let mut bytes = Vec::with_capacity(size as usize);
            file.take(size).read_to_end(&mut bytes).ok()?;
            Some(test(&bytes))
        };
        let mut found = in_parallel(folders, |folder| {
            let mut minions: Vec<MinionId> = names(folder)?
                .iter()
                .filter(|name| !name.starts_with('.') && *name != "jid")
                .map(MinionId::new)
                .collect();
            let count = minions.len();
            minions.retain(|minion| {
                is_read(minion, count) && passes(folder.join(&**minion).join("return.p")) == Some(true)
            });
            Ok((folder.clone(), minions))
        })?;
        found.retain(|(_, minions)| !minions.is_empty());
        Ok(found)
    }
}

fn written_at(path: &Path) -> io::Result<Option<Timestamp>> {
    let written = if_present(path, path.metadata().and_then(|about| about.modified()))?;
    // The history keeps microseconds, and compares what it kept with this.
    let written = written.and_then(|time| Timestamp::try_from(time).ok());
    Ok(written.and_then(|time| Timestamp::from_microsecond(time.as_microsecond()).ok()))
}
