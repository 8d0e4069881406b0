//! What we keep of the cached pillars, which are too large to hold: the answers to the questions that were asked.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;

use super::kind::TargetError;
use super::lookup::{Lookup, Syntax};
use super::verdict::Verdict;
use crate::salt::grains::Grains;
use crate::salt::ids::MinionId;
use crate::salt::value::Value;

/// One term of a target that looks into pillar, such as `I@role:web`.
#[derive(Debug, Clone)]
pub struct PillarTerm {
    /// Two terms that have the same of this match the same minions.
    identity: (Syntax, char, String),
    lookup: Lookup,
}

impl PillarTerm {
    pub(super) fn new(pattern: &str, delimiter: char, syntax: Syntax) -> Result<Self, TargetError> {
        Ok(Self { identity: (syntax, delimiter, pattern.to_owned()), lookup: Lookup::new(pattern, delimiter, syntax)? })
    }

    pub fn matches(&self, pillar: &Grains) -> Verdict {
        self.lookup.matches(pillar)
    }
}

impl PartialEq for PillarTerm {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

pub(super) type VerdictsById = Arc<HashMap<MinionId, Verdict>>;

/// How each minion's pillar matched each of a few terms. A minion whose pillar has not been read has no entry.
#[derive(Debug, Default)]
pub struct PillarVerdicts(Vec<(PillarTerm, VerdictsById)>);

impl PillarVerdicts {
    /// Makes these the terms, and keeps what is known of those that it had before.
    pub fn set_terms(&mut self, terms: Vec<PillarTerm>) {
        self.0 = terms.into_iter().map(|term| (term.clone(), self.of(&term).cloned().unwrap_or_default())).collect();
    }

    pub fn terms(&self) -> Vec<PillarTerm> {
        self.0.iter().map(|(term, _)| term.clone()).collect()
    }

    /// Takes each minion's verdicts, in the order of `terms`. A term that has been given up since is passed over.
    pub fn learn(&mut self, terms: &[PillarTerm], judged: &[(MinionId, Vec<Verdict>)]) {
        for (term, known) in &mut self.0 {
            let Some(at) = terms.iter().position(|asked| asked == term) else { continue };
            let verdicts = judged.iter().filter_map(|(id, verdicts)| Some((id.clone(), *verdicts.get(at)?)));
            Arc::make_mut(known).extend(verdicts);
        }
    }

    pub(super) fn of(&self, term: &PillarTerm) -> Option<&VerdictsById> {
        self.0.iter().find(|(known, _)| known == term).map(|(_, verdicts)| verdicts)
    }
}

/// The keys under one path of the pillar, each with how many minions have it. It holds no value.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PillarKeys {
    pub path: Vec<String>,
    pub(super) counts: BTreeMap<String, usize>,
}

impl PillarKeys {
    pub fn under(path: Vec<String>) -> Self {
        Self { path, counts: BTreeMap::new() }
    }

    /// The keys that one pillar has under `path`.
    pub fn names_in(pillar: Value, path: &[String]) -> Vec<String> {
        let map = path.iter().fold(pillar, |value, key| value.get(key));
        map.entries().map(|(key, _)| key.text().into_owned()).collect()
    }

    pub fn count(&mut self, names: Vec<String>) {
        for name in names {
            *self.counts.entry(name).or_default() += 1;
        }
    }
}
