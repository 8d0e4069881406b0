//! Exit codes, and the one way in which a signal or a panic ends a command.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use super::output::say;
use crate::session::interrupts::{Interrupt, Interrupts};

pub const SUCCESS: u8 = 0;
pub const FAILURE: u8 = 1;
pub const UNUSABLE: u8 = 2;
/// With `--detailed-exit-code`: nothing failed, and something changed or would.
pub const CHANGES: u8 = 3;

pub async fn interruptible<T>(work: impl Future<Output = T>, interrupts: &mut Interrupts) -> Result<T, Interrupt> {
    let done = tokio::select! {
        biased;
        interrupt = interrupts.next() => return Err(interrupt),
        done = AssertUnwindSafe(work).catch_unwind() => done,
    };
    done.map_err(|_| interrupts.take_panic())
}

pub fn report_interrupt(interrupt: &Interrupt) -> u8 {
    if let Interrupt::Panic(message) = interrupt {
        say(format!("saltdeck: {message}\nThis is a bug in saltdeck; please report it."));
    }
    interrupt.exit_code()
}
