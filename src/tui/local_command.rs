//! Runs the local command of one of the operator's own keys.

use std::io::{self, BufRead, Write};
use std::process::Command;

use super::foreground;
use super::refused::{ActionResult, refuse};
use crate::session::LocalCommand;

/// Blocks until the command ends. The terminal must be free for it.
pub fn run(LocalCommand { words, environment, waits }: LocalCommand) -> ActionResult {
    let (program, arguments) = words.split_first().ok_or("The command is empty.")?;
    let mut command = Command::new(program);
    let status = foreground::run(command.args(arguments).envs(environment))
        .map_err(|error| format!("Cannot start {program}: {error}. Check its `command` in the config."))?;
    // The console would draw over the reason for a failure.
    if waits || !status.success() {
        let _ = write!(io::stdout(), "\nPress Enter to go back to saltdeck.").and_then(|()| io::stdout().flush());
        let _ = io::stdin().lock().read_line(&mut String::new());
    }
    if status.success() { Ok(()) } else { refuse(format!("{program} ended with {status}.")) }
}
