//! The master's log and a minion's, around a job.

use super::node::{Page, PageNode};
use super::parts::{heading, muted};
use crate::engine::logs::LogsAround;
use crate::export::diagnose::logs::{EntryAccount, LogAccount, LogsAccount};
use crate::salt::secrets::Masker;
use crate::tui::theme::Role;

pub fn page(found: &LogsAround, masker: &Masker) -> Page {
    let account = LogsAccount::of(found, masker);
    Page { title: "Logs".to_owned(), summary: account.heading(), nodes: account.logs.iter().map(log).collect() }
}

fn log(log: &LogAccount) -> PageNode {
    let error = log.error.iter().map(|why| PageNode::new(why, Role::Warning));
    let lines = error.chain(log.notes.iter().map(muted)).chain(log.entries.chunk_by(begin_alike).flat_map(repeats));
    heading(log.heading()).about(Vec::from_iter(log.minion.clone())).unfolded(lines)
}

fn begin_alike(entry: &EntryAccount, next: &EntryAccount) -> bool {
    (entry.level, entry.of_job, entry.message.lines().next()) == (next.level, next.of_job, next.message.lines().next())
}

/// A message that comes again and again would push the others off the screen.
fn repeats(entries: &[EntryAccount]) -> Vec<PageNode> {
    let nodes: Vec<PageNode> = entries.iter().map(entry).collect();
    match &nodes[..] {
        [first, _, _, ..] => {
            let (lead, message) = first.text.split_at(first.lead);
            vec![PageNode::new(format!("{lead}{} times: {message}", nodes.len()), first.role).folded(nodes)]
        }
        _ => nodes,
    }
}

/// A traceback is folded under its first line. That line is cut at the edge, so it is repeated inside.
fn entry(entry: &EntryAccount) -> PageNode {
    let (line, role) = (entry.line(), if entry.is_error { Role::Failed } else { Role::Text });
    let node = match line.split_once('\n') {
        Some((first, _)) => PageNode::new(first, role).folded([PageNode::plain(&entry.message)]),
        None => PageNode::new(&line, role),
    };
    PageNode { lead: line.len() - entry.message.len(), ..node }
}
