//! `why`, whose options choose one of five questions.

use anyhow::Result;
use clap::Args;

use super::ask::ask;
use super::exit::FAILURE;
use super::output::say;
use crate::questions::activity::Doing;
use crate::questions::logs::Logs;
use crate::questions::silence::Silence;
use crate::questions::why::{ASKING_WARNING, WhyPillar, WhyState};
use crate::questions::{Minions, TargetFlags};
use crate::salt::{Jid, MinionId};
use crate::session::{Gap, Session};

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
        return ask(session, Silence(Minions { kind, target: Some(minion), shown: Vec::new() }), json).await;
    }
    let minion = MinionId::new(&minion);
    let fleet = &session.view().engine.fleet;
    if fleet.keys_hidden.is_none() && fleet.get(&minion).is_none() {
        return Err(Gap::NotAccepted(minion).into());
    }
    if let Some(job) = logs {
        ask(session, Logs { job, minion: Some(minion) }, json).await
    } else if let Some(id) = state {
        ask(session, WhyState { minion, id, saltenv }, json).await
    } else if let Some(key) = pillar {
        if ask_minion {
            say(format!("saltdeck: {ASKING_WARNING}"));
        }
        ask(session, WhyPillar { minion, key, pillarenv, asks_minion: ask_minion }, json).await
    } else {
        // A minion that cannot say what it is doing has failed, where other gaps make the command unusable.
        ask(session, Doing(minion), json).await.or_else(|error| {
            let gap = error.downcast::<Gap>()?;
            say(format!("saltdeck: {gap}; `saltdeck why` with only its id looks into that"));
            Ok(FAILURE)
        })
    }
}

fn job_id(text: &str) -> Result<Jid, &'static str> {
    Jid::parse(text).ok_or("a job id is 20 digits")
}
