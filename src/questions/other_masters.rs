//! Minions that have more masters than are in view. What is sent through the others is in no job cache that we read.

use std::collections::BTreeMap;

use crate::document::words::{counted, first_names, folded};
use crate::salt::MinionId;
use crate::salt::masters::MasterList;
use crate::session::Context;

/// Minions mostly share their config, so the grains of a few show whether there is another master.
const SAMPLE: usize = 100;
const ID_COLUMNS: usize = 24;
const MOST_NAMED: usize = 4;
const MOST_NOTES: usize = 3;
pub const ADVICE: &str = "jobs sent through another are missing here, unless a profile has it under `members`";

/// The minions by their list of masters.
#[derive(Debug, Clone, Default)]
pub struct OtherMasters {
    in_view: usize,
    minions: BTreeMap<MasterList, Vec<MinionId>>,
}

impl OtherMasters {
    pub fn new(context: &Context) -> Self {
        // The peers of a cluster pass their events on, so one of them shows all.
        let peers = |master: &Context| master.gate.info().config.get("cluster_peers").items().count();
        let masters = context.gate.membership().members().len().max(1);
        Self { in_view: masters + context.masters().iter().map(peers).sum::<usize>(), minions: BTreeMap::new() }
    }

    pub fn add(&mut self, minion: &MinionId, masters: MasterList) {
        if masters.0.len() > self.in_view {
            self.minions.entry(masters).or_default().push(minion.clone());
        }
    }

    /// By the master's cache, for some of these minions. It asks no minion.
    pub async fn by_cached_grains(context: &Context, minions: &[MinionId]) -> Self {
        let sample = Vec::from_iter(minions.iter().step_by(minions.len().div_ceil(SAMPLE).max(1)).cloned());
        let mut found = Self::new(context);
        for minion in context.gate.cached_minions(&sample).await.unwrap_or_default() {
            found.add(&minion.id, minion.grains.as_ref().map(MasterList::of_grains).unwrap_or_default());
        }
        found
    }

    pub fn count(&self) -> usize {
        self.minions.values().map(Vec::len).sum()
    }

    /// Names can still be one machine's, so each note says what the minions list, and not what there is.
    pub fn notes(&self) -> Vec<String> {
        let mut lists = Vec::from_iter(&self.minions);
        lists.sort_by_key(|(_, minions)| std::cmp::Reverse(minions.len()));
        let mut notes = Vec::new();
        for (MasterList(names), minions) in lists.into_iter().take(MOST_NOTES) {
            notes.push(format!(
                "the config of {} names {} ({}), with {} in view; {ADVICE}",
                folded(minions, ID_COLUMNS),
                counted(names.len(), "master"),
                first_names(names.iter().map(String::as_str), MOST_NAMED),
                self.in_view,
            ));
        }
        notes
    }
}
