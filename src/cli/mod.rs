//! The command line, and the headless commands.

mod args;
mod console;
mod demo_master;
mod doctor;
mod events;
mod generate;
mod minions;
mod output;
mod progress;
mod report;
mod send;
mod source;

use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::Parser;
use futures_util::FutureExt;

pub use args::Cli;

use self::args::Command;
use self::output::say;
use self::source::Sources;
use crate::salt::secrets::Masker;
use crate::session::interrupts::{Interrupt, Interrupts};
use crate::session::{Context, Session};
use crate::store::Paths;
use crate::store::config::Config;
use crate::store::log::DebugLog;
use crate::tui::Start;

const SUCCESS: u8 = 0;
const FAILURE: u8 = 1;
const UNUSABLE: u8 = 2;

pub fn main() -> ExitCode {
    ExitCode::from(run_logged(Cli::parse()).unwrap_or_else(|error| {
        say(format!("saltdeck: {error:#}"));
        UNUSABLE
    }))
}

/// The log gets neither the command line nor the final error, since both can hold a secret.
fn run_logged(cli: Cli) -> Result<u8> {
    let _log = cli.global.log_file.as_deref().map(DebugLog::start).transpose()?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), pid = std::process::id(), "started");
    let outcome = run(cli);
    tracing::info!(code = outcome.as_ref().unwrap_or(&UNUSABLE), "exiting");
    outcome
}

fn run(cli: Cli) -> Result<u8> {
    if let Some(Command::Generate { what }) = &cli.command {
        return generate::print_file(what);
    }
    let paths = Paths::find()?;
    let config = Config::load(&paths.config_file)?;
    let context = Arc::new(Context { masker: Masker::new(&config.secret_words), config, paths });
    let start = match &cli.command {
        None | Some(Command::Open { .. }) => Some(Start::Fleet),
        Some(Command::Watch { jid }) => Some(Start::Watch(jid.clone())),
        Some(_) => None,
    };
    let mut interrupts = Interrupts::install(start.is_some())?;
    let mut sources = Sources::new(cli.global, context);
    sources.watching = !matches!(cli.command, Some(Command::Apply { .. } | Command::Run { .. }));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        match (start, cli.command) {
            (None, Some(command)) => headless(command, &mut sources, &mut interrupts).await,
            (_, Some(Command::Open { file })) => console::open(file, &mut sources, &mut interrupts).await,
            (start, _) => console::connect(start.unwrap_or(Start::Fleet), &mut sources, &mut interrupts).await,
        }
    });
    // A read of the master's files may still be going on, and is not worth waiting for.
    runtime.shutdown_background();
    outcome
}

/// Runs a command until it ends or is interrupted. Either way its session is closed in this one place.
async fn headless(command: Command, sources: &mut Sources, interrupts: &mut Interrupts) -> Result<u8> {
    let mut held: Option<Session> = None;
    let work = async {
        let held = &mut held;
        match command {
            Command::Minions(selection) => minions::list(held.insert(sources.session(false).await?), &selection).await,
            Command::Doctor(selection) => doctor::check(held.insert(sources.session(false).await?), &selection).await,
            Command::Apply { kind, target, words, test, sending } => {
                let request = send::Request::apply(kind.target(&target), &words, test, sending)?;
                request.send(held.insert(sources.session(false).await?)).await
            }
            Command::Run { kind, target, function, words, sending } => {
                let request = send::Request::run(kind.target(&target), &function, &words, sending)?;
                request.send(held.insert(sources.session(false).await?)).await
            }
            Command::Resume { words, discard, yes, json } => {
                send::resume(held.insert(sources.session(false).await?), &words, discard, yes, json).await
            }
            Command::Report { subject, format } => report::print_saved(subject, format, sources, held).await,
            Command::Events { glob, count } => events::print(sources, glob.as_deref(), count).await,
            Command::DemoMaster { dir } => demo_master::serve(&dir, sources.demo_options()?).await,
            Command::Watch { .. } | Command::Open { .. } | Command::Generate { .. } => Ok(UNUSABLE),
        }
    };
    let outcome = interruptible(work, interrupts).await;
    if let Some(mut session) = held {
        session.close().await;
        if outcome.is_err() {
            progress::clear();
            session.exit_summary().into_iter().for_each(say);
        }
        // The process is about to end, and freeing a large run row by row only delays that.
        std::mem::forget(session);
    }
    outcome.unwrap_or_else(|interrupt| Ok(report_interrupt(&interrupt)))
}

async fn interruptible<T>(work: impl Future<Output = T>, interrupts: &mut Interrupts) -> Result<T, Interrupt> {
    let done = tokio::select! {
        biased;
        interrupt = interrupts.next() => return Err(interrupt),
        done = AssertUnwindSafe(work).catch_unwind() => done,
    };
    done.map_err(|_| interrupts.take_panic())
}

fn report_interrupt(interrupt: &Interrupt) -> u8 {
    if let Interrupt::Panic(message) = interrupt {
        say(format!("saltdeck: {message}\nThis is a bug in saltdeck; please report it."));
    }
    interrupt.exit_code()
}
