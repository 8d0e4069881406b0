//! How to reach a master, and where our files about it are.

use std::path::PathBuf;
use std::time::Duration;

use super::disk::forget::StoredFiles;
use super::label::Label;
use crate::master::{Error, Limits, Master, Roster, Source};
use crate::store::{Paths, Setup};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// How long the console waits for one of several masters before it opens without it.
pub(super) const FIRST_FRAME: Duration = Duration::from_millis(150);

#[derive(Debug, Clone)]
pub struct Connection {
    pub source: Source,
    pub label: Label,
    /// In place of the master's own `timeout`.
    pub timeout: Option<Duration>,
    /// How long the master may take over a request.
    pub request_timeout: Duration,
    /// Where our files about this master go, in place of the operator's state folder.
    pub scratch_dir: Option<PathBuf>,
}

impl Connection {
    pub fn to(source: Source) -> Self {
        Self { source, label: Label::default(), timeout: None, request_timeout: REQUEST_TIMEOUT, scratch_dir: None }
    }

    /// Whether the master wants a login that we lack. One that is slow to say is taken not to.
    pub async fn needs_login(&self, setup: &Setup) -> bool {
        matches!(tokio::time::timeout(FIRST_FRAME, self.master(setup)).await, Ok(Err(Error::NeedsLogin(_))))
    }

    pub(super) async fn master(&self, setup: &Setup) -> Result<Master, Error> {
        let configured = &setup.config.limits;
        let limits = Limits {
            event_bytes: configured.event_bytes,
            depth: configured.depth,
            request_timeout: self.request_timeout,
        };
        Master::connect(&self.source, limits).await
    }

    /// Where our files about the master are, and those of each fleet that has copies of them. They need no key.
    pub async fn stored_files(&self, setup: &Setup) -> Result<Vec<StoredFiles>, Error> {
        let master = self.master(setup).await?;
        let paths = self.paths(setup);
        let mut folders = self.folders_of(&master, setup);
        let own = folders.clone();
        let siblings = own.first().and_then(|dir| dir.parent()?.read_dir().ok());
        for dir in siblings.into_iter().flatten().flatten().map(|entry| entry.path()) {
            let members = Roster::load(&dir).members;
            if !own.contains(&dir) && members.values().any(|member| own.contains(&paths.master_dir(&member.identity))) {
                folders.push(dir);
            }
        }
        // A fleet's history copies from those of its members, so theirs are cleaned first.
        folders.sort_by_cached_key(|dir| !Roster::load(dir).members.is_empty());
        Ok(Vec::from_iter(
            folders.into_iter().map(|master_dir| StoredFiles { master_dir, state_dir: paths.state_dir.clone() }),
        ))
    }

    /// The folder of our files about the master, and then that of each of its members.
    pub(super) fn folders_of(&self, master: &Master, setup: &Setup) -> Vec<PathBuf> {
        let mut identities = vec![master.identity().to_owned()];
        if let Some(members) = master.members() {
            identities.extend((0..members.all().len()).filter_map(|member| members.identity_of(member)));
        }
        identities.iter().map(|identity| self.paths(setup).master_dir(identity)).collect()
    }

    pub fn paths(&self, setup: &Setup) -> Paths {
        let state_dir = self.scratch_dir.as_ref().unwrap_or(&setup.paths.state_dir).clone();
        Paths { state_dir, ..setup.paths.clone() }
    }
}
