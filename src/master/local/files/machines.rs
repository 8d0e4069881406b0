//! What tells whether another machine now answers under an id: its accepted key, and the date of its cached grains.

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use foldhash::quality::FixedState;
use jiff::Timestamp;
use nix::fcntl::AtFlags;
use nix::sys::stat::{FileStat, fstatat};

use super::{Files, if_present, in_parallel};
use crate::master::replies::{AcceptedKey, JobKey, is_one_name, key_digest};
use crate::salt::MinionId;

impl Files {
    /// It changes whenever one of these minions' keys is written, moved or removed, and no key is read for it.
    pub fn key_files_stamp(&self, minions: &[MinionId]) -> io::Result<i64> {
        let folder = self.folder_of_keys()?;
        let versions = in_parallel(minions, |minion| {
            Ok(folder.about(minion, "")?.map(|file| (file.st_ino, file.st_size, file.st_ctime, file.st_ctime_nsec)))
        })?;
        Ok(FixedState::default().hash_one((minions, versions)).cast_signed())
    }

    pub fn accepted_keys(&self, minions: &[MinionId]) -> io::Result<Vec<AcceptedKey>> {
        let folder = self.folder_of_keys()?;
        let keys = in_parallel(minions, |minion| {
            let Some(accepted) = folder.written_at(minion, "")? else { return Ok(None) };
            let path = folder.path.join(&**minion);
            let Some(pem) = if_present(&path, fs::read(&path))? else { return Ok(None) };
            let digest = JobKey::of_hash(&key_digest(&String::from_utf8_lossy(&pem)));
            Ok(digest.map(|JobKey(digest)| AcceptedKey { minion: minion.clone(), digest, accepted }))
        })?;
        Ok(keys.into_iter().flatten().collect())
    }

    /// When the master last cached the grains of each of these minions, if it has.
    pub fn grains_dates(&self, minions: &[MinionId]) -> io::Result<Vec<(MinionId, Timestamp)>> {
        if self.caches_minions && !self.minions_are_files {
            return Err(ErrorKind::Unsupported.into());
        }
        let bank = MinionFolder::open(self.cache.join("grains"))?;
        let shared = MinionFolder::open(self.cache.join("minions"))?;
        let dates = in_parallel(minions, |minion| {
            let date = match bank.written_at(minion, ".p")? {
                None => shared.written_at(minion, "/data.p")?,
                date => date,
            };
            Ok(date.map(|date| (minion.clone(), date)))
        })?;
        Ok(dates.into_iter().flatten().collect())
    }

    fn folder_of_keys(&self) -> io::Result<MinionFolder> {
        MinionFolder::open(self.pki.as_ref().ok_or(ErrorKind::Unsupported)?.join("minions"))
    }
}

/// A folder with an entry for each minion. It is held open, as the kernel would otherwise walk its path for each one.
struct MinionFolder {
    path: PathBuf,
    /// None where there is no such folder.
    handle: Option<File>,
}

impl MinionFolder {
    fn open(path: PathBuf) -> io::Result<Self> {
        Ok(Self { handle: if_present(&path, File::open(&path))?, path })
    }

    /// Of the file whose path is the minion's id and then `rest`.
    fn about(&self, minion: &str, rest: &str) -> io::Result<Option<FileStat>> {
        let Some(handle) = self.handle.as_ref().filter(|_| is_one_name(minion)) else { return Ok(None) };
        let found = fstatat(handle, [minion, rest].concat().as_str(), AtFlags::empty());
        if_present(&self.path, found.map_err(io::Error::from))
    }

    /// In whole microseconds, as the history keeps it.
    fn written_at(&self, minion: &str, rest: &str) -> io::Result<Option<Timestamp>> {
        let date =
            |file: FileStat| Timestamp::new(file.st_mtime, i32::try_from(file.st_mtime_nsec / 1000 * 1000).ok()?).ok();
        Ok(self.about(minion, rest)?.and_then(date))
    }
}
