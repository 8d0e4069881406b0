//! What the history reads of a master's own files. Each member of a fleet has a history of its own, so several have none.

use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;
use sha2::Sha256;

use super::error::Error;
use super::info::hex_digest;
use super::local::Files;
use super::reach::Master;
use super::replies::{AcceptedKey, FolderContents, JobFolder, JobKey};
use crate::salt::{Jid, MinionId, Return, Value};

const USUAL_KEEP: Duration = Duration::from_hours(24);

impl Master {
    /// None where the job cache is not files that we may read.
    pub async fn job_folders(
        &self,
        is_final: impl Fn(JobKey) -> bool + Send + Sync + 'static,
    ) -> Result<Option<Vec<JobFolder>>, Error> {
        self.read_files(move |files| files.list_job_folders(is_final)).await
    }

    /// Whether the job cache is in the master's files, which date each return.
    pub fn has_job_folders(&self) -> bool {
        self.files().is_some_and(Files::has_job_folders)
    }

    pub fn job_key(&self, jid: &Jid) -> JobKey {
        match self.files() {
            Some(files) => files.job_key(jid),
            None => JobKey::of_hash(&hex_digest::<Sha256>(jid)).unwrap_or_default(),
        }
    }

    /// Each folder with its job id, where it has one.
    pub async fn with_jids(&self, folders: Vec<JobFolder>) -> Result<Vec<(JobFolder, Option<Jid>)>, Error> {
        let read = self.read_files(move |files| Ok((files.jids_in(&folders)?, folders))).await?;
        let (jids, folders) = read.ok_or_else(not_ours)?;
        Ok(folders.into_iter().zip(jids).collect())
    }

    pub async fn open_job_folder(&self, folder: PathBuf, jid: Option<Jid>) -> Result<FolderContents, Error> {
        self.read_files(move |files| files.open_job_folder(&folder, jid.as_ref())).await?.ok_or_else(not_ours)
    }

    /// A return that is missing or damaged is left out.
    pub async fn whole_returns(&self, folder: PathBuf, minions: Vec<MinionId>) -> Result<Vec<Return>, Error> {
        self.read_files(move |files| files.whole_returns(&folder, &minions)).await?.ok_or_else(not_ours)
    }

    /// In each folder, the minions whose returns' bytes pass `test`. `is_read` is also told how many returned in all.
    pub async fn find_returns(
        &self,
        folders: Vec<PathBuf>,
        is_read: impl Fn(&MinionId, usize) -> bool + Send + Sync + 'static,
        test: fn(&[u8]) -> bool,
    ) -> Result<Vec<(PathBuf, Vec<MinionId>)>, Error> {
        self.read_files(move |files| files.find_returns(&folders, is_read, test)).await?.ok_or_else(not_ours)
    }

    /// These three are none where the master keeps that elsewhere, or in files that we may not read.
    pub async fn key_files_stamp(&self, minions: Vec<MinionId>) -> Result<Option<i64>, Error> {
        self.read_files(move |files| files.key_files_stamp(&minions)).await
    }

    pub async fn accepted_keys(&self, minions: Vec<MinionId>) -> Result<Option<Vec<AcceptedKey>>, Error> {
        self.read_files(move |files| files.accepted_keys(&minions)).await
    }

    pub async fn grains_dates(&self, minions: Vec<MinionId>) -> Result<Option<Vec<(MinionId, Timestamp)>>, Error> {
        self.read_files(move |files| files.grains_dates(&minions)).await
    }

    /// How long the job cache keeps a job. Salt still honours the old `keep_jobs`, in hours, and takes 0 as for ever.
    pub fn keeps_jobs_for(&self) -> Duration {
        let [seconds, hours] = self.info().config.value().pick(["keep_jobs_seconds", "keep_jobs"]).map(Value::as_f64);
        match hours.filter(|hours| *hours != 24.0).map(|hours| hours * 3600.0).or(seconds) {
            None => USUAL_KEEP,
            Some(0.0) => Duration::MAX,
            Some(seconds) => Duration::try_from_secs_f64(seconds).unwrap_or(USUAL_KEEP),
        }
    }

    fn files(&self) -> Option<&Files> {
        match self {
            Self::One(master) => master.files(),
            Self::Several(_) => None,
        }
    }

    async fn read_files<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Files) -> std::io::Result<T> + Send + 'static,
    ) -> Result<Option<T>, Error> {
        match self {
            Self::One(master) => master.read_files(read).await,
            Self::Several(_) => Ok(None),
        }
    }
}

fn not_ours() -> Error {
    Error::Unavailable("some files of the job cache are not ours to read; run as root".to_owned())
}
