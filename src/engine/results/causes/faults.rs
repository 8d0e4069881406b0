//! Traces one minion's failures to the states that broke first.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::RandomState;
use foldhash::{HashMap, HashSet};

use super::diagnosis::FaultDiagnosis;
use super::failed_check::FailedCheck;
use super::failure_text::FailureText;
use super::steps::{failed_calls, find_runs, targeted_by};
use crate::engine::results::normalize::without_distinct_id;
use crate::engine::results::rows::{BLOCKED, Shared, State, StateRow, is_state_set};
use crate::engine::results::verdict::{Expect, Outcome};
use crate::salt::{Data, MinionId, Value};

/// A fleet fails in few ways at a time. Past this many, what was remembered is dropped.
const MOST_REMEMBERED: usize = 4096;

/// A state in which a cause showed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct FailedState {
    pub id: Arc<str>,
    pub function: String,
    /// With `<id>` for the minion's id.
    pub name: String,
}

/// One minion's part in a cause.
#[derive(Clone)]
pub(in crate::engine) struct Fault {
    pub(super) diagnosis: Arc<FaultDiagnosis>,
    /// None where the whole return is the fault.
    pub state: Option<Arc<FailedState>>,
    pub(super) blocked: Vec<Arc<str>>,
    /// An orchestration step that failed because a minion did. The master is not among the cause's minions.
    pub relayed: bool,
}

impl Fault {
    /// Equal for faults that are the same before any comparison across minions.
    pub fn key(&self) -> u64 {
        self.diagnosis.what.key
    }

    /// The id of its cause, if that is of a known kind and so does not depend on which other minions failed.
    pub fn lasting_id(&self) -> Option<u64> {
        self.diagnosis.what.lasting_id()
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>() + self.blocked.capacity() * size_of::<Arc<str>>()
    }
}

/// Remembers what it has read, so that a failure that a thousand minions share is diagnosed and stored once.
#[derive(Default)]
pub(in crate::engine) struct FaultFinder {
    hasher: RandomState,
    diagnoses: HashMap<u64, Arc<FaultDiagnosis>>,
    states: HashMap<u64, Arc<FailedState>>,
    ids: HashSet<Arc<str>>,
}

fn remembered<T>(memory: &mut HashMap<u64, Arc<T>>, key: u64, make: impl FnOnce() -> T) -> Arc<T> {
    if memory.len() >= MOST_REMEMBERED {
        memory.clear();
    }
    Arc::clone(memory.entry(key).or_insert_with(|| Arc::new(make())))
}

impl FaultFinder {
    /// A list of errors gives a fault for each.
    pub fn of_value(&mut self, minion: &str, value: Value, expect: Expect, retcode: Option<i64>) -> Vec<Fault> {
        self.faults(minion, FailureText::of_value(minion, value, expect, retcode), None)
    }

    pub fn of_health_check(&mut self, minion: &str, check: &FailedCheck) -> Fault {
        Fault { diagnosis: Arc::new(check.diagnose(minion)), state: None, blocked: Vec::new(), relayed: false }
    }

    /// `listed` (sorted) are the minions of an orchestration that have rows of their own.
    pub fn of_states(
        &mut self,
        shared: &mut Shared,
        minion: &str,
        rows: &[StateRow],
        listed: &[MinionId],
    ) -> Vec<Fault> {
        let mut faults = Vec::new();
        let mut roots = Vec::new();
        for &row in rows.iter().filter(|row| row.outcome() == Outcome::Failed) {
            let first = faults.len();
            faults.extend(self.nested_in(shared, minion, row, listed));
            if faults.len() == first {
                faults.extend(self.of_state(minion, &shared.state(minion, row)));
            }
            roots.push((row, first));
        }
        if rows.iter().any(|row| row.outcome() == Outcome::Blocked) {
            self.attach_blocked(shared, minion, rows, &roots, &mut faults);
        }
        faults
    }

    fn faults<'a>(&mut self, minion: &'a str, text: FailureText<'a>, state: Option<&Arc<FailedState>>) -> Vec<Fault> {
        let mut faults = Vec::new();
        for error in text.each_error(minion) {
            let diagnosis =
                remembered(&mut self.diagnoses, self.hasher.hash_one(&error), || FaultDiagnosis::of(&error));
            faults.push(Fault { diagnosis, state: state.cloned(), blocked: Vec::new(), relayed: false });
        }
        faults
    }

    fn of_state(&mut self, minion: &str, state: &State) -> Vec<Fault> {
        let failed = self.failed_state(minion, state);
        self.faults(minion, FailureText::of_state(minion, state), Some(&failed))
    }

    fn failed_state(&mut self, minion: &str, state: &State) -> Arc<FailedState> {
        let id = self.shared_id(state.id);
        let own_name = state.name.get();
        let name = without_distinct_id(&own_name, minion);
        let key = self.hasher.hash_one((state.id, state.function, &name));
        remembered(&mut self.states, key, || FailedState { id, function: state.function.into(), name: name.into() })
    }

    fn shared_id(&mut self, id: &str) -> Arc<str> {
        self.ids.get(id).cloned().unwrap_or_else(|| {
            let id = Arc::from(id);
            self.ids.insert(Arc::clone(&id));
            id
        })
    }

    /// The faults of the runs and calls that a state made, such as an orchestration's step or `module.run`.
    fn nested_in(&mut self, shared: &mut Shared, minion: &str, row: StateRow, listed: &[MinionId]) -> Vec<Fault> {
        let state = shared.state(minion, row);
        let mut faults = Vec::new();
        for (owner, answer) in failed_calls(&state) {
            let step = self.failed_state(minion, &state);
            faults.extend(self.faults(
                &owner,
                FailureText::of_value(&owner, answer, Expect::Function, None),
                Some(&step),
            ));
        }
        if !faults.is_empty() {
            return faults;
        }
        let mut runs: Vec<(MinionId, Data)> =
            targeted_by(&state).into_iter().filter_map(|(id, run)| Some((id, run?.to_data()))).collect();
        if runs.is_empty() {
            find_runs(state.changes, &mut |run| runs.push((MinionId::new(minion), run.to_data())));
        }
        runs.sort_by(|(left, _), (right, _)| left.cmp(right));
        for (owner, run) in runs {
            let run = run.value();
            let first = faults.len();
            if is_state_set(run) {
                let rows = shared.decode_set(&owner, run);
                faults.extend(self.of_states(shared, &owner, &rows, listed));
            } else if run.is_truthy() {
                faults.extend(self.of_value(&owner, run, Expect::Apply, None));
            }
            if listed.binary_search(&owner).is_ok() {
                for fault in &mut faults[first..] {
                    fault.relayed = true;
                    fault.state = None;
                    fault.blocked = Vec::new();
                }
            }
        }
        faults
    }

    fn attach_blocked(
        &mut self,
        shared: &Shared,
        minion: &str,
        rows: &[StateRow],
        roots: &[(StateRow, usize)],
        faults: &mut Vec<Fault>,
    ) {
        let mut origins = Origins::default();
        for &(row, fault) in roots.iter() {
            origins.insert(&shared.state(minion, row), fault);
        }
        let blocked = rows.iter().filter(|row| row.outcome() == Outcome::Blocked).map(|&row| shared.state(minion, row));
        let mut untraced = Vec::new();
        for state in blocked {
            match origins.of(&state) {
                Some(fault) => {
                    origins.insert(&state, fault);
                    faults[fault].blocked.push(self.shared_id(state.id));
                }
                None => untraced.push(state),
            }
        }
        // A `prereq` is blocked by a state that comes after it. If that is not in the return at all, the blocked state is
        // the only sign of the fault, and so stands for it.
        for state in untraced {
            let fault = origins.of(&state).unwrap_or(faults.len());
            origins.insert(&state, fault);
            match faults.get_mut(fault) {
                Some(fault) => fault.blocked.push(self.shared_id(state.id)),
                None => faults.extend(self.of_state(minion, &state)),
            }
        }
    }
}

/// Which fault each failed state goes back to, under the names by which Salt's comments refer to it.
#[derive(Default)]
struct Origins<'a> {
    by_sls_and_id: HashMap<String, usize>,
    /// Text output does not give a state's SLS.
    by_id: HashMap<&'a str, usize>,
}

impl<'a> Origins<'a> {
    fn insert(&mut self, state: &State<'a>, fault: usize) {
        if state.sls.is_empty() {
            self.by_id.entry(state.id).or_insert(fault);
        } else {
            self.by_sls_and_id.entry(format!("{}.{}", state.sls, state.id)).or_insert(fault);
        }
    }

    /// The earliest fault among a state's failed requisites, which Salt lists in no fixed order.
    fn of(&self, blocked: &State) -> Option<usize> {
        const MOST_SLS_PARTS: usize = 16;
        let comment = blocked.comment.get();
        let list = comment.strip_prefix(BLOCKED)?.trim_start_matches(':').trim();
        let find = |name: &str| {
            let mut ids = name.match_indices('.').take(MOST_SLS_PARTS).map(|(dot, _)| &name[dot + 1..]);
            self.by_sls_and_id.get(name).or_else(|| ids.find_map(|id| self.by_id.get(id))).copied()
        };
        find(list).or_else(|| list.split(", ").filter_map(find).min())
    }
}
