//! A compiled target, which judges one minion at a time.

use std::collections::BTreeSet;

use super::glob::Glob;
use super::kind::{TargetError, TargetKind};
use super::lookup::{Lookup, Syntax};
use super::pcre::Pcre;
use super::pillar::{PillarTerm, PillarVerdicts, VerdictsById};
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
        self.0.matches(minion.id, minion)
    }

    /// For a minion of several masters, whose `name` may be `ID@MEMBER`. Only a term that spells that out sees it.
    pub fn matches_named(&self, name: &str, minion: Subject) -> Verdict {
        self.0.matches(name, minion)
    }

    /// Whether any id that it spells out passes `test`.
    pub fn names_any(&self, test: impl Fn(&str) -> bool) -> bool {
        !self.0.every_term(&|term| !matches!(term, Condition::Ids(ids) if ids.iter().any(|id| test(id))))
    }

    /// True where ids alone decide and we match them exactly as Salt does, so no ping is needed to resolve it.
    pub fn needs_only_ids(&self) -> bool {
        self.0.every_term(&|term| matches!(term, Condition::Glob(_) | Condition::Ids(_)))
    }

    /// The terms that only a minion's pillar can decide.
    pub fn pillar_terms(&self) -> Vec<PillarTerm> {
        self.0.pillar_terms()
    }

    /// Takes its pillar terms from `known`, so that it can judge minions whose pillars we do not hold.
    #[must_use]
    pub fn informed_by(mut self, known: &PillarVerdicts) -> Self {
        self.0.inform(known);
        self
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
    Pillar(PillarTerm),
    /// A pillar term that was matched as each pillar was read.
    Judged(VerdictsById),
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
            TargetKind::Glob if pattern.contains('@') && !pattern.contains(['*', '?', '[']) => {
                Self::Ids([pattern.to_owned()].into())
            }
            TargetKind::Glob => Self::Glob(Glob::new(pattern)),
            TargetKind::List => Self::Ids(pattern.split(',').filter(|id| !id.is_empty()).map(str::to_owned).collect()),
            TargetKind::Pcre => Self::Pcre(Pcre::new(pattern)?),
            TargetKind::Grain => Self::Grain(Lookup::new(pattern, delimiter, Syntax::Glob)?),
            TargetKind::GrainPcre => Self::Grain(Lookup::new(pattern, delimiter, Syntax::Pcre)?),
            TargetKind::Pillar => Self::Pillar(PillarTerm::new(pattern, delimiter, Syntax::Glob)?),
            TargetKind::PillarPcre => Self::Pillar(PillarTerm::new(pattern, delimiter, Syntax::Pcre)?),
            TargetKind::Subnet => Self::Subnet(Subnet::new(pattern)?),
            // A nodegroup left after expansion is looked up in each minion's own config.
            TargetKind::Nodegroup | TargetKind::Compound => Self::Foreign,
        })
    }

    fn matches(&self, name: &str, minion: Subject) -> Verdict {
        match self {
            Self::Glob(glob) => Verdict::of(glob.matches(minion.id)),
            Self::Ids(ids) => Verdict::of(ids.contains(minion.id) || ids.contains(name)),
            Self::Pcre(pcre) => pcre.matches(minion.id),
            Self::Grain(lookup) => minion.grains.map_or(Verdict::Unknown, |grains| lookup.matches(grains)),
            Self::Pillar(term) => minion.pillar.map_or(Verdict::Unknown, |pillar| term.matches(pillar)),
            Self::Judged(verdicts) => verdicts.get(name).copied().unwrap_or(Verdict::Unknown),
            Self::Subnet(subnet) => minion.grains.map_or(Verdict::Unknown, |grains| Verdict::of(subnet.holds(grains))),
            Self::Foreign => Verdict::Unknown,
            Self::Not(test) => test.matches(name, minion).negated(),
            Self::All(tests) => Verdict::any(tests.iter().map(|test| test.matches(name, minion).negated())).negated(),
            Self::Any(tests) => Verdict::any(tests.iter().map(|test| test.matches(name, minion))),
        }
    }

    fn pillar_terms(&self) -> Vec<PillarTerm> {
        match self {
            Self::Pillar(term) => vec![term.clone()],
            Self::Not(test) => test.pillar_terms(),
            Self::All(tests) | Self::Any(tests) => tests.iter().flat_map(Self::pillar_terms).collect(),
            _ => Vec::new(),
        }
    }

    fn inform(&mut self, known: &PillarVerdicts) {
        match self {
            Self::Pillar(term) => {
                if let Some(verdicts) = known.of(term) {
                    *self = Self::Judged(verdicts.clone());
                }
            }
            Self::Not(test) => test.inform(known),
            Self::All(tests) | Self::Any(tests) => {
                for test in tests.iter_mut() {
                    test.inform(known);
                }
            }
            _ => {}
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
