//! One cause, kept current as faults join and leave it.
//!
//! Everything here is counted and sorted, so that the order in which returns arrive leaves no trace.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::diagnosis::Wording;
use super::faults::{FailedState, Fault};
use super::template::Location;
use crate::engine::results::normalize::without_particulars;
use crate::salt::{MinionId, fault};

/// A sorted set that remembers how often each member was added.
#[derive(Debug, PartialEq, Eq)]
pub struct CountedSet<T: ?Sized = str>(BTreeMap<Arc<T>, usize>);

impl<T: ?Sized> Default for CountedSet<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: ?Sized> Clone for CountedSet<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: ?Sized + Ord> CountedSet<T> {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator {
        self.0.keys().map(|member| &**member)
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, member: &T) -> bool {
        self.0.contains_key(member)
    }

    /// Each member, with how often it was added.
    pub fn counted(&self) -> impl ExactSizeIterator<Item = (&T, usize)> {
        self.0.iter().map(|(member, count)| (&**member, *count))
    }

    /// Tells whether it was new.
    fn add(&mut self, member: &Arc<T>) -> bool {
        let count = self.0.entry(Arc::clone(member)).or_default();
        *count += 1;
        *count == 1
    }

    fn remove(&mut self, member: &T) {
        match self.0.get_mut(member) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.0.remove(member)),
        }
    }
}

/// One thing to fix, wherever it showed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cause {
    /// The same for this fault in any run, on any machine.
    pub key: u64,
    /// One line, with `<id>`, `<pid>` and the like where minions differ. Free of control codes, as `detail` is.
    pub summary: String,
    /// One minion's account: a folded traceback, a template's marked context, a command's output.
    pub detail: Vec<String>,
    /// The file with the fault, where the failure names it.
    pub location: Option<Location>,
    pub minions: BTreeSet<MinionId>,
    /// The ids of the states that failed first-hand.
    pub states: CountedSet,
    /// The same states with their functions and names, and how often each failed.
    pub affected: CountedSet<FailedState>,
    /// The ids of the states that could not run because of those.
    pub blocked: CountedSet,
    /// Blocked states, summed over all minions.
    pub blocked_count: usize,
    /// First-hand failures, summed over all minions.
    pub repeats: usize,
    /// The `salt://` file that the master did not serve, if that is the fault.
    pub missing_source: Option<String>,
    /// Salt's own account of it, with `<id>` for the minion's id.
    pub fault: Arc<fault::Fault>,
    /// The job passed on these minions, and the health check after it did not.
    pub is_health_check: bool,
    wordings: CountedSet<Wording>,
    /// How many faults a minion has here beyond its first.
    further_faults: BTreeMap<MinionId, usize>,
}

impl Cause {
    pub(super) fn new(key: u64) -> Self {
        Self { key, ..Self::default() }
    }

    pub(super) fn add(&mut self, minion: &MinionId, fault: &Fault, wording: &Arc<Wording>) {
        if !fault.relayed {
            self.repeats += 1;
            if !self.minions.insert(minion.clone()) {
                *self.further_faults.entry(minion.clone()).or_default() += 1;
            }
        }
        if let Some(state) = &fault.state {
            self.states.add(&state.id);
            self.affected.add(state);
        }
        for state in &fault.blocked {
            self.blocked.add(state);
        }
        self.blocked_count += fault.blocked.len();
        if self.wordings.add(wording) && self.is_outermost(wording) {
            self.reword();
        }
    }

    pub(super) fn remove(&mut self, minion: &str, fault: &Fault, wording: &Wording) {
        if !fault.relayed {
            self.repeats -= 1;
            match self.further_faults.get_mut(minion) {
                Some(1) => drop(self.further_faults.remove(minion)),
                Some(further) => *further -= 1,
                None => drop(self.minions.remove(minion)),
            }
        }
        if let Some(state) = &fault.state {
            self.states.remove(&state.id);
            self.affected.remove(state);
        }
        for state in &fault.blocked {
            self.blocked.remove(state);
        }
        self.blocked_count -= fault.blocked.len();
        let was_outermost = self.is_outermost(wording);
        self.wordings.remove(wording);
        if was_outermost && !self.wordings.contains(wording) {
            self.reword();
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.wordings.is_empty()
    }

    /// Only the first and last wording are read: if those agree, so do all between them.
    fn is_outermost(&self, wording: &Wording) -> bool {
        [self.wordings.iter().next(), self.wordings.iter().next_back()].contains(&Some(wording))
    }

    fn reword(&mut self) {
        let (Some(first), Some(last)) = (self.wordings.iter().next(), self.wordings.iter().next_back()) else { return };
        let ending = if first.ending == last.ending { first.ending.as_str() } else { "" };
        let general = without_particulars(&first.summary);
        self.summary = match &first.gist {
            // An address that is the same on every minion is part of the fault, and worth reading.
            _ if first.summary == last.summary => format!("{}{ending}", first.summary),
            Some(gist) if general != without_particulars(&last.summary) => gist.clone(),
            _ => format!("{general}{ending}"),
        };
        self.detail = first.detail.to_vec();
        self.location = first.location.clone().or_else(|| last.location.clone());
        self.missing_source.clone_from(&first.missing_source);
        self.fault = Arc::clone(&first.fault);
        if first.fault.rendered_line != last.fault.rendered_line {
            // The rendered text differs by minion, so neither number holds for all of them.
            Arc::make_mut(&mut self.fault).rendered_line = None;
        }
        self.is_health_check = first.is_health_check;
    }

    /// An estimate: a B-tree does not say what it holds.
    pub(super) fn heap_bytes(&self) -> usize {
        const PER_MEMBER: usize = 40;
        let members = self.minions.len() + self.further_faults.len() + 2 * self.affected.len() + self.blocked.len();
        members * PER_MEMBER + self.wordings.iter().map(Wording::heap_bytes).sum::<usize>()
    }
}
