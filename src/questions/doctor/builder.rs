//! Collects what the rules find into one diagnosis.

use std::collections::BTreeMap;

use super::check::DoctorCheck;
use super::diagnosis::{Diagnosis, DoctorNote, Unchecked};
use super::evidence::Evidence;
use super::finding::{DoctorFinding, FindingKind};
use crate::questions::probe::Probe;
use crate::salt::{MinionId, Value};
use crate::session::{Gap, Gathered};

#[derive(Default)]
pub(super) struct DiagnosisBuilder {
    findings: BTreeMap<FindingKind, DoctorFinding>,
    unchecked: BTreeMap<DoctorCheck, Gap>,
    pub notes: Vec<DoctorNote>,
}

impl DiagnosisBuilder {
    /// The finding of this kind, which is added if it is new.
    pub fn find(&mut self, kind: FindingKind) -> &mut DoctorFinding {
        self.findings.entry(kind).or_insert_with_key(|kind| DoctorFinding {
            kind: kind.clone(),
            minions: Vec::new(),
            observations: Vec::new(),
            job: None,
        })
    }

    /// Marks `check` as incomplete. Only its first reason is kept.
    pub fn could_not(&mut self, check: DoctorCheck, why: &Gap) {
        self.unchecked.entry(check).or_insert_with(|| why.clone());
    }

    /// The evidence, if it was gathered. Otherwise `check` is marked as incomplete.
    pub fn needs<'a, T>(&mut self, check: DoctorCheck, gathered: &'a Gathered<T>) -> Option<&'a T> {
        gathered.as_ref().inspect_err(|why| self.could_not(check, why)).ok()
    }

    /// The usable answers to `probe`. A missing or failed answer marks `check` as incomplete.
    pub fn answers<'a>(
        &mut self,
        check: DoctorCheck,
        evidence: &'a Evidence,
        probe: Probe,
    ) -> BTreeMap<&'a MinionId, Value<'a>> {
        let answered = |minion: &'a MinionId| Some((minion, *self.needs(check, &evidence.answer(probe, minion))?));
        evidence.awake.iter().filter_map(answered).collect()
    }

    pub fn finish(self) -> Diagnosis {
        let mut findings: Vec<DoctorFinding> = self.findings.into_values().collect();
        for DoctorFinding { minions, .. } in &mut findings {
            minions.sort();
            minions.dedup();
        }
        findings.sort_by_key(|finding| (finding.kind.severity(), finding.kind.check()));
        let unchecked = self.unchecked.into_iter().map(|(check, why)| Unchecked { check, why }).collect();
        Diagnosis { findings, unchecked, notes: self.notes }
    }
}
