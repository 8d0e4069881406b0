//! What can be refreshed, synced or frozen, on one minion or many.

use super::question::Question;
use crate::document::words::{counted, folded};
use crate::document::{Change, Document, Node};
use crate::salt::{Call, MinionId};
use crate::session::{Context, Gap};

const ID_COLUMNS: usize = 40;

#[derive(Debug, Clone)]
pub struct Actions(pub Vec<MinionId>);

impl Question for Actions {
    type Answer = Vec<MinionId>;

    async fn ask(self, _: &Context) -> Result<Self::Answer, Gap> {
        if self.0.is_empty() { Err(Gap::NoneChosen) } else { Ok(self.0) }
    }

    fn tell(minions: &Self::Answer) -> Document {
        let title = format!("Actions on {}", counted(minions.len(), "minion"));
        Document::new(title, folded(minions, ID_COLUMNS), sections(minions))
    }
}

pub(super) fn offer(text: &str, call: Call, minions: &[MinionId]) -> Node {
    Node::offers(text, Change::OnMinions { call, minions: minions.to_vec() })
}

pub(super) fn sections(minions: &[MinionId]) -> Vec<Node> {
    let plain = |text, function| offer(text, Call::new(function), minions);
    let highstate = |text, function| offer(text, Call::new(function).arg("highstate"), minions);
    vec![
        Node::heading("Refresh").unfolded([
            plain("Refresh pillar", "saltutil.refresh_pillar"),
            plain("Refresh grains", "saltutil.refresh_grains"),
            plain("Update the mine", "mine.update"),
            plain("Sync custom modules", "saltutil.sync_all"),
        ]),
        Node::heading("Freeze, so that a hand fix stays").unfolded([
            highstate("Disable the highstate", "state.disable"),
            plain("Disable the schedule (and so mine updates)", "schedule.disable"),
            plain("Disable beacons", "beacons.disable"),
        ]),
        Node::heading("Unfreeze").unfolded([
            highstate("Enable the highstate", "state.enable"),
            plain("Enable the schedule", "schedule.enable"),
            plain("Enable beacons", "beacons.enable"),
        ]),
    ]
}
