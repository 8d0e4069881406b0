//! `why`, whose options choose one of five questions.

use clap::Args;
use serde::Serialize;

use super::pillar::{ASKING_WARNING, WhyPillar};
use super::state::WhyState;
use crate::document::Document;
use crate::questions::activity::Doing;
use crate::questions::logs::Logs;
use crate::questions::silence::Silence;
use crate::questions::{Minions, Outcome, Question, TargetFlags};
use crate::salt::{Jid, MinionId};
use crate::session::{Context, Gap};

#[derive(Debug, Clone, Args)]
// `--pillar` is the question here, so a pillar target has only its short flag.
#[command(group = clap::ArgGroup::new("subject"), mut_arg("pillar", |flag| flag.long(None)))]
pub struct Why {
    #[command(flatten)]
    kind: TargetFlags,
    /// A minion's id; with no other question, any target
    minion: String,
    /// Which pillar files set this key, such as app:workers, and which wins
    #[arg(id = "pillar_key", long = "pillar", value_name = "KEY", group = "subject")]
    pillar: Option<String>,
    /// Which top file entry and includes lead to the state with this id or name
    #[arg(long, value_name = "ID", group = "subject")]
    state: Option<String>,
    /// What the minion is running now, and how long its last run spent rendering
    #[arg(long, group = "subject")]
    doing: bool,
    /// The master's log and the minion's around this job, or of the last hour; the minion's lands in the job cache
    #[arg(long, value_name = "JID", group = "subject")]
    logs: Option<Option<Jid>>,
    /// Also say whether the minion's own copy of the key differs; its answer lands in the job cache
    #[arg(long, requires = "pillar_key")]
    ask_minion: bool,
    /// Read only this pillar environment [default: the minion's own]
    #[arg(long, value_name = "ENV", requires = "pillar_key")]
    pillarenv: Option<String>,
    /// Read only this state environment [default: the minion's own]
    #[arg(long, value_name = "ENV", requires = "state")]
    saltenv: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Reason {
    Silence(<Silence as Question>::Answer),
    Logs(<Logs as Question>::Answer),
    State(<WhyState as Question>::Answer),
    Pillar(<WhyPillar as Question>::Answer),
    Doing(<Doing as Question>::Answer),
}

impl Question for Why {
    type Answer = Reason;

    async fn ask(self, context: &Context) -> Result<Reason, Gap> {
        let Self { minion, pillar, state, ask_minion, pillarenv, saltenv, kind, doing, logs } = self;
        if pillar.is_none() && state.is_none() && !doing && logs.is_none() {
            let minions = Minions { kind, target: Some(minion), shown: Vec::new() };
            return Silence(minions).ask(context).await.map(Reason::Silence);
        }
        let minion = MinionId::new(&minion);
        let membership = context.gate.membership();
        if let names @ [_, ..] = membership.namesakes(&minion) {
            return Err(Gap::Request(format!(
                "several machines have the id {minion}; name one of {}",
                names.join(", ")
            )));
        }
        let context = &context.of_minion(&minion);
        let id = minion.clone();
        if context.read(move |engine| engine.fleet.keys_hidden.is_none() && engine.fleet.get(&id).is_none()).await? {
            return Err(Gap::NotAccepted(minion));
        }
        if let Some(job) = logs {
            Logs { job, minion: Some(minion) }.ask(context).await.map(Reason::Logs)
        } else if let Some(id) = state {
            WhyState { minion, id, saltenv }.ask(context).await.map(Reason::State)
        } else if let Some(key) = pillar {
            if ask_minion {
                context.warn(ASKING_WARNING.to_owned()).await;
            }
            WhyPillar { minion, key, pillarenv, asks_minion: ask_minion }.ask(context).await.map(Reason::Pillar)
        } else {
            Doing(minion).ask(context).await.map(Reason::Doing).map_err(|gap| Gap::ActivityUnknown(Box::new(gap)))
        }
    }

    fn tell(reason: &Reason) -> Document {
        match reason {
            Reason::Silence(answer) => Silence::tell(answer),
            Reason::Logs(answer) => Logs::tell(answer),
            Reason::State(answer) => WhyState::tell(answer),
            Reason::Pillar(answer) => WhyPillar::tell(answer),
            Reason::Doing(answer) => Doing::tell(answer),
        }
    }

    fn outcome(reason: &Reason) -> Outcome {
        match reason {
            Reason::Silence(answer) => Silence::outcome(answer),
            Reason::Logs(answer) => Logs::outcome(answer),
            Reason::State(answer) => WhyState::outcome(answer),
            Reason::Pillar(answer) => WhyPillar::outcome(answer),
            Reason::Doing(answer) => Doing::outcome(answer),
        }
    }
}
