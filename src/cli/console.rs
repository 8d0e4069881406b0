//! Starts the console, switches it between masters, and sees it out.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};

use super::exit::{SUCCESS, interruptible, report_interrupt};
use super::exit_summary::exit_summary;
use super::output::say;
use super::report;
use super::source::Sources;
use crate::session::Session;
use crate::session::interrupts::{Interrupt, Interrupts};
use crate::tui::{self, Exit, Look, Start};

pub async fn connect(start: Start, sources: &mut Sources, interrupts: &mut Interrupts) -> Result<u8> {
    let look = look(sources)?;
    let mut session = match interruptible(sources.session(true), interrupts).await {
        Ok(session) => session?,
        Err(interrupt) => return Ok(report_interrupt(&interrupt)),
    };
    if let Some(file) = &sources.global.record {
        let _ = session.load_fleet().await;
        session.start_recording(file)?;
    }
    show(session, start, look, sources, interrupts).await
}

pub async fn open(files: Vec<PathBuf>, sources: &mut Sources, interrupts: &mut Interrupts) -> Result<u8> {
    let look = look(sources)?;
    match interruptible(report::open(files, sources), interrupts).await {
        Ok(session) => show(session?, Start::File, look, sources, interrupts).await,
        Err(interrupt) => Ok(report_interrupt(&interrupt)),
    }
}

fn look(sources: &Sources) -> Result<Look> {
    Ok(Look::load(&sources.theme(), &sources.setup)?)
}

async fn show(
    mut session: Session,
    mut start: Start,
    mut look: Look,
    sources: &mut Sources,
    interrupts: &mut Interrupts,
) -> Result<u8> {
    if !std::io::stdout().is_terminal() {
        bail!("the console needs a terminal; for a pipe or a script, use `report`, `minions`, `apply` or `run`");
    }
    let outcome = loop {
        let name = match tui::run(&mut session, start, look.clone(), interrupts).await {
            Ok(Exit::Switch(name)) => name,
            Ok(Exit::Command(_) | Exit::Quit | Exit::Edit { .. }) => break Ok(None),
            Ok(Exit::Interrupted(interrupt)) => break Ok(Some(interrupt)),
            Err(error) => break Err(anyhow!("the terminal cannot be used: {error}")),
        };
        // The old master is let go only once the new one has answered, so a wrong password costs nothing.
        session.suspend().await;
        let mut next = sources.for_profile(&name);
        let switch = async { anyhow::Ok((self::look(&next)?, next.session(true).await?)) };
        match interruptible(switch, interrupts).await {
            Ok(Ok((new_look, new_session))) => {
                leave(&mut std::mem::replace(&mut session, new_session)).await;
                *sources = next;
                look = new_look;
                start = Start::Fleet;
            }
            Ok(Err(error)) => {
                session.wake();
                start = Start::Back(format!("{error:#}"));
            }
            Err(interrupt) => break Ok::<Option<Interrupt>, _>(Some(interrupt)),
        }
    };
    leave(&mut session).await;
    // The process is about to end, and freeing a large run row by row only delays the prompt.
    std::mem::forget(session);
    Ok(outcome?.as_ref().map_or(SUCCESS, report_interrupt))
}

async fn leave(session: &mut Session) {
    session.close().await;
    for line in session.take_warnings().into_iter().chain(exit_summary(&session.view())) {
        say(line);
    }
}
