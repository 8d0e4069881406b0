//! Narrows a job to the minions that `--only` keeps.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::following;
use crate::cli::args::ReportFormat;
use crate::cli::output::{print_json, print_text, say};
use crate::document::words::{counted, folded};
use crate::engine::{Aim, Recipients, Run};
use crate::export;
use crate::questions::history::refresh;
use crate::questions::status::{Only, Picked};
use crate::salt::target::Target;
use crate::salt::{Call, Job, MinionId};
use crate::session::{Gap, Session};

const ID_COLUMNS: usize = 100;

/// The ping says whom the target means, as for any job. The history is read before it, so that the ping's own answers
/// do not end anybody's silence.
pub async fn recipients(session: &mut Session, target: Target, only: &Only) -> Result<Recipients> {
    let context = session.context().ok_or(Gap::NoMaster)?;
    let refreshed = session.drive(refresh(&context)).await?;
    let Recipients { mut minions, mut silent } = following::ping(session, &Aim::Expression(target)).await?;
    let fleet = &session.engine().fleet;
    let has_status = |id: &&MinionId| fleet.get(id).is_none_or(|minion| minion.resource.is_none());
    let targeted: Vec<MinionId> = minions.iter().chain(&silent).filter(has_status).cloned().collect();
    let count = targeted.len();
    let Picked { kept, kept_once_heard, doubts, status } =
        session.drive(only.pick(&context, targeted, &refreshed)).await?;
    if !doubts.is_empty() {
        bail!(
            "{}\nNothing was sent. Try again once `saltdeck status` is current, or name the minions without --only.",
            doubts.join("\n  ")
        );
    }

    let answered: BTreeSet<&MinionId> = minions.iter().collect();
    let (back, away): (Vec<_>, Vec<_>) = kept_once_heard.into_iter().partition(|id| answered.contains(id));
    minions.retain(|id| kept.binary_search(id).is_ok() || back.binary_search(id).is_ok());
    silent.retain(|id| kept.binary_search(id).is_ok());
    let chosen = || minions.iter().chain(&silent);
    let muted: Vec<MinionId> = chosen().filter(|id| status.minions[*id].muted.is_some()).cloned().collect();
    let unseen: Vec<MinionId> = chosen().filter(|id| status.minions[*id].unread.is_some()).cloned().collect();
    say(format!("{}: {} of {}", only.described(), chosen().count(), counted(count, "minion")));
    for (ids, remark) in [
        (back, "with those that were silent and answer again"),
        (muted, "with those that are muted"),
        (unseen, "with those that may have run jobs which were not seen"),
        (away, "without those that are still silent"),
    ] {
        if !ids.is_empty() {
            say(format!("  {remark}: {}", folded(&ids, ID_COLUMNS)));
        }
    }
    Ok(Recipients { minions, silent })
}

/// A script that reads JSON or CSV gets the usual shape, with no minion in it.
pub fn print_empty_report(session: &Session, call: &Call, format: ReportFormat) -> Result<()> {
    let run = Run::new(&Job { call: Some(call.clone()), ..Job::default() });
    let masker = &session.setup.masker;
    match format {
        ReportFormat { json: true, .. } => print_json(&export::json(&run, masker)),
        ReportFormat { csv: true, .. } => print_text(&export::csv(&run, masker)),
        _ => print_text("No minion of the target has that status, so nothing was sent.\n"),
    }
}
