//! Follows a ping or a run to its end, with a progress bar.

use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use crate::cli::args::ReportFormat;
use crate::cli::exit::{CHANGES, SUCCESS, UNUSABLE};
use crate::cli::output::say;
use crate::cli::progress::{self, Bar};
use crate::cli::report;
use crate::engine::rollout::reasons::{GaveUp, StopReason};
use crate::engine::{Aim, Link, Notice, Phase, Recipients, Run, RunId, elapsed};
use crate::export::notes;
use crate::salt::secrets::Masker;
use crate::salt::target::Target;
use crate::session::{News, Session};

/// How long a command waits for a master that has gone away before it reports what it has.
const MASTER_PATIENCE: Duration = Duration::from_secs(60);

/// The minions that answered a ping, and those that should have.
pub async fn ping(session: &mut Session, aim: &Aim) -> Result<Recipients> {
    let id = session.start_ping(aim)?;
    let mut bar = Bar::new();
    while let Some(query) = session.engine().query(id).filter(|query| !query.is_done()) {
        bar.show_ping(query);
        step(session).await;
    }
    progress::clear();
    let query = session.take_ping(id).ok_or_else(|| anyhow!("the ping was lost"))?;
    if let Some(why) = &query.error {
        bail!("could not ping the target, so nothing else was sent: {why}");
    }
    let minions = query.alive();
    let silent = query.silent();
    match aim {
        Aim::Expression(target)
            if minions.is_empty() && silent.iter().all(|id| session.engine().is_unknown_minion(id)) =>
        {
            Err(no_match(target))
        }
        _ => Ok(Recipients { minions, silent }),
    }
}

fn no_match(target: &Target) -> anyhow::Error {
    anyhow!(notes::no_match(&Masker::default().target(&target.expression)))
}

/// How a command that sent something ends.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ending {
    pub format: ReportFormat,
    pub detailed_exit_code: bool,
}

pub async fn wait(session: &mut Session, id: RunId) {
    let mut bar = Bar::new();
    while session.engine().runs.get(id).is_some_and(Run::is_active) {
        attend(session, Some(id), &mut bar).await;
    }
    session.act();
    progress::clear();
}

/// Follows each run that `work` starts, until it is done.
pub async fn drive<T>(session: &mut Session, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    let mut bar = Bar::new();
    loop {
        let ours =
            session.engine().runs.active().find(|run| run.rollout.is_some() && run.is_active()).map(|run| run.id);
        tokio::select! {
            done = &mut work => {
                progress::clear();
                return done;
            }
            () = attend(session, ours, &mut bar) => {}
        }
    }
}

async fn attend(session: &mut Session, id: Option<RunId>, bar: &mut Bar) {
    let Some(run) = id.and_then(|id| session.engine().runs.get(id)) else { return step(session).await };
    bar.show_run(run, session.engine().link());
    let held = run.rollout.as_ref().filter(|rollout| rollout.is_busy()).and_then(|rollout| rollout.held);
    match (held, session.engine().link()) {
        (_, Link::Lost { since, .. }) if elapsed(*since, session.engine().now()) > MASTER_PATIENCE => {
            session.give_up(run.id, GaveUp::MasterLost);
        }
        // Only an operator can release a hold, and a headless command has none.
        (Some(hold), _) if run.tally().of(Phase::Running) == 0 => {
            session.abort(run.id, StopReason::Unattended(hold));
        }
        _ => step(session).await,
    }
}

pub async fn finish(session: &mut Session, id: RunId, ending: Ending) -> Result<u8> {
    wait(session, id).await;
    let Some(run) = session.engine().runs.get(id) else { return Ok(UNUSABLE) };
    let answered = run.slots().values().any(|slot| slot.returned);
    let good = if ending.detailed_exit_code && run.has_changes() { CHANGES } else { SUCCESS };
    match &run.error {
        Some(why) if run.jids.is_empty() => bail!("{why}"),
        Some(why) if !answered => {
            say(format!("saltdeck: {why}"));
            report::print(session, id, ending.format).await.map(|_| UNUSABLE)
        }
        _ => report::print(session, id, ending.format).await.map(|code| if code == SUCCESS { good } else { code }),
    }
}

async fn step(session: &mut Session) {
    let was = std::mem::discriminant(session.engine().link());
    session.step().await;
    let mut said = Vec::new();
    match session.engine().link() {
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
