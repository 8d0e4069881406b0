//! Lends the terminal to another program, while the session goes on behind it.

use std::io;
use std::process::{Command, ExitStatus};

use nix::sys::signal::{SigSet, SigmaskHow};

use super::console::Console;
use super::terminal::Terminal;
use crate::session::interrupts::{Interrupt, Interrupts, stop_until_continued};

/// Blocks until the program ends.
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    // Our threads block the signals that we wait for, and a child would inherit that.
    let blocked = SigSet::empty().thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let child = command.spawn();
    blocked.thread_set_mask()?;
    child?.wait()
}

/// Runs `work`, which calls [`run`], on a thread of its own. The error is a signal that ends the console meanwhile.
pub async fn lend<T: Send + 'static>(
    console: &mut Console<'_>,
    terminal: Terminal,
    interrupts: &mut Interrupts,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Interrupt> {
    terminal.hand_back();
    let _keys = interrupts.leave_keys_to_child();
    let mut work = tokio::task::spawn_blocking(work);
    loop {
        tokio::select! {
            done = &mut work => return done.map_err(|_| interrupts.take_panic()),
            interrupt = interrupts.next() => match interrupt {
                // Ctrl-Z in the program stops our whole process group, and the shell waits for us too.
                Interrupt::Suspend => {
                    console.session.suspend().await;
                    stop_until_continued();
                    console.session.wake();
                }
                interrupt => return Err(interrupt),
            },
            () = console.session.step() => console.catch_up(),
        }
    }
}
