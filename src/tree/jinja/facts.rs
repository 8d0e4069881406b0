//! What the master knows of a minion.

use jiff::Timestamp;

use crate::salt::target::{Nodegroups, Subject, Target, Verdict};
use crate::salt::{Data, Grains};

/// `None` is unknown for the grains and the pillar, and unset for the environments.
#[derive(Debug, Clone, Default)]
pub struct MinionFacts {
    pub id: String,
    pub grains: Option<Grains>,
    pub pillar: Option<Grains>,
    pub cached_at: Option<Timestamp>,
    pub saltenv: Option<String>,
    pub pillarenv: Option<String>,
    pub nodegroups: Nodegroups,
}

impl MinionFacts {
    /// `kind` is Salt's name for the matcher. An invalid target is unknown, as our parser may be the stricter one.
    pub(in crate::tree) fn matches(&self, target: &str, kind: &str) -> Verdict {
        let target = Target::from_wire(Data::of(target).value(), kind);
        let matcher = target.and_then(|target| target.compile(&self.nodegroups).ok());
        let subject = Subject { id: &self.id, grains: self.grains.as_ref(), pillar: self.pillar.as_ref() };
        matcher.map_or(Verdict::Unknown, |matcher| matcher.matches(subject))
    }
}
