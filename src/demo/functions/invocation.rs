//! What a function of a demo minion is given, and what it gives back.

use crate::demo::fleet::DemoMinion;
use crate::demo::jobs::{DemoAnswer, DemoJob};
use crate::demo::process::{Process, Work};
use crate::demo::world::World;
use crate::salt::Call;

/// Its name, what `sys.doc` says of it, and its body. An error is the answer too.
pub type DemoFunction = (&'static str, &'static str, fn(&mut Invocation) -> Result<Work, DemoAnswer>);

pub struct Invocation<'a> {
    pub world: &'a mut World,
    pub index: usize,
    pub job: &'a DemoJob,
    pub call: &'a Call,
    /// Every function that the minion has.
    pub tables: &'static [&'static [DemoFunction]],
}

impl Invocation<'_> {
    pub fn processes(&mut self) -> &mut Vec<Process> {
        &mut self.world.processes[self.index]
    }

    pub fn minion(&mut self) -> &mut DemoMinion {
        &mut self.world.fleet[self.index]
    }
}

pub fn reply(value: &(impl serde::Serialize + ?Sized)) -> Result<Work, DemoAnswer> {
    Ok(DemoAnswer::of(value).into())
}
