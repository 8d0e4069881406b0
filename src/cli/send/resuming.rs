//! `resume`: goes on with a rollout that was cut off.

use anyhow::{Result, bail};

use super::confirming::confirm;
use super::following::{self, Ending};
use super::typed::step_words;
use crate::cli::args::{ReportFormat, Resuming};
use crate::cli::exit::SUCCESS;
use crate::cli::output::{can_ask, say};
use crate::engine::Pacing;
use crate::export::notes;
use crate::session::Session;

pub async fn resume(session: &mut Session, resuming: Resuming) -> Result<u8> {
    let Resuming { words, health, before, after, discard, yes, json } = resuming;
    let found = session.unfinished();
    let (found, unreadable): (Vec<_>, Vec<_>) = session.drive(found).await.into_iter().partition(Result::is_ok);
    for line in unreadable.into_iter().filter_map(Result::err) {
        say(line.to_string());
    }
    let Some(mut unfinished) = found.into_iter().flatten().next() else {
        if session.is_rollout_held() {
            bail!(
                "another saltdeck is still sending or offering a rollout on {}, so no rollout can be resumed here; go on there, or end that one first",
                session.label.name
            );
        }
        bail!("no rollout on {} is waiting to be resumed", session.label.name);
    };
    let contents = &unfinished.contents;
    let now = session.engine().now();
    say(notes::cut_off_rollout(&contents.call, &contents.account, unfinished.unpublished.as_ref(), now));
    if let Some(line) = notes::changed_since_rollout(&unfinished.changed_files) {
        say(line);
    }
    if discard {
        unfinished.discard()?;
        say("Discarded; nothing more will be sent.");
        return Ok(SUCCESS);
    }
    let pace = &mut unfinished.contents.account.beginning.pace;
    // Nobody is here to give the go-ahead after the canary, other than by this very command.
    pace.pause_after_canary = false;
    if pace.spread.is_some() {
        session.load_fleet().await?;
    }
    let steps = step_words([&before, &health, &after], Pacing::default())?;
    let request = unfinished.request(&session.setup.masker, &words, steps)?;
    let proposal = session.view().propose(request)?;
    if !yes && !can_ask() {
        bail!("resuming changes minions, and there is no terminal to confirm on; add --yes");
    }
    let confirmed = confirm(session, proposal, yes).await?;
    let id = session.resume(unfinished, &confirmed)?;
    following::finish(
        session,
        id,
        Ending { format: ReportFormat { json, ..ReportFormat::default() }, ..Ending::default() },
    )
    .await
}
