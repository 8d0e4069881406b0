//! The parts that only a session with a master has.

use std::path::PathBuf;

use tokio::sync::mpsc::Sender;

use super::collector::ArchivePause;
use super::gate::Gate;
use super::journals::Journals;
use super::link::LinkWatch;
use super::message::Message;
use super::past::{PastKeeper, PastTask};
use super::pillars::PillarCache;
use super::tasks::Tasks;

pub(super) struct Live {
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
    pub past: PastKeeper<Sender<Message>>,
    /// Held while the process is stopped, which must not keep other writers out of the history.
    pub past_pause: Option<ArchivePause>,
    pub fetched_grains_live: bool,
}

impl Live {
    pub fn run(&mut self, task: Option<PastTask>) {
        task.into_iter().for_each(|task| drop(self.tasks.spawn(|_, _| task)));
    }

    pub fn mutes_file(&self) -> PathBuf {
        self.dir.join("mutes.json")
    }
}
