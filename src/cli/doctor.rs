//! `doctor`: named checks of the master and the fleet.

use anyhow::{Result, anyhow, bail};

use super::args::MinionChoice;
use super::exit::{FAILURE, SUCCESS};
use super::minions::select;
use super::output::{print, print_json};
use super::send::no_match;
use crate::export::doctor::DoctorReport;
use crate::salt::MinionId;
use crate::session::Session;
use crate::session::inspect::examine;

pub async fn check(session: &mut Session, selection: &MinionChoice) -> Result<u8> {
    let (minions, just_silent) = match session.engine.fleet.keys_hidden {
        Some(_) => discover(session, selection).await?,
        None => (select(session, selection).await?, Vec::new()),
    };
    let context = session.context().ok_or_else(|| anyhow!("there is no master to check"))?;
    let mut known = session.snapshot();
    known.just_silent = just_silent;
    let report = DoctorReport::of(&session.drive(examine(&context, &known, &minions)).await);
    if selection.json { print_json(&report) } else { print(|out| report.write_text(out)) }?;
    Ok(if report.findings.is_empty() { SUCCESS } else { FAILURE })
}

/// A user who may not list the keys learns from a ping whom the master expects, and who of them is silent.
async fn discover(session: &mut Session, selection: &MinionChoice) -> Result<(Vec<MinionId>, Vec<MinionId>)> {
    let target = selection.kind.target(selection.target.as_deref().unwrap_or("*"));
    session.prepare_target(&target).await?;
    let query = session.ping(&target).await.map_err(|why| anyhow!(why))?;
    if let Some(why) = &query.error {
        bail!("cannot list or ping the minions: {why}");
    }
    if query.expected.is_empty() {
        return Err(no_match(&target));
    }
    Ok((query.expected.iter().cloned().collect(), query.silent()))
}
