//! Holds each change in the history against the trees, to tell what brought it about.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Arc, mpsc};

use jiff::Timestamp;

use super::archive::{Archive, CollectError};
use crate::history::spans::changed_state;
use crate::history::{Coverage, EntryList, HistoryEntry};
use crate::salt::MinionId;
use crate::tree::{MinionFacts, Origin, OriginFinder, RunSpan, TreeError, Trees, Uncompared};
use crate::worker::blocking;

impl Archive {
    /// The database is read on one thread while the trees are on another.
    pub(super) async fn with_origins(&self, list: EntryList, coverage: &Coverage) -> Result<EntryList, CollectError> {
        let list = Arc::new(list);
        let (sender, spans) = mpsc::channel();
        let to_read = Arc::clone(&list);
        let read =
            self.with_database(move |database| database.spans(&to_read.entries, |batch| drop(sender.send(batch))));
        let judged = async {
            let judge = OriginJudge {
                minions: self.changed_minions(&list).await,
                trees: self.trees_of_masters(),
                gaps: coverage.gaps(coverage.end().unwrap_or_default()),
            };
            let to_judge = Arc::clone(&list);
            blocking(move || judge.origins(&to_judge.entries, spans.into_iter().flatten())).await
        };
        let (read, origins) = tokio::join!(read, judged);
        read?;
        let mut list = Arc::unwrap_or_clone(list);
        for (entry, origin) in list.entries.iter_mut().zip(origins) {
            entry.origin = Arc::new(origin);
        }
        if list.entries.iter().any(|entry| matches!(*entry.origin, Origin::Intended(_))) {
            // A commit's subject can repeat a secret that only the pillar's past knows.
            self.secrets.learn_for_commits(&[]).await;
        }
        Ok(list)
    }

    /// The minions with a change among the entries, unless their master's trees are out of reach.
    async fn changed_minions(&self, list: &EntryList) -> HashMap<MinionId, (MinionFacts, usize)> {
        let changes = list.entries.iter().filter(|entry| entry.is_state_change());
        let mut ids = Vec::from_iter(BTreeSet::from_iter(changes.map(|entry| entry.minion.clone())));
        ids.retain(|id| self.master.of_minion(id).info().config.value().is_map());
        let mut minions = HashMap::new();
        if ids.is_empty() {
            return minions;
        }
        let cached = self.master.cached_minions(&ids).await.unwrap_or_default();
        let mut grains: HashMap<_, _> = cached.into_iter().map(|minion| (minion.id, minion.grains)).collect();
        for id in ids {
            let grains = grains.remove(&id).flatten();
            let nodegroups = self.master.of_minion(&id).info().nodegroups.clone();
            let salt_id = self.master.membership().salt_id(&id).to_owned();
            let facts = MinionFacts { id: salt_id, grains, nodegroups, ..MinionFacts::default() };
            minions.insert(id.clone(), (facts, self.master_of(&id)));
        }
        minions
    }
}

struct OriginJudge {
    /// Each with the position of its master.
    minions: HashMap<MinionId, (MinionFacts, usize)>,
    trees: Vec<Trees>,
    gaps: Vec<Range<Timestamp>>,
}

impl OriginJudge {
    fn origins(
        &self,
        entries: &[HistoryEntry],
        spans: impl Iterator<Item = Result<RunSpan, Uncompared>>,
    ) -> Vec<Origin> {
        let mut finders = Vec::from_iter(self.trees.iter().map(|trees| OriginFinder::new(trees.pasts())));
        let origin_of = |(entry, span): (&HistoryEntry, Result<RunSpan, Uncompared>)| {
            let span = match span {
                Ok(span) => span,
                Err(why) => return Origin::Unknown(why),
            };
            let Some((facts, master)) = self.minions.get(&entry.minion) else {
                return Origin::Unknown(Uncompared::Tree(TreeError::OutOfReach));
            };
            let changed = changed_state(&entry.state, &entry.outcome);
            // A run that we missed may have applied other inputs.
            let has_gap = self.gaps.iter().any(|gap| gap.start < span.until && gap.end > span.from);
            match finders[*master].origin(entry.request.environment(), &changed, facts, &span) {
                Origin::Corrective if has_gap => Origin::Unknown(Uncompared::Gap),
                origin => origin,
            }
        };
        entries.iter().zip(spans).map(origin_of).collect()
    }
}
