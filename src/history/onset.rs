//! Since when a cause has been there, and which grains and pillar keys changed just before.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use jiff::Timestamp;
use rusqlite::Result;

use super::database::Database;
use super::error::HistoryError;
use super::facts::FactKind;
use super::latest::{LatestResults, OpenFailure};
use super::model::{OutcomeKind, RowId};
use super::runs;
use super::sql::{Micros, Statements, timestamp};
use super::tables::Tables;
use crate::engine::results::Cause;
use crate::lookup::MinionFailure;
use crate::salt::MinionId;
use crate::salt::fault::Fault;
use crate::tree::Failure;

const MOST_FACT_SUSPECTS: usize = 5;
/// Only the largest causes get suspects: finding them reads git, and a run can have thousands.
pub const CAUSES_WITH_SUSPECTS: usize = 20;

/// How a cause began. `Tree` is what the state tree says of it, which the session adds.
#[derive(Debug, Clone)]
pub struct Onset<Tree = ()> {
    /// Its first failure after the last pass, on any of its minions.
    pub since: Timestamp,
    /// In a row, on the minion that has failed most often.
    pub runs: u32,
    pub is_flapping: bool,
    /// When the last good run of the minion that failed first began. None if we know of none.
    pub last_pass: Option<Timestamp>,
    /// The environments of the runs in which it fails.
    pub saltenvs: BTreeSet<String>,
    /// These three are of the state that failed first. For a run that failed as a whole, `state` is none.
    pub saltenv: String,
    pub sls: Option<String>,
    pub state: Option<String>,
    /// Likeliest first.
    pub facts: Vec<FactSuspect>,
    pub tree: Tree,
}

impl<Tree> Onset<Tree> {
    /// The failure on one of a cause's minions, where no run is at hand.
    pub fn failure_of(&self, cause: &Cause) -> Option<MinionFailure> {
        let minion = cause.minions.first()?;
        let fault = Fault::clone(&cause.fault).on(minion);
        let saltenv = (self.saltenv != "base").then(|| self.saltenv.clone());
        let failure = match &self.state {
            Some(id) => Failure::of_state(saltenv, self.sls.clone(), id.replace("<id>", minion), fault),
            None => Failure::of_run(saltenv, fault),
        };
        Some(MinionFailure { minion: minion.clone(), failure, until: None })
    }
}

impl Onset {
    pub fn with_tree<Tree>(self, tree: Tree) -> Onset<Tree> {
        let Self { since, runs, is_flapping, last_pass, saltenvs, saltenv, sls, state, facts, tree: () } = self;
        Onset { since, runs, is_flapping, last_pass, saltenvs, saltenv, sls, state, facts, tree }
    }
}

/// A key that changed on the failing minions between their last pass and their first failure.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FactSuspect {
    pub kind: FactKind,
    pub key: String,
    pub change: FactChange,
    /// A grain's value before and after, on one of the minions.
    pub values: [Option<String>; 2],
    pub failing_with: usize,
    pub failing: usize,
    /// Minions without this cause on which it changed at that time too.
    pub others_with: usize,
    pub others: usize,
    /// The failure's own words name the key.
    pub is_named: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FactChange {
    Added,
    Changed,
    Removed,
}

/// By id: each minion's row, and its results at the time in question.
pub(super) type FleetResults = HashMap<MinionId, (RowId, LatestResults)>;

/// The kind, key, change, old value, new value and time.
type FactChangeRow = (String, String, String, Option<String>, Option<String>, Micros);

/// Each minion's results as they were just after its run of the job of this time.
fn results_after(tables: Tables, returned: &[(MinionId, Timestamp)]) -> Result<FleetResults> {
    let mut fleet = FleetResults::default();
    for (minion, time) in returned {
        let Some(row) = tables.find_minion(minion)? else { continue };
        let Some(run) = runs::stored(tables, row, time.as_microsecond())? else { continue };
        let mut latest = runs::latest(tables, row)?;
        if latest.place > Some(run.place) {
            latest = runs::replay(tables, row, run.place)?;
        }
        fleet.insert(minion.clone(), (row, latest));
    }
    Ok(fleet)
}

impl Database {
    /// By key, the onsets of the causes of a run that has been recorded. Each minion is given with its job's time.
    pub fn onsets(
        &mut self,
        causes: &[Cause],
        returned: &[(MinionId, Timestamp)],
    ) -> Result<HashMap<u64, Onset>, HistoryError> {
        self.read(|tables| of_causes(tables, causes.iter(), &results_after(tables, returned)?))
    }
}

/// `causes` are largest first.
pub(super) fn of_causes<'a>(
    tables: Tables,
    causes: impl Iterator<Item = &'a Cause>,
    fleet: &FleetResults,
) -> Result<HashMap<u64, Onset>> {
    let mut onsets = HashMap::default();
    for (rank, cause) in causes.enumerate() {
        onsets.extend(of_cause(tables, cause, fleet, rank < CAUSES_WITH_SUSPECTS)?.map(|it| (cause.key, it)));
    }
    Ok(onsets)
}

fn of_cause(tables: Tables, cause: &Cause, fleet: &FleetResults, with_facts: bool) -> Result<Option<Onset>> {
    // For each minion, its state that has failed longest.
    let mut firsts: Vec<(RowId, RowId, &OpenFailure)> = Vec::new();
    let (mut runs, mut is_flapping) = (0, false);
    for (minion, latest) in cause.minions.iter().filter_map(|minion| fleet.get(minion)) {
        let mut own = Vec::new();
        for (row, failure) in latest.open_failures().filter(|(_, failure)| failure.kind != OutcomeKind::Changed) {
            let state = tables.state(row)?;
            if cause.states.contains(&state.id) || cause.states.is_empty() && state.is_whole_run() {
                runs = runs.max(failure.runs);
                is_flapping |= latest.habits.flapping().any(|flapping| flapping == row);
                own.push((*minion, row, failure));
            }
        }
        firsts.extend(own.into_iter().min_by_key(|(.., failure)| failure.since));
    }
    let Some(&(_, row, first)) = firsts.iter().min_by_key(|(.., failure)| failure.since) else { return Ok(None) };
    let (state, request) = (tables.state(row)?, tables.request(first.request)?);
    let sls = if state.is_whole_run() { request.title.split(',').next().unwrap_or_default() } else { &state.sls };
    let mut saltenvs = BTreeSet::new();
    for (.., failure) in &firsts {
        saltenvs.insert(tables.request(failure.request)?.environment().to_owned());
    }
    Ok(Some(Onset {
        since: timestamp(first.since),
        runs,
        is_flapping,
        last_pass: first.last_pass.map(timestamp),
        saltenvs,
        saltenv: request.environment().to_owned(),
        sls: (!["", "highstate"].contains(&sls)).then(|| sls.to_owned()),
        state: (!state.is_whole_run() && !state.is_health_check()).then(|| state.id.clone()),
        facts: if with_facts { fact_suspects(tables, cause, &firsts)? } else { Vec::new() },
        tree: (),
    }))
}

fn fact_suspects(tables: Tables, cause: &Cause, firsts: &[(RowId, RowId, &OpenFailure)]) -> Result<Vec<FactSuspect>> {
    let mut found: BTreeMap<(FactKind, String), (FactSuspect, Vec<RowId>)> = BTreeMap::new();
    let mut span: [Micros; 2] = [Micros::MAX, 0];
    for &(minion, _, failure) in firsts {
        let Some(last_pass) = failure.last_pass else { continue };
        let changes: Vec<FactChangeRow> = tables.sql.rows(
            "SELECT kind, key, change, old_value, new_value, time FROM fact_changes
             WHERE minion = ? AND time > ? AND earliest < ?",
            [minion, last_pass, failure.since],
            |row| row.try_into(),
        )?;
        for (kind, key, change, old, new, time) in changes {
            span = [span[0].min(last_pass), span[1].max(time).max(failure.since)];
            let suspect = FactSuspect {
                kind: if kind == FactKind::Grain.name() { FactKind::Grain } else { FactKind::Pillar },
                is_named: is_named(&key, cause),
                key,
                change: match change.as_str() {
                    "added" => FactChange::Added,
                    "removed" => FactChange::Removed,
                    _ => FactChange::Changed,
                },
                values: [old, new],
                failing_with: 0,
                failing: cause.minions.len(),
                others_with: 0,
                others: 0,
            };
            let (_, minions) = found.entry((suspect.kind, suspect.key.clone())).or_insert((suspect, Vec::new()));
            if minions.last() != Some(&minion) {
                minions.push(minion);
            }
        }
    }
    found.retain(|_, (suspect, minions)| 2 * minions.len() >= suspect.failing);
    if found.is_empty() {
        return Ok(Vec::new());
    }
    let failing: foldhash::HashSet<RowId> = firsts.iter().map(|(minion, ..)| *minion).collect();
    for kind in [FactKind::Grain, FactKind::Pillar] {
        // Only a minion that we have looked at since can show that the key stayed as it was.
        let looked_at = "SELECT minion FROM facts WHERE kind = ? AND time > ?";
        let others = tables.sql.column::<RowId>(looked_at, (kind.name(), span[0]))?;
        let others: Vec<RowId> = others.into_iter().filter(|minion| !failing.contains(minion)).collect();
        found.values_mut().filter(|(it, _)| it.kind == kind).for_each(|(it, _)| it.others = others.len());
        for minion in others {
            let changed =
                "SELECT DISTINCT key FROM fact_changes WHERE minion = ? AND time > ? AND earliest < ? AND kind = ?";
            for key in tables.sql.column::<String>(changed, (minion, span[0], span[1], kind.name()))? {
                found.entry((kind, key)).and_modify(|(suspect, _)| suspect.others_with += 1);
            }
        }
    }
    let counted = found.into_values().map(|(suspect, minions)| FactSuspect { failing_with: minions.len(), ..suspect });
    let mut suspects: Vec<FactSuspect> =
        counted.filter(|it| it.share_of_failing() > 2.0 * it.share_of_others()).collect();
    let weight = |it: &FactSuspect| f64::from(it.is_named) + it.share_of_failing() - it.share_of_others();
    suspects.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    suspects.truncate(MOST_FACT_SUSPECTS);
    Ok(suspects)
}

impl FactSuspect {
    fn share_of_failing(&self) -> f64 {
        self.failing_with as f64 / self.failing.max(1) as f64
    }

    fn share_of_others(&self) -> f64 {
        self.others_with as f64 / self.others.max(1) as f64
    }
}

fn is_named(key: &str, cause: &Cause) -> bool {
    let last = key.rsplit(':').next().unwrap_or(key);
    let is_break = |letter: char| !letter.is_alphanumeric() && letter != '_';
    cause.detail.iter().chain([&cause.summary]).any(|line| line.split(is_break).any(|word| word == last))
}
