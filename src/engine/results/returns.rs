//! The returns of one run, as compact rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::causes::{self, Cause, Causes, FailedCheck, Fault, FaultFinder};
use super::function;
use super::groups::{Group, Groups, group_key};
use super::pool::{BlobId, TextId};
use super::rows::{Fields, Shared, State, StateRow, is_state_set};
use super::verdict::{Counts, Expect, Outcome, Status};
use crate::salt::{Data, MinionId, Progress, Return, Value};

/// A run announces one total, and one more for each run nested in it.
const MOST_ANNOUNCEMENTS: usize = 16;

#[derive(Debug, Clone, Default)]
pub struct Reply {
    /// None while only progress events have come.
    pub status: Option<Status>,
    pub counts: Counts,
    /// How many states the progress events announced; 0 without them.
    pub expected_states: u32,
    pub duration_ms: f64,
}

impl Reply {
    fn count(&mut self, row: StateRow) {
        let outcome = row.outcome();
        self.counts.succeeded += u32::from(!outcome.is_failure());
        self.counts.failed += u32::from(outcome.is_failure());
        self.counts.blocked += u32::from(outcome == Outcome::Blocked);
        self.counts.changed += u32::from(outcome == Outcome::Changed);
        self.duration_ms += f64::from(row.duration_ms().unwrap_or(0.0));
    }
}

#[derive(Clone, Default)]
struct MinionResults {
    reply: Reply,
    rows: Vec<StateRow>,
    value: Option<BlobId>,
    /// While progress events come: the run number of each row.
    run_numbers: Vec<i64>,
    /// Each total that progress events gave, with the id of a state that gave it.
    announced: Vec<(u32, TextId)>,
    faults: Arc<[Fault]>,
    group: Option<u64>,
    /// The minions whose returns came inside this one, an orchestration.
    nested: Vec<MinionId>,
    is_nested: bool,
    /// While it fails a health check: the good status that its return had.
    status_before_check: Option<Status>,
}

#[derive(Default)]
pub struct Results {
    expect: Expect,
    pub(in crate::engine) shared: Shared,
    entries: HashMap<MinionId, Arc<MinionResults>>,
    finder: FaultFinder,
    causes: Causes,
    groups: Groups,
}

impl Results {
    pub fn new(expect: Expect) -> Self {
        Self { expect, ..Self::default() }
    }

    /// The rows as they stand, shared and not copied. It has no causes or groups, and is only to be read.
    pub(in crate::engine) fn snapshot(&self) -> Self {
        Self { shared: self.shared.snapshot(), entries: self.entries.clone(), ..Self::new(self.expect) }
    }

    /// How many rows it has taken in, counting those that have since been replaced.
    pub fn rows_decoded(&self) -> usize {
        self.shared.decoded
    }

    /// Replaces whatever this minion had, in rows, causes and groups. Gives the minions whose status it set: this
    /// one, and those nested in an orchestration.
    pub fn record(&mut self, answer: &Return) -> Vec<(MinionId, Status)> {
        let minion = &answer.minion;
        let value = answer.value.value();
        let announced = self.take(minion).map(|earlier| earlier.announced.clone()).unwrap_or_default();
        let mut entry = MinionResults { announced, ..MinionResults::default() };
        let mut statuses = Vec::new();
        let trimmed = answer.is_trimmed();
        let mut faults = Vec::new();
        let mut status = if let Some(rows) = self.decode(minion, value) {
            entry.rows = rows;
            statuses = self.record_nested(minion, &entry.rows);
            entry.nested = statuses.iter().map(|(nested, _)| nested.clone()).collect();
            faults = self.finder.of_states(&mut self.shared, minion, &entry.rows, &entry.nested);
            self.judge_states(&mut entry, &faults)
        } else {
            entry.value = Some(self.shared.blobs.add_data(&answer.value));
            let parts = function::parts_beside_states(value);
            for &(function, part) in &parts {
                if is_state_set(part) {
                    self.add_states(minion, part, &mut entry, &mut faults);
                } else if function::part_failed(function, part) {
                    faults.extend(self.finder.of_value(minion, part, Expect::Function, None));
                }
            }
            let is_unexpected = self.expect != Expect::Function && parts.is_empty();
            if trimmed && value.raw_text().is_some() {
                Status::Incomplete
            } else {
                if faults.is_empty() && (is_unexpected || function::failed(answer)) {
                    let retcode = if self.expect == Expect::Function { answer.retcode } else { None };
                    faults.extend(self.finder.of_value(minion, value, self.expect, retcode));
                }
                if parts.is_empty() && faults.is_empty() { Status::Ok } else { self.judge_states(&mut entry, &faults) }
            }
        };
        if trimmed || answer.is_cut {
            status = status.min(Status::Incomplete);
        }
        self.admit(minion, entry, faults, status);
        statuses.insert(0, (minion.clone(), status));
        statuses
    }

    fn decode(&mut self, minion: &str, value: Value) -> Option<Vec<StateRow>> {
        if is_state_set(value) {
            Some(self.shared.decode_set(minion, value))
        } else if self.expect == Expect::Function || !value.is_map() {
            None
        } else if value.find("__run_num__").is_some() {
            // `state.low` returns its one result bare.
            Some(vec![self.shared.decode(minion, b"", &Fields::read(value))])
        } else {
            (!value.is_truthy()).then(Vec::new)
        }
    }

    /// Adds one of several sets of states that a minion ran in one job.
    fn add_states(&mut self, minion: &str, states: Value, entry: &mut MinionResults, faults: &mut Vec<Fault>) {
        let rows = self.shared.decode_set(minion, states);
        faults.extend(self.finder.of_states(&mut self.shared, minion, &rows, &[]));
        entry.rows.extend(rows);
    }

    fn judge_states(&self, entry: &mut MinionResults, faults: &[Fault]) -> Status {
        for &row in &entry.rows {
            entry.reply.count(row);
        }
        // A run nested in `module.run` announces its own total under the same job id, but its states are not ours.
        let returned = |id: TextId| entry.rows.iter().any(|&row| self.shared.declaration(row).id == id);
        let totals = entry.announced.iter().filter(|(_, id)| entry.rows.is_empty() || returned(*id));
        entry.reply.expected_states = totals.map(|(total, _)| *total).max().unwrap_or(0);
        if entry.reply.counts.failed > 0 || !faults.is_empty() {
            Status::Failed
        } else if entry.rows.len() < entry.reply.expected_states as usize {
            Status::Incomplete
        } else if self.expect == Expect::Apply && entry.rows.iter().any(|row| row.is_untried()) {
            Status::Previewed
        } else if entry.reply.counts.changed > 0 {
            Status::Changed
        } else {
            Status::Ok
        }
    }

    /// Gives each minion of an orchestration its own rows: those of all the steps that it took part in.
    fn record_nested(&mut self, master: &MinionId, steps: &[StateRow]) -> Vec<(MinionId, Status)> {
        let mut returns: BTreeMap<MinionId, Vec<Option<Data>>> = BTreeMap::new();
        for &row in steps.iter().filter(|row| row.outcome() != Outcome::Unchanged) {
            for (minion, value) in causes::orchestrated(&self.shared.state(master, row)) {
                returns.entry(minion).or_default().push(value.map(Value::to_data));
            }
        }
        // What a minion said itself outranks what another says of it.
        returns.retain(|minion, _| minion != master && self.entries.get(minion).is_none_or(|entry| entry.is_nested));
        let mut statuses = Vec::new();
        for (minion, values) in returns {
            self.take(&minion);
            let mut entry = MinionResults { is_nested: true, ..MinionResults::default() };
            let mut faults = Vec::new();
            for value in values.iter().flatten().map(Data::value) {
                if is_state_set(value) || value.is_map() && !value.is_truthy() {
                    self.add_states(&minion, value, &mut entry, &mut faults);
                } else {
                    entry.value = Some(self.shared.blobs.add(value));
                    faults.extend(self.finder.of_value(&minion, value, Expect::Apply, None));
                }
            }
            let best = if values.iter().any(Option::is_none) { Status::NoResponse } else { Status::Ok };
            let status = self.judge_states(&mut entry, &faults).min(best);
            self.admit(&minion, entry, faults, status);
            statuses.push((minion, status));
        }
        statuses
    }

    fn admit(&mut self, minion: &MinionId, mut entry: MinionResults, faults: Vec<Fault>, status: Status) {
        entry.faults = faults.into();
        let value = entry.value.map(|id| self.shared.blobs.get(id));
        let differing = entry.rows.iter().filter(|row| row.outcome() != Outcome::Unchanged);
        let group =
            group_key(minion, status, differing.map(|&row| self.shared.state(minion, row)), value, &entry.faults);
        self.causes.add(minion, &entry.faults, &self.passing_lines(minion, &entry));
        self.groups.add(minion, group, status);
        entry.reply.status = Some(status);
        entry.group = Some(group);
        self.entries.insert(minion.clone(), Arc::new(entry));
    }

    fn passing_lines(&self, minion: &str, entry: &MinionResults) -> Vec<u64> {
        let changed = entry.rows.iter().filter(|row| row.outcome() == Outcome::Changed);
        causes::passing_lines(minion, changed.map(|&row| self.shared.state(minion, row)))
    }

    /// Lets a minion pass with what its progress events have shown, as it went down before it could return.
    pub(in crate::engine) fn pass_without_return(&mut self, minion: &MinionId) -> Status {
        if let Some(status) = self.reply(minion).and_then(|reply| reply.status) {
            return status;
        }
        let entry = self.take(minion).map(Arc::unwrap_or_clone).unwrap_or_default();
        let status = if entry.reply.counts.changed > 0 { Status::Changed } else { Status::Ok };
        self.admit(minion, entry, Vec::new(), status);
        status
    }

    /// Makes a good return fail by its health check, or with `None` lets it pass again. Gives the status that the
    /// minion then has, unless the check changes nothing about it.
    pub(in crate::engine) fn set_health(&mut self, minion: &MinionId, failure: Option<&FailedCheck>) -> Option<Status> {
        let held = self.entries.get(minion)?;
        let returned = held.status_before_check.or(held.reply.status).filter(|status| status.is_good())?;
        if failure.is_none() && held.status_before_check.is_none() {
            return None;
        }
        let mut entry = Arc::unwrap_or_clone(self.entries.remove(minion)?);
        self.causes.remove(minion, &self.passing_lines(minion, &entry));
        if let Some(group) = entry.group {
            self.groups.remove(minion, group);
        }
        let (status, faults) = match failure {
            Some(failure) => (Status::Failed, vec![self.finder.of_health_check(minion, failure)]),
            None => (returned, Vec::new()),
        };
        entry.status_before_check = failure.map(|_| returned);
        self.admit(minion, entry, faults, status);
        Some(status)
    }

    /// The status of a good return that has failed its health check since.
    pub fn status_before_check(&self, minion: &str) -> Option<Status> {
        self.entries.get(minion)?.status_before_check
    }

    /// Adds one finished state. A repeat, or one that comes after the return, changes nothing.
    pub fn record_progress(&mut self, minion: &MinionId, progress: Progress) {
        let fields = Fields::read(progress.result);
        let Some(number) = fields.run_number else { return };
        let entry = match self.entries.get_mut(minion) {
            Some(entry) if entry.reply.status.is_some() => return,
            Some(entry) => entry,
            None => self.entries.entry(minion.clone()).or_default(),
        };
        let position = match entry.run_numbers.last() {
            Some(&last) if last >= number => entry.run_numbers.binary_search(&number).err(),
            _ => Some(entry.rows.len()),
        };
        let Some(position) = position else { return };
        let row = self.shared.decode(minion, b"", &fields);
        let entry = Arc::make_mut(entry);
        entry.run_numbers.insert(position, number);
        entry.rows.insert(position, row);
        entry.reply.count(row);
        let total = u32::try_from(progress.total).unwrap_or(u32::MAX);
        // The listeners' total counts every `listen` requisite, though several may share one result.
        let is_listener = self.shared.texts.get(self.shared.declaration(row).id).starts_with("listener_");
        if !is_listener
            && entry.announced.len() < MOST_ANNOUNCEMENTS
            && entry.announced.iter().all(|(known, _)| *known != total)
        {
            entry.announced.push((total, self.shared.declaration(row).id));
            entry.reply.expected_states = entry.reply.expected_states.max(total);
        }
    }

    /// Drops a minion's rows, as before a retry.
    pub fn forget(&mut self, minion: &str) {
        self.take(minion);
    }

    fn take(&mut self, minion: &str) -> Option<Arc<MinionResults>> {
        let entry = self.entries.remove(minion)?;
        if let Some(group) = entry.group {
            self.causes.remove(minion, &self.passing_lines(minion, &entry));
            self.groups.remove(minion, group);
        }
        for nested in &entry.nested {
            if self.entries.get(nested).is_some_and(|entry| entry.is_nested) {
                self.take(nested);
            }
        }
        Some(entry)
    }

    /// Those with a return or any progress, in no order.
    pub fn minions(&self) -> impl ExactSizeIterator<Item = &MinionId> {
        self.entries.keys()
    }

    pub fn reply(&self, minion: &str) -> Option<&Reply> {
        self.entries.get(minion).map(|entry| &entry.reply)
    }

    pub(in crate::engine) fn rows(&self, minion: &str) -> &[StateRow] {
        self.entries.get(minion).map_or(&[], |entry| &entry.rows)
    }

    /// In the order they ran; `nth` and `next_back` cost O(1).
    pub fn states(&self, minion: &str) -> States<'_> {
        let held = self.entries.get_key_value(minion).map(|(minion, entry)| (&**minion, &entry.rows[..]));
        let (minion, rows) = held.unwrap_or_default();
        States { minion, rows: rows.iter(), shared: &self.shared }
    }

    /// The ids of the states that changed, in the order they ran.
    pub fn changed_ids(&self, minion: &str) -> impl Iterator<Item = &str> {
        let changed = self.rows(minion).iter().filter(|row| row.outcome() == Outcome::Changed);
        changed.map(|&row| self.shared.texts.get(self.shared.declaration(row).id))
    }

    /// The return itself, where it is not a set of states.
    pub fn value(&self, minion: &str) -> Option<Value<'_>> {
        Some(self.shared.blobs.get(self.entries.get(minion)?.value?))
    }

    /// A minion's faults: the state's id, if a state failed, and for a known kind its id under `ID_SCHEME`.
    pub fn lasting_ids(&self, minion: &str) -> impl Iterator<Item = (Option<&str>, Option<u64>)> {
        let faults = self.entries.get(minion).into_iter().flat_map(|entry| entry.faults.iter());
        let own = faults.filter(|fault| !fault.relayed);
        own.map(|fault| (fault.state.as_ref().map(|state| &*state.id), fault.lasting_id()))
    }

    pub(super) fn value_id(&self, minion: &str) -> Option<BlobId> {
        self.entries.get(minion)?.value
    }

    /// Largest first, with related causes together.
    pub fn causes(&self) -> Vec<&Cause> {
        self.causes.causes()
    }

    pub fn largest_cause(&self) -> Option<u64> {
        self.causes.largest_cause()
    }

    pub fn cause_count(&self) -> usize {
        self.causes.cause_count()
    }

    pub fn cause(&self, key: u64) -> Option<&Cause> {
        self.causes.cause(key)
    }

    /// Adds what the master's files say about a cause. A failure that comes or goes later undoes it.
    pub fn amend_cause(&mut self, key: u64, location: Option<super::causes::Location>, more_detail: Vec<String>) {
        if let Some(cause) = self.causes.cause_mut(key) {
            cause.location = location.or(cause.location.take());
            cause.detail.extend(more_detail);
        }
    }

    /// Largest first. Every minion that returned is in exactly one.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = &Group> {
        self.groups.groups()
    }

    /// Largest first.
    pub fn groups_with(&self, status: Status) -> impl Iterator<Item = &Group> {
        self.groups.groups_with(status)
    }

    /// How many minions' returns have this status.
    pub fn returned(&self, status: Status) -> usize {
        self.groups.returned(status)
    }

    pub fn group(&self, key: u64) -> Option<&Group> {
        self.groups.group(key)
    }

    /// Among [`Results::groups`]. It costs a step for each group before it.
    pub fn group_position(&self, group: &Group) -> usize {
        self.groups.group_position(group)
    }

    /// Equal, in this run or another, for minions with the same changes and failures.
    pub fn group_key(&self, minion: &str) -> Option<u64> {
        self.entries.get(minion)?.group
    }

    pub fn heap_bytes(&self) -> usize {
        let of_entry = |entry: &Arc<MinionResults>| {
            size_of::<MinionResults>()
                + entry.rows.capacity() * size_of::<StateRow>()
                + entry.run_numbers.capacity() * size_of::<i64>()
                + entry.faults.iter().map(Fault::heap_bytes).sum::<usize>()
        };
        self.shared.heap_bytes()
            + self.causes.heap_bytes()
            + self.groups.heap_bytes()
            + self.entries.capacity() * size_of::<(MinionId, Arc<MinionResults>)>()
            + self.entries.values().map(of_entry).sum::<usize>()
    }
}

#[derive(Clone)]
pub struct States<'a> {
    minion: &'a str,
    rows: std::slice::Iter<'a, StateRow>,
    shared: &'a Shared,
}

impl<'a> Iterator for States<'a> {
    type Item = State<'a>;

    fn next(&mut self) -> Option<State<'a>> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<State<'a>> {
        self.rows.nth(skipped).map(|&row| self.shared.state(self.minion, row))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.rows.size_hint()
    }
}

impl DoubleEndedIterator for States<'_> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.rows.next_back().map(|&row| self.shared.state(self.minion, row))
    }
}

impl ExactSizeIterator for States<'_> {}
