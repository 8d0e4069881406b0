//! The functions that a demo minion has. To add one, add a row to a table.

mod basics;
mod control;
mod inventory;
mod upkeep;

use super::fleet::Minion;
use super::jobs::{Answer, Job, Work};
use super::world::World;
use crate::salt::Call;

/// Its name, what `sys.doc` says of it, and its body. An error is the answer too.
type Function = (&'static str, &'static str, fn(&mut Context) -> Result<Work, Answer>);

const TABLES: [&[Function]; 4] = [basics::FUNCTIONS, control::FUNCTIONS, inventory::FUNCTIONS, upkeep::FUNCTIONS];

struct Context<'a> {
    world: &'a mut World,
    index: usize,
    job: &'a Job,
    call: &'a Call,
}

impl Context<'_> {
    fn minion(&mut self) -> &mut Minion {
        &mut self.world.fleet[self.index]
    }
}

fn all() -> impl Iterator<Item = &'static Function> {
    TABLES.into_iter().flatten()
}

pub fn call(world: &mut World, index: usize, job: &Job) -> Work {
    let call = &job.call;
    match all().find(|(name, ..)| *name == call.function) {
        Some((_, _, body)) => body(&mut Context { world, index, job, call }).unwrap_or_else(Work::from),
        None => Answer::failed(&format!("'{}' is not available.", call.function)).into(),
    }
}

fn reply(value: &(impl serde::Serialize + ?Sized)) -> Result<Work, Answer> {
    Ok(Answer::of(value).into())
}
