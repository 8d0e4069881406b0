//! Reboots, and restarts of the minion's own service.

use super::invocation::{DemoFunction, Invocation, reply};
use crate::demo::arguments::required;
use crate::demo::jobs::DemoAnswer;
use crate::demo::process::Work;
use crate::demo::world::{Task, World};
use crate::salt::restarts::{Outage, WaitFor};

const SECONDS_TO_LEAVE: f64 = 1.0;
const SECONDS_TO_RESTART: f64 = 3.0;
const SECONDS_TO_BOOT: f64 = 12.0;

pub const FUNCTIONS: &[DemoFunction] = &[
    ("system.reboot", "Reboot the machine.", |it| {
        go_down(it);
        reply("")
    }),
    ("service.restart", "Restart the service named.", |it| {
        required(it.call, "name", 0)?;
        go_down(it);
        reply(&true)
    }),
];

/// The answer to saltdeck's template for a minion's boot and process.
pub fn start(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let minion = it.minion();
    reply(&format!("boot-{}/{}", minion.boots, minion.starts))
}

fn go_down(it: &mut Invocation) {
    let Some(Outage { kind, delay, .. }) = Outage::of(it.call) else { return };
    let index = it.index;
    let leave = move |world: &mut World| {
        world.take_down(index);
        let seconds = if kind == WaitFor::Reboot { SECONDS_TO_BOOT } else { SECONDS_TO_RESTART };
        let come_back = move |world: &mut World| {
            world.fleet[index].boots += u32::from(kind == WaitFor::Reboot);
            world.bring_up(index);
        };
        world.after(seconds, Task::Runner(Box::new(come_back)));
    };
    it.world.after(SECONDS_TO_LEAVE + delay.as_secs_f64(), Task::Runner(Box::new(leave)));
}
