//! `doctor`: named checks of the master and the fleet.

use std::io::Write;

use anyhow::{Result, anyhow, bail};

use super::args::Selection;
use super::minions::select;
use super::output::{print, print_json};
use super::send::no_match;
use super::{FAILURE, SUCCESS};
use crate::engine::Aim;
use crate::engine::checks::Report;
use crate::salt::MinionId;
use crate::salt::text::clean_line;
use crate::session::Session;
use crate::session::inspect::{Known, examine};

pub async fn check(session: &mut Session, selection: &Selection) -> Result<u8> {
    let (minions, just_silent) = match session.engine.fleet.keys_hidden {
        Some(_) => discover(session, selection).await?,
        None => (select(session, selection).await?, Vec::new()),
    };
    let handle = session.handle().ok_or_else(|| anyhow!("there is no master to check"))?;
    let mut known = Known::of(session);
    known.just_silent = just_silent;
    let report = session.drive(examine(&handle, &known, &minions)).await;
    if selection.json { print_json(&report) } else { print(|out| write_text(out, &report)) }?;
    Ok(if report.findings.is_empty() { SUCCESS } else { FAILURE })
}

/// A user who may not list the keys learns from a ping whom the master expects, and who of them is silent.
async fn discover(session: &mut Session, selection: &Selection) -> Result<(Vec<MinionId>, Vec<MinionId>)> {
    let target = selection.kind.target(selection.target.as_deref().unwrap_or("*"));
    session.prepare_target(&target).await?;
    let id = session.engine.resolve(&Aim::Expression(target.clone()))?;
    while session.engine.query(id).is_some_and(|query| !query.is_done()) {
        session.step().await;
        session.take_news();
    }
    let query = session.engine.take_query(id).ok_or_else(|| anyhow!("the ping was lost"))?;
    if let Some(why) = &query.error {
        bail!("cannot list or ping the minions: {why}");
    }
    if query.expected.is_empty() {
        return Err(no_match(&target));
    }
    Ok((query.expected.iter().cloned().collect(), query.silent()))
}

fn write_text(out: &mut impl Write, report: &Report) -> std::io::Result<()> {
    let mut lines = Vec::new();
    for finding in &report.findings {
        lines.push(format!("{}: {}", finding.check.name(), finding.summary));
        lines.extend(finding.evidence.iter().map(|line| format!("    {line}")));
        lines.extend([format!("  next: {}", finding.next_step), String::new()]);
    }
    lines.extend(report.unchecked.iter().map(|it| format!("could not check {}: {}", it.check.name(), it.why)));
    lines.extend(report.notes.iter().map(|note| format!("note: {note}")));
    lines.push(report.verdict());
    lines.iter().try_for_each(|line| writeln!(out, "{}", clean_line(line)))
}
