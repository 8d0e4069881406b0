//! What a minion is doing now, and where the time of its last run went.

mod gather;
mod wording;

use serde::Serialize;
pub(super) use wording::running;
pub use wording::{glance, timing};

use super::logs::Logs;
use super::question::{Question, Scope};
use crate::document::{Document, Node};
use crate::salt::{Jid, MinionId};
use crate::session::{Context, Gap};

#[derive(Debug, Clone)]
pub struct Doing(pub MinionId);

#[derive(Serialize)]
pub struct Jobs {
    #[serde(skip)]
    minion: MinionId,
    /// The state run comes first.
    jids: Vec<Jid>,
    /// Those that the master knows, and that can thus be opened.
    #[serde(skip)]
    published: Vec<Jid>,
    last_run: Option<LastRun>,
    evidence: Vec<String>,
}

#[derive(Serialize)]
struct LastRun {
    jid: Jid,
    render_seconds: Option<f64>,
    state_seconds: f64,
}

impl Question for Doing {
    type Answer = Jobs;

    async fn ask(self, context: &Context) -> Result<Jobs, Gap> {
        let found = gather::activity(context, self.0).await?;
        let evidence = wording::sentences(&found).iter().map(|line| context.masker().text(line).into_owned()).collect();
        let jobs = found.state_run.iter().map(|(job, _)| job).chain(&found.other_jobs);
        let jids = jobs.clone().map(|job| job.jid.clone()).collect();
        let published = jobs.filter_map(|job| job.published_jid().cloned()).collect();
        let last_run = found.last_run.map(|(jid, took)| LastRun {
            jid,
            render_seconds: took.rendering.map(|time| time.as_secs_f64()),
            state_seconds: took.states.as_secs_f64(),
        });
        Ok(Jobs { minion: found.minion, jids, published, last_run, evidence })
    }

    fn scope(&self) -> Scope<'_> {
        Scope::MasterOf(&self.0)
    }

    fn tell(Jobs { minion, published, evidence, .. }: &Jobs) -> Document {
        let mut nodes: Vec<Node> = evidence.iter().map(Node::plain).collect();
        for jid in published {
            nodes.push(Node::opens_job(jid));
            nodes
                .push(Node::opens("The logs around it", Logs { job: Some(jid.clone()), minion: Some(minion.clone()) }));
        }
        let nodes = nodes.into_iter().map(|node| node.about(vec![minion.clone()])).collect();
        Document::new(format!("What {minion} is doing"), "", nodes)
    }
}
