//! Traces one minion's failures to the states that broke first.

use std::sync::Arc;

use foldhash::HashMap;

use super::wording::{self, Wording};
use crate::engine::results::rows::{BLOCKED, Shared, State, StateRow, is_state_set};
use crate::engine::results::verdict::{Expect, Outcome};
use crate::salt::{Data, Entries, MinionId, Value};

/// How far inside `changes` a nested run lies: deepest under `return`, `data` and the master's id.
const NESTED_RUN_DEPTH: usize = 3;

/// One minion's part in a cause.
#[derive(Clone)]
pub(in crate::engine) struct Fault {
    pub key: u64,
    pub(super) wording: Arc<Wording>,
    /// None where the whole return is the fault.
    pub(super) state: Option<Arc<str>>,
    pub(super) blocked: Vec<Arc<str>>,
    /// An orchestration step that failed because a minion did. The master is not among the cause's minions.
    pub(super) relayed: bool,
}

impl Fault {
    fn new((key, wording): (u64, Wording), state: Option<&str>) -> Self {
        Self { key, wording: Arc::new(wording), state: state.map(Arc::from), blocked: Vec::new(), relayed: false }
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>() + self.blocked.capacity() * size_of::<Arc<str>>()
    }
}

pub(in crate::engine) fn fault_of_value(minion: &str, value: Value, expect: Expect, retcode: Option<i64>) -> Fault {
    Fault::new(wording::of_value(minion, value, expect, retcode), None)
}

/// Each minion's return in a `salt.state` step.
pub(in crate::engine) fn orchestrated<'a>(step: &State<'a>) -> Entries<'a> {
    if step.function == "salt.state" { step.changes.get("ret") } else { Value::NULL }.entries()
}

/// What an orchestration holds for a minion that did not answer.
pub(in crate::engine) fn is_silence(value: Value) -> bool {
    value.as_bool() == Some(false) || value.raw_text().is_some_and(|text| text.starts_with(b"Minion did not return"))
}

/// `listed` (sorted) are the minions of an orchestration that have rows of their own.
pub(in crate::engine) fn faults_of_states(
    shared: &mut Shared,
    minion: &str,
    rows: &[StateRow],
    listed: &[MinionId],
) -> Vec<Fault> {
    let mut faults = Vec::new();
    let mut roots = Vec::new();
    for &row in rows.iter().filter(|row| row.outcome() == Outcome::Failed) {
        let first = faults.len();
        faults.extend(nested_faults(shared, minion, row, listed));
        if faults.len() == first {
            let state = shared.state(minion, row);
            faults.push(Fault::new(wording::of_state(minion, &state), Some(state.id)));
        }
        roots.push((row, first));
    }
    if rows.iter().any(|row| row.outcome() == Outcome::Blocked) {
        attach_blocked(shared, minion, rows, &roots, &mut faults);
    }
    faults
}

fn nested_faults(shared: &mut Shared, minion: &str, row: StateRow, listed: &[MinionId]) -> Vec<Fault> {
    let state = shared.state(minion, row);
    let mut runs: Vec<(MinionId, Data)> =
        orchestrated(&state).map(|(id, value)| (MinionId::new(id.text()), value.to_data())).collect();
    if runs.is_empty() {
        find_runs(state.changes, NESTED_RUN_DEPTH, &mut |run| runs.push((MinionId::new(minion), run.to_data())));
    }
    runs.sort_by(|(left, _), (right, _)| left.cmp(right));
    let mut faults = Vec::new();
    for (owner, run) in runs {
        let (run, first) = (run.value(), faults.len());
        if is_state_set(run) {
            let rows = shared.decode_set(&owner, run);
            faults.extend(faults_of_states(shared, &owner, &rows, &[]));
        } else if run.is_truthy() && !is_silence(run) {
            faults.push(fault_of_value(&owner, run, Expect::Apply, None));
        }
        if listed.binary_search(&owner).is_ok() {
            for fault in &mut faults[first..] {
                (fault.relayed, fault.state, fault.blocked) = (true, None, Vec::new());
            }
        }
    }
    faults
}

fn find_runs(value: Value, depth: usize, found: &mut impl FnMut(Value)) {
    if is_state_set(value) {
        found(value);
    } else if depth > 0 {
        value.entries().for_each(|(_, inner)| find_runs(inner, depth - 1, found));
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

fn attach_blocked(
    shared: &Shared,
    minion: &str,
    rows: &[StateRow],
    roots: &[(StateRow, usize)],
    faults: &mut Vec<Fault>,
) {
    let mut origins = Origins::default();
    roots.iter().for_each(|&(row, fault)| origins.insert(&shared.state(minion, row), fault));
    let blocked = rows.iter().filter(|row| row.outcome() == Outcome::Blocked).map(|&row| shared.state(minion, row));
    let mut untraced = Vec::new();
    for state in blocked {
        match origins.of(&state) {
            Some(fault) => {
                origins.insert(&state, fault);
                faults[fault].blocked.push(state.id.into());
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
            Some(fault) => fault.blocked.push(state.id.into()),
            None => faults.push(Fault::new(wording::of_state(minion, &state), Some(state.id))),
        }
    }
}
