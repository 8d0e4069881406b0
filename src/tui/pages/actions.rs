//! Refreshes and freezes, for one minion or many.

use super::node::{Page, PageAction, PageLink, PageNode};
use super::parts::heading;
use crate::export::words::{counted, folded};
use crate::salt::{Call, MinionId};
use crate::tui::theme::Role;

const ID_COLUMNS: usize = 40;

pub fn change(text: impl Into<String>, call: Call, minions: &[MinionId]) -> PageNode {
    PageNode::new(text, Role::Changed)
        .linked(PageLink::Action(PageAction::OnMinions { call, minions: minions.to_vec() }))
}

pub fn nodes(minions: &[MinionId]) -> [PageNode; 3] {
    let plain = |(text, function)| change(text, Call::new(function), minions);
    let highstate = |text, function| change(text, Call::new(function).arg("highstate"), minions);
    let refreshes = [
        ("Refresh pillar", "saltutil.refresh_pillar"),
        ("Refresh grains", "saltutil.refresh_grains"),
        ("Update the mine", "mine.update"),
        ("Sync custom modules", "saltutil.sync_all"),
    ];
    [
        heading("Refresh").unfolded(refreshes.map(plain)),
        heading("Freeze, so that a hand fix stays").unfolded([
            highstate("Disable the highstate", "state.disable"),
            plain(("Disable the schedule (and so mine updates)", "schedule.disable")),
            plain(("Disable beacons", "beacons.disable")),
        ]),
        heading("Unfreeze").unfolded([
            highstate("Enable the highstate", "state.enable"),
            plain(("Enable the schedule", "schedule.enable")),
            plain(("Enable beacons", "beacons.enable")),
        ]),
    ]
}

pub fn page(minions: &[MinionId]) -> Result<Page, String> {
    if minions.is_empty() {
        return Err("no minion is chosen; mark or target some in Fleet first".to_owned());
    }
    let title = format!("Actions on {}", counted(minions.len(), "minion"));
    Ok(Page { title, summary: folded(minions, ID_COLUMNS), nodes: nodes(minions).into() })
}
