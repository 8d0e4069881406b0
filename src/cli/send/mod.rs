//! `apply`, `run` and `resume`: ping, show the proposal, take the answer and send.

mod following;

pub use following::no_match;

use std::io::IsTerminal;

use anyhow::{Result, anyhow, bail};

use super::args::{Resuming, Sending};
use super::exit::SUCCESS;
use super::output::{ask, can_ask, say};
use crate::engine::{Answer, Confirmation, Confirmed, Intent, Pacing, Proposal, SendRequest, SendWarning, WaveChoice};
use crate::export::notes;
use crate::export::words::{counted, folded};
use crate::salt::target::Target;
use crate::salt::{Call, MinionId, args};
use crate::session::Session;

const IDS_WIDTH: usize = 100;

/// An `apply` or a `run`, as it was typed.
pub struct TypedRequest {
    target: Target,
    request: SendRequest,
    yes: bool,
    json: bool,
}

impl TypedRequest {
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
        let pacing = Pacing {
            waves: sending.batch.map_or(WaveChoice::Unsaid, WaveChoice::Given),
            max_failures: sending.max_failures,
            wait: sending.batch_wait,
            pause_after_canary: false,
            spread: sending.spread,
            canary: sending.canary.map(MinionId::new),
            health: health_words(sending.health.as_deref())?,
            health_timeout: sending.health_timeout.unwrap_or_default(),
            // Only a progress bar has any use for progress events.
            progress: (!std::io::stderr().is_terminal()).then_some(false),
        };
        let intent = Intent::Launch { call, target: target.clone(), preview: None };
        let request = SendRequest { intent, recipients: None, pacing };
        Ok(Self { target, request, yes: sending.yes, json: sending.json })
    }

    pub async fn send(self, session: &mut Session) -> Result<u8> {
        let Self { target, mut request, yes, json } = self;
        // What could never be confirmed is refused before even a ping goes out.
        let unpinged = session.view().propose(request.clone())?;
        if unpinged.confirmation() >= Confirmation::Yes && !yes && !can_ask() {
            bail!(cannot_ask(&unpinged));
        }
        session.prepare_target(&target).await?;
        if unpinged.needs_ping() {
            if request.pacing.spread.is_some() {
                session.load_fleet().await?;
            }
            request.recipients = Some(following::ping(session, &target).await?);
        }
        let proposal = session.view().propose(request)?;
        let confirmed = confirm(session, proposal, yes).await?;
        let id = session.engine.send(&confirmed)?.ok_or_else(|| anyhow!("nothing was sent"))?;
        following::finish(session, id, json).await
    }
}

pub async fn resume(session: &mut Session, resuming: Resuming) -> Result<u8> {
    let Resuming { words, health, discard, yes, json } = resuming;
    let found = session.unfinished();
    let (found, unreadable): (Vec<_>, Vec<_>) = session.drive(found).await.into_iter().partition(Result::is_ok);
    unreadable.into_iter().filter_map(Result::err).for_each(say);
    let Some(mut unfinished) = found.into_iter().flatten().next() else {
        if session.is_rollout_held() {
            bail!(
                "another saltdeck is still sending or offering a rollout on {}, so no rollout can be resumed here; go on there, or end that one first",
                session.label.name
            );
        }
        bail!("no rollout on {} is waiting to be resumed", session.label.name);
    };
    let (contents, now) = (&unfinished.contents, session.engine.now());
    say(notes::cut_off_rollout(&contents.call, &contents.account, unfinished.unpublished.as_ref(), now));
    notes::changed_since_rollout(&unfinished.changed_files).into_iter().for_each(say);
    if discard {
        unfinished.discard().map_err(|why| anyhow!(why))?;
        say("Discarded; nothing more will be sent.");
        return Ok(SUCCESS);
    }
    let pace = &mut unfinished.contents.account.beginning.pace;
    // Nobody is here to give the go-ahead after the canary, other than by this very command.
    pace.pause_after_canary = false;
    if pace.spread.is_some() {
        session.load_fleet().await?;
    }
    let health = health_words(health.as_deref())?;
    let request = unfinished.request(&session.context.masker, &words, health).map_err(|why| anyhow!(why))?;
    let proposal = session.view().propose(request)?;
    if !yes && !can_ask() {
        bail!("resuming changes minions, and there is no terminal to confirm on; add --yes");
    }
    let confirmed = confirm(session, proposal, yes).await?;
    let id = session.resume(unfinished, &confirmed).map_err(|why| anyhow!(why))?;
    following::finish(session, id, json).await
}

fn health_words(typed: Option<&str>) -> Result<Vec<String>> {
    args::split(typed.unwrap_or_default()).map_err(|why| anyhow!("--health: {why}"))
}

fn cannot_ask(proposal: &Proposal) -> String {
    let call = proposal.masked_call();
    let what = match proposal.pace().health.first() {
        Some(health) if !call.runs_states() || call.is_preview() => {
            format!("{} with the health check {health}", call.function)
        }
        _ => call.function.clone(),
    };
    let instead = if call.takes_state_events() && !call.is_preview() { ", or preview it first" } else { "" };
    let mut lines =
        vec![format!("{what} may change minions, and there is no terminal to confirm on; add --yes{instead}")];
    lines.extend(proposal.warnings().iter().map(|warning| format!("  {warning}")));
    lines.join("\n")
}

async fn confirm(session: &mut Session, proposal: Proposal, yes: bool) -> Result<Confirmed> {
    // Where every targeted minion is silent, nothing is sent, and all that follows is the report.
    let is_waived = yes || proposal.minions().is_empty();
    if is_waived || proposal.confirmation() == Confirmation::None || !can_ask() {
        let worth_saying = proposal.warnings().iter().filter(|warning| **warning != SendWarning::AllAtOnce);
        worth_saying.for_each(|warning| say(format!("saltdeck: {warning}")));
        return Ok(proposal.confirm(if is_waived { Answer::Waived } else { Answer::Unasked })?);
    }
    show(&proposal, &session.label.master());
    let wants_count = matches!(proposal.confirmation(), Confirmation::TypedCount(_));
    let question = if wants_count { "Type the number of minions to go on: " } else { "Go on? [y/N] " };
    let typed = session.drive(ask(question.to_owned())).await?.to_lowercase();
    let answer = match typed.parse() {
        Ok(count) if wants_count => Answer::Count(count),
        _ if matches!(&*typed, "y" | "yes") => Answer::Yes,
        _ => bail!("not confirmed; nothing was sent"),
    };
    Ok(proposal.confirm(answer)?)
}

fn show(proposal: &Proposal, master: &str) {
    say(format!("{} {} on {master}", notes::verb(proposal), proposal.masked_call().typed_line()));
    say(format!("  {}: {}", counted(proposal.minions().len(), "minion"), folded(proposal.minions(), IDS_WIDTH)));
    if !proposal.silent().is_empty() {
        say(format!("  Silent, and sent nothing: {}", folded(proposal.silent(), IDS_WIDTH)));
    }
    say(format!("  {}", notes::pace_of(proposal)));
    if !proposal.pace().health.is_empty() {
        say(format!("  Health check: {}", proposal.pace().health_line()));
    }
    for warning in proposal.warnings() {
        let advice = if *warning == SendWarning::AllAtOnce { " --batch 1,10%,rest sends waves." } else { "" };
        say(format!("  {warning}{advice}"));
    }
}
