//! A master's job cache, written file by file as Salt writes it, and the real collector that reads it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use jiff::Timestamp;
use saltdeck::data;
use saltdeck::history::collector::ReadLimit;
use saltdeck::history::{EntryQuery, FleetStatus, HistoryEntry};
use saltdeck::salt::secrets::Masker;
use saltdeck::salt::{Data, Jid, MinionId};
use saltdeck::session::{Connection, Session, Source};
use saltdeck::store::config::Config;
use saltdeck::store::{Paths, Setup};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub struct Cache {
    dir: TempDir,
    runtime: tokio::runtime::Runtime,
}

pub fn set_date(path: &Path, time: Timestamp) {
    File::open(path).unwrap().set_modified(UNIX_EPOCH + time.as_duration().unsigned_abs()).unwrap();
}

impl Cache {
    pub fn new(minions: &[&str]) -> Self {
        let dir = TempDir::new().unwrap();
        let root = dir.path().display();
        fs::write(dir.path().join("master"), format!("root_dir: {root}\ncachedir: /cache\npki_dir: /pki\n")).unwrap();
        fs::create_dir_all(dir.path().join("pki/minions")).unwrap();
        for minion in minions {
            fs::write(dir.path().join("pki/minions").join(minion), "key").unwrap();
        }
        Self { dir, runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap() }
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Makes a job's folder, and gives it.
    pub fn add_job(&self, jid: &Jid, load: &Data, minion: &str, written: Timestamp) -> PathBuf {
        let hash = hex::encode(Sha256::digest(jid.as_bytes()));
        let folder = self.dir().join("cache/jobs").join(&hash[..2]).join(&hash[2..]);
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("jid"), jid.as_bytes()).unwrap();
        fs::write(folder.join(".load.p"), load.bytes()).unwrap();
        fs::write(folder.join(".minions.p"), data!([minion]).bytes()).unwrap();
        set_date(&folder, written);
        folder
    }

    pub fn add_return(&self, folder: &Path, minion: &str, value: &Data, written: Timestamp) {
        let (own, file) = (folder.join(minion), folder.join(minion).join("return.p"));
        fs::create_dir(&own).unwrap();
        fs::write(&file, data!({"return": value, "retcode": 0, "success": true}).bytes()).unwrap();
        for path in [&file, &own, folder] {
            set_date(path, written);
        }
    }

    pub fn wipe(&self) {
        let _ = fs::remove_dir_all(self.dir().join("cache/jobs"));
    }

    pub fn source(&self) -> Source {
        Source::Local { config_dir: self.dir().to_owned(), login: None, use_token: false }
    }

    /// What `saltdeck status` does, in a process whose clock says `now`.
    pub fn status(&self, now: Timestamp) -> FleetStatus {
        self.look(self.source(), Config::default(), now).0
    }

    /// The status and the entries of any source, with our files in this cache's folder.
    pub fn look(&self, source: Source, config: Config, now: Timestamp) -> (FleetStatus, Vec<HistoryEntry>) {
        let paths = Paths { state_dir: self.dir().join("state"), ..Paths::find().unwrap() };
        let setup = Arc::new(Setup { config, paths, masker: Masker::default() });
        let connection = Connection::to(source);
        self.runtime.block_on(async {
            let session = Session::without_bus(&connection, setup).await.unwrap();
            let archive = session.context().unwrap().history().clone().with_clock(move || now);
            let collected = archive.catch_up(&ReadLimit::USUAL, |_, _| {}).await.unwrap();
            let minions: Vec<MinionId> = archive.minions(false).await.unwrap();
            let status = archive.status(minions, collected.read_until).await.unwrap();
            let (list, _) = archive.entries(EntryQuery { limit: 1000, ..EntryQuery::default() }).await.unwrap();
            archive.close(std::time::Duration::from_secs(60)).await;
            (status, list.entries)
        })
    }
}
