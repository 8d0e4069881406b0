//! The causes of a run, kept current as minions come and go.
//!
//! Everything here is counted and sorted, so that the order in which returns arrive leaves no trace.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::faults::Fault;
use super::wording::Wording;
use crate::engine::results::normalize::without_particulars;
use crate::salt::MinionId;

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

    /// Points `member` at the copy that is already held, if there is one. Tells whether it was new.
    fn add(&mut self, member: &mut Arc<T>) -> bool {
        let entry = self.0.entry(Arc::clone(member));
        *member = Arc::clone(entry.key());
        let count = entry.or_default();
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

/// One thing that went wrong, wherever it did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cause {
    /// The same for this fault in any run.
    pub key: u64,
    /// One line, with `<id>`, `<pid>` and the like where minions differ. Free of control codes, as `detail` is.
    pub summary: String,
    /// One minion's account: a folded traceback, a template's marked context, a command's output.
    pub detail: Vec<String>,
    pub minions: BTreeSet<MinionId>,
    /// The ids of the states that failed first-hand.
    pub states: CountedSet,
    /// The ids of the states that could not run because of those.
    pub blocked: CountedSet,
    /// Blocked states, summed over all minions.
    pub blocked_count: usize,
    /// First-hand failures, summed over all minions.
    pub repeats: usize,
    /// The `salt://` file that the master did not serve, if that is the fault.
    pub missing_source: Option<String>,
    wordings: CountedSet<Wording>,
}

impl Cause {
    fn reword(&mut self) {
        let (Some(first), Some(last)) = (self.wordings.iter().next(), self.wordings.iter().next_back()) else { return };
        // An address that is the same on every minion is part of the fault, and worth reading.
        let alike = first.summary == last.summary;
        self.summary = if alike { first.summary.clone() } else { without_particulars(&first.summary).into_owned() };
        self.detail.clone_from(&first.detail);
        self.missing_source.clone_from(&first.missing_source);
    }
}

#[derive(Default)]
pub(in crate::engine) struct Causes {
    causes: HashMap<u64, Cause>,
    /// Largest first. Every frame asks for these, and there may be 10,000.
    cause_order: OnceLock<Vec<u64>>,
}

impl Causes {
    pub fn add(&mut self, minion: &MinionId, faults: &mut [Fault]) {
        for fault in faults {
            self.cause_order.take();
            let cause = self.causes.entry(fault.key).or_insert_with(|| Cause { key: fault.key, ..Cause::default() });
            if !fault.relayed {
                cause.minions.insert(minion.clone());
                cause.repeats += 1;
            }
            if let Some(state) = &mut fault.state {
                cause.states.add(state);
            }
            for state in &mut fault.blocked {
                cause.blocked.add(state);
            }
            cause.blocked_count += fault.blocked.len();
            if cause.wordings.add(&mut fault.wording) {
                cause.reword();
            }
        }
    }

    pub fn remove(&mut self, minion: &str, faults: &[Fault]) {
        for fault in faults {
            self.cause_order.take();
            let Some(cause) = self.causes.get_mut(&fault.key) else { continue };
            cause.minions.remove(minion);
            cause.repeats -= usize::from(!fault.relayed);
            fault.state.iter().for_each(|state| cause.states.remove(state));
            fault.blocked.iter().for_each(|state| cause.blocked.remove(state));
            cause.blocked_count -= fault.blocked.len();
            cause.wordings.remove(&fault.wording);
            cause.reword();
            if cause.wordings.is_empty() {
                self.causes.remove(&fault.key);
            }
        }
    }

    pub fn cause(&self, key: u64) -> Option<&Cause> {
        self.causes.get(&key)
    }

    pub fn cause_count(&self) -> usize {
        self.causes.len()
    }

    pub fn causes(&self) -> Vec<&Cause> {
        self.cause_order().iter().filter_map(|key| self.causes.get(key)).collect()
    }

    pub fn largest_cause(&self) -> Option<u64> {
        self.cause_order().first().copied()
    }

    fn cause_order(&self) -> &[u64] {
        self.cause_order.get_or_init(|| {
            let size = |cause: &Cause| Reverse((cause.minions.len(), cause.repeats + cause.blocked_count));
            let mut ranked: Vec<_> =
                self.causes.values().map(|cause| (size(cause), &cause.summary, cause.key)).collect();
            ranked.sort_unstable();
            ranked.into_iter().map(|(.., key)| key).collect()
        })
    }

    /// An estimate: a B-tree does not say what it holds.
    pub fn heap_bytes(&self) -> usize {
        const PER_MEMBER: usize = 40;
        let of_cause = |cause: &Cause| {
            (cause.minions.len() + cause.states.len() + cause.blocked.len()) * PER_MEMBER
                + cause.wordings.iter().map(Wording::heap_bytes).sum::<usize>()
        };
        self.causes.capacity() * size_of::<Cause>() + self.causes.values().map(of_cause).sum::<usize>()
    }
}
