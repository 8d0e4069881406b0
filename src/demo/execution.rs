//! A minion's side of a job: it starts the function, steps through its states and returns.

use std::sync::Arc;

use super::functions;
use super::jobs::{DemoJob, progress_event};
use super::process::Work;
use super::world::{Task, World};
use crate::salt::Value;

pub fn deliver(world: &mut World, minion: usize, job: Arc<DemoJob>) {
    if world.fleet[minion].up && world.fleet[minion].accepted {
        let work = functions::call(world, minion, &job);
        world.spawn(minion, job, work);
    }
}

pub fn wake(world: &mut World, index: usize, pid: u32) {
    let minion = &mut world.fleet[index];
    let processes = &mut world.processes[index];
    let Some(position) = processes.iter().position(|process| process.pid == pid) else { return };
    if minion.stalled {
        processes[position].parked = true;
        return;
    }
    let mut process = processes.remove(position);
    let job = &process.job;
    let answer = match process.work {
        Work::States(_, ref mut run) => {
            if job.call.get("state_events").is_some_and(Value::is_truthy)
                && let Some((number, data)) = run.progress(minion, &world.catalog)
            {
                let (tag, mut event) = progress_event(&job.jid, &minion.id, number, &data);
                world.outbox.fire(&tag, event.put("ts", world.outbox.now().as_second()));
            }
            if let Some(seconds) = run.advance(minion, &job.call, &world.catalog) {
                processes.insert(position, process);
                return world.after(seconds, Task::Wake { minion: index, pid });
            }
            run.answer(minion, &world.catalog)
        }
        Work::Answer(_, answer) => answer,
        Work::Queued => return,
    };
    world.send_return(index, job, &answer);
    start_queued(world, index);
}

pub fn start_queued(world: &mut World, index: usize) {
    while !world.processes[index].iter().any(|process| process.job.call.runs_states())
        && let Some(job) = world.fleet[index].queue.pop_front()
    {
        deliver(world, index, job);
    }
}
