//! Gives each minion its condition, from its latest results and from what we may not have seen of it.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;
use rusqlite::Result;

use super::coverage::Coverage;
use super::latest::LatestResults;
use super::members::{FleetSight, Sight};
use super::model::{NameDigest, OutcomeKind, RequestExtent, RowId};
use super::mutes::CauseMute;
use super::reading::{ANY_MINION, UnreadReason};
use super::schedules::UnreportedRuns;
use super::sql::{Micros, Statements, json_in, micros, timestamp};
use super::tables::Tables;
use super::verdict::{Evidence, FailingState, MinionCondition, MinionVerdict, Repair};
use crate::engine::results::Counts;
use crate::engine::{Mute, MuteTerms};
use crate::salt::members::MemberSet;
use crate::salt::{Call, MinionId};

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

/// A minion's row. The default stands for one that has none.
#[derive(Default)]
pub struct StoredMinion {
    pub row: Option<RowId>,
    pub latest: LatestResults,
    pub replaced: Option<Micros>,
    pub heard: Option<Micros>,
}

pub struct MinionJudge<'a> {
    tables: Tables<'a>,
    query: StatusQuery<'a>,
    /// It goes on until now, if the latest jobs were read.
    pub coverage: Coverage,
    doubts: Doubts,
    mutes: HashMap<&'a MinionId, &'a MuteTerms>,
    unreported: HashMap<RowId, UnreportedRuns>,
    sights: HashMap<MemberSet, Sight>,
    /// By the row of a request.
    calls: HashMap<RowId, Option<Arc<Call>>>,
}

impl<'a> MinionJudge<'a> {
    pub fn new(tables: Tables<'a>, query: StatusQuery<'a>) -> Result<Self> {
        let mut coverage = Coverage::read(tables)?;
        let read_until = query.read_until.or(coverage.end()).map_or(query.now, |time| time.min(query.now));
        if let (Some(last), Some(_)) = (coverage.0.last_mut(), query.read_until) {
            last.end = last.end.max(query.now);
        }
        let mutes = query.mutes.iter().filter(|mute| mute.terms.until > query.now);
        Ok(Self {
            tables,
            query,
            coverage,
            doubts: Doubts::read(tables, read_until.as_microsecond())?,
            mutes: mutes.map(|mute| (&mute.minion, &mute.terms)).collect(),
            unreported: UnreportedRuns::read(tables)?,
            sights: HashMap::default(),
            calls: HashMap::default(),
        })
    }

    pub fn next_due(&self) -> Option<Micros> {
        self.doubts.next_due
    }

    /// The members that have any of the minions judged so far.
    pub fn masters_met(&self) -> MemberSet {
        self.sights.keys().copied().fold(MemberSet::default(), MemberSet::with)
    }

    pub fn condition(&mut self, id: &MinionId, stored: &StoredMinion) -> Result<MinionCondition> {
        let Self { query, doubts, .. } = self;
        let row = stored.row.unwrap_or(ANY_MINION);
        let masters = query.members.map(|members| members.membership.holders(id)).unwrap_or_default();
        let sight = self.sights.entry(masters).or_insert_with(|| match query.members {
            Some(members) => members.of(masters, query.now),
            None => Sight::of(&self.coverage, query.now),
        });
        let evidence = Evidence {
            latest: &stored.latest,
            overdue_runs: doubts.overdue_runs.get(&row).map_or(&[], Vec::as_slice),
            replaced: stored.replaced,
            unread: doubts.newest_unread(row).into_iter().chain(sight.unread).max_by_key(|(time, _)| *time),
            unreported: self.unreported.get(&row).copied(),
            gaps: &sight.gaps,
            whole_since: sight.whole_since,
        };
        let mut minion = results_of(self.tables, &stored.latest, &mut self.calls)?;
        minion.silent_since = doubts.silent_since.get(&row).copied().map(timestamp);
        minion.staleness = evidence.staleness(query.now.as_microsecond(), micros(query.stale_after));
        minion.unread = evidence.unread();
        if minion.unread.is_none() && doubts.may_have_missed_a_run(row, stored.heard) {
            minion.unread = Some(UnreadReason::Unaddressed);
        }
        minion.is_out_of_sight = sight.is_partial;
        minion.muted = self.mutes.get(id).copied().cloned();
        minion.heard = stored.heard.map(timestamp);
        if minion.silent_since.is_some() {
            minion.condition = minion.condition.min(MinionVerdict::NoResponse);
        } else if sight.is_blind && minion.condition != MinionVerdict::Failed {
            minion.condition = MinionVerdict::Unknown;
            minion.staleness = None;
        } else if minion.staleness.is_some() {
            minion.condition = minion.condition.min(MinionVerdict::Stale);
        }
        Ok(minion)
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
