//! How to reach a master, and where our files about it are.

use std::path::PathBuf;
use std::time::Duration;

use super::disk::forget::StoredFiles;
use super::label::Label;
use crate::master::{Error, Limits, Master, Source};
use crate::store::{Paths, Setup};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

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

    pub(super) fn is_api(&self) -> bool {
        matches!(self.source, Source::Api { .. })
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

    /// Where our files about the master are. They need no key.
    pub async fn stored_files(&self, setup: &Setup) -> Result<StoredFiles, Error> {
        let master = self.master(setup).await?;
        let paths = self.paths(setup);
        Ok(StoredFiles { master_dir: paths.master_dir(&master.info().identity), state_dir: paths.state_dir })
    }

    pub fn paths(&self, setup: &Setup) -> Paths {
        let state_dir = self.scratch_dir.as_ref().unwrap_or(&setup.paths.state_dir).clone();
        Paths { state_dir, ..setup.paths.clone() }
    }
}
