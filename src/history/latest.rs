//! What one minion's runs add up to: its latest result for each state, whoever ran it.
//!
//! Runs are taken in the order in which they ran. The sum is stored, so that reading it costs the same after any number
//! of days.

use std::collections::BTreeMap;

use foldhash::HashSet;
use rusqlite::Result;
use serde::{Deserialize, Serialize};

use super::habits::Habits;
use super::model::{FaultMark, NameDigest, OutcomeKind, Purpose, RequestExtent, RowId, StoredRequest, StoredRun};
use super::opened::OpenedRun;
use super::sql::{DAY, MINUTE, Micros, is_ahead};
use super::tables::Tables;

/// A state outside the highstate may never be run again. It stops counting once a highstate has run this much later.
const LAPSE: Micros = 7 * DAY;
const MOST_SCOPES: usize = 32;
/// One-off jobs each bring states that never run again. Past this many, what was noted of their habits and times goes.
pub(super) const MOST_FORMER_STATES: usize = 64;
const MOST_STOPS: usize = 8;
/// More periods of failure than this in a day are merged, the oldest first.
const MOST_PERIODS: usize = 48;
/// Salt does not time the rendering before a run's first state, so we allow this long for it.
const LONGEST_RENDERING: Micros = 5 * MINUTE;
/// How Salt says that a name does not exist.
const NO_SUCH_NAME: [&str; 3] = ["No matching sls found", "No matching salt environment", "No Top file"];

/// A state whose latest result is a failure or, in a preview, a change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OpenFailure {
    pub outcome: RowId,
    pub kind: OutcomeKind,
    fault: FaultMark,
    pub since: Micros,
    pub runs: u32,
    /// When the last run without this failure began.
    pub last_pass: Option<Micros>,
    /// These four are of the latest run that showed it.
    pub time: Micros,
    pub position: usize,
    pub request: RowId,
    pub roster: Option<RowId>,
}

/// By the row of a state.
type OpenFailures = BTreeMap<RowId, OpenFailure>;

/// The latest run of one scope that reached its end.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct ScopeRun {
    roster: RowId,
    request: RowId,
    start: Micros,
}

/// A `state.soft_kill` whose run has not returned yet.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct StopRequest {
    job: Micros,
    sent: Micros,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LatestResults {
    /// That of the last row that was taken.
    pub place: Option<Micros>,
    pub last_run: Option<Micros>,
    pub last_highstate: Option<Micros>,
    /// The highest job id of a run.
    pub newest_job: Option<Micros>,
    /// When its last result reached the master.
    pub last_result: Option<Micros>,
    /// When the last result arrived that speaks for all its states. What we missed before that no longer matters.
    pub last_whole_result: Option<Micros>,
    /// When its last real highstate that reached its end began.
    pub last_applied_highstate: Option<Micros>,
    /// The last scheduled run, and the longest recent wait between two.
    pub schedule: Option<(Micros, Option<Micros>)>,
    pub duration_ms: u32,
    /// How many states it has, in all scopes together.
    pub states: u32,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub failures: OpenFailures,
    /// What previews found after the state last ran for real.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub previewed: OpenFailures,
    /// By scope, the time of a real run that did not reach its end.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub cut_short: BTreeMap<NameDigest, Micros>,
    /// When it was failing during the day before its latest run: from, and until.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failing_periods: Vec<(Micros, Option<Micros>)>,
    #[serde(skip_serializing_if = "Habits::is_empty")]
    pub habits: Habits,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stops: Vec<StopRequest>,
    /// By scope.
    applied: BTreeMap<NameDigest, ScopeRun>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    tested: BTreeMap<NameDigest, ScopeRun>,
}

#[derive(Default)]
pub struct ReferredRows {
    pub requests: Vec<RowId>,
    pub rosters: Vec<RowId>,
    pub outcomes: Vec<RowId>,
    pub states: Vec<RowId>,
}

impl LatestResults {
    pub fn take(&mut self, tables: Tables, run: &StoredRun) -> Result<()> {
        let mut run = OpenedRun::open(tables, run)?;
        if !run.request.bears_on_status() {
            return Ok(());
        }
        self.place = Some(run.stored.place);
        match &run.request.purpose {
            Purpose::Own if run.stored.preview && self.is_what_if(tables, &run.request)? => return Ok(()),
            Purpose::Own if run.roster.is_none() && run.outcomes.is_empty() => return Ok(()),
            Purpose::Own => {
                run.is_cut |= self.take_stop_request(&run) || self.ended_early(&run)?;
                self.take_run(&run)?;
            }
            Purpose::Stops(jid) => {
                let job = jid.time().unwrap_or_default().as_microsecond();
                // A request for a run that has returned came too late.
                if self.newest_job != Some(job) {
                    self.stops.insert(0, StopRequest { job, sent: run.time() });
                    self.stops.truncate(MOST_STOPS);
                }
                return Ok(());
            }
            Purpose::Checks(_) => self.take_check(&run)?,
            Purpose::BlockedBy(_) => return Ok(()),
        }
        self.note_failing_period(run.time());
        Ok(())
    }

    pub fn open_failures(&self) -> impl Iterator<Item = (RowId, &OpenFailure)> {
        let only_previewed = self.previewed.iter().filter(|(state, _)| !self.failures.contains_key(state));
        self.failures.iter().chain(only_previewed).map(|(state, failure)| (*state, failure))
    }

    /// Whether a run that reached its end has made up for one of this scope that was sent at `time`.
    pub fn has_made_up_for(&self, scope: NameDigest, time: Micros, now: Micros) -> bool {
        let starts = [self.last_applied_highstate, self.applied.get(&scope).map(|run| run.start)];
        starts.into_iter().flatten().any(|start| start > time && !is_ahead(start, now))
    }

    /// Whether the state's latest run tells its usual time. A state takes longer when it changes something, so such a
    /// run counts only where the one before it changed something too.
    pub fn shows_usual_time(&self, state: RowId) -> bool {
        !self.failures.contains_key(&state) && self.habits.changes_in_a_row(state) != 1
    }

    /// The rosters of the latest real runs.
    pub fn rosters(&self) -> impl Iterator<Item = RowId> {
        self.applied.values().map(|run| run.roster)
    }

    /// The same, each with when its run began.
    pub fn applied_runs(&self) -> impl Iterator<Item = (RowId, Micros)> {
        self.applied.values().map(|run| (run.roster, run.start))
    }

    /// Adds the rows that pruning must leave.
    pub fn add_referred_rows(&self, rows: &mut ReferredRows) {
        for failure in self.failures.values().chain(self.previewed.values()) {
            rows.outcomes.push(failure.outcome);
            rows.requests.push(failure.request);
            rows.rosters.extend(failure.roster);
        }
        for run in self.applied.values().chain(self.tested.values()) {
            rows.requests.push(run.request);
            rows.rosters.push(run.roster);
        }
        rows.states.extend(self.habits.states());
    }

    /// Drops the failures of environments that no longer exist, where a highstate has run since.
    pub fn drop_failures_in(&mut self, tables: Tables, gone: &[String]) -> Result<()> {
        for (state, saltenv) in self.failures_in_other_environments(tables)? {
            if gone.contains(&saltenv) {
                self.failures.remove(&state);
                self.previewed.remove(&state);
                self.note_failing_period(self.last_run.unwrap_or_default());
            }
        }
        Ok(())
    }

    /// The failures from before its last highstate that came from a named environment, each with that name.
    pub fn failures_in_other_environments(&self, tables: Tables) -> Result<Vec<(RowId, String)>> {
        let mut found = Vec::new();
        for (state, failure) in self.open_failures() {
            let request = tables.request(failure.request)?;
            if !request.saltenv.is_empty() && self.last_applied_highstate > Some(failure.time) {
                found.push((state, request.saltenv.clone()));
            }
        }
        Ok(found)
    }

    /// A preview of an environment or a pillar that the minion has never applied tells what could be, not what is.
    fn is_what_if(&self, tables: Tables, preview: &StoredRequest) -> Result<bool> {
        if preview.is_scheduled || preview.saltenv.is_empty() && !preview.has_own_pillar {
            return Ok(false);
        }
        for applied in self.applied.values() {
            let applied = tables.request(applied.request)?;
            if applied.digests.saltenv == preview.digests.saltenv && applied.has_own_pillar == preview.has_own_pillar {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether `state.soft_kill` was sent for this run, whose return would not show it. A run that the minion began has
    /// another job id there than on the master, so any request that came while it ran may have been for it.
    fn take_stop_request(&mut self, run: &OpenedRun) -> bool {
        let job = run.stored.time - Micros::from(run.request.part);
        let began = run.start() - LONGEST_RENDERING;
        let is_for_run = |stop: &StopRequest| stop.job == job || run.request.is_dated_by_end && stop.sent >= began;
        let was_stopped = self.stops.iter().any(is_for_run);
        self.stops.retain(|stop| !is_for_run(stop) && run.time() - stop.sent <= DAY);
        was_stopped
    }

    /// Whether the run ended on a failure before the states that its scope had last time, as with `failhard`.
    fn ended_early(&self, run: &OpenedRun) -> Result<bool> {
        let (Some(roster), Some(earlier)) = (&run.roster, self.applied.get(&run.scope())) else { return Ok(false) };
        let last_before = run.tables.roster(earlier.roster)?.order.last().copied();
        Ok(run.ends_on_failure() && last_before.is_some_and(|last| !roster.has(last)))
    }

    fn take_run(&mut self, run: &OpenedRun) -> Result<()> {
        // A preview clears no failure, only what an earlier preview found.
        self.previewed = self.failures_after(run, &self.previewed, |_| run.stored.preview)?;
        if !run.stored.preview {
            self.failures = self.failures_after(run, &self.failures, OutcomeKind::is_failure)?;
            self.habits.note(run)?;
        }
        self.note_reach(run);
        self.note_scope(run)?;
        self.note_times(run);
        // A state can have two habits.
        if self.habits.count() > 2 * (self.states as usize + run.outcomes.len()) + MOST_FORMER_STATES {
            let mut current = self.current_states(run.tables)?;
            current.extend(run.outcomes.keys());
            self.habits.keep_only(&current);
        }
        Ok(())
    }

    /// Those of the latest run of each scope.
    pub fn current_states(&self, tables: Tables) -> Result<HashSet<RowId>> {
        let mut states = HashSet::default();
        for run in if self.applied.is_empty() { &self.tested } else { &self.applied }.values() {
            states.extend(tables.roster(run.roster)?.order.iter().copied());
        }
        Ok(states)
    }

    fn take_check(&mut self, check: &OpenedRun) -> Result<()> {
        let checked = self.applied.get(&check.scope()).map(|run| run.roster);
        let mut after = OpenFailures::new();
        for &state in check.outcomes.keys() {
            after.insert(state, OpenFailure { roster: checked, ..self.failure_in(check, state, &self.failures)? });
        }
        for (&state, failure) in &self.failures {
            let name = check.tables.state(state)?;
            let is_checked = name.source == check.scope() || includes(check.tables, checked, failure.roster)?;
            if !(name.is_health_check() && is_checked) {
                after.insert(state, failure.clone());
            }
        }
        self.failures = after;
        Ok(())
    }

    fn failures_after(
        &self,
        run: &OpenedRun,
        before: &OpenFailures,
        counts: impl Fn(OutcomeKind) -> bool,
    ) -> Result<OpenFailures> {
        let mut after = OpenFailures::new();
        for (&state, (_, outcome)) in &run.outcomes {
            if counts(outcome.kind) {
                after.insert(state, self.failure_in(run, state, before)?);
            }
        }
        for (&state, failure) in before {
            if !run.has_result_for(state)? && !self.has_left(run, state, failure)? {
                after.insert(state, failure.clone());
            }
        }
        Ok(after)
    }

    /// For a state that has an outcome in this run.
    fn failure_in(&self, run: &OpenedRun, state: RowId, before: &OpenFailures) -> Result<OpenFailure> {
        let (row, outcome) = &run.outcomes[&state];
        let earlier = before.get(&state);
        let same = earlier.filter(|it| it.kind == outcome.kind && !it.fault.differs_from(outcome.fault));
        Ok(OpenFailure {
            outcome: *row,
            kind: outcome.kind,
            fault: outcome.fault,
            since: same.map_or(run.time(), |same| same.since),
            runs: same.map_or(1, |same| same.runs.saturating_add(1)),
            last_pass: match earlier {
                Some(earlier) => earlier.last_pass,
                None if run.request.purpose == Purpose::Own => self.last_pass(run, state)?,
                None => None,
            },
            time: run.time(),
            position: run.roster.as_ref().and_then(|roster| roster.position(state)).unwrap_or(0),
            request: run.stored.request,
            roster: run.stored.roster,
        })
    }

    /// For a state that is new, it is the last run of the same scope.
    fn last_pass(&self, run: &OpenedRun, state: RowId) -> Result<Option<Micros>> {
        let mut earlier_runs = Vec::from_iter(&self.applied);
        if run.stored.preview {
            earlier_runs.extend(&self.tested);
        }
        let mut latest = None;
        for (&scope, earlier) in earlier_runs {
            if scope == run.scope() || run.tables.roster(earlier.roster)?.has(state) {
                latest = latest.max(Some(earlier.start));
            }
        }
        Ok(latest)
    }

    /// Whether a run that has no result for this state shows that its failure is over.
    fn has_left(&self, run: &OpenedRun, row: RowId, failure: &OpenFailure) -> Result<bool> {
        let Some(roster) = &run.roster else { return Ok(false) };
        if run.is_cut {
            return Ok(false);
        }
        let state = run.tables.state(row)?;
        let asked = run.tables.request(failure.request)?;
        let is_same_scope = asked.digests.scope == run.scope();
        if run.is_whole_highstate() && run.time() - failure.time > LAPSE {
            return Ok(true);
        }
        if state.is_health_check() {
            let has_its_states = match failure.roster {
                Some(_) => includes(run.tables, run.stored.roster, failure.roster)?,
                None => run.is_whole_highstate(),
            };
            let is_later_job = match &asked.purpose {
                Purpose::Checks(jid) => jid.time().is_some_and(|checked| checked.as_microsecond() != run.stored.time),
                _ => true,
            };
            return Ok(is_later_job && !run.has_failure() && (is_same_scope || has_its_states));
        }
        let is_same_saltenv = asked.digests.saltenv == run.request.digests.saltenv;
        if failure.roster.is_none() {
            let comment = &run.tables.outcome(failure.outcome)?.comment;
            let is_typo = NO_SUCH_NAME.iter().any(|words| comment.starts_with(words));
            let names = &asked.digests.sls;
            let renders_now = is_same_saltenv && !names.is_empty() && names.iter().all(|sls| roster.has_sls(*sls));
            let is_part = run.request.extent == RequestExtent::Part;
            return Ok(is_same_scope || renders_now && !is_part || is_typo && run.is_whole_highstate());
        }
        if run.request.extent == RequestExtent::Part || run.ends_on_failure() && !is_same_scope {
            return Ok(false);
        }
        let was_in_scope = match self.applied.get(&run.scope()) {
            Some(earlier) => run.tables.roster(earlier.roster)?.has(row),
            None => false,
        };
        Ok(was_in_scope || is_same_scope || is_same_saltenv && roster.has_sls(state.source))
    }

    /// Notes how much of the minion's states this run speaks for.
    fn note_reach(&mut self, run: &OpenedRun) {
        self.last_result = Some(run.stored.arrived);
        if run.is_cut && !run.stored.preview {
            self.cut_short.insert(run.scope(), run.time());
        }
        if run.is_cut || run.roster.is_none() {
            return;
        }
        if run.is_whole_highstate() {
            self.cut_short.clear();
            self.last_applied_highstate = Some(run.start());
        } else if !run.stored.preview {
            self.cut_short.remove(&run.scope());
        }
        // Where highstates or real runs are not the custom, the runs that there are must do.
        let is_widest = run.request.extent == RequestExtent::Highstate || self.last_highstate.is_none();
        let has_recent_real_run = self.applied.values().any(|applied| run.time() - applied.start <= LAPSE);
        if is_widest && !(run.stored.preview && has_recent_real_run) {
            self.last_whole_result = Some(run.stored.arrived);
        }
    }

    fn note_scope(&mut self, run: &OpenedRun) -> Result<()> {
        let Some(roster) = run.stored.roster else { return Ok(()) };
        if run.is_cut {
            return Ok(());
        }
        let start = run.start();
        let scopes = if run.stored.preview { &mut self.tested } else { &mut self.applied };
        let before = scopes.insert(run.scope(), ScopeRun { roster, request: run.stored.request, start });
        let held = scopes.len();
        if run.request.extent == RequestExtent::Highstate {
            scopes.retain(|_, earlier| start - earlier.start <= LAPSE);
        }
        if scopes.len() > MOST_SCOPES {
            let highstate = run.tables.scope_digest("highstate");
            let others = scopes.iter().filter(|(scope, _)| **scope != highstate);
            let oldest = others.map(|(_, earlier)| earlier.start).min();
            scopes.retain(|_, earlier| Some(earlier.start) != oldest);
        }
        if held != scopes.len() || before.is_none_or(|before| before.roster != roster) {
            self.states = self.current_states(run.tables)?.len().try_into().unwrap_or(u32::MAX);
        }
        Ok(())
    }

    fn note_times(&mut self, run: &OpenedRun) {
        let time = run.time();
        self.last_run = Some(time);
        self.newest_job = self.newest_job.max(Some(run.stored.time));
        self.duration_ms = run.stored.duration_ms;
        if run.request.extent == RequestExtent::Highstate && !run.is_cut {
            self.last_highstate = Some(time);
        }
        if run.request.is_scheduled {
            // One long wait, such as a night's pause or a gap in what we saw, is forgotten by degrees.
            let wait = |(last, longest): (Micros, Option<Micros>)| (time - last).max(longest.unwrap_or(0) / 100 * 99);
            self.schedule = Some((time, self.schedule.map(wait)));
        }
    }

    fn note_failing_period(&mut self, time: Micros) {
        let is_failing = self.open_failures().any(|(_, failure)| failure.kind.is_failure());
        let periods = &mut self.failing_periods;
        match periods.last_mut() {
            Some((_, until @ None)) => *until = (!is_failing).then_some(time),
            _ if is_failing => periods.push((time, None)),
            _ => {}
        }
        periods.retain(|(_, until)| until.is_none_or(|until| time - until <= DAY));
        if periods.len() > MOST_PERIODS {
            let (from, _) = periods.remove(0);
            periods[0].0 = from;
        }
    }
}

/// Whether one roster has every state of another. It is false where either is unknown.
fn includes(tables: Tables, whole: Option<RowId>, part: Option<RowId>) -> Result<bool> {
    let (Some(whole), Some(part)) = (whole, part) else { return Ok(false) };
    let whole = tables.roster(whole)?;
    Ok(tables.roster(part)?.order.iter().all(|state| whole.has(*state)))
}
