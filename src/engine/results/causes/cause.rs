//! One cause, kept current as faults join and leave it.
//!
//! Everything here is counted and sorted, so that the order in which returns arrive leaves no trace.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::diagnosis::Wording;
use super::excerpts::MOST_EVIDENCE;
use super::faults::{FailedState, Fault};
use super::reason::Reason;
use super::template::Location;
use super::troubles::Scope;
use crate::engine::results::normalize::{without_particulars, without_passing};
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

    fn add_all(&mut self, other: &Self) {
        for (member, count) in &other.0 {
            *self.0.entry(Arc::clone(member)).or_default() += count;
        }
    }

    fn remove(&mut self, member: &T) {
        match self.0.get_mut(member) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(self.0.remove(member)),
        }
    }
}

/// What kind of thing a fault is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FaultScope {
    /// The minion itself, as with a full disk.
    Machine,
    /// Another machine.
    Remote,
    Path,
    /// Anything else with a name or a number, such as a user, a key or a port.
    Named,
}

/// Another cause that may have the same fix.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RelatedCause {
    pub key: u64,
    pub summary: String,
}

/// One thing to fix, wherever it showed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cause {
    /// The same for this fault in any run, on any machine.
    pub key: u64,
    /// One line, with `<id>`, `<pid>` and the like where minions differ. Free of control codes, as `detail` is.
    pub summary: String,
    /// Up to three more lines: how else the failures are worded, and what else they say.
    pub evidence: Vec<String>,
    pub related: Vec<RelatedCause>,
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
    /// Those of the wording that explains best.
    reason: Arc<Reason>,
    score: i32,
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

    /// Takes in a group of failures that have the same fix. The result is only to be read.
    pub(super) fn absorb(&mut self, other: &Self) {
        self.minions.extend(other.minions.iter().cloned());
        self.states.add_all(&other.states);
        self.affected.add_all(&other.affected);
        self.blocked.add_all(&other.blocked);
        self.blocked_count += other.blocked_count;
        self.repeats += other.repeats;
        if self.location.is_none() && other.location.is_some() {
            self.location.clone_from(&other.location);
            self.fault = Arc::clone(&other.fault);
        }
        // The operator can then see what was joined, and judge it.
        let general = without_particulars(&other.summary);
        if !self.evidence.iter().chain([&self.summary]).any(|line| without_particulars(line) == general) {
            self.evidence.insert(0, other.summary.clone());
            self.evidence.truncate(MOST_EVIDENCE);
        }
    }

    /// None for a fault of no known kind.
    pub fn scope(&self) -> Option<FaultScope> {
        Some(match self.reason.trouble.as_ref()?.scope {
            Scope::Machine => FaultScope::Machine,
            Scope::Host | Scope::Server | Scope::Resource => FaultScope::Remote,
            Scope::Path | Scope::Content => FaultScope::Path,
            Scope::Port | Scope::Named | Scope::Local => FaultScope::Named,
        })
    }

    /// The paths, servers or names that the fault is about.
    pub fn subjects(&self) -> impl Iterator<Item = &str> {
        self.reason.subject.split(", ").filter(|subject| !subject.is_empty())
    }

    pub(super) fn reason(&self) -> &Reason {
        &self.reason
    }

    pub(super) fn score(&self) -> i32 {
        self.score
    }

    pub(super) fn is_empty(&self) -> bool {
        self.wordings.is_empty()
    }

    /// Only the wordings that explain best and worst are read.
    fn is_outermost(&self, wording: &Wording) -> bool {
        [self.wordings.iter().next(), self.wordings.iter().next_back()].contains(&Some(wording))
    }

    fn reword(&mut self) {
        let (Some(first), Some(last)) = (self.wordings.iter().next(), self.wordings.iter().next_back()) else { return };
        let ending = if first.ending == last.ending { first.ending.as_str() } else { "" };
        let general = without_particulars(&first.summary);
        let timeless = without_passing(&first.summary);
        self.summary = match &first.gist {
            // An address that is the same on every minion is part of the fault, and worth reading.
            _ if first.summary == last.summary => format!("{}{ending}", first.summary),
            _ if timeless == without_passing(&last.summary) => format!("{timeless}{ending}"),
            _ if general == without_particulars(&last.summary) => format!("{general}{ending}"),
            Some(gist) => gist.clone(),
            None => format!("{timeless}{ending}"),
        };
        self.evidence.clear();
        for line in [&first.summary, &last.summary].into_iter().chain(first.evidence.iter()) {
            let general = without_particulars(line);
            let is_said = |said: &String| without_particulars(said).contains(&*general);
            let is_new = !self.summary.contains(line) && !self.evidence.iter().chain([&self.summary]).any(is_said);
            if is_new && self.evidence.len() < MOST_EVIDENCE {
                self.evidence.push(line.clone());
            }
        }
        self.reason = Arc::clone(&first.reason);
        self.score = first.score.0;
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
