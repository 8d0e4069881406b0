//! The fleet as it stands, from each minion's latest result for each state.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use rusqlite::Result;

use super::coverage::Coverage;
use super::database::Database;
use super::error::HistoryError;
use super::habits::{StateTrend, Trend, Trends};
use super::identity::{CauseFinder, CauseTrace, cause_id};
use super::latest::LatestResults;
use super::members::{AbsentMember, FleetSight, Sight};
use super::model::{HEALTH_CHECK, NameDigest, OutcomeKind, RequestExtent, RowId};
use super::mutes::{CauseMute, MutedCause};
use super::onset::{self, FleetResults, Onset};
use super::reading::{ANY_MINION, UnreadReason};
use super::schedules::UnreportedRuns;
use super::sql::{DAY, HOUR, Micros, Statements, json_in, micros, timestamp};
use super::tables::Tables;
use super::timings::Timings;
use super::verdict::{Evidence, FailingState, MinionCondition, MinionVerdict, Repair};
use crate::engine::results::{Cause, Counts, Expect, Results};
use crate::engine::{Mute, MuteTerms};
use crate::salt::members::{MemberSet, Membership};
use crate::salt::{Call, Data, KEY_SEPARATOR, MinionId, Return};

#[derive(Debug, Clone)]
pub struct FleetStatus<Tree = ()> {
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
    pub onsets: HashMap<u64, Onset<Tree>>,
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

impl<Tree> FleetStatus<Tree> {
    pub fn with(&self, condition: MinionVerdict) -> impl Iterator<Item = &MinionId> {
        self.minions.iter().filter(move |(_, minion)| minion.is(condition)).map(|(id, _)| id)
    }

    /// The verdicts that a minion of this fleet can have.
    pub fn verdicts(&self) -> impl Iterator<Item = MinionVerdict> {
        MinionVerdict::ALL.into_iter().filter(|it| *it != MinionVerdict::Unknown || self.membership.has_members())
    }

    /// A muted minion is counted as that alone.
    pub fn count(&self, condition: MinionVerdict) -> usize {
        self.minions.values().filter(|minion| minion.is(condition) && minion.muted.is_none()).count()
    }

    pub fn muted(&self) -> usize {
        self.minions.values().filter(|minion| minion.muted.is_some()).count()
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

    pub fn to_mute(&self, cause: &Cause) -> MutedCause {
        let trace = CauseTrace::of(&[cause], &self.minions);
        MutedCause { id: cause_id(cause), summary: cause.summary.clone(), trace }
    }
}

impl FleetStatus {
    pub fn with_trees<Tree>(
        self,
        add: impl FnOnce(&[Cause], HashMap<u64, Onset>) -> HashMap<u64, Onset<Tree>>,
    ) -> FleetStatus<Tree> {
        FleetStatus {
            onsets: add(&self.causes, self.onsets),
            time: self.time,
            is_current: self.is_current,
            is_caught_up: self.is_caught_up,
            cause_mutes: self.cause_mutes,
            minions: self.minions,
            membership: self.membership,
            absent: self.absent,
            causes: self.causes,
            habits: self.habits,
            trend: self.trend,
            seen_since: self.seen_since,
            gaps: self.gaps,
            next_due: self.next_due,
            other_environments: self.other_environments,
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct StatusQuery<'a> {
    pub minions: &'a [MinionId],
    pub mutes: &'a [Mute],
    pub cause_mutes: &'a [CauseMute],
    pub now: Timestamp,
    pub stale_after: Duration,
    /// The history has every job from its last stretch until then. None where the latest jobs could not be read.
    pub read_until: Option<Timestamp>,
    /// The master no longer serves these.
    pub gone_environments: &'a [String],
    /// Set for the history of several masters.
    pub members: Option<&'a FleetSight>,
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

/// What the minions owe and what we could not read, by the row of a minion.
#[derive(Default)]
struct Doubts {
    silent_since: HashMap<RowId, Micros>,
    overdue_runs: HashMap<RowId, Vec<(Micros, NameDigest)>>,
    unread: HashMap<RowId, (Micros, UnreadReason)>,
    /// The newest state run that it may have been sent, in a job cache that does not say.
    unaddressed: HashMap<RowId, Micros>,
    next_due: Option<Micros>,
}

impl Doubts {
    /// An answer is overdue only if it was due by `read_until`, as one that came later may not be stored yet.
    fn read(tables: Tables, read_until: Micros) -> Result<Self> {
        let sql = tables.sql;
        let mut doubts = Self::default();
        let silent = "SELECT minion, min(time) FROM awaited WHERE due <= ? GROUP BY minion";
        doubts.silent_since.extend(sql.rows(silent, [read_until], |row| <(RowId, Micros)>::try_from(row))?);
        let overdue = "SELECT minion, time, scope FROM unreturned WHERE due <= ?";
        for (minion, time, scope) in sql.rows(overdue, [read_until], |row| row.try_into())? {
            doubts.overdue_runs.entry(minion).or_default().push((time, scope));
        }
        let unread = "SELECT minion, max(time) AS newest, why FROM unread GROUP BY minion, why ORDER BY newest";
        for (minion, time, why) in sql.rows(unread, [], |row| Ok((row.get(0)?, row.get(1)?, json_in(row, 2)?)))? {
            if why == UnreadReason::Unaddressed {
                doubts.unaddressed.insert(minion, time);
            } else {
                doubts.unread.insert(minion, (time, why));
            }
        }
        let overtaken = "SELECT minion, time FROM unreturned WHERE is_overtaken AND due > ?";
        for (minion, time) in sql.rows(overtaken, [read_until], |row| row.try_into())? {
            if doubts.unread.get(&minion).is_none_or(|(newest, _)| *newest < time) {
                doubts.unread.insert(minion, (time, UnreadReason::NotReturned));
            }
        }
        let next = "SELECT min(due) FROM (SELECT due FROM awaited UNION ALL SELECT due FROM unreturned) WHERE due > ?";
        doubts.next_due = sql.value(next, [read_until])?;
        Ok(doubts)
    }

    fn newest_unread(&self, minion: RowId) -> Option<(Micros, UnreadReason)> {
        [minion, ANY_MINION].iter().filter_map(|row| self.unread.get(row)).max_by_key(|(time, _)| *time).copied()
    }

    /// Whether it may be down unnoticed. A minion that has answered since is up, and a silent one is noticed.
    fn may_have_missed_a_run(&self, minion: RowId, heard: Option<Micros>) -> bool {
        let newest = [minion, ANY_MINION].iter().filter_map(|row| self.unaddressed.get(row)).max();
        newest.copied() > heard && !self.silent_since.contains_key(&minion)
    }
}

fn status(tables: Tables, query: StatusQuery) -> Result<FleetStatus> {
    let now = query.now.as_microsecond();
    let wanted: HashSet<&str> = query.minions.iter().map(|id| &**id).collect();
    let mut fleet = FleetResults::default();
    let mut habits = Trends::default();
    let mut replaced: HashMap<RowId, Micros> = HashMap::default();
    let mut heard: HashMap<RowId, Micros> = HashMap::default();
    let mut other_environments = BTreeSet::new();
    tables.sql.rows("SELECT id, name, latest, slow, replaced, heard FROM minions", [], |row| {
        let minion = row.get(0)?;
        let id = MinionId::new(row.get_ref(1)?.as_str()?);
        if wanted.contains(&*id) {
            let mut latest: LatestResults = json_in(row, 2)?;
            latest.drop_failures_in(tables, query.gone_environments)?;
            other_environments.extend(latest.failures_in_other_environments(tables)?.into_iter().map(|(_, name)| name));
            add_habits(tables, &mut habits, &id, &latest, &json_in(row, 3)?)?;
            replaced.extend(row.get::<_, Option<Micros>>(4)?.map(|time| (minion, time)));
            heard.extend(row.get::<_, Option<Micros>>(5)?.map(|time| (minion, time)));
            fleet.insert(id, (minion, latest));
        }
        Ok(())
    })?;
    let mut coverage = Coverage::read(tables)?;
    let doubts =
        Doubts::read(tables, query.read_until.or(coverage.end()).map_or(now, |it| it.as_microsecond().min(now)))?;
    if let (Some(last), Some(_)) = (coverage.0.last_mut(), query.read_until) {
        last.end = last.end.max(query.now);
    }
    let membership = query.members.map(|members| Arc::clone(&members.membership)).unwrap_or_default();
    let mut sights: HashMap<MemberSet, Sight> = HashMap::default();
    let mut masters_in_play = membership.chosen();
    let mutes = query.mutes.iter().filter(|mute| mute.terms.until > query.now);
    let mutes: HashMap<&MinionId, &MuteTerms> = mutes.map(|mute| (&mute.minion, &mute.terms)).collect();

    let unreported = UnreportedRuns::read(tables)?;
    let never_seen = (ANY_MINION, LatestResults::default());
    let mut failures = Results::new(Expect::Apply);
    let mut minions = BTreeMap::new();
    let mut calls = HashMap::default();
    for id in query.minions {
        let (row, latest) = fleet.get(id).unwrap_or(&never_seen);
        let masters = membership.holders(id);
        masters_in_play = masters_in_play.with(masters);
        let sight = sights.entry(masters).or_insert_with(|| match query.members {
            Some(members) => members.of(masters, query.now),
            None => Sight::of(&coverage, query.now),
        });
        let evidence = Evidence {
            latest,
            overdue_runs: doubts.overdue_runs.get(row).map_or(&[], Vec::as_slice),
            replaced: replaced.get(row).copied(),
            unread: doubts.newest_unread(*row).into_iter().chain(sight.unread).max_by_key(|(time, _)| *time),
            unreported: unreported.get(row).copied(),
            gaps: &sight.gaps,
            whole_since: sight.whole_since,
        };
        let mut minion = results_of(tables, latest, &mut calls)?;
        minion.silent_since = doubts.silent_since.get(row).copied().map(timestamp);
        minion.staleness = evidence.staleness(now, micros(query.stale_after));
        minion.unread = evidence.unread();
        if minion.unread.is_none() && doubts.may_have_missed_a_run(*row, heard.get(row).copied()) {
            minion.unread = Some(UnreadReason::Unaddressed);
        }
        minion.is_out_of_sight = sight.is_partial;
        minion.muted = mutes.get(id).copied().cloned();
        minion.heard = heard.get(row).copied().map(timestamp);
        if minion.silent_since.is_some() {
            minion.condition = minion.condition.min(MinionVerdict::NoResponse);
        } else if sight.is_blind && minion.condition != MinionVerdict::Failed {
            minion.condition = MinionVerdict::Unknown;
            minion.staleness = None;
        } else if minion.staleness.is_some() {
            minion.condition = minion.condition.min(MinionVerdict::Stale);
        }
        if minion.condition == MinionVerdict::Failed {
            failures.record(&Return::new(id.clone(), failures_as_return(tables, latest)?));
        }
        minions.insert(id.clone(), minion);
    }
    let mut causes: Vec<Cause> = failures.causes().into_iter().cloned().collect();
    for cause in &mut causes {
        cause.is_health_check = cause.states.iter().eq([HEALTH_CHECK]);
    }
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
        onsets: onset::of_causes(tables, causes.iter(), &fleet)?,
        causes,
        habits: habits.ranked(),
        trend: trend(&fleet, &coverage, now),
        seen_since: coverage.start(),
        gaps: coverage.gaps(query.now),
        next_due: doubts.next_due.map(timestamp),
        other_environments,
    })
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

/// The minion as its results alone have it: failed, drifting or good.
fn results_of(
    tables: Tables,
    latest: &LatestResults,
    calls: &mut HashMap<RowId, Option<Arc<Call>>>,
) -> Result<MinionCondition> {
    let mut counts = Counts::default();
    let mut drift = Vec::new();
    let mut repairs = Vec::new();
    let mut failed_states = 0;
    let mut unhealthy = None;
    let mut failures = Vec::new();
    for (row, failure) in latest.open_failures() {
        let state = tables.state(row)?;
        if failure.kind.is_failure() {
            let is_blocked = failure.kind == OutcomeKind::Blocked;
            let state = Arc::clone(&state);
            failures.push(FailingState { row, state, since: failure.since, outcome: failure.outcome, is_blocked });
        }
        if state.is_health_check() {
            unhealthy = Some(tables.outcome(failure.outcome)?.comment.clone());
        } else if failure.kind.is_failure() {
            counts.failed += 1;
            counts.blocked += u32::from(failure.kind == OutcomeKind::Blocked);
            failed_states += u32::from(!state.is_whole_run());
        } else {
            counts.changed += 1;
            drift.push(state.id.clone());
        }
        let mut call = match calls.get(&failure.request) {
            Some(known) => known.clone(),
            None => calls.entry(failure.request).or_insert(rebuilt(tables, failure.request)?).clone(),
        };
        // A call that is made from the history has no gate, so a failed check is not offered for a retry.
        call.take_if(|_| state.is_health_check());
        repairs.push(Repair { state: state.id.clone(), call, is_preview: !latest.failures.contains_key(&row) });
    }
    counts.succeeded = latest.states.saturating_sub(failed_states);
    drift.sort_unstable();
    drift.dedup();
    let condition = if counts.failed > 0 || unhealthy.is_some() {
        MinionVerdict::Failed
    } else if counts.changed > 0 {
        MinionVerdict::Drifting
    } else {
        MinionVerdict::Ok
    };
    Ok(MinionCondition {
        condition,
        counts,
        drift,
        last_run: latest.last_run.map(timestamp),
        newest_job: latest.newest_job.map(timestamp),
        silent_since: None,
        staleness: None,
        unread: None,
        is_out_of_sight: false,
        unhealthy,
        muted: None,
        heard: None,
        failures,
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
