//! What one minion is doing now.

use super::node::{Page, PageLink, PageNode};
use super::parts::opens;
use crate::engine::activity::MinionActivity;
use crate::export::diagnose::activity::sentences;
use crate::salt::secrets::Masker;
use crate::session::PageRequest;

pub fn page(found: &MinionActivity, masker: &Masker) -> Page {
    let mut nodes: Vec<PageNode> = sentences(found, masker).into_iter().map(PageNode::plain).collect();
    for jid in found.state_run.iter().map(|run| &run.jid).chain(found.other_jobs.iter().map(|(jid, _)| jid)) {
        nodes.push(PageNode::plain(format!("Job {jid}")).linked(PageLink::Job(jid.clone())));
        nodes.push(opens(
            "The logs around it",
            PageRequest::Logs { job: Some(jid.clone()), minion: Some(found.minion.clone()) },
        ));
    }
    let nodes = nodes.into_iter().map(|node| node.about(vec![found.minion.clone()])).collect();
    Page { title: format!("What {} is doing", found.minion), summary: String::new(), nodes }
}
