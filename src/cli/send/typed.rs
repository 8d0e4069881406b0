//! An `apply`, a `run` or a `plan`, from the command line to a confirmed proposal.

use std::io::IsTerminal;

use anyhow::{Result, anyhow, bail};

use super::confirming::{check_confirmable, confirm};
use super::following::{self, Ending};
use super::narrowing;
use crate::cli::args::{Applying, Planning, Sending};
use crate::cli::exit::SUCCESS;
use crate::engine::pace::StepWords;
use crate::engine::results::WaveStep;
use crate::engine::{Aim, Confirmed, Intent, Pacing, RunId, SendRequest, WaveChoice};
use crate::questions::status::Only;
use crate::salt::target::Target;
use crate::salt::{Call, MinionId, args};
use crate::session::{Gap, Session};
use crate::store::plans;

pub struct TypedRequest {
    target: Target,
    only: Only,
    request: SendRequest,
    yes: bool,
    pub(super) ending: Ending,
}

impl TypedRequest {
    pub fn apply(
        Applying { kind, target, only, words, test, detailed_exit_code, sending, .. }: Applying,
    ) -> Result<Self> {
        let call = Call::state_apply(&words)?;
        let call = if test { call.previewing() } else { call };
        let request = Self::launch(kind.target(&target.unwrap_or_default()), only, call, sending)?;
        Ok(Self { ending: Ending { detailed_exit_code, ..request.ending }, ..request })
    }

    pub fn run(target: Target, only: Only, function: &str, words: &[String], sending: Sending) -> Result<Self> {
        Self::launch(target, only, Call::typed(function, words)?, sending)
    }

    pub fn plan(planning: &Planning) -> Result<Self> {
        let &Planning { sample, detailed_exit_code, yes, format, .. } = planning;
        planning.out.as_deref().map(plans::check_destination).transpose()?;
        let call = Call::state_apply(&planning.words)?.previewing();
        let target = nonempty(planning.kind.target(&planning.target))?;
        let intent = match planning.against.clone() {
            Some(against) => Intent::Compare { call, target: target.clone(), against, sample },
            None => Intent::Launch { call, target: target.clone(), preview: None },
        };
        let request = SendRequest { intent, recipients: None, pacing: unpaced() };
        Ok(Self { target, only: planning.only.clone(), request, yes, ending: Ending { format, detailed_exit_code } })
    }

    fn launch(target: Target, only: Only, call: Call, sending: Sending) -> Result<Self> {
        let intent = Intent::Launch { call, target: nonempty(target.clone())?, preview: None };
        let request = SendRequest { intent, recipients: None, pacing: pacing(&sending)? };
        Ok(Self {
            target,
            only,
            request,
            yes: sending.yes,
            ending: Ending { format: sending.format, ..Ending::default() },
        })
    }

    pub async fn send(self, session: &mut Session) -> Result<u8> {
        let ending = self.ending;
        let Some(confirmed) = self.confirmed(session).await? else { return Ok(SUCCESS) };
        let id = start(session, &confirmed)?;
        following::finish(session, id, ending).await
    }

    /// None where `--only` leaves no minion. The empty report has then been printed.
    pub(super) async fn confirmed(self, session: &mut Session) -> Result<Option<Confirmed>> {
        let Self { target, only, mut request, yes, ending } = self;
        if let Intent::Launch { call, .. } = &request.intent {
            session.recall_rollouts_of(call).await;
        }
        let unpinged = session.view().propose(request.clone())?;
        check_confirmable(&unpinged, yes)?;
        let context = session.context().ok_or(Gap::NoMaster)?;
        if request.pacing.spread.is_some() {
            session.load_fleet().await?;
        }
        if only.is_given() {
            let recipients = narrowing::recipients(session, target, &only).await?;
            let chosen = [&recipients.minions[..], &recipients.silent].concat();
            if chosen.is_empty() {
                narrowing::print_empty_report(session, unpinged.masked_call(), ending.format)?;
                return Ok(None);
            }
            // The journal and a saved plan must name what was sent to, and not the wider target.
            if let Intent::Launch { target, .. } | Intent::Compare { target, .. } = &mut request.intent {
                *target = Target::of_ids(&chosen);
            }
            request.recipients = Some(recipients);
        } else if unpinged.needs_ping() {
            request.recipients = Some(following::ping(session, &Aim::Expression(target)).await?);
        } else {
            session.drive(context.learn_nodegroups(&target)).await?;
        }
        let proposal = session.view().propose(request)?;
        confirm(session, proposal, yes).await.map(Some)
    }
}

pub(super) fn start(session: &mut Session, confirmed: &Confirmed) -> Result<RunId> {
    session.send(confirmed)?.ok_or_else(|| anyhow!("nothing was sent"))
}

fn nonempty(target: Target) -> Result<Target> {
    if target.expression.trim().is_empty() {
        bail!("the target is empty; use '*' for every minion");
    }
    Ok(target)
}

/// Only a progress bar has any use for progress events.
pub(super) fn unpaced() -> Pacing {
    Pacing { progress: (!std::io::stderr().is_terminal()).then_some(false), ..Pacing::default() }
}

pub(super) fn pacing(sending: &Sending) -> Result<Pacing> {
    Ok(Pacing {
        waves: sending.batch.clone().map_or(WaveChoice::Unsaid, WaveChoice::Given),
        max_failures: sending.max_failures,
        wait: sending.batch_wait,
        spread: sending.spread.clone(),
        by_member: sending.by_member,
        canary: sending.canary.as_ref().map(MinionId::new),
        wait_for: sending.wait_for,
        health_timeout: sending.health_timeout.unwrap_or_default(),
        ..step_words([&sending.before, &sending.health, &sending.after], unpaced())?
    })
}

/// Adds the calls that were typed for `--before`, `--health` and `--after`.
pub(super) fn step_words([before, health, after]: [&Option<String>; 3], pacing: Pacing) -> Result<Pacing> {
    let split = |step: WaveStep, typed: &Option<String>| {
        args::split(typed.as_deref().unwrap_or_default()).map_err(|why| anyhow!("{}: {why}", step.option()))
    };
    let steps = StepWords {
        before: split(WaveStep::Before, before)?,
        health: split(WaveStep::Health, health)?,
        after: split(WaveStep::After, after)?,
    };
    Ok(Pacing { steps, ..pacing })
}
