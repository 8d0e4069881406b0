//! The fleet as it stands, from each minion's latest result for each state.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;
use rusqlite::Result;

use super::coverage::Coverage;
use super::database::Database;
use super::error::HistoryError;
use super::habits::{StateTrend, Trend, Trends};
use super::identity::{CauseFinder, CauseTrace, cause_id};
use super::judge::{MinionJudge, StatusQuery, StoredMinion};
use super::latest::LatestResults;
use super::members::AbsentMember;
use super::model::HEALTH_CHECK;
use super::mutes::MutedCause;
use super::onset::{self, CAUSES_WITH_SUSPECTS, FleetResults, Onset};
use super::sql::{DAY, HOUR, Micros, Statements, json_in, timestamp};
use super::tables::Tables;
use super::timings::Timings;
use super::verdict::{MinionCondition, MinionVerdict};
use crate::engine::MuteTerms;
use crate::engine::results::{Cause, Expect, Results};
use crate::salt::members::Membership;
use crate::salt::{Data, KEY_SEPARATOR, MinionId, Return};

#[derive(Debug, Clone)]
pub struct FleetStatus {
    pub time: Timestamp,
    /// The latest jobs were read, and no minion may have one that is newer than its last result and was not.
    pub is_current: bool,
    /// The latest jobs were read, as far as they could be.
    pub is_caught_up: bool,
    pub minions: BTreeMap<MinionId, MinionCondition>,
    pub membership: Arc<Membership>,
    /// Of the members in view, and of any others that have these minions.
    pub absent: Vec<AbsentMember>,
    /// Across all jobs, largest first.
    pub causes: Vec<Cause>,
    /// By the key of a cause.
    pub onsets: HashMap<u64, Onset>,
    /// By the key of a cause: the id that it was muted under, and the terms. The newest is last.
    pub cause_mutes: HashMap<u64, Vec<(String, MuteTerms)>>,
    /// States that flap, change on every run or have become slow.
    pub habits: Vec<StateTrend>,
    /// How many minions were failing in each of the last 24 hours, oldest first. None for an hour that we did not see.
    pub trend: Vec<Option<usize>>,
    pub seen_since: Option<Timestamp>,
    pub gaps: Vec<Range<Timestamp>>,
    /// When the next answer that we wait for is overdue, which changes the status with no event.
    pub next_due: Option<Timestamp>,
    /// The named environments whose failures would end if they were gone.
    pub other_environments: BTreeSet<String>,
}

#[derive(Debug, Default)]
pub struct Tally {
    by_verdict: [usize; MinionVerdict::ALL.len()],
    pub muted: usize,
}

impl Tally {
    pub fn of(&self, verdict: MinionVerdict) -> usize {
        self.by_verdict[verdict as usize]
    }
}

impl FleetStatus {
    pub fn with(&self, condition: MinionVerdict) -> impl Iterator<Item = &MinionId> {
        self.minions.iter().filter(move |(_, minion)| minion.is(condition)).map(|(id, _)| id)
    }

    /// The verdicts that a minion of this fleet can have.
    pub fn verdicts(&self) -> impl Iterator<Item = MinionVerdict> {
        MinionVerdict::ALL.into_iter().filter(|it| *it != MinionVerdict::Unknown || self.membership.has_members())
    }

    /// How many minions are listed under each verdict. A muted minion is counted as that alone.
    pub fn tally(&self) -> Tally {
        let mut tally = Tally::default();
        for minion in self.minions.values() {
            if minion.muted.is_some() {
                tally.muted += 1;
                continue;
            }
            for verdict in MinionVerdict::ALL {
                tally.by_verdict[verdict as usize] += usize::from(minion.is(verdict));
            }
        }
        tally
    }

    /// Its own mute, or that of its first minion if all of them are muted.
    pub fn mute_of(&self, cause: &Cause) -> Option<&MuteTerms> {
        if let Some((_, terms)) = self.cause_mutes.get(&cause.key).and_then(|mutes| mutes.last()) {
            return Some(terms);
        }
        let mut mutes = cause.minions.iter().map(|id| self.minions.get(id)?.muted.as_ref());
        let first = mutes.next()??;
        mutes.all(|mute| mute.is_some()).then_some(first)
    }

    /// The ids that the cause's own mutes are stored under.
    pub fn mute_ids(&self, cause: &Cause) -> Vec<String> {
        self.cause_mutes.get(&cause.key).into_iter().flatten().map(|(id, _)| id.clone()).collect()
    }

    /// Takes the suspects and the places that were found for `earlier`. False, with none taken, if any cause is new.
    pub fn take_findings_of(&mut self, earlier: &Self) -> bool {
        let is_known = |(key, onset): (&u64, &Onset)| {
            earlier.onsets.get(key).is_some_and(|known| known.since == onset.since && known.trail.is_some())
        };
        if !self.onsets.iter().filter(|(_, onset)| onset.trail.is_some()).all(is_known) {
            return false;
        }
        for found in earlier.causes.iter().take(CAUSES_WITH_SUSPECTS) {
            let cause = self.causes.iter_mut().find(|cause| cause.key == found.key);
            if let (Some(cause), Some(onset), Some(known)) =
                (cause, self.onsets.get_mut(&found.key), earlier.onsets.get(&found.key))
            {
                cause.location.clone_from(&found.location);
                onset.tree.clone_from(&known.tree);
            }
        }
        true
    }

    pub fn to_mute(&self, cause: &Cause) -> MutedCause {
        let trace = CauseTrace::of(&[cause], &self.minions);
        MutedCause { id: cause_id(cause), summary: cause.summary.clone(), trace }
    }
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
    let mut judge = MinionJudge::new(tables, query)?;
    let positions: HashMap<&str, usize> = query.minions.iter().map(|id| &**id).zip(0..).collect();
    let mut conditions = vec![None; query.minions.len()];
    // Only these minions' results are kept, as they alone date the causes and make up the trend.
    let mut lately_failing = FleetResults::default();
    let mut habits = Trends::default();
    let mut other_environments = BTreeSet::new();
    tables.sql.rows("SELECT id, name, latest, slow, replaced, heard FROM minions", [], |row| {
        let Some(&position) = positions.get(row.get_ref(1)?.as_str()?) else { return Ok(()) };
        let id = &query.minions[position];
        let minion = row.get(0)?;
        let mut latest: LatestResults = json_in(row, 2)?;
        latest.drop_failures_in(tables, query.gone_environments)?;
        other_environments.extend(latest.failures_in_other_environments(tables)?.into_iter().map(|(_, name)| name));
        add_habits(tables, &mut habits, id, &latest, &json_in(row, 3)?)?;
        let stored = StoredMinion { row: Some(minion), latest, replaced: row.get(4)?, heard: row.get(5)? };
        let condition = judge.condition(id, &stored)?;
        if condition.condition == MinionVerdict::Failed || !stored.latest.failing_periods.is_empty() {
            lately_failing.insert(id.clone(), (minion, stored.latest));
        }
        conditions[position] = Some(condition);
        Ok(())
    })?;
    let mut minions = BTreeMap::new();
    for (id, condition) in query.minions.iter().zip(conditions) {
        let never_seen = || judge.condition(id, &StoredMinion::default());
        minions.insert(id.clone(), condition.map_or_else(never_seen, Ok)?);
    }
    let causes = causes_of(tables, &minions, &lately_failing)?;
    let membership = query.members.map(|members| Arc::clone(&members.membership)).unwrap_or_default();
    let masters_in_play = membership.chosen().with(judge.masters_met());
    let absent = query.members.map(|members| members.absent(masters_in_play)).unwrap_or_default();
    let lacks_member = !absent.is_empty() || !membership.unlisted().is_empty();
    Ok(FleetStatus {
        time: query.now,
        is_current: query.read_until.is_some()
            && !lacks_member
            && minions.values().all(|minion| minion.unread.is_none()),
        is_caught_up: query.read_until.is_some(),
        cause_mutes: mutes_of(&causes, &minions, query),
        minions,
        membership,
        absent,
        onsets: onset::of_causes(tables, causes.iter(), &lately_failing)?,
        causes,
        habits: habits.ranked(),
        trend: trend(&lately_failing, &judge.coverage, query.now.as_microsecond()),
        seen_since: judge.coverage.start(),
        gaps: judge.coverage.gaps(query.now),
        next_due: judge.next_due().map(timestamp),
        other_environments,
    })
}

fn causes_of(
    tables: Tables,
    minions: &BTreeMap<MinionId, MinionCondition>,
    fleet: &FleetResults,
) -> Result<Vec<Cause>> {
    let mut failures = Results::new(Expect::Apply);
    for (id, _) in minions.iter().filter(|(_, minion)| minion.condition == MinionVerdict::Failed) {
        if let Some((_, latest)) = fleet.get(id) {
            failures.record(&Return::new(id.clone(), failures_as_return(tables, latest)?));
        }
    }
    let mut causes: Vec<Cause> = failures.causes().into_iter().cloned().collect();
    for cause in &mut causes {
        cause.is_health_check = cause.states.iter().eq([HEALTH_CHECK]);
    }
    Ok(causes)
}

fn mutes_of(
    causes: &[Cause],
    minions: &BTreeMap<MinionId, MinionCondition>,
    query: StatusQuery,
) -> HashMap<u64, Vec<(String, MuteTerms)>> {
    let mut muted: HashMap<u64, Vec<_>> = HashMap::default();
    if query.cause_mutes.is_empty() {
        return muted;
    }
    let finder = CauseFinder::new(causes, minions);
    for mute in query.cause_mutes.iter().filter(|mute| mute.terms.until > query.now) {
        for cause in finder.find(&mute.cause.trace) {
            muted.entry(cause.key).or_default().push((mute.cause.id.clone(), mute.terms.clone()));
        }
    }
    muted
}

/// A minion's failing states in the shape of one return, so that they are grouped as those of a run are.
fn failures_as_return(tables: Tables, latest: &LatestResults) -> Result<Data> {
    let mut failures: Vec<_> = latest.open_failures().filter(|(_, failure)| failure.kind.is_failure()).collect();
    failures.sort_by_key(|(_, failure)| (failure.time, failure.position));
    let mut states = Vec::new();
    for (number, (row, failure)) in failures.into_iter().enumerate() {
        let state = tables.state(row)?;
        let outcome = tables.outcome(failure.outcome)?;
        let (module, function) = state.function.split_once('.').unwrap_or_default();
        let name = if state.is_whole_run() || state.is_health_check() { "" } else { &state.name };
        let result = crate::data!({
            "__id__": state.id, "__sls__": state.sls, "__run_num__": number, "name": name,
            "result": false, "comment": outcome.comment, "changes": outcome.changes,
        });
        states.push(([module, &state.id, name, function].join(KEY_SEPARATOR), result));
    }
    Ok(Data::map(states.iter().map(|(key, result)| (key, result.value()))))
}

fn add_habits(tables: Tables, all: &mut Trends, id: &MinionId, latest: &LatestResults, slow: &Timings) -> Result<()> {
    let flapping = latest.habits.flapping().map(|state| (Trend::Flapping, state));
    let changing = latest.habits.always_changing().map(|state| (Trend::AlwaysChanging, state));
    let slower = slow.0.iter().map(|(state, timing)| (timing.trend(), *state));
    for (change, state) in flapping.chain(changing).chain(slower) {
        all.add(change, &tables.state(state)?.id, id);
    }
    Ok(())
}

fn trend(fleet: &FleetResults, coverage: &Coverage, now: Micros) -> Vec<Option<usize>> {
    let failing = Vec::from_iter(fleet.values().map(|(_, it)| &it.failing_periods).filter(|it| !it.is_empty()));
    let of_hour = |start: Micros| {
        let end = start + HOUR;
        let is_seen = coverage.0.iter().any(|seen| seen.start < timestamp(end) && seen.end > timestamp(start));
        let overlaps =
            |(from, until): &(Micros, Option<Micros>)| *from < end && until.is_none_or(|until| until > start);
        is_seen.then(|| failing.iter().filter(|periods| periods.iter().any(overlaps)).count())
    };
    (0..DAY / HOUR).map(|hour| of_hour(now - DAY + hour * HOUR)).collect()
}
