//! The forms of `why` that ask about the minion itself: its silence, its jobs and its log.

use std::io::Write;

use anyhow::{Result, anyhow, bail};
use serde_json::json;

use super::exit::{FAILURE, SUCCESS};
use super::output::{print, print_json, say};
use super::target_flags::TargetFlags;
use crate::export::diagnose::activity::sentences;
use crate::export::diagnose::logs::LogsAccount;
use crate::export::diagnose::silence::SilenceAccount;
use crate::export::doctor::gap_text;
use crate::salt::target::{Subject, Target, TargetKind, Verdict};
use crate::salt::text::clean_line;
use crate::salt::{Jid, MinionId};
use crate::session::Session;
use crate::session::inspect;

const NO_MASTER: &str = "there is no master to ask";

pub async fn silence(session: &mut Session, kind: TargetFlags, expression: &str, json: bool) -> Result<u8> {
    if let Err(error) = session.load_fleet().await {
        say(format!("saltdeck: no cached grains: {error}"));
    }
    let context = session.context().ok_or_else(|| anyhow!(NO_MASTER))?;
    let unaccepted = session.drive(inspect::unaccepted_ids(&context)).await;
    let minions = meant(session, &kind.target(expression), &unaccepted).await?;
    let known = session.snapshot();
    let report = session.drive(inspect::why_silent(&context, &known, &minions)).await;
    let account = SilenceAccount::of(&report, &session.setup.masker);
    if json { print_json(&account) } else { print(|out| account.write_text(out)) }?;
    Ok(if report.all_up() { SUCCESS } else { FAILURE })
}

/// Unlike a job's target, this takes in keys that are not accepted, and ids that the master has never heard of.
async fn meant(session: &mut Session, target: &Target, unaccepted: &[MinionId]) -> Result<Vec<MinionId>> {
    let typed = MinionId::new(&target.expression);
    let is_id =
        !typed.contains(['*', '?', '[']) || unaccepted.contains(&typed) || session.engine.fleet.get(&typed).is_some();
    if target.kind == TargetKind::Glob && is_id {
        return Ok(vec![typed]);
    }
    session.prepare_target(target).await?;
    let matcher = target.compile(&session.engine.settings.nodegroups)?;
    let accepted = session.engine.fleet.minions().iter().map(|minion| minion.subject());
    let others = unaccepted.iter().map(|id| Subject { id, grains: None, pillar: None });
    let matching = accepted.chain(others).filter(|subject| matcher.matches(*subject) == Verdict::Yes);
    let mut minions: Vec<MinionId> = matching.map(|subject| MinionId::new(subject.id)).collect();
    if target.kind == TargetKind::List {
        minions.extend(matcher.named_ids().into_iter().map(MinionId::new));
    }
    if minions.is_empty() {
        bail!("no key of this master matches {}; `saltdeck minions` lists the accepted ones", target.expression);
    }
    minions.sort();
    minions.dedup();
    Ok(minions)
}

pub async fn activity(session: &mut Session, minion: MinionId, json: bool) -> Result<u8> {
    let (context, known) = (session.context().ok_or_else(|| anyhow!(NO_MASTER))?, session.snapshot());
    let found = match session.drive(inspect::activity(&context, &known, minion)).await {
        Ok(found) => found,
        Err(why) => {
            say(format!("saltdeck: {}; `saltdeck why` with only its id looks into that", gap_text(&why)));
            return Ok(FAILURE);
        }
    };
    let lines = sentences(&found, &session.setup.masker);
    if json {
        let state_run = found.state_run.iter().map(|run| &run.jid);
        let jids: Vec<&Jid> = state_run.chain(found.other_jobs.iter().map(|(jid, _)| jid)).collect();
        let last_run = found.last_run.as_ref().map(|(jid, took)| {
            let rendering = took.rendering.map(|time| time.as_secs_f64());
            json!({"jid": jid, "render_seconds": rendering, "state_seconds": took.states.as_secs_f64()})
        });
        print_json(&json!({"jids": jids, "last_run": last_run, "evidence": lines}))?;
    } else {
        print(|out| lines.iter().try_for_each(|line| writeln!(out, "{}", clean_line(line))))?;
    }
    Ok(SUCCESS)
}

pub async fn logs(session: &mut Session, minion: MinionId, job: Option<Jid>, json: bool) -> Result<u8> {
    let context = session.context().ok_or_else(|| anyhow!(NO_MASTER))?;
    let found = session.drive(inspect::logs(&context, job, Some(minion))).await;
    let account = LogsAccount::of(&found, &session.setup.masker);
    if json { print_json(&account) } else { print(|out| account.write_text(out)) }?;
    Ok(if account.logs.iter().all(|log| log.error.is_none()) { SUCCESS } else { FAILURE })
}
