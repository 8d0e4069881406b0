//! Tells whether two minions did, or would do, the same.
//!
//! An operator reads one minion's diff and applies it to the whole group, so when in doubt two minions stay apart.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::HashMap;

use super::causes::Fault;
use super::normalize::{fingerprint, without_id, without_passing};
use super::rows::State;
use super::verdict::{Outcome, Status};
use crate::salt::{MinionId, Value};

/// Minions with the same changes and failures, or with the same answer.
#[derive(Debug, PartialEq, Eq)]
pub struct Group {
    pub key: u64,
    /// That of each of its returns.
    pub status: Status,
    pub minions: BTreeSet<MinionId>,
}

/// A group's size, first minion, status and key.
type GroupRank = (Reverse<usize>, MinionId, Status, u64);

impl Group {
    fn rank(&self) -> Option<GroupRank> {
        Some((Reverse(self.minions.len()), self.minions.first()?.clone(), self.status, self.key))
    }
}

/// The groups of a run, kept in order as minions come and go.
#[derive(Default)]
pub(super) struct Groups {
    groups: HashMap<u64, Group>,
    group_order: BTreeSet<GroupRank>,
    returned: HashMap<Status, usize>,
}

impl Groups {
    pub fn add(&mut self, minion: &MinionId, key: u64, status: Status) {
        self.groups.entry(key).or_insert_with(|| Group { key, status, minions: BTreeSet::new() });
        self.change_group(key, |minions| minions.insert(minion.clone()));
    }

    pub fn remove(&mut self, minion: &str, key: u64) {
        self.change_group(key, |minions| minions.remove(minion));
    }

    pub fn group(&self, key: u64) -> Option<&Group> {
        self.groups.get(&key)
    }

    pub fn groups(&self) -> impl ExactSizeIterator<Item = &Group> {
        self.group_order.iter().map(|(.., key)| &self.groups[key])
    }

    pub fn groups_with(&self, wanted: Status) -> impl Iterator<Item = &Group> {
        self.group_order.iter().filter(move |(.., status, _)| *status == wanted).map(|(.., key)| &self.groups[key])
    }

    pub fn returned(&self, wanted: Status) -> usize {
        self.returned.get(&wanted).copied().unwrap_or(0)
    }

    pub fn group_position(&self, group: &Group) -> usize {
        group.rank().map_or(0, |rank| self.group_order.range(..rank).count())
    }

    fn change_group(&mut self, key: u64, change: impl FnOnce(&mut BTreeSet<MinionId>) -> bool) {
        let Some(group) = self.groups.get_mut(&key) else { return };
        if let Some(rank) = group.rank() {
            self.group_order.remove(&rank);
        }
        let returned = self.returned.entry(group.status).or_default();
        *returned -= group.minions.len();
        change(&mut group.minions);
        *returned += group.minions.len();
        match group.rank() {
            Some(rank) => drop(self.group_order.insert(rank)),
            None => drop(self.groups.remove(&key)),
        }
    }

    /// An estimate: a B-tree does not say what it holds.
    pub fn heap_bytes(&self) -> usize {
        const PER_MEMBER: usize = 40;
        self.groups.values().map(|group| size_of::<Group>() + (1 + group.minions.len()) * PER_MEMBER).sum()
    }
}

/// `states` are those that changed or failed.
pub(in crate::engine) fn group_key<'a>(
    minion: &str,
    status: Status,
    states: impl Iterator<Item = State<'a>>,
    answer: Option<Value>,
    faults: &[Fault],
) -> u64 {
    let states = unordered(states.map(|state| effect_key(minion, &state)));
    let causes = unordered(faults.iter().map(|fault| fault.key()));
    let answer = if faults.is_empty() { answer.map(of_answer) } else { None };
    fingerprint((status, states, causes, answer))
}

fn unordered(keys: impl Iterator<Item = u64>) -> u64 {
    keys.fold(0, u64::wrapping_add)
}

fn of_answer(value: Value) -> u64 {
    if value.is_map() {
        unordered(value.entries().map(|(key, inner)| fingerprint((key.text(), of_answer(inner)))))
    } else {
        fingerprint(value.bytes())
    }
}

/// Equal for two states that did, or would do, the same.
pub fn effect_key(minion: &str, state: &State) -> u64 {
    let is_command = state.changes.find("retcode").is_some();
    let effect = match state.outcome {
        // The cause already stands for a failed command's output.
        Outcome::Failed if is_command => 0,
        // Some previews say what they would do only in their comment.
        Outcome::Changed if !state.changes.is_truthy() => fingerprint(without_id(&state.comment.get(), minion)),
        _ if is_command => unordered(state.changes.entries().map(|(key, value)| of_command(minion, key, value))),
        _ => of_changes(minion, state.changes),
    };
    fingerprint((
        without_id(state.id, minion),
        without_id(&state.name.get(), minion),
        state.function,
        state.outcome,
        effect,
    ))
}

fn of_command(minion: &str, key: Value, value: Value) -> u64 {
    match (key.raw_text(), value.as_str()) {
        (Some(b"pid"), _) => 0,
        (Some(stream @ (b"stdout" | b"stderr")), Some(output)) => {
            fingerprint((stream, without_passing(&without_id(&output, minion))))
        }
        _ => fingerprint((key.text(), of_changes(minion, value))),
    }
}

fn of_changes(minion: &str, value: Value) -> u64 {
    if value.is_map() {
        // A nested run carries its own timings.
        let is_result = value.find("__run_num__").is_some();
        let is_timing = |key: Value| is_result && matches!(key.raw_text(), Some(b"start_time" | b"duration"));
        let entries = value.entries().filter(|(key, _)| !is_timing(*key));
        unordered(entries.map(|(key, inner)| fingerprint((of_changes(minion, key), of_changes(minion, inner)))))
    } else if value.is_list() {
        value.items().fold(1, |before, item| fingerprint((before, of_changes(minion, item))))
    } else {
        fingerprint(without_id(&value.text(), minion))
    }
}
