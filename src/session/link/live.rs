//! The parts that only a session with a master has.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::echoes::Echoes;
use super::tasks::Tasks;
use super::watch::LinkWatch;
use crate::history::collector::ArchivePause;
use crate::history::feed::HistoryFeed;
use crate::session::context::Context;
use crate::session::disk::journals::Journals;

pub struct Live {
    pub context: Context,
    pub is_api: bool,
    pub tasks: Tasks,
    /// By the position of a member. A single master is the first.
    pub links: BTreeMap<usize, LinkWatch>,
    pub echoes: Echoes,
    pub journals: Journals,
    pub history: HistoryFeed,
    /// Held while the process is stopped, which must not keep other writers out of the history.
    pub history_pause: Option<ArchivePause>,
    pub fetched_grains_live: bool,
}

impl Live {
    pub fn mutes_file(&self) -> PathBuf {
        self.context.dir.join("mutes.json")
    }
}
