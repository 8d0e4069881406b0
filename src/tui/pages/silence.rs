//! Why minions do or do not answer, grouped by verdict.

use super::node::{Page, PageLink, PageNode};
use super::parts::{muted, opens};
use crate::engine::silence::{JudgedMinion, SilenceGroup, SilenceReason, SilenceReport, SilenceVerdict};
use crate::export::diagnose::silence::{GroupAccount, SilenceAccount};
use crate::export::words::{counted, folded};
use crate::salt::secrets::Masker;
use crate::session::PageRequest;
use crate::tui::theme::Role;

const ID_COLUMNS: usize = 64;

pub fn page(report: &SilenceReport, masker: &Masker) -> Page {
    let account = SilenceAccount::of(report, masker);
    let mut nodes: Vec<PageNode> =
        report.groups.iter().zip(&account.groups).map(|(it, said)| group(it, said)).collect();
    nodes.extend(account.out_of_reach.iter().map(|line| PageNode::new(line, Role::Warning)));
    let count = |is_up: bool| -> usize {
        account.groups.iter().filter(|it| (it.verdict == SilenceVerdict::Up) == is_up).map(|it| it.minions.len()).sum()
    };
    let summary = match (count(false), count(true)) {
        (0, 1) | (1, 0) => String::new(),
        (silent, up) => format!("{silent} of {} not answering", counted(silent + up, "minion")),
    };
    Page { title: "Why".to_owned(), summary, nodes }
}

fn group(group: &SilenceGroup, said: &GroupAccount) -> PageNode {
    let mut each = group.minions.iter().zip(&said.evidence).map(|(minion, lines)| (minion, details(minion, lines)));
    let mut lines = vec![PageNode::new(format!("next: {}", said.next_step), Role::Running)];
    if matches!(group.reason, SilenceReason::KeyDenied | SilenceReason::KeyPending | SilenceReason::KeyRejected) {
        lines.push(opens("Keys", PageRequest::Keys));
    }
    if let [_] = &said.minions[..] {
        lines.splice(0..0, each.next().into_iter().flat_map(|(_, details)| details));
    } else {
        let shared =
            said.shared.iter().map(|it| PageNode::plain(it.line(said.minions.len())).about(it.minions.clone()));
        lines.splice(0..0, shared);
        let one = |(minion, details): (&JudgedMinion, Vec<PageNode>)| {
            PageNode::plain(&*minion.id).about(vec![minion.id.clone()]).folded(details)
        };
        lines.push(muted(folded(&said.minions, ID_COLUMNS)).folded(each.map(one)));
    }
    let role = match group.reason {
        SilenceReason::Answers | SilenceReason::Busy => Role::Good,
        SilenceReason::Blackout => Role::Warning,
        _ => Role::Failed,
    };
    let node = PageNode::new(said.heading(), role).about(said.minions.clone());
    if role == Role::Good && said.minions.len() > 1 { node.folded(lines) } else { node.unfolded(lines) }
}

fn details(minion: &JudgedMinion, evidence: &[String]) -> Vec<PageNode> {
    let jobs = minion.signs.running.iter().map(|job| &job.jid).chain(&minion.signs.jobs.last_returned);
    let jobs = jobs.map(|jid| PageNode::plain(format!("Job {jid}")).linked(PageLink::Job(jid.clone())));
    evidence.iter().map(PageNode::plain).chain(jobs).collect()
}
