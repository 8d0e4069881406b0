//! `apply`, `run` and `resume`: resolve, confirm, send, wait and report.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};

use super::args::{Format, Sending};
use super::output::{ask, can_ask, say};
use super::progress::{self, Bar};
use super::{SUCCESS, UNUSABLE, report};
use crate::engine::access::{Client, only_reads};
use crate::engine::pace::{Pace, Shape, Size};
use crate::engine::{Aim, Launch, Link, Notice, Phase, RunId, elapsed};
use crate::salt::target::Target;
use crate::salt::{Call, MinionId, args};
use crate::session::{News, Session, counted, named};

/// How long a command waits for a master that has gone away before it reports what it has.
const MASTER_PATIENCE: Duration = Duration::from_secs(60);
const NAMES_SHOWN: usize = 12;

pub struct Request {
    target: Target,
    call: Call,
    sending: Sending,
}

impl Request {
    pub fn apply(target: Target, words: &[String], test: bool, sending: Sending) -> Result<Self> {
        let call = Call::state_apply(words).map_err(|why| anyhow!(why))?;
        Self::new(target, if test { call.previewing() } else { call }, sending)
    }

    pub fn run(target: Target, function: &str, words: &[String], sending: Sending) -> Result<Self> {
        Self::new(target, Call::typed(function, words).map_err(|why| anyhow!(why))?, sending)
    }

    fn new(target: Target, call: Call, sending: Sending) -> Result<Self> {
        if target.expression.trim().is_empty() {
            bail!("the target is empty; use '*' for every minion");
        }
        // Some state modules honour only a real `True`, not `1` or `yes`.
        let call = if call.is_preview() && call.get("test").is_some() { call.previewing() } else { call };
        Ok(Self { target, call, sending })
    }

    pub async fn send(self, session: &mut Session) -> Result<u8> {
        let Self { target, call, sending } = &self;
        if let Some(refusal) = session.refusal(Client::Minions, call) {
            bail!(refusal);
        }
        // Other state functions take the states themselves as arguments, and a preview still runs their `unless`.
        let harmless = call.is_preview() && call.takes_state_events() || only_reads(Client::Minions, call);
        if !harmless && !sending.yes && !can_ask() {
            let instead = if call.runs_states() { ", or preview it first" } else { "" };
            bail!("{} may change minions, and there is no terminal to confirm on; add --yes{instead}", call.function);
        }
        let pace = self.pace(session)?;
        session.prepare_target(target).await?;
        let by_ids = target.compile(&session.engine.settings.nodegroups)?.needs_only_ids();
        // With nothing to confirm and nothing to pace, a ping first would only double the wait.
        let id = if harmless && pace == Pace::default() && by_ids && session.engine.settings.syndic_wait.is_none() {
            session.engine.launch_read(call.clone(), target)?
        } else {
            if pace.spread.is_some() {
                session.load_fleet().await?;
            }
            let (minions, silent) = resolve(session, target).await?;
            let many = call.is_preview() && minions.len() > session.context.config.limits.confirm_preview_above;
            if !minions.is_empty() && !sending.yes && (!harmless || many && can_ask()) {
                confirm(session, call, &minions, &silent, &pace).await?;
            }
            // Only a progress bar has any use for progress events.
            let progress = (!std::io::stderr().is_terminal()).then_some(false);
            session.engine.launch(Launch {
                call: call.clone(),
                target: target.clone(),
                minions,
                silent,
                pace,
                preview: None,
                progress,
            })
        };
        finish(session, id, sending.json).await
    }

    fn pace(&self, session: &Session) -> Result<Pace> {
        let Sending { batch, max_failures, batch_wait, spread, health, .. } = &self.sending;
        let health = args::split(health.as_deref().unwrap_or_default()).map_err(|why| anyhow!("--health: {why}"))?;
        let paced = batch.is_some() || spread.is_some();
        let base = match self.call.runs_states() && (self.call.is_preview() && !paced) {
            true => Pace::capped(session.context.config.limits.at_once),
            false => Pace {
                shape: batch.clone().unwrap_or_default(),
                max_failures: Size::Count(paced.into()),
                ..Pace::default()
            },
        };
        let max_failures = max_failures.unwrap_or(base.max_failures);
        let pace = Pace { max_failures, wait: batch_wait.unwrap_or_default(), spread: spread.clone(), health, ..base };
        pace.check().map_err(|why| anyhow!(why))?;
        Ok(pace)
    }
}

pub async fn resume(session: &mut Session, words: &[String], discard: bool, yes: bool, json: bool) -> Result<u8> {
    let found = session.unfinished();
    let (found, unreadable): (Vec<_>, Vec<_>) = session.drive(found).await.into_iter().partition(Result::is_ok);
    unreadable.into_iter().filter_map(Result::err).for_each(say);
    let Some(unfinished) = found.into_iter().flatten().next() else {
        bail!("no rollout on {} is waiting to be resumed", session.label.name);
    };
    say(unfinished.describe());
    if discard {
        unfinished.discard().map_err(|why| anyhow!(why))?;
        say("Discarded; nothing more will be sent.");
        return Ok(SUCCESS);
    }
    let call = unfinished.call(&session.context.masker, words).map_err(|why| anyhow!(why))?;
    if let Some(refusal) = session.refusal(Client::Minions, &call) {
        bail!(refusal);
    }
    let mut unfinished = unfinished;
    let pace = &mut unfinished.contents.account.beginning.pace;
    // Nobody is here to give the go-ahead after the canary, other than by this very command.
    pace.pause_after_canary = false;
    let pace = pace.clone();
    if pace.spread.is_some() {
        session.load_fleet().await?;
    }
    match (yes, can_ask()) {
        (true, _) => {}
        (false, true) => confirm(session, &call, &unfinished.remaining(), &[], &pace).await?,
        (false, false) => bail!("resuming changes minions, and there is no terminal to confirm on; add --yes"),
    }
    let id = session.resume(unfinished, call).map_err(|why| anyhow!(why))?;
    finish(session, id, json).await
}

/// The minions that answered a ping to `target`, and those that should have.
async fn resolve(session: &mut Session, target: &Target) -> Result<(Vec<MinionId>, Vec<MinionId>)> {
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
        found => Ok(found),
    }
}

pub fn no_match(target: &Target) -> anyhow::Error {
    anyhow!(crate::engine::no_match(&target.expression))
}

async fn confirm(
    session: &mut Session,
    call: &Call,
    minions: &[MinionId],
    silent: &[MinionId],
    pace: &Pace,
) -> Result<()> {
    let count = minions.len();
    let verb = call.verb();
    say(format!("{verb} {} on {}", session.context.masker.call(call).typed_line(), session.label.master()));
    say(format!("  {}: {}", counted(count, "minion"), named(minions, NAMES_SHOWN)));
    if !silent.is_empty() {
        say(format!("  Silent, and sent nothing: {}", named(silent, NAMES_SHOWN)));
    }
    say(format!("  {}", pace.describe(count)));
    if pace.shape == Shape::AllAtOnce && count > session.context.config.rollout.waves_above {
        say("  That many at once can overload the master's file server; --batch 1,10%,rest sends waves.");
    }
    let typed_count = session.label.production && !call.is_preview();
    let question = if typed_count { "Type the number of minions to go on: " } else { "Go on? [y/N] " };
    let answer = session.drive(ask(question.to_owned())).await?.to_lowercase();
    if if typed_count { answer == count.to_string() } else { matches!(&*answer, "y" | "yes") } {
        return Ok(());
    }
    bail!("not confirmed; nothing was sent")
}

async fn finish(session: &mut Session, id: RunId, json: bool) -> Result<u8> {
    let mut bar = Bar::new();
    while let Some(run) = session.engine.runs.get(id).filter(|run| run.is_active()) {
        bar.show_run(run, session.engine.link());
        let held = run.rollout.as_ref().and_then(|rollout| rollout.held.clone());
        match (held, session.engine.link()) {
            (_, Link::Lost { since, .. }) if elapsed(*since, session.engine.now()) > MASTER_PATIENCE => {
                session.engine.give_up(id, "the master stopped answering");
            }
            // Only an operator can release a hold, and a headless command has none.
            (Some(why), _)
                if run.tally().of(Phase::Running) == 0
                    && run.rollout.as_ref().is_some_and(|rollout| rollout.is_busy()) =>
            {
                session.engine.abort(id, &why);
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
            report::print(session, id, Format { json, ..Format::default() }).await.map(|_| UNUSABLE)
        }
        _ => report::print(session, id, Format { json, ..Format::default() }).await,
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
