//! The parts that only a session with a master has.

use std::path::PathBuf;

use super::tasks::Tasks;
use super::watch::LinkWatch;
use crate::history::collector::ArchivePause;
use crate::history::feed::HistoryFeed;
use crate::lookup::PillarCache;
use crate::session::disk::journals::Journals;
use crate::session::gate::Gate;

pub struct Live {
    pub gate: Gate,
    pub pillars: PillarCache,
    pub is_api: bool,
    /// What a saved plan knows this master by.
    pub master_id: String,
    /// Our files about this master.
    pub dir: PathBuf,
    pub tasks: Tasks,
    pub link: LinkWatch,
    pub journals: Journals,
    pub history: HistoryFeed,
    /// Held while the process is stopped, which must not keep other writers out of the history.
    pub history_pause: Option<ArchivePause>,
    pub fetched_grains_live: bool,
}

impl Live {
    pub fn mutes_file(&self) -> PathBuf {
        self.dir.join("mutes.json")
    }
}
