//! Follows a ping or a run to its end, with a progress bar.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use crate::cli::args::ReportFormat;
use crate::cli::exit::UNUSABLE;
use crate::cli::output::say;
use crate::cli::progress::{self, Bar};
use crate::cli::report;
use crate::engine::rollout::reasons::{GaveUp, StopReason};
use crate::engine::{Aim, Link, Notice, Phase, Recipients, RunId, elapsed};
use crate::export::notes;
use crate::salt::secrets::Masker;
use crate::salt::target::Target;
use crate::session::{News, Session};

/// How long a command waits for a master that has gone away before it reports what it has.
const MASTER_PATIENCE: Duration = Duration::from_secs(60);

/// The minions that answered a ping to `target`, and those that should have.
pub async fn ping(session: &mut Session, target: &Target) -> Result<Recipients> {
    let id = session.engine.resolve(&Aim::Expression(target.clone()))?;
    let mut bar = Bar::new();
    while let Some(query) = session.engine.query(id).filter(|query| !query.is_done()) {
        bar.show_ping(query);
        step(session).await;
    }
    progress::clear();
    let query = session.engine.take_query(id).ok_or_else(|| anyhow!("the ping was lost"))?;
    if let Some(why) = &query.error {
        bail!("could not ping the target, so nothing else was sent: {why}");
    }
    match (query.alive(), query.silent()) {
        (alive, silent) if alive.is_empty() && silent.iter().all(|id| session.engine.is_stranger(id)) => {
            Err(no_match(target))
        }
        (minions, silent) => Ok(Recipients { minions, silent }),
    }
}

pub fn no_match(target: &Target) -> anyhow::Error {
    anyhow!(notes::no_match(&Masker::default().target(&target.expression)))
}

pub async fn finish(session: &mut Session, id: RunId, json: bool) -> Result<u8> {
    let mut bar = Bar::new();
    while let Some(run) = session.engine.runs.get(id).filter(|run| run.is_active()) {
        bar.show_run(run, session.engine.link());
        let held = run.rollout.as_ref().and_then(|rollout| rollout.held);
        match (held, session.engine.link()) {
            (_, Link::Lost { since, .. }) if elapsed(*since, session.engine.now()) > MASTER_PATIENCE => {
                session.engine.give_up(id, GaveUp::MasterLost);
            }
            // Only an operator can release a hold, and a headless command has none.
            (Some(hold), _)
                if run.tally().of(Phase::Running) == 0
                    && run.rollout.as_ref().is_some_and(|rollout| rollout.is_busy()) =>
            {
                session.engine.abort(id, StopReason::Unattended(hold));
            }
            _ => step(session).await,
        }
    }
    session.act();
    progress::clear();
    let Some(run) = session.engine.runs.get(id) else { return Ok(UNUSABLE) };
    let answered = run.slots().values().any(|slot| slot.returned);
    match &run.error {
        Some(why) if run.jids.is_empty() => bail!("{why}"),
        Some(why) if !answered => {
            say(format!("saltdeck: {why}"));
            report::print(session, id, ReportFormat { json, ..ReportFormat::default() }).await.map(|_| UNUSABLE)
        }
        _ => report::print(session, id, ReportFormat { json, ..ReportFormat::default() }).await,
    }
}

async fn step(session: &mut Session) {
    let was = std::mem::discriminant(session.engine.link());
    session.step().await;
    let mut said = Vec::new();
    match session.engine.link() {
        link if std::mem::discriminant(link) == was => {}
        Link::Lost { why, .. } => said.push(format!("lost the master, and trying again: {why}")),
        Link::Polling(why) => said.push(format!("reading returns from the job cache: {why}")),
        Link::Live | Link::Offline => said.push("the master is back".to_owned()),
    }
    for news in session.take_news() {
        if let News::Engine(Notice::Problem(problem)) = news {
            said.push(problem);
        }
    }
    for line in said {
        progress::clear();
        say(format!("saltdeck: {line}"));
    }
}
