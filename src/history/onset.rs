//! Since when a cause has been there.

use std::collections::BTreeSet;

use foldhash::HashMap;
use jiff::Timestamp;
use rusqlite::Result;

use super::database::Database;
use super::error::HistoryError;
use super::latest::LatestResults;
use super::model::{OutcomeKind, RowId};
use super::runs;
use super::sql::timestamp;
use super::tables::Tables;
use super::trail::{FirstFailure, Trail, trail};
use crate::engine::results::Cause;
use crate::lookup::MinionFailure;
use crate::salt::MinionId;
use crate::salt::fault::Fault;
use crate::tree::{Failure, TreeSuspects};

/// Only the largest causes get suspects: finding them reads git, and a run can have thousands.
pub const CAUSES_WITH_SUSPECTS: usize = 20;

/// How a cause began.
#[derive(Debug, Clone)]
pub struct Onset {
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
    /// Only for a cause that gets suspects.
    pub trail: Option<Trail>,
    /// Empty until the trees have been searched.
    pub tree: TreeSuspects,
}

impl Onset {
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

/// By id: each minion's row, and its results at the time in question.
pub(super) type FleetResults = HashMap<MinionId, (RowId, LatestResults)>;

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

fn of_cause(tables: Tables, cause: &Cause, fleet: &FleetResults, with_trail: bool) -> Result<Option<Onset>> {
    // For each minion, its state that has failed longest.
    let mut firsts: Vec<FirstFailure> = Vec::new();
    let mut runs = 0;
    let mut is_flapping = false;
    for (id, (minion, latest)) in cause.minions.iter().filter_map(|minion| fleet.get_key_value(minion)) {
        let mut own = Vec::new();
        for (row, failure) in latest.open_failures().filter(|(_, failure)| failure.kind != OutcomeKind::Changed) {
            let state = tables.state(row)?;
            if cause.states.contains(&state.id) || cause.states.is_empty() && state.is_whole_run() {
                runs = runs.max(failure.runs);
                is_flapping |= latest.habits.flapping().any(|flapping| flapping == row);
                own.push(FirstFailure { id, minion: *minion, state: row, failure });
            }
        }
        firsts.extend(own.into_iter().min_by_key(|own| (own.failure.since, own.failure.position)));
    }
    let Some(&earliest) = firsts.iter().min_by_key(|first| first.failure.since) else { return Ok(None) };
    let FirstFailure { state: row, failure: first, .. } = earliest;
    let state = tables.state(row)?;
    let request = tables.request(first.request)?;
    let sls = if state.is_whole_run() { request.title.split(',').next().unwrap_or_default() } else { &state.sls };
    let mut saltenvs = BTreeSet::new();
    for FirstFailure { failure, .. } in &firsts {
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
        trail: if with_trail && !state.is_health_check() {
            Some(trail(tables, cause, earliest, &firsts)?)
        } else {
            None
        },
        tree: TreeSuspects::default(),
    }))
}
