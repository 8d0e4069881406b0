//! The causes and plans of a run, kept current as minions come and go.
//!
//! Everything here is counted and sorted, so that the order in which returns arrive leaves no trace.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::Fault;
use super::general::without_particulars;
use super::wording::Wording;
use crate::salt::MinionId;

/// A sorted set that remembers how often each member was added.
#[derive(Debug, PartialEq, Eq)]
pub struct Tally<T: ?Sized = str>(BTreeMap<Arc<T>, usize>);

impl<T: ?Sized> Default for Tally<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: ?Sized> Clone for Tally<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: ?Sized + Ord> Tally<T> {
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
    pub states: Tally,
    /// The ids of the states that could not run because of those.
    pub blocked: Tally,
    /// Blocked states, summed over all minions.
    pub blocked_count: usize,
    /// First-hand failures, summed over all minions.
    pub repeats: usize,
    /// The `salt://` file that the master did not serve, if that is the fault.
    pub missing_source: Option<String>,
    wordings: Tally<Wording>,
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

/// Minions with the same changes and failures, or with the same answer.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub key: u64,
    pub minions: BTreeSet<MinionId>,
}

#[derive(Default)]
pub(in crate::engine) struct Groups {
    causes: HashMap<u64, Cause>,
    plans: HashMap<u64, Plan>,
    /// Their keys, largest first. Every frame asks for them, and there may be 10,000.
    cause_order: OnceLock<Vec<u64>>,
    plan_order: OnceLock<Vec<u64>>,
}

fn keys_by<'a, T, R: Ord>(groups: &'a HashMap<u64, T>, rank: impl Fn(&'a T) -> R) -> Vec<u64> {
    let mut ranked: Vec<(R, u64)> = groups.iter().map(|(key, group)| (rank(group), *key)).collect();
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, key)| key).collect()
}

impl Groups {
    pub fn add(&mut self, minion: &MinionId, faults: &mut [Fault], plan: u64) {
        self.forget_order();
        self.plans.entry(plan).or_insert_with(|| Plan { key: plan, ..Plan::default() }).minions.insert(minion.clone());
        for fault in faults {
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

    pub fn remove(&mut self, minion: &str, faults: &[Fault], plan: u64) {
        self.forget_order();
        if self.plans.get_mut(&plan).is_some_and(|plan| plan.minions.remove(minion) && plan.minions.is_empty()) {
            self.plans.remove(&plan);
        }
        for fault in faults {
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

    pub fn plans(&self) -> Vec<&Plan> {
        let sorted = || keys_by(&self.plans, |plan| (Reverse(plan.minions.len()), plan.minions.first()));
        self.plan_order.get_or_init(sorted).iter().filter_map(|key| self.plans.get(key)).collect()
    }

    fn cause_order(&self) -> &[u64] {
        let size = |cause: &Cause| Reverse((cause.minions.len(), cause.repeats + cause.blocked_count));
        self.cause_order.get_or_init(|| keys_by(&self.causes, |cause| (size(cause), &cause.summary)))
    }

    fn forget_order(&mut self) {
        (self.cause_order, self.plan_order) = Default::default();
    }

    /// An estimate: a B-tree does not say what it holds.
    pub fn heap_bytes(&self) -> usize {
        const PER_MEMBER: usize = 40;
        let of_cause = |cause: &Cause| {
            (cause.minions.len() + cause.states.len() + cause.blocked.len()) * PER_MEMBER
                + cause.wordings.iter().map(Wording::heap_bytes).sum::<usize>()
        };
        self.causes.capacity() * size_of::<Cause>()
            + self.causes.values().map(of_cause).sum::<usize>()
            + self.plans.values().map(|plan| size_of::<Plan>() + plan.minions.len() * PER_MEMBER).sum::<usize>()
    }
}
