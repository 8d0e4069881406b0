//! A simulated master and fleet that speak the real wire protocol.
//!
//! One thread owns the whole simulation ([`world::World`]) and a second owns the sockets ([`serve::Network`]), so that
//! a restart is dropping the second. Nothing here runs a command or touches a file outside the demo's own folder.

mod arguments;
mod background;
mod events;
mod faults;
mod fleet;
mod folder;
mod functions;
mod grains;
mod job_cache;
mod jobs;
mod options;
mod orchestrate;
mod pack;
mod requests;
mod runners;
mod serve;
mod states;
mod wheel;
mod world;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::JoinHandle;

pub use fleet::Quirk;
pub use options::{INSTANT, MOST_MINIONS, Options, Transport};
use world::{Message, World};

use crate::salt::{Call, Jid, MinionId};

/// An SLS outside the highstate that succeeds everywhere, with changes the first time.
pub const CHANGES_ONCE_SLS: &str = "motd";
/// An SLS outside the highstate with one plan for every minion but the [`Quirk::HandEdited`] one.
pub const ODD_PLAN_SLS: &str = "logrotate";
/// An SLS outside the highstate with five states of about two seconds each.
pub const SLOW_SLS: &str = "backup";
/// The orchestration: four steps on the first web servers, of which the third meets [`MISSING_SOURCE`].
pub const ORCHESTRATION_SLS: &str = "orch.deploy";

/// One of the reasons why the demo's highstate fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PlantedCause {
    /// The minions that have it.
    pub quirk: Quirk,
    /// The state that fails first-hand; none where nothing renders.
    pub state: Option<&'static str>,
    /// Words that are in the failure on each of those minions.
    pub text: &'static str,
}

/// The `kernelrelease` grain of exactly the minions that have [`MISSING_SOURCE`].
pub const NEW_KERNEL: &str = "6.1.0-28-amd64";
/// It blocks three more states, and the `staging` environment has the file.
pub const MISSING_SOURCE: PlantedCause =
    PlantedCause { quirk: Quirk::NewKernel, state: Some("nginx-tuning"), text: "not found in saltenv 'base'" };
/// Transient: it fails on a minion's first real attempt only.
pub const MIGRATION_LOCK: PlantedCause =
    PlantedCause { quirk: Quirk::LockedOut, state: Some("app-migrate"), text: "could not obtain the migration lock" };
/// Inline pillar with `redis:maxmemory` cures it.
pub const RENDER_ERROR: PlantedCause =
    PlantedCause { quirk: Quirk::MissingPillar, state: None, text: "has no attribute 'maxmemory'" };
pub const PLANTED_CAUSES: [PlantedCause; 3] = [MISSING_SOURCE, MIGRATION_LOCK, RENDER_ERROR];

/// A publish with a good key, as the master received it.
#[derive(Debug, Clone)]
pub struct Publish {
    pub jid: Jid,
    pub call: Call,
    /// Whom the master expected to answer.
    pub minions: Vec<MinionId>,
    /// Those that were up, and so ran it.
    pub ran: Vec<MinionId>,
}

/// A running demo master. Dropping it stops it and closes its sockets.
pub struct Demo {
    dir: PathBuf,
    inbox: mpsc::Sender<Message>,
    thread: Option<JoinHandle<()>>,
}

impl Demo {
    /// Returns once `-c dir` works. `dir` must be absent, empty, or the folder of a demo that has stopped.
    pub fn start(dir: &Path, options: Options) -> io::Result<Self> {
        options.check()?;
        let (inbox, messages) = mpsc::channel();
        let world = World::create(dir, options, inbox.clone())?;
        let dir = world.folder.root().to_owned();
        let thread = std::thread::Builder::new().name("demo".into()).spawn(move || world.run(&messages))?;
        Ok(Self { dir, inbox, thread: Some(thread) })
    }

    /// The master's config folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Runs one of the commands of `docs/demo.md`, which has taken effect on return. The answer is one line.
    pub fn command(&self, line: &str) -> Result<String, String> {
        let line = line.to_owned();
        self.visit(move |world| faults::command(world, &line)).unwrap_or_else(|| Err("the demo has stopped".into()))
    }

    /// Oldest first. The demo's own background jobs are not among them.
    pub fn publishes(&self) -> Vec<Publish> {
        self.visit(|world| world.publishes.iter().cloned().collect()).unwrap_or_default()
    }

    /// How often each minion ran each jid. Unlike a real minion, ours runs a repeated jid again, so that it shows.
    pub fn executions(&self) -> BTreeMap<(Jid, MinionId), usize> {
        let mut counts = BTreeMap::new();
        for Publish { jid, ran, .. } in self.publishes() {
            ran.into_iter().for_each(|minion| *counts.entry((jid.clone(), minion)).or_default() += 1);
        }
        counts
    }

    /// Open client connections, to the request channel and the bus together.
    pub fn connections(&self) -> usize {
        self.visit(|world| world.connections()).unwrap_or_default()
    }

    /// Whether every job has ended and no return is held back.
    pub fn is_idle(&self) -> bool {
        self.visit(|world| world.is_idle()).unwrap_or(true)
    }

    /// The accepted minions, sorted.
    pub fn minions(&self) -> Vec<MinionId> {
        self.select(None)
    }

    /// The accepted minions that have `quirk`, sorted.
    pub fn minions_with(&self, quirk: Quirk) -> Vec<MinionId> {
        self.select(Some(quirk))
    }

    fn select(&self, quirk: Option<Quirk>) -> Vec<MinionId> {
        let select = move |world: &mut World| {
            let chosen = world.fleet.iter().filter(|minion| minion.accepted && quirk.is_none_or(|it| minion.has(it)));
            chosen.map(|minion| minion.id.clone()).collect()
        };
        self.visit(select).unwrap_or_default()
    }

    fn visit<T: Send + 'static>(&self, visitor: impl FnOnce(&mut World) -> T + Send + 'static) -> Option<T> {
        let (answer, answered) = mpsc::channel();
        self.inbox.send(Message::Visit(Box::new(move |world| drop(answer.send(visitor(world)))))).ok()?;
        answered.recv().ok()
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = self.inbox.send(Message::Stop);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
