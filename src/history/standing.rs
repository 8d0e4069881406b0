//! What one minion's runs add up to: its latest result for each state, whoever ran it.
//!
//! Runs are taken in the order of their job ids. The sum is stored, so that reading it costs the same after any number
//! of days.

use std::collections::BTreeMap;
use std::sync::Arc;

use rusqlite::Result;
use serde::{Deserialize, Serialize};

use super::model::{
    FaultMark, OutcomeKind, RequestExtent, Roster, RowId, StateName, StoredOutcome, StoredRequest, StoredRun,
};
use super::sql::{DAY, Micros};
use super::tables::Tables;

/// A state outside the highstate may never be run again. It stops counting once a highstate has run this much later.
const LAPSE: Micros = 7 * DAY;
const MOST_SCOPES: usize = 32;
/// A state flaps if it began to fail twice within this many of its runs.
const FLAPPING_RUNS: u32 = 10;
const ALWAYS_CHANGING_RUNS: u32 = 3;
/// More spells of failure than this in a day are merged, the oldest first.
const MOST_SPELLS: usize = 48;
const NO_SUCH_SLS: &str = "No matching sls found";

/// A state whose latest result is a failure or, in a preview, a change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    pub outcome: RowId,
    pub kind: OutcomeKind,
    fault: FaultMark,
    pub since: Micros,
    pub runs: u32,
    /// When the last run without this trouble began.
    pub last_pass: Option<Micros>,
    /// These four are of the latest run that showed it.
    pub time: Micros,
    pub position: usize,
    pub request: RowId,
    roster: Option<RowId>,
    /// No state has run after it since it began to fail, as with `failhard`.
    ends_runs: bool,
}

/// The latest run of one scope in which states ran.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct ScopeRun {
    roster: RowId,
    request: RowId,
    start: Micros,
}

/// A bit for each of a state's latest runs, set where it failed. The lowest is the newest.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct RecentResults {
    failed: u32,
    time: Micros,
}

/// Each map is by the row of a state, unless it says otherwise.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Standing {
    pub latest: Option<Micros>,
    pub last_highstate: Option<Micros>,
    /// The last scheduled run, and the longest recent wait between two.
    pub schedule: Option<(Micros, Option<Micros>)>,
    pub duration_ms: u32,
    /// How many states it has, in all scopes together.
    pub states: u32,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub failures: BTreeMap<RowId, Trouble>,
    /// What previews found after the state last ran for real.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub previewed: BTreeMap<RowId, Trouble>,
    /// When it was failing during the day before its latest run: from, and until.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub spells: Vec<(Micros, Option<Micros>)>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    recent: BTreeMap<RowId, RecentResults>,
    /// In how many runs in a row it has changed.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    changing: BTreeMap<RowId, u32>,
    /// By scope.
    applied: BTreeMap<String, ScopeRun>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    tested: BTreeMap<String, ScopeRun>,
}

/// A run with the rows that it refers to.
struct OpenedRun<'a> {
    tables: Tables<'a>,
    run: &'a StoredRun,
    request: Arc<StoredRequest>,
    scope: String,
    /// By state.
    outcomes: BTreeMap<RowId, (RowId, Arc<StoredOutcome>)>,
}

impl OpenedRun<'_> {
    fn roster(&self) -> Result<Option<Arc<Roster>>> {
        self.run.roster.map(|id| self.tables.roster(id)).transpose()
    }

    fn kind(&self, state: RowId) -> Option<OutcomeKind> {
        self.outcomes.get(&state).map(|(_, outcome)| outcome.kind)
    }

    fn has_result_for(&self, row: RowId) -> Result<bool> {
        let state = self.tables.state(row)?;
        Ok(match self.roster()? {
            _ if self.outcomes.contains_key(&row) => true,
            Some(_) if state.is_whole_run() => state.name == self.scope,
            Some(roster) => roster.has(row, &state),
            None => false,
        })
    }

    fn is_real_highstate(&self) -> bool {
        self.request.extent == RequestExtent::Highstate && !self.run.preview && self.run.roster.is_some()
    }
}

impl Standing {
    pub fn take(&mut self, tables: Tables, run: &StoredRun) -> Result<()> {
        let request = tables.request(run.request)?;
        let says_nothing = request.extent == RequestExtent::Nothing || run.roster.is_none() && run.result.is_none();
        if says_nothing || run.preview && self.is_what_if(tables, &request)? {
            return Ok(());
        }
        let outcomes = tables.result(run.result)?.into_iter().map(|(id, outcome)| (outcome.state, (id, outcome)));
        let run = OpenedRun { tables, run, scope: request.scope(), request, outcomes: outcomes.collect() };
        // A preview clears no failure, only what an earlier preview found.
        self.previewed = self.troubles_after(&run, &self.previewed, |_| run.run.preview)?;
        if !run.run.preview {
            self.failures = self.troubles_after(&run, &self.failures, OutcomeKind::is_failure)?;
            self.note_results(&run)?;
        }
        self.note_scope(&run)?;
        self.note_times(&run);
        Ok(())
    }

    pub fn troubles(&self) -> impl Iterator<Item = (RowId, &Trouble)> {
        let only_previewed = self.previewed.iter().filter(|(state, _)| !self.failures.contains_key(state));
        self.failures.iter().chain(only_previewed).map(|(state, trouble)| (*state, trouble))
    }

    pub fn flapping(&self) -> impl Iterator<Item = RowId> {
        let onsets = |failed: u32| (failed & !(failed >> 1)).count_ones();
        self.recent.iter().filter(move |(_, recent)| onsets(recent.failed) >= 2).map(|(state, _)| *state)
    }

    pub fn always_changing(&self) -> impl Iterator<Item = RowId> {
        self.changing.iter().filter(|(_, runs)| **runs >= ALWAYS_CHANGING_RUNS).map(|(state, _)| *state)
    }

    /// Whether the state's latest run tells its usual time. A state takes longer when it changes something, so such a
    /// run counts only where the one before it changed something too.
    pub fn shows_usual_time(&self, state: RowId) -> bool {
        !self.failures.contains_key(&state) && self.changing.get(&state) != Some(&1)
    }

    /// The rosters of the latest real runs.
    pub fn rosters(&self) -> impl Iterator<Item = RowId> {
        self.applied.values().map(|run| run.roster)
    }

    /// Adds the rows that pruning must leave.
    pub fn add_referred_rows(&self, rows: &mut ReferredRows) {
        for trouble in self.failures.values().chain(self.previewed.values()) {
            rows.outcomes.push(trouble.outcome);
            rows.requests.push(trouble.request);
            rows.rosters.extend(trouble.roster);
        }
        for run in self.applied.values().chain(self.tested.values()) {
            rows.requests.push(run.request);
            rows.rosters.push(run.roster);
        }
        rows.states.extend(self.recent.keys().chain(self.changing.keys()));
    }

    /// A preview of an environment or a pillar that the minion has never applied tells what could be, not what is.
    fn is_what_if(&self, tables: Tables, preview: &StoredRequest) -> Result<bool> {
        if preview.is_scheduled || preview.saltenv.is_empty() && !preview.has_own_pillar {
            return Ok(false);
        }
        for applied in self.applied.values() {
            let applied = tables.request(applied.request)?;
            if (&applied.saltenv, applied.has_own_pillar) == (&preview.saltenv, preview.has_own_pillar) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn troubles_after(
        &self,
        run: &OpenedRun,
        before: &BTreeMap<RowId, Trouble>,
        is_trouble: impl Fn(OutcomeKind) -> bool,
    ) -> Result<BTreeMap<RowId, Trouble>> {
        let mut after = BTreeMap::new();
        for (&state, (id, outcome)) in run.outcomes.iter().filter(|(_, (_, outcome))| is_trouble(outcome.kind)) {
            let name = run.tables.state(state)?;
            let earlier = match before.get(&state) {
                None => namesake(run.tables, before, &name)?,
                same => same,
            };
            let same =
                earlier.filter(|earlier| earlier.kind == outcome.kind && !earlier.fault.differs_from(outcome.fault));
            let is_last = run.roster()?.is_some_and(|roster| roster.order.last() == Some(&state));
            let trouble = Trouble {
                outcome: *id,
                kind: outcome.kind,
                fault: outcome.fault,
                since: same.map_or(run.run.time, |same| same.since),
                runs: same.map_or(1, |same| same.runs.saturating_add(1)),
                last_pass: match earlier {
                    Some(earlier) => earlier.last_pass,
                    None => self.last_pass(run, state, &name)?,
                },
                time: run.run.time,
                position: run.roster()?.and_then(|roster| roster.position(state)).unwrap_or(0),
                request: run.run.request,
                roster: run.run.roster,
                ends_runs: is_last && outcome.kind.is_failure() && same.is_none_or(|same| same.ends_runs),
            };
            after.insert(state, trouble);
        }
        let stopped_at = after.iter().find(|(_, trouble)| trouble.ends_runs).map(|(state, _)| *state);
        for (&state, trouble) in before {
            if !run.has_result_for(state)? && !self.has_left(run, state, trouble, stopped_at)? {
                after.insert(state, trouble.clone());
            }
        }
        Ok(after)
    }

    /// For a state that is new, it is the last run of the same scope.
    fn last_pass(&self, run: &OpenedRun, row: RowId, state: &StateName) -> Result<Option<Micros>> {
        let tested = self.tested.iter().filter(|_| run.run.preview);
        let mut latest = None;
        for (scope, earlier) in self.applied.iter().chain(tested) {
            if *scope == run.scope || run.tables.roster(earlier.roster)?.has(row, state) {
                latest = latest.max(Some(earlier.start));
            }
        }
        Ok(latest)
    }

    /// Whether a run that has no result for this state shows that the state is gone.
    fn has_left(&self, run: &OpenedRun, row: RowId, trouble: &Trouble, stopped_at: Option<RowId>) -> Result<bool> {
        let Some(roster) = run.roster()? else { return Ok(false) };
        let (state, asked) = (run.tables.state(row)?, run.tables.request(trouble.request)?);
        if let (Some(stop), Some(earlier)) = (stopped_at, trouble.roster) {
            let earlier = run.tables.roster(earlier)?;
            if earlier.position(stop).is_some_and(|stop| Some(stop) < earlier.position(row)) {
                return Ok(false);
            }
        }
        if run.is_real_highstate() && run.run.time - trouble.time > LAPSE {
            return Ok(true);
        }
        if run.request.extent == RequestExtent::Part || roster.is_bare {
            return Ok(false);
        }
        let same_saltenv = asked.saltenv == run.request.saltenv;
        if state.is_whole_run() {
            let is_typo = run.tables.outcome(trouble.outcome)?.comment.starts_with(NO_SUCH_SLS);
            let renders_now = same_saltenv && asked.title.split(',').all(|sls| roster.has_sls(sls));
            return Ok(asked.extent != RequestExtent::Highstate && (renders_now || is_typo && run.is_real_highstate()));
        }
        let was_in_scope = match self.applied.get(&run.scope) {
            Some(earlier) => run.tables.roster(earlier.roster)?.has(row, &state),
            None => false,
        };
        Ok(was_in_scope || asked.scope() == run.scope || same_saltenv && roster.has_sls(&state.sls))
    }

    fn note_results(&mut self, run: &OpenedRun) -> Result<()> {
        for (&state, (_, outcome)) in &run.outcomes {
            match outcome.kind {
                OutcomeKind::Failed => drop(self.recent.entry(state).or_insert(RecentResults { failed: 0, time: 0 })),
                OutcomeKind::Changed => *self.changing.entry(state).or_default() += 1,
                OutcomeKind::Blocked | OutcomeKind::Ran => {}
            }
        }
        for (&state, recent) in &mut self.recent {
            if run.kind(state) != Some(OutcomeKind::Blocked) && run.has_result_for(state)? {
                let failed = recent.failed << 1 | u32::from(run.kind(state) == Some(OutcomeKind::Failed));
                *recent = RecentResults { failed: failed & ((1 << FLAPPING_RUNS) - 1), time: run.run.time };
            }
        }
        self.recent.retain(|_, recent| recent.failed != 0 && run.run.time - recent.time <= LAPSE);
        for (&state, runs) in &mut self.changing {
            let is_quiet = run.kind(state) != Some(OutcomeKind::Changed);
            if is_quiet && (run.is_real_highstate() || run.has_result_for(state)?) {
                *runs = 0;
            }
        }
        self.changing.retain(|_, runs| *runs > 0);
        Ok(())
    }

    fn note_scope(&mut self, run: &OpenedRun) -> Result<()> {
        let Some(roster) = run.run.roster else { return Ok(()) };
        let start = run.request.start(run.run.time, run.run.duration_ms);
        let scopes = if run.run.preview { &mut self.tested } else { &mut self.applied };
        let before = scopes.insert(run.scope.clone(), ScopeRun { roster, request: run.run.request, start });
        let held = scopes.len();
        if run.request.extent == RequestExtent::Highstate {
            scopes.retain(|_, earlier| start - earlier.start <= LAPSE);
        }
        if scopes.len() > MOST_SCOPES {
            let others = scopes.iter().filter(|(scope, _)| *scope != "highstate");
            let oldest = others.map(|(_, earlier)| earlier.start).min();
            scopes.retain(|_, earlier| Some(earlier.start) != oldest);
        }
        if held != scopes.len() || before.is_none_or(|before| before.roster != roster) {
            let mut states = foldhash::HashSet::default();
            for earlier in if self.applied.is_empty() { &self.tested } else { &self.applied }.values() {
                states.extend(run.tables.roster(earlier.roster)?.order.iter().copied());
            }
            self.states = states.len().try_into().unwrap_or(u32::MAX);
        }
        Ok(())
    }

    fn note_times(&mut self, run: &OpenedRun) {
        let time = run.run.time;
        (self.latest, self.duration_ms) = (Some(time), run.run.duration_ms);
        if run.request.extent == RequestExtent::Highstate {
            self.last_highstate = Some(time);
        }
        if run.request.is_scheduled {
            // One long wait, such as a night's pause or a gap in what we saw, is forgotten by degrees.
            let wait = |(last, longest): (Micros, Option<Micros>)| (time - last).max(longest.unwrap_or(0) / 100 * 99);
            self.schedule = Some((time, self.schedule.map(wait)));
        }
        let is_failing = self.troubles().any(|(_, trouble)| trouble.kind.is_failure());
        match self.spells.last_mut() {
            Some((_, until @ None)) => *until = (!is_failing).then_some(time),
            _ if is_failing => self.spells.push((time, None)),
            _ => {}
        }
        self.spells.retain(|(_, until)| until.is_none_or(|until| time - until <= DAY));
        if self.spells.len() > MOST_SPELLS {
            let (from, _) = self.spells.remove(0);
            self.spells[0].0 = from;
        }
    }
}

#[derive(Default)]
pub struct ReferredRows {
    pub requests: Vec<RowId>,
    pub rosters: Vec<RowId>,
    pub outcomes: Vec<RowId>,
    pub states: Vec<RowId>,
}

/// The same state as a run summary has it, which is by its id alone.
fn namesake<'a>(
    tables: Tables,
    troubles: &'a BTreeMap<RowId, Trouble>,
    state: &StateName,
) -> Result<Option<&'a Trouble>> {
    for (&row, trouble) in troubles.iter().filter(|(_, trouble)| state.is_bare() || trouble.fault.scheme == 0) {
        let other = tables.state(row)?;
        if other.id == state.id && (other.is_bare() || state.is_bare()) {
            return Ok(Some(trouble));
        }
    }
    Ok(None)
}
