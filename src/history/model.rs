//! What the rows of the database stand for.

use foldhash::{HashMap, HashSet};
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use serde::{Deserialize, Serialize};

use super::sql::{Micros, timestamp};
use crate::salt::{Data, Jid};

pub type RowId = i64;
/// A digest of a real name, under our private key.
pub type NameDigest = i64;

/// The digest of an empty name, such as the `saltenv` of `base`.
pub const NO_NAME: NameDigest = 0;
/// These stand in for a state, so that a render error and a failed check are followed like any other failure.
pub const WHOLE_RUN: &str = "(whole run)";
pub const HEALTH_CHECK: &str = "(health check)";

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

/// What was asked, and by whom. Its texts are masked and cut, so only its digests may be compared.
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
    /// The minion began it, so the time of the run marks its end.
    pub is_dated_by_end: bool,
    /// Its job id is from the minion's clock, as that of a schedule with a returner is.
    #[serde(default)]
    pub has_minion_jid: bool,
    #[serde(default)]
    pub digests: RequestDigests,
    /// Its place in a job of several functions. Its run is stored so many microseconds after the job id.
    #[serde(default)]
    pub part: u8,
    #[serde(default)]
    pub purpose: Purpose,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestDigests {
    /// Runs of one scope are expected to hold the same states.
    pub scope: NameDigest,
    pub saltenv: NameDigest,
    pub sls: Vec<NameDigest>,
}

/// What a row of `runs` is, where it is about another job.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    #[default]
    Own,
    /// It asked that job to end before its next state.
    Stops(Jid),
    /// The minion refused it, as that job was running.
    BlockedBy(Jid),
    /// It is the health check after that job.
    Checks(Jid),
}

impl StoredRequest {
    pub fn bears_on_status(&self) -> bool {
        self.extent != RequestExtent::Nothing || self.purpose != Purpose::Own
    }

    pub fn environment(&self) -> &str {
        if self.saltenv.is_empty() { "base" } else { &self.saltenv }
    }

    /// Those that the job names. A highstate has none.
    pub fn sls_names(&self) -> Vec<String> {
        match self.extent {
            RequestExtent::Sls => self.title.split(',').map(|name| name.trim().to_owned()).collect(),
            _ => Vec::new(),
        }
    }

    /// Such as `nginx saltenv=qa`.
    pub fn scope_name(&self) -> String {
        let mut name = self.title.clone();
        if self.extent == RequestExtent::Part {
            name += &format!(" {}", self.arguments);
        }
        if !self.saltenv.is_empty() {
            name += &format!(" saltenv={}", self.saltenv);
        }
        name
    }

    /// The time that we show for a run. A job id can be chosen freely, so none later than the return is believed.
    pub fn time_of(&self, run: &StoredRun) -> Micros {
        if self.has_minion_jid { run.arrived } else { run.time.min(run.arrived) }
    }

    /// When the minion read the state tree, as nearly as a return tells.
    pub fn start_of(&self, run: &StoredRun) -> Micros {
        let time = self.time_of(run);
        if self.is_dated_by_end { time - Micros::from(run.duration_ms) * 1000 } else { time }
    }

    /// The id of the job that a run of this time belongs to.
    pub fn jid(&self, time: Micros, pid: Option<&str>) -> Jid {
        if let Purpose::Checks(jid) = &self.purpose {
            return jid.clone();
        }
        let jid = Jid::at(timestamp(time - Micros::from(self.part)));
        match pid {
            Some(pid) => Jid::new(format!("{jid}_{pid}")),
            None => jid,
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StateName {
    pub sls: String,
    pub id: String,
    pub function: String,
    pub name: String,
    /// Of its SLS or, where it stands for a whole run or its health check, of that run's scope.
    pub source: NameDigest,
}

impl StateName {
    pub fn is_whole_run(&self) -> bool {
        self.id == WHOLE_RUN && self.function.is_empty()
    }

    pub fn is_health_check(&self) -> bool {
        self.id == HEALTH_CHECK && self.function.is_empty()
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
        let word = value.as_str()?;
        let all = [Self::Failed, Self::Blocked, Self::Changed, Self::Ran];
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
    sls: HashSet<NameDigest>,
}

impl Roster {
    pub fn new(order: Vec<RowId>, sls: HashSet<NameDigest>) -> Self {
        Self { positions: order.iter().copied().zip(0..).collect(), order, sls }
    }

    pub fn position(&self, state: RowId) -> Option<usize> {
        self.positions.get(&state).copied()
    }

    pub fn has(&self, state: RowId) -> bool {
        self.positions.contains_key(&state)
    }

    pub fn has_sls(&self, sls: NameDigest) -> bool {
        sls != NO_NAME && self.sls.contains(&sls)
    }
}

/// One minion's answer to one job.
#[derive(Debug, Clone, Copy, Default)]
pub struct StoredRun {
    /// That of its job id.
    pub time: Micros,
    /// When its return reached the master, by the master's clock.
    pub arrived: Micros,
    /// Orders it among the minion's runs. It equals `arrived`, unless that cannot be trusted.
    pub place: Micros,
    pub request: RowId,
    /// None where no state ran.
    pub roster: Option<RowId>,
    /// None where nothing changed or failed.
    pub result: Option<RowId>,
    pub preview: bool,
    pub is_cut: bool,
    pub duration_ms: u32,
}
