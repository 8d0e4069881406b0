//! What a session is given at its start, and which never changes.

use std::time::Duration;

use crate::master::Limits;
use crate::salt::secrets::Masker;
use crate::store::Paths;
use crate::store::config::Config;

pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

/// The operator's own settings and files.
#[derive(Debug, Clone)]
pub struct Setup {
    pub config: Config,
    pub paths: Paths,
    pub masker: Masker,
}

/// What the header and the confirmations say of the source.
#[derive(Debug, Clone, Default)]
pub struct Label {
    pub name: String,
    pub demo: bool,
    pub read_only: bool,
    pub production: bool,
    /// The options that reach this source again, for the hints that we print.
    pub options: String,
}

impl Label {
    /// The master, as a confirmation names it.
    pub fn master(&self) -> String {
        let kind = if self.production {
            "PROD "
        } else if self.demo {
            "DEMO "
        } else {
            ""
        };
        format!("{kind}{}", self.name)
    }
}

pub(super) fn limits(setup: &Setup) -> Limits {
    let limits = &setup.config.limits;
    Limits { event_bytes: limits.event_bytes, depth: limits.depth, request_timeout: REQUEST_TIMEOUT }
}
