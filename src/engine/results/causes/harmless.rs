//! The lines that a command prints where it passes. Such a line is not why the same state fails elsewhere.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::faults::Fault;
use super::line_mark::line_mark;
use crate::engine::results::normalize::without_distinct_id;
use crate::engine::results::rows::State;
use crate::salt::MinionId;
use crate::salt::text::clean;

/// Of each stream of a passing command, this many lines are read from its start and from its end.
const LINES_READ: usize = 20;

/// The marks of the lines that the commands among a minion's passing states printed.
pub(in crate::engine) fn passing_lines<'a>(minion: &str, states: impl Iterator<Item = State<'a>>) -> Vec<u64> {
    let mut marks = Vec::new();
    for state in states.filter(|state| state.function.starts_with("cmd.")) {
        for stream in state.changes.pick(["stdout", "stderr"]) {
            let text = stream.as_str().unwrap_or_default();
            let mut lines = text.lines();
            let mark = |line: &str| line_mark(state.id, &without_distinct_id(&clean(line), minion));
            marks.extend(lines.by_ref().take(LINES_READ).map(mark));
            marks.extend(lines.rev().take(LINES_READ).map(mark));
        }
    }
    marks
}

#[derive(Default)]
pub(super) struct HarmlessLines {
    /// How often each line was printed by a state that passed.
    printed: HashMap<u64, u32>,
    /// The minions whose failure has a line as its reason, and another reason to fall back on.
    relied_on: HashMap<u64, BTreeSet<MinionId>>,
}

impl HarmlessLines {
    /// Gives the minions whose faults must be judged again.
    pub fn add_passing(&mut self, marks: &[u64]) -> BTreeSet<MinionId> {
        let mut affected = BTreeSet::new();
        for mark in marks {
            let count = self.printed.entry(*mark).or_default();
            *count += 1;
            if *count == 1 {
                affected.extend(self.relied_on.get(mark).into_iter().flatten().cloned());
            }
        }
        affected
    }

    /// Gives the minions whose faults must be judged again.
    pub fn remove_passing(&mut self, marks: &[u64]) -> BTreeSet<MinionId> {
        let mut affected = BTreeSet::new();
        for mark in marks {
            let Some(count) = self.printed.get_mut(mark) else { continue };
            *count -= 1;
            if *count == 0 {
                self.printed.remove(mark);
                affected.extend(self.relied_on.get(mark).into_iter().flatten().cloned());
            }
        }
        affected
    }

    /// The minion's faults, each with its best reason that is no harmless line.
    pub fn add_failing(&mut self, minion: &MinionId, faults: &Arc<[Fault]>) -> Arc<[Fault]> {
        let mut judged = Arc::clone(faults);
        for (at, fault) in faults.iter().enumerate() {
            let mut is_harmless = true;
            for (mark, next) in fault.diagnosis.alternatives() {
                self.relied_on.entry(mark).or_default().insert(minion.clone());
                is_harmless &= self.printed.contains_key(&mark);
                if is_harmless {
                    Arc::make_mut(&mut judged)[at].diagnosis = Arc::clone(next);
                }
            }
        }
        judged
    }

    pub fn remove_failing(&mut self, minion: &str, faults: &[Fault]) {
        for (mark, _) in faults.iter().flat_map(|fault| fault.diagnosis.alternatives()) {
            if let Some(minions) = self.relied_on.get_mut(&mark) {
                minions.remove(minion);
                if minions.is_empty() {
                    self.relied_on.remove(&mark);
                }
            }
        }
    }

    pub fn heap_bytes(&self) -> usize {
        const PER_MEMBER: usize = 40;
        let members: usize = self.relied_on.values().map(BTreeSet::len).sum();
        self.printed.capacity() * size_of::<(u64, u32)>() + members * PER_MEMBER
    }
}
