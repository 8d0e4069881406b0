//! The fleet by Salt and Python version.

use std::cmp::Ordering;

use super::node::{Page, PageNode};
use super::parts::{failure_text, muted};
use crate::export::words::{counted, folded};
use crate::salt::MinionId;
use crate::session::page_content::{FleetVersions, SaltVersionGroup};
use crate::tui::theme::Role;

const MOST_NAMED: usize = 40;

pub fn page(FleetVersions { master, groups, unknown }: &FleetVersions) -> Page {
    let mut nodes: Vec<PageNode> = groups.iter().map(salt_version).collect();
    if !unknown.is_empty() {
        nodes.push(minions("No grains cached; refresh them to learn the version", Role::Muted, unknown));
    }
    if nodes.is_empty() {
        nodes.push(muted("There are no minions. Accept one in :keys."));
    }
    let summary = match master {
        Ok(master) => format!("The master runs Salt {master}; minions as their cached grains say"),
        Err(why) => format!("The master's version is unknown: {}", failure_text(why)),
    };
    Page { title: "Versions".to_owned(), summary, nodes }
}

fn salt_version(group: &SaltVersionGroup) -> PageNode {
    let (remark, role) = match group.against_master {
        Some(Ordering::Greater) => (", newer than the master: upgrade the master first", Role::Failed),
        Some(Ordering::Less) => (", older than the master", Role::Text),
        Some(Ordering::Equal) => (", as the master", Role::Good),
        None => ("", Role::Text),
    };
    let ids: Vec<MinionId> = group.by_python.values().flatten().cloned().collect();
    let pythons = group
        .by_python
        .iter()
        .map(|(python, ids)| minions(&format!("Python {}", python.as_deref().unwrap_or("unknown")), Role::Text, ids));
    let text = format!("Salt {}  {}{remark}", group.version, counted(ids.len(), "minion"));
    PageNode::new(text, role).about(ids).unfolded(pythons)
}

fn minions(label: &str, role: Role, ids: &[MinionId]) -> PageNode {
    let text = format!("{label}  {}", counted(ids.len(), "minion"));
    PageNode::new(text, role).about(ids.to_vec()).folded([muted(folded(ids, MOST_NAMED))])
}
