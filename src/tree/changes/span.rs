//! What the history knows of the time between two runs of a state on one minion.

use jiff::Timestamp;

use crate::salt::secrets::MASK;
use crate::tree::reads::FactKind;
use crate::tree::text::UNKNOWN;

/// A state as a return names it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct RanState {
    pub sls: String,
    pub id: String,
    pub function: String,
    pub name: String,
}

/// A state that changed something.
#[derive(Debug, Clone, Default)]
pub struct ChangedState {
    pub state: RanState,
    pub diff: Option<String>,
    /// The keys of its changes, such as `diff` and `mode`.
    pub what: Vec<String>,
}

#[derive(Debug, Clone, Default)]
pub struct RunSpan {
    /// When the last run began in which the state passed, and when the run in question ended.
    pub from: Timestamp,
    pub until: Timestamp,
    /// Salt does not time rendering, so a run that the minion began may have read the trees as early as this.
    pub earliest: Timestamp,
    /// The earlier run is of the same states, and did not have this one.
    pub is_new: bool,
    /// What the earlier run called the state, where its id or its SLS has changed since.
    pub former: Option<RanState>,
    /// The state changed something in the earlier run too.
    pub changed_before: bool,
    /// The state failed or was blocked in a run between the two.
    pub failed_between: bool,
    /// Those of both runs.
    pub sls: std::sync::Arc<[String]>,
    /// The SLS that the job names. A highstate has none.
    pub job_sls: Vec<String>,
    /// The states that changed in the later run, in their order. None where that run is no longer known.
    pub changed: Option<std::sync::Arc<[ChangedState]>>,
    pub keys: Vec<ChangedKey>,
    /// The kinds of which `keys` has every change, as we saw the minion's before and after.
    pub watched: Vec<FactKind>,
}

/// A grain or a pillar key that changed on a minion.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChangedKey {
    pub kind: FactKind,
    pub key: String,
    pub change: FactChange,
    /// A grain's value before and after.
    pub values: [Option<String>; 2],
    /// Otherwise we did not look often enough to tell that it changed between these runs, and not before or after.
    pub is_dated: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FactChange {
    Added,
    Changed,
    Removed,
}

impl ChangedKey {
    /// A step that was masked can be any.
    pub(super) fn path(&self) -> Vec<String> {
        self.key.split(':').map(|step| step.replace(MASK, &UNKNOWN.to_string())).collect()
    }

    /// Whether it is this pillar key, or lies above or below it.
    pub(super) fn meets(&self, pillar_path: &[String]) -> bool {
        let is_alike =
            |(own, other): (&String, &String)| own == other || own.contains(UNKNOWN) || other.contains(UNKNOWN);
        self.kind == FactKind::Pillar && self.path().iter().zip(pillar_path).all(is_alike)
    }
}
