//! A compiled target, which judges one minion at a time.

use std::collections::BTreeSet;

use super::glob::Glob;
use super::kind::{TargetError, TargetKind};
use super::lookup::{Lookup, Syntax};
use super::pcre::Pcre;
use super::subnet::Subnet;
use super::verdict::Verdict;
use crate::salt::grains::Grains;

/// What we hold of a minion. `None` is not cached.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub id: &'a str,
    pub grains: Option<&'a Grains>,
    pub pillar: Option<&'a Grains>,
}

#[derive(Debug, Clone)]
pub struct Matcher(pub(super) Condition);

impl Matcher {
    pub fn matches(&self, minion: Subject) -> Verdict {
        self.0.matches(minion)
    }

    /// True where ids alone decide and we match them exactly as Salt does, so no ping is needed to resolve it.
    pub fn needs_only_ids(&self) -> bool {
        self.0.every_term(&|term| matches!(term, Condition::Glob(_) | Condition::Ids(_)))
    }

    /// The ids that a list target names, to report those that the master does not know.
    pub fn named_ids(&self) -> Vec<&str> {
        match &self.0 {
            Condition::Ids(ids) => ids.iter().map(String::as_str).collect(),
            _ => Vec::new(),
        }
    }
}

#[derive(Debug, Clone)]
pub(super) enum Condition {
    Glob(Glob),
    Ids(BTreeSet<String>),
    Pcre(Pcre),
    Grain(Lookup),
    Pillar(Lookup),
    Subnet(Subnet),
    /// Range clusters and 3008's resources, which only Salt can resolve.
    Foreign,
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    pub(super) fn new(kind: TargetKind, pattern: &str, delimiter: char) -> Result<Self, TargetError> {
        Ok(match kind {
            TargetKind::Glob => Self::Glob(Glob::new(pattern)),
            TargetKind::List => Self::Ids(pattern.split(',').filter(|id| !id.is_empty()).map(str::to_owned).collect()),
            TargetKind::Pcre => Self::Pcre(Pcre::new(pattern)?),
            TargetKind::Grain => Self::Grain(Lookup::new(pattern, delimiter, Syntax::Glob)?),
            TargetKind::GrainPcre => Self::Grain(Lookup::new(pattern, delimiter, Syntax::Pcre)?),
            TargetKind::Pillar => Self::Pillar(Lookup::new(pattern, delimiter, Syntax::Glob)?),
            TargetKind::PillarPcre => Self::Pillar(Lookup::new(pattern, delimiter, Syntax::Pcre)?),
            TargetKind::Subnet => Self::Subnet(Subnet::new(pattern)?),
            // A nodegroup left after expansion is looked up in each minion's own config.
            TargetKind::Nodegroup | TargetKind::Compound => Self::Foreign,
        })
    }

    fn matches(&self, minion: Subject) -> Verdict {
        match self {
            Self::Glob(glob) => Verdict::of(glob.matches(minion.id)),
            Self::Ids(ids) => Verdict::of(ids.contains(minion.id)),
            Self::Pcre(pcre) => pcre.matches(minion.id),
            Self::Grain(lookup) => minion.grains.map_or(Verdict::Unknown, |grains| lookup.matches(grains)),
            Self::Pillar(lookup) => minion.pillar.map_or(Verdict::Unknown, |pillar| lookup.matches(pillar)),
            Self::Subnet(subnet) => minion.grains.map_or(Verdict::Unknown, |grains| Verdict::of(subnet.holds(grains))),
            Self::Foreign => Verdict::Unknown,
            Self::Not(test) => test.matches(minion).negated(),
            Self::All(tests) => Verdict::any(tests.iter().map(|test| test.matches(minion).negated())).negated(),
            Self::Any(tests) => Verdict::any(tests.iter().map(|test| test.matches(minion))),
        }
    }

    fn every_term(&self, holds: &impl Fn(&Self) -> bool) -> bool {
        match self {
            Self::Not(test) => test.every_term(holds),
            Self::All(tests) | Self::Any(tests) => tests.iter().all(|test| test.every_term(holds)),
            term => holds(term),
        }
    }
}
