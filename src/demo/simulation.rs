//! The simulation's loop. It sleeps until a message arrives or a task is due.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use super::options::{INSTANT, Options, invalid};
use super::serve::{ClientRequest, Network};
use super::world::{Task, World};
use super::{background, commands, execution, requests};

/// The longest that tasks run before messages get their turn, and the shortest sleep, so that wake-ups are shared.
const TURN: Duration = Duration::from_millis(2);

pub enum WorldMessage {
    Request(ClientRequest),
    Visit(Box<dyn FnOnce(&mut World) + Send>),
    Stop,
}

pub fn create(dir: &Path, options: Options, inbox: Sender<WorldMessage>) -> io::Result<World> {
    let start = || {
        let mut world =
            World::new(dir, options, Arc::new(move |request| drop(inbox.send(WorldMessage::Request(request)))))?;
        super::commits::write_repositories(&world.folder.root().join("srv"), &world.files, world.outbox.now())?;
        background::set_the_scene(&mut world)?;
        world.restart()?;
        Ok(world)
    };
    let mut world = start().map_err(|error: io::Error| {
        io::Error::new(error.kind(), format!("cannot start the demo in {}: {error}", dir.display()))
    })?;
    for line in world.options.faults.clone() {
        commands::command(&mut world, &line).map_err(|error| invalid(format!("the demo's fault {line:?}: {error}")))?;
    }
    Ok(world)
}

pub fn run(mut world: World, messages: &Receiver<WorldMessage>) {
    loop {
        let message = match time_to_next_task(&world) {
            Some(wait) => messages.recv_timeout(wait),
            None => messages.recv().map_err(RecvTimeoutError::from),
        };
        world.turn_started = Instant::now();
        world.outbox.read_clock();
        match message {
            Ok(WorldMessage::Request(request)) => requests::receive(&mut world, request),
            Ok(WorldMessage::Visit(visitor)) => visitor(&mut world),
            Ok(WorldMessage::Stop) | Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) => {}
        }
        if time_to_next_task(&world) == Some(Duration::ZERO) {
            run_due_tasks(&mut world);
        }
        world.flush();
    }
}

fn time_to_next_task(world: &World) -> Option<Duration> {
    Some(world.next_task_due()?.checked_duration_since(Instant::now()).map_or(Duration::ZERO, |wait| wait.max(TURN)))
}

fn run_due_tasks(world: &mut World) {
    if world.options.speed == INSTANT && world.network.as_mut().is_some_and(Network::is_congested) {
        return std::thread::sleep(TURN);
    }
    while let Some(task) = world.take_due_task() {
        match task {
            Task::Deliver { minion, job } => execution::deliver(world, minion, job),
            Task::Wake { minion, pid } => execution::wake(world, minion, pid),
            Task::StartQueued(minion) => execution::start_queued(world, minion),
            Task::Release(frame) => world.outbox.frames.extend(frame),
            Task::Runner(turn) => turn(world),
            Task::Ambient => background::ambient_event(world),
        }
        if world.turn_started.elapsed() > TURN {
            return;
        }
    }
}
