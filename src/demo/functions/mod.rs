//! The functions that a demo minion has. To add one, add a row to a table.

mod basics;
mod control;
mod inventory;
mod invocation;
mod logs;
mod restarts;
mod run_inputs;
mod upkeep;

use self::invocation::{DemoFunction, Invocation};
use super::jobs::{DemoAnswer, DemoJob};
use super::process::Work;
use super::world::World;

const TABLES: &[&[DemoFunction]] = &[
    basics::FUNCTIONS,
    control::FUNCTIONS,
    inventory::FUNCTIONS,
    logs::FUNCTIONS,
    restarts::FUNCTIONS,
    run_inputs::FUNCTIONS,
    upkeep::FUNCTIONS,
];

pub fn call(world: &mut World, index: usize, job: &DemoJob) -> Work {
    let call = &job.call;
    match TABLES.iter().copied().flatten().find(|(name, ..)| *name == call.function) {
        Some((_, _, body)) => {
            body(&mut Invocation { world, index, job, call, tables: TABLES }).unwrap_or_else(Work::from)
        }
        None => DemoAnswer::failed(&format!("'{}' is not available.", call.function)).into(),
    }
}
