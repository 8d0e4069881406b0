//! The parts that only a session with a master has.

use std::path::PathBuf;

use super::gate::Gate;
use super::journals::Journals;
use super::link::LinkWatch;
use super::pillars::PillarCache;
use super::tasks::Tasks;

pub(super) struct Live {
    pub gate: Gate,
    pub pillars: PillarCache,
    pub is_api: bool,
    /// Our files about this master.
    pub dir: PathBuf,
    pub tasks: Tasks,
    pub link: LinkWatch,
    pub journals: Journals,
    pub fetched_grains_live: bool,
}

impl Live {
    pub fn mutes_file(&self) -> PathBuf {
        self.dir.join("mutes.json")
    }
}
