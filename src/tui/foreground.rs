//! Lends the terminal to another program, while the session goes on behind it.

use std::io::{self, Write};
use std::process::{Command, ExitStatus};

use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{getpgrp, tcgetpgrp, tcsetpgrp};

use super::console::Console;
use super::terminal::{Terminal, restore_modes};
use crate::session::interrupts::{Interrupt, Interrupts, stop_until_continued};
use crate::worker::with_signals_unblocked;

/// Plain text, a cursor, the usual arrow keys, and no reports of the mouse, of focus or of pastes.
const PLAIN_TERMINAL: &str = "\x1b[0m\x1b[?25h\x1b[?1l\x1b>\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?2004l";

/// Blocks until the program ends, and leaves the terminal as it was, however the program ended.
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    let had_terminal = tcgetpgrp(io::stdout()) == Ok(getpgrp());
    let child = with_signals_unblocked(|| command.spawn());
    // A shell takes the terminal for its own process group. Taking it back would stop us, if not for this.
    SigSet::from(Signal::SIGTTOU).thread_block()?;
    let status = child?.wait();
    if had_terminal {
        let _ = tcsetpgrp(io::stdout(), getpgrp());
    }
    restore_modes();
    let _ = io::stdout().write_all(PLAIN_TERMINAL.as_bytes()).and_then(|()| io::stdout().flush());
    status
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
