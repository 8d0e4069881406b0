//! The fleet as it stands, from each minion's latest result for each state.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use rusqlite::Result;

use super::coverage::Coverage;
use super::database::Database;
use super::error::HistoryError;
use super::model::{OutcomeKind, RequestExtent, RowId};
use super::onset::{self, Onset, Standings};
use super::sql::{DAY, HOUR, Micros, Statements, json_in, micros, timestamp};
use super::standing::Standing;
use super::tables::Tables;
use super::timings::Timings;
use crate::engine::results::{Cause, Counts, Expect, Results};
use crate::engine::summaries::{StateTrend, Trend};
use crate::salt::{Call, Data, KEY_SEPARATOR, MinionId, Return};

/// A longer gap after a minion's last run leaves its standing unknown. A schedule gets at least this long to report.
const LONGEST_UNSEEN: Micros = HOUR;
const SCHEDULED_RUNS_MISSED: Micros = 3;

/// Worst first. The names are the JSON contract's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MinionVerdict {
    Failed,
    NoResponse,
    Stale,
    Drifting,
    Ok,
}

impl MinionVerdict {
    pub const ALL: [Self; 5] = [Self::Failed, Self::NoResponse, Self::Stale, Self::Drifting, Self::Ok];

    pub fn is_good(self) -> bool {
        self >= Self::Drifting
    }
}

/// Why what we know of a minion is too old to count as good.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Staleness {
    NeverRan,
    LastRun(Timestamp),
    LastHighstate(Timestamp),
    /// Its schedule last reported then, and has missed several turns since.
    ScheduleStopped(Timestamp),
    /// It may have run in a gap that began then.
    Unseen(Timestamp),
}

#[derive(Debug, Clone)]
pub struct MinionCondition {
    pub condition: MinionVerdict,
    /// `changed` counts the states that a preview would change.
    pub counts: Counts,
    /// The ids of those states.
    pub drift: Vec<String>,
    pub last_run: Option<Timestamp>,
    /// The first job that it left unanswered.
    pub silent_since: Option<Timestamp>,
    pub staleness: Option<Staleness>,
    /// One for each state that fails or drifts.
    pub repairs: Vec<Repair>,
}

impl MinionCondition {
    pub fn is_failing_only_in_previews(&self) -> bool {
        self.repairs.iter().all(|repair| repair.is_preview)
    }
}

/// The run in which a state last failed or drifted.
#[derive(Debug, Clone)]
pub struct Repair {
    pub state: String,
    /// As a real run. None where it had other arguments than SLS names and an environment, as we keep those masked.
    pub call: Option<Arc<Call>>,
    pub is_preview: bool,
}

#[derive(Debug, Clone)]
pub struct FleetStatus<Tree = ()> {
    pub time: Timestamp,
    pub minions: BTreeMap<MinionId, MinionCondition>,
    /// Across all jobs, largest first.
    pub causes: Vec<Cause>,
    /// By the key of a cause.
    pub onsets: HashMap<u64, Onset<Tree>>,
    /// States that flap, change on every run or have become slow.
    pub habits: Vec<StateTrend>,
    /// How many minions were failing in each of the last 24 hours, oldest first. None for an hour that we did not see.
    pub trend: Vec<Option<usize>>,
    pub seen_since: Option<Timestamp>,
    pub gaps: Vec<Range<Timestamp>>,
}

impl<Tree> FleetStatus<Tree> {
    pub fn with(&self, condition: MinionVerdict) -> impl Iterator<Item = &MinionId> {
        self.minions.iter().filter(move |(_, minion)| minion.condition == condition).map(|(id, _)| id)
    }
}

impl FleetStatus {
    pub fn with_trees<Tree>(
        self,
        add: impl FnOnce(&[Cause], HashMap<u64, Onset>) -> HashMap<u64, Onset<Tree>>,
    ) -> FleetStatus<Tree> {
        let Self { time, minions, causes, onsets, habits, trend, seen_since, gaps } = self;
        FleetStatus { time, minions, onsets: add(&causes, onsets), causes, habits, trend, seen_since, gaps }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct StatusQuery<'a> {
    pub minions: &'a [MinionId],
    pub now: Timestamp,
    pub stale_after: Duration,
    /// The history is known to be whole from its last stretch until now.
    pub is_current: bool,
}

impl Database {
    /// Every minion that has run a job, sorted.
    pub fn minions(&mut self) -> Result<Vec<MinionId>, HistoryError> {
        let names = self.read(|tables| tables.sql.column::<String>("SELECT name FROM minions ORDER BY name", []))?;
        Ok(names.iter().map(MinionId::new).collect())
    }

    pub fn status(&mut self, query: StatusQuery) -> Result<FleetStatus, HistoryError> {
        self.read(|tables| status(tables, query))
    }
}

fn status(tables: Tables, query: StatusQuery) -> Result<FleetStatus> {
    let now = query.now.as_microsecond();
    let wanted: HashSet<&str> = query.minions.iter().map(|id| &**id).collect();
    let (mut standings, mut slow) = (Standings::default(), Vec::new());
    tables.sql.rows("SELECT id, name, standing, slow FROM minions", [], |row| {
        let id = MinionId::new(row.get_ref(1)?.as_str()?);
        if wanted.contains(&*id) {
            slow.push((id.clone(), json_in::<Timings>(row, 3)?));
            standings.insert(id, (row.get(0)?, json_in(row, 2)?));
        }
        Ok(())
    })?;
    let overdue = "SELECT minion, min(time) FROM awaited WHERE due <= ? GROUP BY minion";
    let silent: HashMap<RowId, Micros> = tables.sql.rows(overdue, [now], |row| row.try_into())?.into_iter().collect();
    let mut coverage = Coverage::read(tables)?;
    if let Some(last) = coverage.0.last_mut().filter(|_| query.is_current) {
        last.end = last.end.max(query.now);
    }
    let gaps = coverage.gaps(query.now);

    let (never, mut results, mut minions) = ((0, Standing::default()), Results::new(Expect::Apply), BTreeMap::new());
    let mut calls = HashMap::default();
    for id in query.minions {
        let (row, standing) = standings.get(id).unwrap_or(&never);
        let staleness = staleness(standing, now, micros(query.stale_after), &gaps);
        let minion = judge(tables, standing, silent.get(row).copied(), staleness, &mut calls)?;
        if minion.condition == MinionVerdict::Failed {
            results.record(&Return::new(id.clone(), failures_as_return(tables, standing)?));
        }
        minions.insert(id.clone(), minion);
    }
    let causes: Vec<Cause> = results.causes().into_iter().cloned().collect();
    Ok(FleetStatus {
        time: query.now,
        minions,
        onsets: onset::of_causes(tables, causes.iter(), &standings)?,
        causes,
        habits: habits(tables, &standings, &slow)?,
        trend: trend(&standings, &coverage, now),
        seen_since: coverage.start(),
        gaps,
    })
}

fn staleness(standing: &Standing, now: Micros, limit: Micros, gaps: &[Range<Timestamp>]) -> Option<Staleness> {
    let Some(latest) = standing.latest else { return Some(Staleness::NeverRan) };
    let hides_runs =
        |gap: &&Range<Timestamp>| gap.end.as_microsecond() - gap.start.as_microsecond().max(latest) > LONGEST_UNSEEN;
    if now - latest > limit {
        Some(Staleness::LastRun(timestamp(latest)))
    } else if let Some(last) = standing.last_highstate.filter(|last| now - last > limit) {
        Some(Staleness::LastHighstate(timestamp(last)))
    } else if let Some(gap) = gaps.iter().find(hides_runs) {
        Some(Staleness::Unseen(gap.start))
    } else {
        let (last, wait) = standing.schedule?;
        let is_overdue = now - latest > (wait? * SCHEDULED_RUNS_MISSED).max(LONGEST_UNSEEN);
        (is_overdue && now - last <= limit).then(|| Staleness::ScheduleStopped(timestamp(last)))
    }
}

fn judge(
    tables: Tables,
    standing: &Standing,
    silent_since: Option<Micros>,
    staleness: Option<Staleness>,
    calls: &mut HashMap<RowId, Option<Arc<Call>>>,
) -> Result<MinionCondition> {
    let (mut counts, mut drift, mut repairs) = (Counts::default(), Vec::new(), Vec::new());
    let mut failed_states = 0;
    for (row, trouble) in standing.troubles() {
        let state = tables.state(row)?;
        counts.failed += u32::from(trouble.kind.is_failure());
        counts.blocked += u32::from(trouble.kind == OutcomeKind::Blocked);
        failed_states += u32::from(trouble.kind.is_failure() && !state.is_whole_run());
        if trouble.kind == OutcomeKind::Changed {
            counts.changed += 1;
            drift.push(state.id.clone());
        }
        let call = match calls.get(&trouble.request) {
            Some(known) => known.clone(),
            None => calls.entry(trouble.request).or_insert(rebuilt(tables, trouble.request)?).clone(),
        };
        repairs.push(Repair { state: state.id.clone(), call, is_preview: !standing.failures.contains_key(&row) });
    }
    counts.succeeded = standing.states.saturating_sub(failed_states);
    drift.sort_unstable();
    drift.dedup();
    let condition = if counts.failed > 0 {
        MinionVerdict::Failed
    } else if silent_since.is_some() {
        MinionVerdict::NoResponse
    } else if staleness.is_some() {
        MinionVerdict::Stale
    } else if counts.changed > 0 {
        MinionVerdict::Drifting
    } else {
        MinionVerdict::Ok
    };
    Ok(MinionCondition {
        condition,
        counts,
        drift,
        last_run: standing.latest.map(timestamp),
        silent_since: silent_since.map(timestamp),
        staleness,
        repairs,
    })
}

fn rebuilt(tables: Tables, request: RowId) -> Result<Option<Arc<Call>>> {
    let request = tables.request(request)?;
    let mut call = Call::new("state.apply");
    if request.extent == RequestExtent::Sls {
        call = call.arg(&request.title);
    }
    if !request.saltenv.is_empty() {
        call = call.kwarg("saltenv", &request.saltenv);
    }
    Ok(request.is_plain.then(|| Arc::new(call)))
}

/// A minion's failing states in the shape of one return, so that they are grouped as those of a run are.
fn failures_as_return(tables: Tables, standing: &Standing) -> Result<Data> {
    let mut failures: Vec<_> = standing.troubles().filter(|(_, trouble)| trouble.kind.is_failure()).collect();
    failures.sort_by_key(|(_, trouble)| (trouble.time, trouble.position));
    let mut states = Vec::new();
    for (number, (row, trouble)) in failures.into_iter().enumerate() {
        let (state, outcome) = (tables.state(row)?, tables.outcome(trouble.outcome)?);
        let (module, function) = state.function.split_once('.').unwrap_or_default();
        let name = if state.is_whole_run() { "" } else { &state.name };
        let result = crate::data!({
            "__id__": state.id, "__sls__": state.sls, "__run_num__": number, "name": name,
            "result": false, "comment": outcome.comment, "changes": outcome.changes,
        });
        states.push(([module, &state.id, name, function].join(KEY_SEPARATOR), result));
    }
    Ok(Data::map(states.iter().map(|(key, result)| (key, result.value()))))
}

fn habits(tables: Tables, standings: &Standings, slow: &[(MinionId, Timings)]) -> Result<Vec<StateTrend>> {
    let mut found: BTreeMap<(usize, String), StateTrend> = BTreeMap::new();
    let mut add = |rank: usize, change: Trend, row: RowId, minion: &MinionId| {
        let state = tables.state(row)?.id.clone();
        let new = || StateTrend { change, state: state.clone(), minions: Vec::new() };
        found.entry((rank, state.clone())).or_insert_with(new).minions.push(minion.clone());
        Ok::<_, rusqlite::Error>(())
    };
    for (minion, (_, standing)) in standings {
        standing.flapping().try_for_each(|row| add(0, Trend::Flapping, row, minion))?;
        standing.always_changing().try_for_each(|row| add(2, Trend::AlwaysChanging, row, minion))?;
    }
    for (minion, timings) in slow {
        for (&row, timing) in &timings.0 {
            add(1, Trend::Slower { before_ms: timing.usual_ms, now_ms: timing.latest_ms }, row, minion)?;
        }
    }
    let mut ranked: Vec<_> = found.into_iter().collect();
    for (_, habit) in &mut ranked {
        habit.minions.sort_unstable();
        habit.minions.dedup();
    }
    ranked.sort_by_key(|((rank, _), habit)| (*rank, std::cmp::Reverse(habit.minions.len())));
    Ok(ranked.into_iter().map(|(_, habit)| habit).collect())
}

fn trend(standings: &Standings, coverage: &Coverage, now: Micros) -> Vec<Option<usize>> {
    let failing: Vec<_> = standings.values().map(|(_, it)| &it.spells).filter(|spells| !spells.is_empty()).collect();
    let of_hour = |start: Micros| {
        let end = start + HOUR;
        let is_seen = coverage.0.iter().any(|seen| seen.start < timestamp(end) && seen.end > timestamp(start));
        let overlaps =
            |(from, until): &(Micros, Option<Micros>)| *from < end && until.is_none_or(|until| until > start);
        is_seen.then(|| failing.iter().filter(|spells| spells.iter().any(overlaps)).count())
    };
    (0..DAY / HOUR).map(|hour| of_hour(now - DAY + hour * HOUR)).collect()
}
