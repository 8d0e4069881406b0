//! Knows a cause again after its id has changed.
//!
//! An id comes from a cause's wording, which becomes more general as minions join it and can change with a release. The
//! failures behind it stay what they are, so a cause is also known by those.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::model::RowId;
use super::sql::Micros;
use super::verdict::{FailingState, MinionCondition};
use crate::engine::results::{Cause, ID_SCHEME};
use crate::salt::MinionId;

type Fleet = BTreeMap<MinionId, MinionCondition>;

/// As JSON, the metrics and `mute --cause` have it.
pub fn cause_id(cause: &Cause) -> String {
    format!("{:016x}", cause.key)
}

/// What is stored of a cause, to find it again. It holds no text.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CauseTrace {
    /// There are several once a cause has been split.
    ids: Vec<String>,
    scheme: u32,
    shape: String,
    /// One failure on each of its minions.
    failures: BTreeMap<MinionId, Option<FailureMark>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct FailureMark {
    state: RowId,
    since: Micros,
    outcome: RowId,
}

/// What has become of a minion that a cause no longer has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Recovered,
    /// The same state fails for another reason.
    FailsOtherwise,
    /// Its key is no longer accepted.
    Removed,
    /// The state has not run again, as another failure blocks it, or the history lacks the minion's runs.
    Unproven,
}

impl CauseTrace {
    /// `causes` count as one.
    pub fn of(causes: &[&Cause], fleet: &Fleet) -> Self {
        let mut trace = Self { scheme: ID_SCHEME, ..Self::default() };
        for cause in causes {
            trace.ids.push(cause_id(cause));
            for id in &cause.minions {
                let failure = fleet.get(id).and_then(|minion| failure_of(cause, minion));
                let mark = failure.map(|it| FailureMark { state: it.row, since: it.since, outcome: it.outcome });
                trace.failures.insert(id.clone(), mark);
            }
        }
        trace.shape = causes.first().map(|cause| shape(cause)).unwrap_or_default();
        trace
    }

    /// Becomes the trace of `causes`, and keeps the minions that have left them without a sign of recovery.
    pub fn follow(&mut self, causes: &[&Cause], fleet: &Fleet) {
        let earlier = std::mem::replace(self, Self::of(causes, fleet));
        for (id, mark) in earlier.failures {
            if fate(fleet.get(&id), mark) == Fate::Unproven {
                self.failures.entry(id).or_insert(mark);
            }
        }
    }

    pub fn fates<'a>(&'a self, fleet: &'a Fleet) -> impl Iterator<Item = Fate> {
        self.failures.iter().map(|(id, mark)| fate(fleet.get(id), *mark))
    }

    /// For a cause that is over. Only its id can come back.
    pub fn drop_failures(&mut self) {
        self.failures.clear();
    }
}

fn fate(minion: Option<&MinionCondition>, mark: Option<FailureMark>) -> Fate {
    let Some(minion) = minion else { return Fate::Removed };
    match mark.and_then(|mark| minion.failures.iter().find(|failure| failure.row == mark.state)) {
        Some(failure) if failure.is_blocked => Fate::Unproven,
        Some(_) => Fate::FailsOtherwise,
        None if minion.last_run.is_none() || minion.unread.is_some() => Fate::Unproven,
        None => Fate::Recovered,
    }
}

/// The states of one declaration share their id, so a name that is the same tells them apart.
fn failure_of<'a>(cause: &Cause, minion: &'a MinionCondition) -> Option<&'a FailingState> {
    let mut own = minion.failures.iter().filter(|failure| is_part_of(cause, failure));
    let first = own.next()?;
    let is_named = |failure: &&FailingState| cause.affected.iter().any(|state| state.name == failure.state.name);
    if is_named(&first) { Some(first) } else { own.find(is_named).or(Some(first)) }
}

fn is_part_of(cause: &Cause, failure: &FailingState) -> bool {
    let state = &failure.state;
    if state.is_whole_run() || state.is_health_check() {
        return cause.states.is_empty() || cause.states.contains(&state.id);
    }
    !failure.is_blocked
        && cause.states.contains(&state.id)
        && cause.affected.iter().any(|it| *it.id == state.id && it.function == state.function)
}

/// A digest of the summary without its words that hold a digit, which may differ on each run.
fn shape(cause: &Cause) -> String {
    let mut digest = Sha256::new();
    for word in cause.summary.split_whitespace() {
        digest.update(if word.contains(|letter: char| letter.is_ascii_digit()) { "0" } else { word });
        digest.update(" ");
    }
    hex::encode(&digest.finalize()[..8])
}

/// Looks traces up among the causes of one status.
pub struct CauseFinder<'a> {
    fleet: &'a Fleet,
    by_id: HashMap<String, &'a Cause>,
    by_minion: HashMap<&'a MinionId, Vec<&'a Cause>>,
}

impl<'a> CauseFinder<'a> {
    pub fn new(causes: &'a [Cause], fleet: &'a Fleet) -> Self {
        let mut finder = Self { fleet, by_id: HashMap::default(), by_minion: HashMap::default() };
        for cause in causes {
            finder.by_id.insert(cause_id(cause), cause);
            for minion in &cause.minions {
                finder.by_minion.entry(minion).or_default().push(cause);
            }
        }
        finder
    }

    pub fn with_id(&self, id: &str) -> Option<&'a Cause> {
        self.by_id.get(id).copied()
    }

    /// What the traced cause is now. It is empty if that has gone.
    pub fn find(&self, trace: &CauseTrace) -> Vec<&'a Cause> {
        let mut found = Vec::from_iter(trace.ids.iter().filter_map(|id| self.with_id(id)));
        if !found.is_empty() {
            return found;
        }
        let mut keys = HashSet::default();
        for (id, mark) in &trace.failures {
            let (Some(mark), Some(minion), Some(causes)) = (mark, self.fleet.get(id), self.by_minion.get(id)) else {
                continue;
            };
            let goes_on = |failure: &&FailingState| failure.row == mark.state && failure.since == mark.since;
            let Some(failure) = minion.failures.iter().find(goes_on) else { continue };
            // With no pass between, a state can still have begun to fail for another reason.
            let is_same_fault =
                |cause| failure.outcome == mark.outcome || trace.scheme != ID_SCHEME || shape(cause) == trace.shape;
            for &cause in causes {
                if !keys.contains(&cause.key) && is_part_of(cause, failure) && is_same_fault(cause) {
                    keys.insert(cause.key);
                    found.push(cause);
                }
            }
        }
        found
    }
}
