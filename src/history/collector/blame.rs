//! Holds the history against the trees: the suspects of each cause, and the origin of each change.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Arc, mpsc};

use jiff::Timestamp;

use super::answers::DatedCauses;
use super::archive::{Archive, CollectError};
use crate::engine::results::{Cause, FaultScope};
use crate::history::spans::changed_state;
use crate::history::{Coverage, EntryList, HistoryEntry, Onset, Trail};
use crate::salt::MinionId;
use crate::salt::fault::{Fault, FaultLine};
use crate::salt::secrets::Masker;
use crate::tree::{FaultSite, MinionFacts, Origin, OriginFinder, RunSpan, Symptom, TreeError, Trees, Uncompared};
use crate::worker::blocking;

impl Archive {
    pub(super) async fn with_suspects(
        &self,
        causes: &[Cause],
        mut onsets: foldhash::HashMap<u64, Onset>,
        masker: &Masker,
    ) -> Result<DatedCauses, CollectError> {
        let mut facts: HashMap<MinionId, MinionFacts> = HashMap::new();
        let mut dated = Vec::new();
        for cause in causes {
            let Some(onset) = onsets.remove(&cause.key) else { continue };
            let mut symptom = None;
            if let Some(trail) = &onset.trail {
                for minion in trail.passing.iter().map(|(minion, _)| minion).chain([&trail.minion]) {
                    if !facts.contains_key(minion) {
                        facts.insert(minion.clone(), self.facts(minion).await);
                    }
                }
                symptom =
                    Some(Symptom { has_passed: onset.last_pass.is_some(), ..symptom_of(cause, trail, &facts, masker) });
            }
            let master = onset.trail.as_ref().map_or(0, |trail| self.master_of(&trail.minion));
            dated.push((cause.key, onset, symptom, master));
        }
        let trees = self.trees_of_masters();
        let weigh = move || {
            let mut of_masters = Vec::from_iter(trees.iter().map(Trees::pasts));
            let mut all = DatedCauses::default();
            for (key, onset, symptom, master) in dated {
                let suspects = symptom.map(|symptom| of_masters[master].suspects(&onset.saltenv, &symptom));
                all.insert(key, onset.with_tree(suspects.unwrap_or_default()));
            }
            all
        };
        self.worker.run(weigh).await.ok_or(CollectError::Closed)
    }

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

    /// The position of the master whose trees bear on this minion.
    fn master_of(&self, minion: &str) -> usize {
        self.master.of_minion(minion).in_view().first().unwrap_or_default()
    }

    /// By the position of a master.
    fn trees_of_masters(&self) -> Vec<Trees> {
        let trees_of = |member| Trees::of(self.master.member(member).info().config.value());
        (0..self.members.len().max(1)).map(trees_of).collect()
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

fn symptom_of(cause: &Cause, trail: &Trail, facts: &HashMap<MinionId, MinionFacts>, masker: &Masker) -> Symptom {
    let fault = Fault::clone(&cause.fault).on(&trail.minion);
    let mut said = vec![cause.summary.as_str()];
    // The lines that Salt quotes around an error are not about the error.
    if fault.lines.iter().any(|line| matches!(line, FaultLine::Marked(_))) {
        said.extend(fault.said());
    } else {
        said.extend(cause.detail.iter().map(String::as_str));
    }
    let error = masker.mask(&said.join("\n").replace("<id>", &trail.minion));
    let mut subjects = Vec::new();
    for subject in cause.subjects().chain(fault.missing_sls.as_deref()) {
        // Only a piece of the masked error is known to hold no piece of a secret.
        let subject = subject.replace("<id>", &trail.minion);
        let is_server = cause.scope() == Some(FaultScope::Remote) && !subject.contains('/');
        let spellings = [subject.as_str()].into_iter().chain(subject.split(':').filter(|_| is_server));
        subjects.extend(spellings.filter_map(|it| error.matches(it).next()).next().and_then(|it| error.part(it)));
    }
    Symptom {
        state: trail.state.clone(),
        site: cause.scope().map(|scope| match scope {
            FaultScope::Machine => FaultSite::Machine,
            FaultScope::Remote => FaultSite::Remote,
            FaultScope::Path | FaultScope::Named => FaultSite::Thing,
        }),
        error,
        subjects,
        fault,
        minion: facts[&trail.minion].clone(),
        span: trail.span.clone(),
        has_passed: false,
        keys: trail.keys.clone(),
        passing: trail.passing.iter().map(|(minion, began)| (facts[minion].clone(), *began)).collect(),
    }
}
