//! `undo`: applies a run's call again to the minions that it changed, once that would take something back.

use std::sync::Arc;

use anyhow::Result;

use super::confirming::{check_confirmable, confirm};
use super::following::{self, Ending};
use super::typed::{pacing, start, unpaced};
use crate::cli::args::Undoing;
use crate::cli::exit::FAILURE;
use crate::cli::output::{can_ask, say};
use crate::document;
use crate::engine::review::Review;
use crate::engine::review::undo::PastRun;
use crate::engine::{Aim, Intent, Pacing, RunId, SendRequest};
use crate::export::review;
use crate::questions::review::{ReviewError, find_run, preview_undo};
use crate::salt::target::Target;
use crate::salt::{Call, MinionId};
use crate::session::{Gap, Session};

pub async fn undo(session: &mut Session, undoing: Undoing) -> Result<u8> {
    let Undoing { jid, test, remove_created, sending } = undoing;
    let ending = Ending { format: sending.format, ..Ending::default() };
    let context = session.context().ok_or(Gap::NoMaster)?;
    let past = match following::drive(session, find_run(&context, jid)).await {
        Err(nothing @ ReviewError::ChangedNothing(_)) => {
            say(format!("saltdeck: {nothing}"));
            return Ok(FAILURE);
        }
        found => Arc::new(found?),
    };
    let pacing = pacing(&sending)?.over(past.pace.as_ref());
    let changed = Vec::from_iter(past.changes.keys().cloned());
    if pacing.spread.is_some() {
        session.load_fleet().await?;
    }

    let mut request = launch(past.call.clone().previewing(), changed.clone(), None, unpaced());
    check_confirmable(&session.view().propose(request.clone())?, sending.yes)?;
    request.recipients = Some(following::ping(session, &Aim::Minions(changed)).await?);
    let proposal = session.view().propose(request)?;
    let confirmed = confirm(session, proposal, sending.yes).await?;
    let previewing = preview_undo(&context, confirmed, Arc::clone(&past), remove_created);
    let (preview, found) = following::drive(session, previewing).await?;
    session.drive(context.set_review(preview, found.clone())).await?;
    let Review::Undo(undo) = &found else { return Ok(FAILURE) };
    if test || !undo.reverses_anything() {
        let code = following::finish(session, preview, ending).await?;
        if !test && !sending.yes && can_ask() && !undo.scheduled.is_empty() {
            offer_hold(session, undo.scheduled.clone()).await?;
        }
        return Ok(code);
    }

    say(document::text(review::outline(&found, context.masker()), context.masker()));
    let proposal = session.view().propose(applying(&past, undo.minions(), preview, pacing))?;
    check_confirmable(&proposal, sending.yes)?;
    let confirmed = confirm(session, proposal, sending.yes).await?;
    let id = start(session, &confirmed)?;
    following::finish(session, id, ending).await
}

fn applying(past: &PastRun, minions: Vec<MinionId>, preview: RunId, pacing: Pacing) -> SendRequest {
    launch(past.call.clone(), minions, Some(preview), pacing)
}

fn launch(call: Call, minions: Vec<MinionId>, preview: Option<RunId>, pacing: Pacing) -> SendRequest {
    let intent = Intent::Launch { call, target: Target::of_ids(&minions), preview };
    SendRequest { pacing, ..SendRequest::new(intent).to(minions) }
}

/// The undo has failed whatever the answer is, so a refusal is only said.
async fn offer_hold(session: &mut Session, minions: Vec<MinionId>) -> Result<()> {
    let mut request = launch(review::hold_call(), minions.clone(), None, unpaced());
    request.recipients = Some(following::ping(session, &Aim::Minions(minions)).await?);
    let confirmed = match session.view().propose(request) {
        Ok(proposal) => confirm(session, proposal, false).await,
        Err(refusal) => Err(refusal.into()),
    };
    match confirmed {
        Ok(confirmed) => {
            let id = start(session, &confirmed)?;
            following::finish(session, id, Ending::default()).await?;
        }
        Err(why) => say(format!("saltdeck: {why}")),
    }
    Ok(())
}
