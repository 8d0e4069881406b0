//! `why`: where a minion's pillar value or state comes from, and where a report's causes do.

use anyhow::{Result, anyhow, bail};
use clap::Args;

use super::diagnose;
use super::exit::{FAILURE, SUCCESS};
use super::output::{print, print_json, say};
use super::target_flags::TargetFlags;
use crate::engine::RunId;
use crate::export::why::{ASKING_WARNING, logged_lines, pillar_report, quoted_lines, state_report};
use crate::salt::{Jid, MinionId};
use crate::session::Session;
use crate::session::why::{self, PillarQuestion, StateQuestion, TracedFault};

#[derive(Debug, Args)]
// `--pillar` is the question here, so a pillar target has only its short flag.
#[command(group = clap::ArgGroup::new("subject"), mut_arg("pillar", |flag| flag.long(None)))]
pub struct WhyArguments {
    #[command(flatten)]
    pub kind: TargetFlags,
    /// A minion's id; with no other question, any target
    pub minion: String,
    /// Which pillar files set this key, such as app:workers, and which wins
    #[arg(id = "pillar_key", long = "pillar", value_name = "KEY", group = "subject")]
    pub pillar: Option<String>,
    /// Which top file entry and includes lead to the state with this id or name
    #[arg(long, value_name = "ID", group = "subject")]
    pub state: Option<String>,
    /// What the minion is running now, and how long its last run spent rendering
    #[arg(long, group = "subject")]
    pub doing: bool,
    /// The master's log and the minion's around this job, or of the last hour; the minion's lands in the job cache
    #[arg(long, value_name = "JID", group = "subject", value_parser = job_id)]
    pub logs: Option<Option<Jid>>,
    /// Also say whether the minion's own copy of the key differs; its answer lands in the job cache
    #[arg(long, requires = "pillar_key")]
    pub ask_minion: bool,
    /// Read only this pillar environment [default: the minion's own]
    #[arg(long, value_name = "ENV", requires = "pillar_key")]
    pub pillarenv: Option<String>,
    /// Read only this state environment [default: the minion's own]
    #[arg(long, value_name = "ENV", requires = "state")]
    pub saltenv: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

pub async fn explain(session: &mut Session, arguments: WhyArguments) -> Result<u8> {
    let WhyArguments { minion, pillar, state, ask_minion, pillarenv, saltenv, json, kind, doing, logs } = arguments;
    if pillar.is_none() && state.is_none() && !doing && logs.is_none() {
        return diagnose::silence(session, kind, &minion, json).await;
    }
    let minion = MinionId::new(&minion);
    if session.engine.fleet.keys_hidden.is_none() && session.engine.fleet.get(&minion).is_none() {
        bail!("the master has no accepted key for {minion}; `saltdeck minions` lists the ids");
    }
    if let Some(job) = logs {
        return diagnose::logs(session, minion, job, json).await;
    } else if doing {
        return diagnose::activity(session, minion, json).await;
    }
    let context = session.context().ok_or_else(|| anyhow!("there is no master to ask"))?;
    let masker = session.setup.masker.clone();
    let report = match (pillar, state.unwrap_or_default()) {
        (Some(key), _) => {
            if ask_minion {
                say(format!("saltdeck: {ASKING_WARNING}"));
            }
            let question = PillarQuestion { minion, key, pillarenv, asks_minion: ask_minion };
            let found = session.drive(why::pillar(&context, &question)).await;
            pillar_report(&question.minion, &question.key, &found, &masker)
        }
        (None, id) => {
            let question = StateQuestion { minion, id, saltenv };
            let found = session.drive(why::state(&context, &question)).await;
            state_report(&question.minion, &question.id, &found, &masker)
        }
    };
    if json { print_json(&report.json()) } else { print(|out| report.write_text(out)) }?;
    Ok(if report.is_found { SUCCESS } else { FAILURE })
}

/// Adds what the trees and the master's log say to the causes of a finished run.
pub async fn locate_causes(session: &mut Session, id: RunId) {
    let (Some(context), Some(run)) = (session.context(), session.engine.runs.get_mut(id)) else { return };
    for (key, TracedFault { question, trace, log_gap }) in why::trace_causes(&context, run).await {
        let mut detail = Vec::new();
        if question.account.withheld_sls().is_some() {
            detail = [logged_lines(&trace, log_gap.as_deref()), quoted_lines(&trace, false)].concat();
        }
        let location = run.results.cause(key).and_then(|cause| why::location(cause, &trace));
        run.results.amend_cause(key, location, detail);
    }
}

fn job_id(text: &str) -> Result<Jid, &'static str> {
    Jid::parse(text).ok_or("a job id is 20 digits")
}
