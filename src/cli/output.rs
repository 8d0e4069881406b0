//! Standard output for data, standard error for everything else, and questions on the terminal.

use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};

use anyhow::{Context, Result};
use nix::sys::termios::{self, SetArg};

use crate::salt::text::{clean, write_json};

/// One diagnostic. It may quote a minion or a master, and standard error may be gone.
pub fn say(text: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", clean(text.as_ref()));
}

/// A reader that has left, such as `head`, is no error.
pub fn print(write: impl FnOnce(&mut BufWriter<StdoutLock>) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

pub fn print_text(text: &str) -> Result<()> {
    print(|out| out.write_all(text.as_bytes()))
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(|out| write_json(out, value, true))
}

pub fn can_ask() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// The line typed in answer. Whatever was typed before the question appeared is no answer to it.
pub async fn ask(question: String) -> Result<String> {
    let read = move || {
        let _ = termios::tcflush(io::stdin(), termios::FlushArg::TCIFLUSH);
        write!(io::stderr(), "{}", clean(&question))?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).map(|_| answer.trim().to_owned())
    };
    Ok(tokio::task::spawn_blocking(read).await??)
}

/// As [`ask`], with nothing echoed.
pub async fn ask_unseen(question: String) -> Result<String> {
    let _echo = EchoGuard(termios::tcgetattr(io::stdin()).ok());
    Ok(tokio::task::spawn_blocking(move || rpassword::prompt_password(clean(&question))).await??)
}

/// Turns echo back on when a signal ends the prompt, whose own thread is then still reading.
struct EchoGuard(Option<termios::Termios>);

impl Drop for EchoGuard {
    fn drop(&mut self) {
        if let Some(before) = &self.0 {
            let _ = termios::tcsetattr(io::stdin(), SetArg::TCSANOW, before);
        }
    }
}
