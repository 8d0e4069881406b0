//! What we keep of a state run after the job cache forgets it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::set::MinionSet;
use crate::engine::Snapshot;
use crate::engine::results::rows::{Shared, StateRow};
use crate::engine::results::{ID_SCHEME, Outcome, Status};
use crate::salt::secrets::Masker;
use crate::salt::{Jid, MinionId};

/// Stands in for a state, so that a render error is compared like any other failure.
pub const WHOLE_RUN: &str = "(whole run)";

/// State ids that hold a minion's own name multiply by the fleet. Past this many, only failures are followed.
const STATES_FOLLOWED: usize = 20_000;
const STATE_BYTES_KEPT: usize = 1 << 20;
/// Pairs of a cause and a state in which it showed.
const CAUSE_STATES_KEPT: usize = 500;
const LONGEST_NAME: usize = 200;

/// It holds no comment, diff or argument, and so no secret.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub jid: Jid,
    pub time: Timestamp,
    pub title: String,
    pub preview: bool,
    /// By id. A [`MinionSet`] holds positions in this list.
    pub minions: Vec<MinionSummary>,
    /// Where not all fit, those that failed, changed or took longest.
    pub states: Vec<StoredState>,
    /// None in a summary from before causes were kept, and in one with too many. Then only states are compared.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub causes: Option<StoredCauses>,
}

/// The causes of known kinds. Any other's id may depend on which minions failed together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredCauses {
    /// Ids can be compared only within one scheme.
    pub scheme: u32,
    pub known: Vec<StoredCause>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredCause {
    pub id: u64,
    pub states: BTreeSet<String>,
    pub minions: MinionSet,
}

impl StoredCauses {
    fn of(run: &Snapshot, name: impl Fn(&str) -> String) -> Option<Self> {
        let mut found: BTreeMap<u64, (HashSet<&str>, MinionSet)> = BTreeMap::new();
        let mut sites = 0;
        for (position, (minion, _)) in run.statuses().enumerate() {
            for (state, id) in run.results.lasting_ids(minion) {
                let (states, minions) = found.entry(id).or_default();
                sites += usize::from(states.insert(state.unwrap_or(WHOLE_RUN)));
                minions.insert(position);
                if sites > CAUSE_STATES_KEPT {
                    return None;
                }
            }
        }
        let stored = |(id, (states, minions)): (u64, (HashSet<&str>, MinionSet))| {
            let states =
                states.into_iter().map(|state| if state == WHOLE_RUN { state.to_owned() } else { name(state) });
            StoredCause { id, states: states.collect(), minions }
        };
        Some(Self { scheme: ID_SCHEME, known: found.into_iter().map(stored).collect() })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct MinionSummary {
    pub id: MinionId,
    pub status: Status,
    pub succeeded: u32,
    pub failed: u32,
    pub changed: u32,
}

/// All that ran under one state id. A minion on which a requisite blocked it is in none of the sets.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredState {
    pub id: String,
    pub passing: MinionSet,
    pub failing: MinionSet,
    pub changing: MinionSet,
    pub median_ms: Option<f32>,
}

impl Summary {
    /// `None` unless it is a state run with a job id and at least one return.
    pub fn of(run: &Snapshot, masker: &Masker) -> Option<Self> {
        let call = run.call.as_ref().filter(|call| call.runs_states())?;
        let jid = run.jid.clone()?;
        let time = run.started.or_else(|| jid.time())?;
        let masker = masker.for_call(call);
        let name = |text: &str| masker.text(text).chars().take(LONGEST_NAME).collect();
        let mut minions = Vec::new();
        let mut observations = StatesSeen::default();
        for (position, (id, status)) in run.statuses().enumerate() {
            let reply = run.results.reply(id).filter(|reply| reply.status.is_some());
            let counts = reply.map(|reply| reply.counts).unwrap_or_default();
            let (succeeded, failed, changed) = (counts.succeeded, counts.failed, counts.changed);
            minions.push(MinionSummary { id: id.clone(), status, succeeded, failed, changed });
            if succeeded + failed > 0 || status.is_good() {
                observations.add_whole_run(position, Outcome::Unchanged);
                run.results.rows(id).iter().for_each(|&row| observations.add_row(&run.results.shared, position, row));
            } else if status == Status::Failed {
                observations.add_whole_run(position, Outcome::Failed);
            }
        }
        let states = observations.most_telling(name);
        let causes = StoredCauses::of(run, name);
        // The title is compared from run to run, so only one that holds free text is blanked.
        let title = if call.title().contains(' ') { name(&call.title()) } else { call.title() };
        (!states.is_empty()).then(|| Self { jid, time, title, preview: call.is_preview(), minions, states, causes })
    }

    pub fn minion(&self, id: &str) -> Option<&MinionSummary> {
        self.minions.get(self.minions.binary_search_by(|minion| (*minion.id).cmp(id)).ok()?)
    }
}

#[derive(Default)]
struct StatesSeen<'a> {
    lists: Vec<(&'a str, Vec<StateOnMinion>)>,
    by_id: HashMap<&'a str, usize>,
    /// Spares hashing the id of each of two million rows.
    by_declaration: Vec<Option<usize>>,
}

#[derive(Clone, Copy)]
struct StateOnMinion {
    /// The minion's position, then two bits for its worst outcome.
    packed: u32,
    /// NaN where Salt gave none.
    duration_ms: f32,
}

impl StateOnMinion {
    fn new(minion: usize, worst: Outcome, duration_ms: Option<f32>) -> Self {
        Self { packed: (minion as u32) << 2 | worst as u32, duration_ms: duration_ms.unwrap_or(f32::NAN) }
    }

    fn minion(self) -> usize {
        self.packed as usize >> 2
    }

    fn worst(self) -> Outcome {
        Outcome::ALL[self.packed as usize & 0b11]
    }

    fn duration_ms(self) -> Option<f32> {
        Some(self.duration_ms).filter(|duration| duration.is_finite())
    }
}

impl<'a> StatesSeen<'a> {
    fn add_whole_run(&mut self, minion: usize, outcome: Outcome) {
        if let Some(list) = self.list_for(WHOLE_RUN, outcome) {
            self.add(list, StateOnMinion::new(minion, outcome, None));
        }
    }

    fn add_row(&mut self, shared: &'a Shared, minion: usize, row: StateRow) {
        let declaration = row.declaration as usize;
        if declaration >= self.by_declaration.len() {
            self.by_declaration.resize(declaration + 1, None);
        }
        if self.by_declaration[declaration].is_none() {
            self.by_declaration[declaration] =
                self.list_for(shared.texts.get(shared.declaration(row).id), row.outcome());
        }
        if let Some(list) = self.by_declaration[declaration] {
            self.add(list, StateOnMinion::new(minion, row.outcome(), row.duration_ms()));
        }
    }

    fn list_for(&mut self, id: &'a str, outcome: Outcome) -> Option<usize> {
        if self.lists.len() >= STATES_FOLLOWED && outcome != Outcome::Failed {
            return self.by_id.get(id).copied();
        }
        Some(*self.by_id.entry(id).or_insert_with(|| {
            self.lists.push((id, Vec::new()));
            self.lists.len() - 1
        }))
    }

    #[inline]
    fn add(&mut self, list: usize, new: StateOnMinion) {
        let seen = &mut self.lists[list].1;
        match seen.last_mut().filter(|last| last.minion() == new.minion()) {
            Some(last) => {
                let total = last.duration_ms().into_iter().chain(new.duration_ms()).reduce(|a, b| a + b);
                *last = StateOnMinion::new(new.minion(), last.worst().min(new.worst()), total);
            }
            None => seen.push(new),
        }
    }

    fn most_telling(self, name: impl Fn(&str) -> String) -> Vec<StoredState> {
        let rank = |(id, seen): (&'a str, Vec<StateOnMinion>)| {
            let worst = seen.iter().map(|observation| observation.worst()).min();
            ((id != WHOLE_RUN, worst), median_ms(&seen), id, seen)
        };
        let mut ranked: Vec<_> = self.lists.into_iter().map(rank).collect();
        ranked.sort_unstable_by(|a, b| {
            a.0.cmp(&b.0).then(b.1.unwrap_or(0.0).total_cmp(&a.1.unwrap_or(0.0))).then(a.2.cmp(b.2))
        });
        let summary = |(_, median_ms, id, seen): (_, _, &str, Vec<StateOnMinion>)| {
            let [mut passing, mut failing, mut changing]: [MinionSet; 3] = Default::default();
            for observation in seen {
                match observation.worst() {
                    Outcome::Failed => failing.insert(observation.minion()),
                    Outcome::Blocked => {}
                    Outcome::Changed => {
                        [&mut passing, &mut changing].into_iter().for_each(|set| set.insert(observation.minion()))
                    }
                    Outcome::Unchanged => passing.insert(observation.minion()),
                }
            }
            StoredState {
                id: if id == WHOLE_RUN { id.to_owned() } else { name(id) },
                passing,
                failing,
                changing,
                median_ms,
            }
        };
        let mut bytes = 0;
        let fits = |state: &StoredState| {
            bytes += size_of::<StoredState>() + state.id.len();
            bytes += state.passing.bytes() + state.failing.bytes() + state.changing.bytes();
            bytes <= STATE_BYTES_KEPT
        };
        ranked.into_iter().map(summary).take_while(fits).collect()
    }
}

/// Of the minions where it passed: how long a failure takes says nothing of how long the state does.
fn median_ms(seen: &[StateOnMinion]) -> Option<f32> {
    let passed = seen.iter().filter(|observation| !observation.worst().is_failure());
    // Durations are never negative, so their bits sort as they do, and sooner.
    let mut durations = Vec::with_capacity(seen.len());
    durations.extend(passed.filter_map(|observation| Some(observation.duration_ms()?.abs().to_bits())));
    let middle = durations.len() / 2;
    (!durations.is_empty()).then(|| f32::from_bits(*durations.select_nth_unstable(middle).1))
}
