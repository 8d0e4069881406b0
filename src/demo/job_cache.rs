//! The job cache, in the files of Salt's `local_cache` returner.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;
use std::{fs, io};

use sha2::{Digest, Sha256};

use super::folder::replace;
use super::jobs::{DemoAnswer, DemoJob};
use crate::salt::{Data, Jid, MAX_DEPTH, MinionId};

pub struct JobCache {
    dir: PathBuf,
    pub jids: BTreeSet<Jid>,
}

impl JobCache {
    pub fn create(dir: PathBuf) -> io::Result<Self> {
        fs::create_dir(&dir)?;
        Ok(Self { dir, jids: BTreeSet::new() })
    }

    fn job_dir(&self, jid: &str) -> PathBuf {
        let hash = hex::encode(Sha256::digest(jid));
        self.dir.join(&hash[..2]).join(&hash[2..])
    }

    pub fn save_job(&mut self, job: &DemoJob, minions: &[MinionId]) -> io::Result<()> {
        let dir = self.job_dir(&job.jid);
        fs::create_dir_all(&dir)?;
        replace(&dir.join("jid"), job.jid.as_bytes())?;
        replace(&dir.join(".minions.p"), Data::of(minions).bytes())?;
        replace(&dir.join(".load.p"), job.load().text("cmd", "publish").data().bytes())?;
        self.jids.insert(job.jid.clone());
        Ok(())
    }

    pub fn save_return(&self, jid: &str, minion: &str, answer: &DemoAnswer) -> io::Result<()> {
        let dir = self.job_dir(jid).join(minion);
        match fs::create_dir(&dir) {
            // Salt takes a second return for a replay attack and keeps the first.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            made => made.and_then(|()| replace(&dir.join("return.p"), answer.envelope().data().bytes())),
        }
    }

    /// Gives a return of the demo's past the date of its job, as the history orders runs by those dates.
    pub fn backdate_return(&self, jid: &Jid, minion: &str) -> io::Result<()> {
        let file = fs::File::open(self.job_dir(jid).join(minion).join("return.p"))?;
        file.set_modified(UNIX_EPOCH + jid.time().unwrap_or_default().as_duration().unsigned_abs())
    }

    pub fn load(&self, jid: &str) -> Option<Data> {
        read(self.job_dir(jid).join(".load.p"))
    }

    pub fn minions(&self, jid: &str) -> Data {
        read(self.job_dir(jid).join(".minions.p")).unwrap_or_default()
    }

    /// Each minion's `return`, `retcode` and `success`.
    pub fn returns(&self, jid: &str) -> Vec<(String, Data)> {
        let dir = self.job_dir(jid);
        let minions = self.minions(jid);
        let of = |id: std::borrow::Cow<str>| Some((id.to_string(), read(dir.join(&*id).join("return.p"))?));
        minions.value().strings().filter_map(of).collect()
    }
}

fn read(path: PathBuf) -> Option<Data> {
    Data::from_msgpack(fs::read(path).ok()?.into(), MAX_DEPTH).ok()
}
