//! Reads the command line and the config, and runs the command.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::Parser;

use super::args::{Applying, Cli, CliCommand};
use super::exit::{UNUSABLE, interruptible, report_interrupt};
use super::exit_summary::exit_summary;
use super::output::say;
use super::source::Sources;
use super::{collect, console, demo_master, events, forget, generate, mute, progress, report, send};
use crate::salt::secrets::Masker;
use crate::session::Session;
use crate::session::interrupts::Interrupts;
use crate::store::config::{Config, Shortcut};
use crate::store::log::DebugLog;
use crate::store::{Paths, Setup};
use crate::tui::Start;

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
    if let Some(CliCommand::Generate { what }) = &cli.command {
        return generate::print_file(what);
    }
    let paths = Paths::find()?;
    let mut config = Config::load(&paths.config_file)?;
    if cli.global.demo && config.shortcuts.is_empty() && config.keys.is_empty() {
        config.shortcuts = Shortcut::examples();
    }
    let masker = Masker::new(&config.secret_words);
    if let Some(webhook) = &config.alerts.webhook {
        masker.learn(webhook.secrets());
    }
    let setup = Arc::new(Setup { masker, config, paths });
    let start = match &cli.command {
        None | Some(CliCommand::Open { .. }) => Some(Start::Fleet),
        Some(CliCommand::Watch { jid }) => Some(Start::Watch(jid.clone())),
        Some(_) => None,
    };
    let mut interrupts = Interrupts::install(start.is_some())?;
    let mut sources = Sources::new(cli.global, setup);
    sources.watching = !matches!(
        cli.command,
        Some(CliCommand::Apply(_) | CliCommand::Plan(_) | CliCommand::Undo(_) | CliCommand::Run { .. })
    );
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        match (start, cli.command) {
            (None, Some(command)) => headless(command, &mut sources, &mut interrupts).await,
            (_, Some(CliCommand::Open { file })) => console::open(file, &mut sources, &mut interrupts).await,
            (start, _) => console::connect(start.unwrap_or(Start::Fleet), &mut sources, &mut interrupts).await,
        }
    });
    // A read of the master's files may still be going on, and is not worth waiting for.
    runtime.shutdown_background();
    outcome
}

/// Runs a command until it ends or is interrupted. Either way its session is closed in this one place.
async fn headless(command: CliCommand, sources: &mut Sources, interrupts: &mut Interrupts) -> Result<u8> {
    let mut held: Option<Session> = None;
    let work = async {
        let held = &mut held;
        match command {
            CliCommand::Question(command) => {
                let session =
                    if command.needs_bus() { sources.session(false).await? } else { sources.without_bus().await? };
                command.run(held.insert(session)).await
            }
            CliCommand::Apply(applying @ Applying { plan: Some(_), .. }) => {
                let request = send::PlanRequest::read(applying, &sources.setup).await?;
                request.apply(held.insert(sources.session(false).await?)).await
            }
            CliCommand::Apply(applying) => {
                let request = send::TypedRequest::apply(applying)?;
                request.send(held.insert(sources.session(false).await?)).await
            }
            CliCommand::Plan(planning) => {
                let request = send::TypedRequest::plan(&planning)?;
                send::plan(held.insert(sources.session(false).await?), request, planning.out).await
            }
            CliCommand::Run { kind, target, function, words, only, sending } => {
                let request = send::TypedRequest::run(kind.target(&target), only, &function, &words, sending)?;
                request.send(held.insert(sources.session(false).await?)).await
            }
            CliCommand::Undo(undoing) => send::undo(held.insert(sources.session(false).await?), undoing).await,
            CliCommand::Resume(resuming) => send::resume(held.insert(sources.session(false).await?), resuming).await,
            CliCommand::Report { subject, format } => report::print_saved(subject, format, sources, held).await,
            CliCommand::Collect { follow: false, json, .. } => {
                collect::once(held.insert(sources.without_bus().await?), json).await
            }
            CliCommand::Collect { follow: true, metrics, json } => {
                collect::follow(held.insert(sources.without_bus().await?), metrics.as_deref(), json).await
            }
            CliCommand::Mute(muting) => mute::mute(held.insert(sources.without_bus().await?), muting).await,
            CliCommand::Unmute(subject) => mute::unmute(held.insert(sources.without_bus().await?), subject).await,
            CliCommand::Forget { json } => forget::forget(sources, json).await,
            CliCommand::Events { glob, count } => events::print(sources, glob.as_deref(), count).await,
            CliCommand::DemoMaster { dir } => demo_master::serve(&dir, sources.demo_options()?).await,
            CliCommand::Watch { .. } | CliCommand::Open { .. } | CliCommand::Generate { .. } => Ok(UNUSABLE),
        }
    };
    let outcome = interruptible(work, interrupts).await;
    if let Some(mut session) = held {
        session.close().await;
        progress::clear();
        for warning in session.take_warnings() {
            say(format!("saltdeck: {warning}"));
        }
        if outcome.is_err() {
            for line in exit_summary(&session.view()) {
                say(line);
            }
        }
        // The process is about to end, and freeing a large run row by row only delays that.
        std::mem::forget(session);
    }
    outcome.unwrap_or_else(|interrupt| Ok(report_interrupt(&interrupt)))
}
