//! A master's folders, with a repository whose commits have the times that a test gives them.

use std::path::PathBuf;

use jiff::Timestamp;
use saltdeck::salt::Data;
use saltdeck::tree::Trees;
use serde_json::json;

use crate::support::git_at;

pub struct Site(tempfile::TempDir);

/// Minutes into a day long past.
pub fn minute(count: i64) -> Timestamp {
    Timestamp::from_second(1_700_000_000 + count * 60).unwrap()
}

impl Site {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, inside: &str) -> PathBuf {
        self.0.path().join(inside)
    }

    pub fn write(&self, at: i64, files: &[(&str, &str)]) {
        for (name, text) in files {
            let path = self.path(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, text).unwrap();
            std::fs::File::open(path).unwrap().set_modified(minute(at).try_into().unwrap()).unwrap();
        }
    }

    pub fn git(&self, folder: &str, at: i64, words: &[&str]) -> String {
        std::fs::create_dir_all(self.path(folder)).unwrap();
        git_at(Some(minute(at)), &self.path(folder), words)
    }

    /// Commits in `srv`, and returns the commit's id.
    pub fn commit(&self, at: i64, subject: &str, files: &[(&str, &str)]) -> String {
        self.write(at, files);
        self.git("srv", at, &["init", "-q", "-b", "master"]);
        self.git("srv", at, &["add", "-A"]);
        self.git("srv", at, &["commit", "-q", "-m", subject]);
        self.git("srv", at, &["rev-parse", "HEAD"])
    }

    /// With the roots `srv/salt` and `srv/pillar`, unless `settings` names others.
    pub fn trees(&self, settings: serde_json::Value) -> Trees {
        let mut config = json!({
            "cachedir": self.path("cache"),
            "fileserver_backend": ["roots"],
            "file_roots": {"base": [self.path("srv/salt")]},
            "pillar_roots": {"base": [self.path("srv/pillar")]},
        });
        config.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        Trees::of(Data::of(&config).value())
    }
}
