//! Finds the run that a run is to be compared with for one state, and what else is known of the time between the two.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use rusqlite::Result;

use super::database::Database;
use super::entries::HistoryEntry;
use super::error::HistoryError;
use super::facts::{FactRecord, UNSEEN, WATCHED_FROM, changes_between};
use super::model::{OutcomeKind, Purpose, RequestExtent, RowId, StateName, StoredOutcome, StoredRun};
use super::runs;
use super::sql::{MINUTE, Micros, Statements, timestamp};
use super::tables::Tables;
use crate::salt::secrets::MASK;
use crate::tree::{ChangedState, FactKind, RanState, RunSpan, Uncompared};

/// The run that is looked for is nearly always among the first few.
const RUNS_SEARCHED: [i64; 2] = [6, 400];
/// Salt does not time the rendering before a run's first state, so we allow this long for it.
const RENDERING: Micros = MINUTE;
const BATCH: usize = 128;

pub type Spans = Vec<Result<RunSpan, Uncompared>>;

impl From<&StateName> for RanState {
    fn from(StateName { sls, id, function, name, .. }: &StateName) -> Self {
        Self { sls: sls.clone(), id: id.clone(), function: function.clone(), name: name.clone() }
    }
}

pub(super) fn changed_state(state: &StateName, outcome: &StoredOutcome) -> ChangedState {
    let changes = outcome.changes.value();
    ChangedState {
        state: state.into(),
        diff: changes.get("diff").as_str().map(String::from),
        what: changes.entries().map(|(key, _)| key.text().into_owned()).collect(),
    }
}

impl Database {
    /// Gives `take` what to compare in order to tell each entry's origin, for some entries at a time.
    pub fn spans(&mut self, entries: &[HistoryEntry], mut take: impl FnMut(Spans)) -> Result<(), HistoryError> {
        self.read(|tables| {
            let mut finder = SpanFinder::new(tables)?;
            for batch in entries.chunks(BATCH) {
                take(batch.iter().map(|entry| finder.of_entry(entry)).collect::<Result<_>>()?);
            }
            Ok(())
        })
    }
}

/// The last run in which a state passed, or which was of the same states and lacked it.
struct EarlierRun {
    run: StoredRun,
    /// When the run before that one ended. A minion runs one at a time.
    not_before: Option<Micros>,
    has_state: bool,
    /// The runs since, newest first.
    between: Vec<StoredRun>,
}

pub(super) struct SpanFinder<'a> {
    tables: Tables<'a>,
    /// Since then, each stretch in which we did not look at a minion's keys is noted.
    watched_from: Option<Micros>,
    /// By two rosters.
    sls: HashMap<[Option<RowId>; 2], Arc<[String]>>,
    /// By result.
    changed: HashMap<Option<RowId>, Arc<[ChangedState]>>,
    /// By a minion and the end of a time in which we did not look at it, how often each state changed then.
    unseen_changes: HashMap<(RowId, Micros), HashMap<RowId, usize>>,
}

impl<'a> SpanFinder<'a> {
    pub fn new(tables: Tables<'a>) -> Result<Self> {
        Ok(Self {
            tables,
            watched_from: tables.mark(WATCHED_FROM)?,
            sls: HashMap::default(),
            changed: HashMap::default(),
            unseen_changes: HashMap::default(),
        })
    }

    fn of_entry(&mut self, entry: &HistoryEntry) -> Result<Result<RunSpan, Uncompared>> {
        if !entry.is_state_change() {
            return Ok(Err(Uncompared::NoChange));
        }
        let (minion, run) = entry.run;
        let Some(earlier) = self.earlier_run(minion, &run, entry.outcome.state)? else {
            return Ok(Err(Uncompared::NoEarlierRun));
        };
        let before = self.tables.request(earlier.run.request)?;
        if entry.request.has_own_pillar
            || before.has_own_pillar
            || before.digests.saltenv != entry.request.digests.saltenv
        {
            return Ok(Err(Uncompared::OtherArguments));
        }
        let mut span = self.between(minion, &earlier, &run, entry.outcome.state)?;
        if !self.changed.contains_key(&run.result) {
            self.changed.insert(run.result, self.changes_of(&run, None)?.into());
        }
        span.changed = self.changed.get(&run.result).cloned();
        Ok(Ok(span))
    }

    /// For a state that began to fail in `run`. None if we know of no run in which it passed.
    pub fn of_failure(&mut self, minion: RowId, run: &StoredRun, state: RowId) -> Result<Option<RunSpan>> {
        let Some(earlier) = self.earlier_run(minion, run, state)? else { return Ok(None) };
        let mut changed = self.changes_of(run, Some(state))?;
        for other in earlier.between.iter().take(RUNS_SEARCHED[0] as usize) {
            changed.extend(self.changes_of(other, None)?);
        }
        Ok(Some(RunSpan { changed: Some(changed.into()), ..self.between(minion, &earlier, run, state)? }))
    }

    /// With `before`, only the states that ran before that one.
    fn changes_of(&self, run: &StoredRun, before: Option<RowId>) -> Result<Vec<ChangedState>> {
        let mut changed = Vec::new();
        for (_, outcome) in self.tables.result(run.result)?.iter().take_while(|(_, it)| Some(it.state) != before) {
            if outcome.kind == OutcomeKind::Changed {
                changed.push(changed_state(&*self.tables.state(outcome.state)?, outcome));
            }
        }
        Ok(changed)
    }

    fn kind_in(&self, run: &StoredRun, state: RowId) -> Result<Option<OutcomeKind>> {
        Ok(self.tables.result(run.result)?.iter().find(|(_, it)| it.state == state).map(|(_, outcome)| outcome.kind))
    }

    fn earlier_run(&self, minion: RowId, run: &StoredRun, state: RowId) -> Result<Option<EarlierRun>> {
        let tables = self.tables;
        let scope = tables.request(run.request)?.digests.scope;
        for most in RUNS_SEARCHED {
            let mut state_runs = Vec::new();
            for other in runs::recent(tables, minion, run.time.max(run.arrived), most)?.into_iter().rev() {
                let request = tables.request(other.request)?;
                let is_earlier = (other.place, other.time) < (run.place, run.time);
                if is_earlier && request.purpose == Purpose::Own && request.extent != RequestExtent::Nothing {
                    state_runs.push((other, request.digests.scope == scope));
                }
            }
            let mut between = Vec::new();
            for (at, &(other, is_same_scope)) in state_runs.iter().enumerate() {
                if other.preview && !run.preview {
                    continue;
                }
                let Some(roster) = other.roster else { continue };
                let has_state = other.roster == run.roster || tables.roster(roster)?.has(state);
                let has_failed = self.kind_in(&other, state)?.is_some_and(OutcomeKind::is_failure);
                if has_state && !has_failed || !has_state && is_same_scope && !other.is_cut {
                    let not_before = state_runs.get(at + 1).map(|(before, _)| before.arrived);
                    return Ok(Some(EarlierRun { run: other, not_before, has_state, between }));
                }
                between.push(other);
            }
        }
        Ok(None)
    }

    fn between(&mut self, minion: RowId, earlier: &EarlierRun, run: &StoredRun, state: RowId) -> Result<RunSpan> {
        let before = self.tables.request(earlier.run.request)?;
        let request = self.tables.request(run.request)?;
        let from = before.start_of(&earlier.run);
        let mut earliest = from;
        if before.is_dated_by_end {
            earliest = earlier.not_before.unwrap_or(0).clamp(from - RENDERING, from);
        }
        let former = if earlier.has_state { None } else { self.former(&earlier.run, run, state)? };
        let mut span = RunSpan {
            from: timestamp(from),
            until: timestamp(run.arrived.max(request.time_of(run))),
            earliest: timestamp(earliest),
            is_new: !earlier.has_state && former.is_none(),
            former,
            changed_before: self.kind_in(&earlier.run, state)? == Some(OutcomeKind::Changed),
            sls: self.sls_of([earlier.run.roster, run.roster])?,
            job_sls: request.sls_names(),
            ..RunSpan::default()
        };
        for other in &earlier.between {
            span.failed_between |= self.kind_in(other, state)?.is_some_and(OutcomeKind::is_failure);
        }
        let began = request.start_of(run) - if request.is_dated_by_end { RENDERING } else { 0 };
        self.add_facts(&mut span, minion, state, [earlier.run.arrived, began, run.arrived])?;
        Ok(span)
    }

    /// A state of the earlier run that did the same to the same thing, and that the later run no longer has.
    fn former(&self, earlier: &StoredRun, run: &StoredRun, state: RowId) -> Result<Option<RanState>> {
        let (Some(before), Some(after)) = (earlier.roster, run.roster) else { return Ok(None) };
        let own = self.tables.state(state)?;
        let after = self.tables.roster(after)?;
        for &row in self.tables.roster(before)?.order.iter().filter(|row| !after.has(**row)) {
            let other = self.tables.state(row)?;
            if other.function == own.function && other.name == own.name && !own.name.contains(MASK) {
                return Ok(Some(RanState::from(&*other)));
            }
        }
        Ok(None)
    }

    pub fn sls_of(&mut self, rosters: [Option<RowId>; 2]) -> Result<Arc<[String]>> {
        if let Some(known) = self.sls.get(&rosters) {
            return Ok(Arc::clone(known));
        }
        let of_roster = "SELECT DISTINCT sls FROM rosters, json_each(rosters.states) AS listed
            CROSS JOIN states ON states.id = listed.value WHERE rosters.id = ?";
        let mut names = BTreeSet::new();
        for roster in BTreeSet::from(rosters) {
            names.extend(self.tables.sql.column::<String>(of_roster, [roster])?);
        }
        Ok(Arc::clone(self.sls.entry(rosters).or_insert(names.into_iter().collect())))
    }

    /// A run makes the master cache the minion's grains and pillar, so what we see by its end is what it ran with.
    fn add_facts(&mut self, span: &mut RunSpan, minion: RowId, state: RowId, times: [Micros; 3]) -> Result<()> {
        let [earlier_end, began, end] = times;
        let is_noted = self.watched_from.is_some_and(|mark| mark <= earlier_end);
        let records = changes_between(self.tables, minion, span.earliest.as_microsecond(), end)?;
        for kind in [FactKind::Grain, FactKind::Pillar] {
            let last_seen = "SELECT time FROM facts WHERE minion = ? AND kind = ?";
            let last_seen: Option<Micros> = self.tables.sql.value(last_seen, (minion, kind.name()))?;
            let mut is_watched = is_noted && last_seen > Some(earlier_end.max(began));
            let of_kind = || records.iter().filter(|record| record.changed.kind == kind);
            let mut unseen = Vec::new();
            for record in
                of_kind().filter(|it| it.changed.key == UNSEEN && it.time > earlier_end && it.earliest < began)
            {
                // A key can have changed and changed back unseen only if the state changed twice in that time.
                is_watched &= record.earliest > 0 && self.changes_while_unseen(minion, state, record)? < 2;
                unseen.push(record.time);
            }
            for record in of_kind().filter(|record| record.changed.key != UNSEEN) {
                let mut changed = record.changed.clone();
                if record.time <= earlier_end {
                    // It came while the earlier run went on, and that run may have had it or not.
                    changed.is_dated = false;
                    if !span.changed_before {
                        span.keys.push(changed);
                    }
                } else if record.time <= end || record.earliest <= earlier_end || unseen.contains(&record.time) {
                    changed.is_dated = is_watched;
                    span.keys.push(changed);
                }
            }
            if is_watched {
                span.watched.push(kind);
            }
        }
        Ok(())
    }

    fn changes_while_unseen(&mut self, minion: RowId, state: RowId, unseen: &FactRecord) -> Result<usize> {
        let key = (minion, unseen.time);
        if !self.unseen_changes.contains_key(&key) {
            // Neither the run that we saw last nor any after the one that we saw next is counted.
            let results =
                "SELECT result FROM runs WHERE minion = ?1 AND time > ?2 AND NOT preview AND result IS NOT NULL
                AND time <= coalesce((SELECT min(time) FROM runs WHERE minion = ?1 AND time > ?2
                    AND roster IS NOT NULL AND time + lag_ms * 1000 >= ?3), ?3)";
            let mut counts = HashMap::default();
            for result in self.tables.sql.column::<RowId>(results, [minion, unseen.earliest, unseen.time])? {
                for (_, outcome) in self.tables.result(Some(result))? {
                    *counts.entry(outcome.state).or_default() += usize::from(outcome.kind == OutcomeKind::Changed);
                }
            }
            self.unseen_changes.insert(key, counts);
        }
        Ok(self.unseen_changes[&key].get(&state).copied().unwrap_or(0))
    }
}
