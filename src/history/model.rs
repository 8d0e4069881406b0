//! What the rows of the database stand for.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use serde::{Deserialize, Serialize};

use super::sql::Micros;
use crate::engine::summaries::WHOLE_RUN;
use crate::salt::Data;

pub type RowId = i64;

/// How much of a minion's states a job speaks for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestExtent {
    Highstate,
    /// Every state of the SLS files that it names.
    Sls,
    /// Only the states that it ran, as with `state.sls_id` or `exclude`.
    Part,
    /// None: it is no state run, or a run on the master.
    Nothing,
}

/// What was asked, and by whom.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredRequest {
    pub function: String,
    pub arguments: String,
    pub user: String,
    pub extent: RequestExtent,
    /// `highstate`, or the SLS names.
    pub title: String,
    /// Empty for `base`.
    pub saltenv: String,
    /// It has inline pillar or a `pillarenv`.
    pub has_own_pillar: bool,
    /// Its title and environment say all that it does.
    pub is_plain: bool,
    pub is_scheduled: bool,
    /// The minion began it, so its job id marks its end.
    pub is_dated_by_end: bool,
}

impl StoredRequest {
    /// Runs of one scope are expected to hold the same states.
    pub fn scope(&self) -> String {
        let part = if self.extent == RequestExtent::Part { format!(" {}", self.arguments) } else { String::new() };
        let saltenv = if self.saltenv.is_empty() { String::new() } else { format!(" saltenv={}", self.saltenv) };
        format!("{}{part}{saltenv}", self.title)
    }

    /// When the minion read the state tree, as nearly as a return tells.
    pub fn start(&self, time: Micros, duration_ms: u32) -> Micros {
        if self.is_dated_by_end { time - Micros::from(duration_ms) * 1000 } else { time }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct StateName {
    pub sls: String,
    pub id: String,
    pub function: String,
    pub name: String,
}

impl StateName {
    /// Stands for a run that failed before any state ran.
    pub fn whole_run(request: &StoredRequest) -> Self {
        Self { id: WHOLE_RUN.to_owned(), name: request.scope(), ..Self::default() }
    }

    pub fn is_whole_run(&self) -> bool {
        self.id == WHOLE_RUN && self.function.is_empty()
    }

    /// A run summary kept nothing of a state but its id.
    pub fn is_bare(&self) -> bool {
        self.function.is_empty() && self.name.is_empty()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OutcomeKind {
    Failed,
    Blocked,
    Changed,
    /// A function that may have changed something, and does not say.
    Ran,
}

impl OutcomeKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Blocked => "blocked",
            Self::Changed => "changed",
            Self::Ran => "ran",
        }
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Blocked)
    }
}

impl rusqlite::ToSql for OutcomeKind {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.name().to_sql(to)
    }
}

impl FromSql for OutcomeKind {
    fn column_result(value: ValueRef) -> FromSqlResult<Self> {
        let (word, all) = (value.as_str()?, [Self::Failed, Self::Blocked, Self::Changed, Self::Ran]);
        all.into_iter().find(|kind| kind.name() == word).ok_or(FromSqlError::InvalidType)
    }
}

/// Which known kind of failure this is. Two can be compared only within one scheme.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FaultMark {
    pub scheme: u32,
    pub id: Option<i64>,
}

impl FaultMark {
    pub fn differs_from(self, other: Self) -> bool {
        self.scheme == other.scheme && self.id != other.id
    }
}

/// One state that changed or failed.
#[derive(Debug, Clone, Serialize)]
pub struct StoredOutcome {
    pub state: RowId,
    pub kind: OutcomeKind,
    pub fault: FaultMark,
    pub comment: String,
    pub changes: Data,
}

/// The states of a run.
#[derive(Debug, Default)]
pub struct Roster {
    pub order: Vec<RowId>,
    positions: HashMap<RowId, usize>,
    /// Only a run from a summary is looked up by id, so these are not indexed.
    states: Vec<Arc<StateName>>,
    sls: HashSet<String>,
    pub is_bare: bool,
}

impl Roster {
    pub fn new(order: Vec<RowId>, states: Vec<Arc<StateName>>) -> Self {
        let same_sls = states.chunk_by(|a, b| a.sls == b.sls);
        Self {
            positions: order.iter().copied().zip(0..).collect(),
            sls: same_sls.map(|states| states[0].sls.clone()).collect(),
            is_bare: states.iter().any(|state| state.is_bare()),
            order,
            states,
        }
    }

    pub fn position(&self, row: RowId) -> Option<usize> {
        self.positions.get(&row).copied()
    }

    pub fn has(&self, row: RowId, state: &StateName) -> bool {
        let has_id = || self.states.iter().any(|held| held.id == state.id);
        self.positions.contains_key(&row) || (self.is_bare || state.is_bare()) && has_id()
    }

    pub fn has_sls(&self, sls: &str) -> bool {
        !sls.is_empty() && self.sls.contains(sls)
    }
}

/// One minion's answer to one job.
#[derive(Debug, Clone, Copy)]
pub struct StoredRun {
    pub time: Micros,
    pub request: RowId,
    /// None where no state ran.
    pub roster: Option<RowId>,
    /// None where nothing changed or failed.
    pub result: Option<RowId>,
    pub preview: bool,
    pub duration_ms: u32,
}
