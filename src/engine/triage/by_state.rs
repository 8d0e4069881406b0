//! Summarises each state of a run across all its minions.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::engine::results::{Outcome, Results, State, without_id};
use crate::salt::MinionId;

#[derive(Debug, Clone, Default)]
pub struct StateSummary {
    /// With `<id>` for a minion's own id, as in `name`.
    pub id: String,
    pub name: String,
    pub function: String,
    pub median_ms: Option<f32>,
    pub worst_ms: Option<f32>,
    pub worst_minion: Option<MinionId>,
    counts: [u32; Outcome::ALL.len()],
    position: usize,
}

impl StateSummary {
    /// On how many minions it ended so.
    pub fn count(&self, outcome: Outcome) -> u32 {
        self.counts[outcome as usize]
    }

    pub fn worst_outcome(&self) -> Outcome {
        Outcome::ALL.into_iter().find(|&outcome| self.count(outcome) > 0).unwrap_or(Outcome::Unchanged)
    }

    /// This state among a minion's, with its position there. Minions tend to run the same list.
    pub fn on<'a>(&self, results: &'a Results, minion: &str) -> Option<(usize, State<'a>)> {
        let is_it = |(_, state): &(usize, State)| self.matches(minion, state);
        let usual = results.states(minion).nth(self.position).map(|state| (self.position, state));
        usual.filter(is_it).or_else(|| results.states(minion).enumerate().find(is_it))
    }

    fn matches(&self, minion: &str, state: &State) -> bool {
        (state.function.is_empty() || state.function == self.function)
            && without_id(state.id, minion) == self.id
            && without_id(&state.name.get(), minion) == self.name
    }
}

/// In the order they ran.
pub fn by_state(results: &Results) -> Vec<StateSummary> {
    let mut minions: Vec<&MinionId> = results.minions().collect();
    // Progress events name no function, so they come last and join the states that returns have named.
    minions.sort_by_cached_key(|&minion| (results.reply(minion).and_then(|reply| reply.status).is_none(), minion));
    let mut states: Vec<(StateSummary, Vec<f32>)> = Vec::new();
    let mut by_words: HashMap<(Cow<str>, String), Vec<usize>> = HashMap::default();
    let mut by_numbers = HashMap::default();
    for minion in minions {
        for (position, &row) in results.rows(minion).iter().enumerate() {
            let slot = by_numbers.get(&(row.declaration, row.name)).copied().unwrap_or_else(|| {
                let state = results.shared.state(minion, row);
                let id = without_id(state.id, minion);
                let own_name = state.name.get();
                let name = without_id(&own_name, minion).into_owned();
                let is_shared = id == state.id && name == own_name && state.name.is_as_stored();
                let slots = by_words.entry((id.clone(), name.clone())).or_default();
                let fits = |&slot: &usize| state.function.is_empty() || states[slot].0.function == state.function;
                let slot = slots.iter().copied().find(fits).unwrap_or_else(|| {
                    let id = id.into();
                    let function = state.function.into();
                    states.push((StateSummary { id, name, function, ..StateSummary::default() }, Vec::new()));
                    slots.push(states.len() - 1);
                    states.len() - 1
                });
                if is_shared {
                    by_numbers.insert((row.declaration, row.name), slot);
                }
                slot
            });
            let (summary, durations) = &mut states[slot];
            summary.counts[row.outcome() as usize] += 1;
            summary.position = summary.position.max(position);
            durations.extend(row.duration_ms());
            if row.duration_ms() > summary.worst_ms {
                summary.worst_ms = row.duration_ms();
                summary.worst_minion = Some(minion.clone());
            }
        }
    }
    states.sort_by_key(|(summary, _)| summary.position);
    states.into_iter().map(|(summary, durations)| StateSummary { median_ms: median(durations), ..summary }).collect()
}

fn median(mut durations: Vec<f32>) -> Option<f32> {
    let middle = durations.len().checked_sub(1)? / 2;
    Some(*durations.select_nth_unstable_by(middle, f32::total_cmp).1)
}
