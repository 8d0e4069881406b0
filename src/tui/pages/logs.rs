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
    let lines = error.chain(log.notes.iter().map(muted)).chain(log.entries.iter().map(entry));
    heading(log.heading()).about(Vec::from_iter(log.minion.clone())).unfolded(lines)
}

/// A traceback is folded under its first line. That line is cut at the edge, so it is repeated inside.
fn entry(entry: &EntryAccount) -> PageNode {
    let (line, role) = (entry.line(), if entry.is_error { Role::Failed } else { Role::Text });
    match line.split_once('\n') {
        Some((first, _)) => PageNode::new(first, role).folded([PageNode::plain(&entry.message)]),
        None => PageNode::new(line, role),
    }
}
