//! The causes and plans of a run, kept current as minions come and go.
//!
//! Everything here is counted and sorted, so that the order in which returns arrive leaves no trace.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::Fault;
use super::normalize::without_particulars;
use super::wording::Wording;
use crate::engine::results::Status;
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
#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    pub key: u64,
    /// That of each of its returns.
    pub status: Status,
    pub minions: BTreeSet<MinionId>,
}

/// A plan's size, first minion, status and key.
type PlanRank = (Reverse<usize>, MinionId, Status, u64);

impl Plan {
    fn rank(&self) -> Option<PlanRank> {
        Some((Reverse(self.minions.len()), self.minions.first()?.clone(), self.status, self.key))
    }
}

#[derive(Default)]
pub(in crate::engine) struct Groups {
    causes: HashMap<u64, Cause>,
    plans: HashMap<u64, Plan>,
    /// Largest first. Every frame asks for these, and there may be 10,000.
    cause_order: OnceLock<Vec<u64>>,
    plan_order: BTreeSet<PlanRank>,
    returned: HashMap<Status, usize>,
}

impl Groups {
    pub fn add(&mut self, minion: &MinionId, faults: &mut [Fault], plan: u64, status: Status) {
        self.plans.entry(plan).or_insert_with(|| Plan { key: plan, status, minions: BTreeSet::new() });
        self.change_plan(plan, |minions| minions.insert(minion.clone()));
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

    pub fn remove(&mut self, minion: &str, faults: &[Fault], plan: u64) {
        self.change_plan(plan, |minions| minions.remove(minion));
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

    pub fn plan(&self, key: u64) -> Option<&Plan> {
        self.plans.get(&key)
    }

    pub fn plans(&self) -> impl ExactSizeIterator<Item = &Plan> {
        self.plan_order.iter().map(|(.., key)| &self.plans[key])
    }

    pub fn plans_with(&self, wanted: Status) -> impl Iterator<Item = &Plan> {
        self.plan_order.iter().filter(move |(.., status, _)| *status == wanted).map(|(.., key)| &self.plans[key])
    }

    pub fn returned(&self, wanted: Status) -> usize {
        self.returned.get(&wanted).copied().unwrap_or(0)
    }

    pub fn plan_position(&self, plan: &Plan) -> usize {
        plan.rank().map_or(0, |rank| self.plan_order.range(..rank).count())
    }

    fn change_plan(&mut self, key: u64, change: impl FnOnce(&mut BTreeSet<MinionId>) -> bool) {
        let Some(plan) = self.plans.get_mut(&key) else { return };
        if let Some(rank) = plan.rank() {
            self.plan_order.remove(&rank);
        }
        let returned = self.returned.entry(plan.status).or_default();
        *returned -= plan.minions.len();
        change(&mut plan.minions);
        *returned += plan.minions.len();
        match plan.rank() {
            Some(rank) => drop(self.plan_order.insert(rank)),
            None => drop(self.plans.remove(&key)),
        }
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
        self.causes.capacity() * size_of::<Cause>()
            + self.causes.values().map(of_cause).sum::<usize>()
            + self.plans.values().map(|plan| size_of::<Plan>() + (1 + plan.minions.len()) * PER_MEMBER).sum::<usize>()
    }
}
