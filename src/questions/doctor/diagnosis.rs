//! What the checks found and what they could not look at, and how the rules add to that.

use std::collections::BTreeMap;
use std::time::Duration;

use super::check::DoctorCheck;
use super::evidence::Evidence;
use super::finding::{DoctorFinding, FindingKind, Observation};
use crate::engine::MuteTerms;
use crate::questions::probe::Probe;
use crate::salt::{MinionId, Value};
use crate::session::{Gap, Gathered};

#[derive(Debug, Clone, Default)]
pub struct Diagnosis {
    /// The most severe come first.
    pub findings: Vec<DoctorFinding>,
    pub unchecked: Vec<Unchecked>,
    pub notes: Vec<DoctorNote>,
    pub has_members: bool,
}

/// A check that lacked some or all of its evidence.
#[derive(Debug, Clone)]
pub struct Unchecked {
    pub check: DoctorCheck,
    pub why: Gap,
}

/// Something that is worth knowing but is no fault.
#[derive(Debug, Clone)]
pub enum DoctorNote {
    SilentButMuted {
        minion: MinionId,
        left: Duration,
        terms: MuteTerms,
    },
    NoHighstateOnRecord {
        minions: usize,
        out_of: usize,
    },
    TreeNotSearched(Gap),
    /// No checked minion gets these SLS files, but they call a module that Salt 3008 does not ship.
    UnusedModuleLeavesSalt {
        module: String,
        sls: Vec<String>,
    },
}

impl Diagnosis {
    pub fn checks(&self) -> impl Iterator<Item = &'static str> {
        DoctorCheck::NAMES.into_iter().chain(self.has_members.then_some(DoctorCheck::Members.name()))
    }

    /// The names of the checks that had all their evidence and found nothing.
    pub fn passed(&self) -> Vec<&'static str> {
        let others = self.findings.iter().map(|it| it.kind.check()).chain(self.unchecked.iter().map(|it| it.check));
        let others: Vec<&str> = others.map(DoctorCheck::name).collect();
        self.checks().filter(|name| !others.contains(name)).collect()
    }
}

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

    /// Takes in what was found of one member. Minions with the same fault share a finding, whatever their master.
    pub fn add_member(&mut self, member: &str, diagnosis: Diagnosis) {
        for DoctorFinding { kind, minions, observations, job } in diagnosis.findings {
            let is_of_keys = matches!(kind.check(), DoctorCheck::KeysPending | DoctorCheck::KeysDenied);
            let finding = self.find(kind);
            finding.minions.extend(minions);
            finding.job = finding.job.take().or(job);
            for (minion, mut seen) in observations {
                if minion.is_none() || is_of_keys {
                    seen = Observation::OnMember { member: member.to_owned(), seen: Box::new(seen) };
                }
                finding.observations.push((minion, seen));
            }
        }
        for Unchecked { check, why } in diagnosis.unchecked {
            self.could_not(check, &Gap::on_member(member, why));
        }
        self.notes.extend(diagnosis.notes);
    }

    pub fn finish(self) -> Diagnosis {
        let mut findings: Vec<DoctorFinding> = self.findings.into_values().collect();
        for DoctorFinding { minions, .. } in &mut findings {
            minions.sort();
            minions.dedup();
        }
        findings.sort_by_key(|finding| (finding.kind.severity(), finding.kind.check()));
        let unchecked = self.unchecked.into_iter().map(|(check, why)| Unchecked { check, why }).collect();
        Diagnosis { findings, unchecked, notes: self.notes, has_members: false }
    }
}
