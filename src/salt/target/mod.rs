//! Target expressions, matched as a minion matches them.

mod glob;

use std::collections::BTreeMap;

use super::{Data, Grains};

pub use glob::Glob;

pub type Nodegroups = BTreeMap<String, Data>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TargetKind {
    Glob,
    List,
    Pcre,
    Grain,
    GrainPcre,
    Pillar,
    PillarPcre,
    Subnet,
    Nodegroup,
    Compound,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    pub kind: TargetKind,
    pub expression: String,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TargetError(pub String);

/// What we hold of a minion. `None` is not cached.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub id: &'a str,
    pub grains: Option<&'a Grains>,
    pub pillar: Option<&'a Grains>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Yes,
    No,
    /** We lack the data, or cannot match it as Python would. */
    Unknown,
}

/// A target as the master takes it: `tgt` and `tgt_type`.
#[derive(Debug, Clone, PartialEq)]
pub struct WireTarget {
    pub target: Data,
    pub kind: &'static str,
}

impl WireTarget {
    /// Exactly these ids, as a list value, so that no id is ever read as syntax.
    pub fn list(ids: &[super::MinionId]) -> Self {
        Self { target: Data::of(ids), kind: "list" }
    }
}

pub struct Matcher;

impl Target {
    /// What an operator types in the console: compound syntax, with a lone glob kept a glob and `a,b` a list.
    pub fn typed(_text: &str) -> Self {
        todo!()
    }
    /// From a job's `tgt` and `tgt_type`.
    pub fn from_wire(_target: super::Value, _kind: &str) -> Option<Self> {
        todo!()
    }
    pub fn compile(&self, _nodegroups: &Nodegroups) -> Result<Matcher, TargetError> {
        todo!()
    }
    /// With nodegroups expanded, as Salt's client does.
    pub fn to_wire(&self, _nodegroups: &Nodegroups) -> Result<WireTarget, TargetError> {
        todo!()
    }
    /// The `salt` option for this kind, such as `-G`; none for a glob.
    pub fn flag(&self) -> Option<&'static str> {
        todo!()
    }
}

impl Matcher {
    pub fn matches(&self, _minion: Subject) -> Verdict {
        todo!()
    }
    /// True where ids alone decide and we match them exactly as Salt does, so no ping is needed to resolve it.
    pub fn needs_only_ids(&self) -> bool {
        todo!()
    }
    /// The ids that a list target names, to report those that the master does not know.
    pub fn named_ids(&self) -> Vec<&str> {
        todo!()
    }
}

/// Whole replacement lines for `typed`, completing its last word: grain names and values, nodegroups and ids.
pub fn complete<'a>(
    _typed: &str,
    _fleet: impl Iterator<Item = Subject<'a>>,
    _nodegroups: &Nodegroups,
    _most: usize,
) -> Vec<String> {
    todo!()
}
