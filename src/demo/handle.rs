//! Starts a demo master, and asks it questions from another thread.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::JoinHandle;

use super::commands;
use super::jobs::Publish;
use super::options::Options;
use super::scenario::Quirk;
use super::simulation::{self, WorldMessage};
use super::world::World;
use crate::salt::{Jid, MinionId};

/// A running demo master. Dropping it stops it and closes its sockets.
pub struct Demo {
    dir: PathBuf,
    inbox: mpsc::Sender<WorldMessage>,
    thread: Option<JoinHandle<()>>,
}

impl Demo {
    /// Returns once `-c dir` works. `dir` must be absent, empty, or the folder of a demo that has stopped.
    pub fn start(dir: &Path, options: Options) -> io::Result<Self> {
        options.check()?;
        let (inbox, messages) = mpsc::channel();
        let world = simulation::create(dir, options, inbox.clone())?;
        let dir = world.folder.root().to_owned();
        let thread =
            std::thread::Builder::new().name("demo".into()).spawn(move || simulation::run(world, &messages))?;
        Ok(Self { dir, inbox, thread: Some(thread) })
    }

    /// The master's config folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Runs one of the commands of `docs/demo.md`, which has taken effect on return. The answer is one line.
    pub fn command(&self, line: &str) -> Result<String, commands::CommandError> {
        let line = line.to_owned();
        self.visit(move |world| commands::command(world, &line)).unwrap_or(Err(commands::CommandError::Stopped))
    }

    /// Oldest first. The demo's own background jobs are not among them.
    pub fn publishes(&self) -> Vec<Publish> {
        self.visit(|world| world.publishes.iter().cloned().collect()).unwrap_or_default()
    }

    /// How often each minion ran each jid. Unlike a real minion, ours runs a repeated jid again, so that it shows.
    pub fn executions(&self) -> BTreeMap<(Jid, MinionId), usize> {
        let mut counts = BTreeMap::new();
        for Publish { jid, ran, .. } in self.publishes() {
            for minion in ran {
                *counts.entry((jid.clone(), minion)).or_default() += 1;
            }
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
        self.inbox.send(WorldMessage::Visit(Box::new(move |world| drop(answer.send(visitor(world)))))).ok()?;
        answered.recv().ok()
    }
}

impl Drop for Demo {
    fn drop(&mut self) {
        let _ = self.inbox.send(WorldMessage::Stop);
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
