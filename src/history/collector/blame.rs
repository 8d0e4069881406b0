//! Holds each cause against the trees, to find its suspects.

use std::collections::HashMap;

use super::answers::DatedCauses;
use super::archive::{Archive, CollectError};
use crate::engine::results::{Cause, FaultScope};
use crate::history::Trail;
use crate::salt::MinionId;
use crate::salt::fault::{Fault, FaultLine};
use crate::salt::secrets::Masker;
use crate::tree::{FaultSite, MinionFacts, Symptom, Trees};

impl Archive {
    pub(super) async fn add_suspects(
        &self,
        causes: &[Cause],
        onsets: &mut DatedCauses,
        masker: &Masker,
    ) -> Result<(), CollectError> {
        let mut facts: HashMap<MinionId, MinionFacts> = HashMap::new();
        let mut symptoms = Vec::new();
        for cause in causes {
            let Some(onset) = onsets.get(&cause.key) else { continue };
            let Some(trail) = &onset.trail else { continue };
            for minion in trail.passing.iter().map(|(minion, _)| minion).chain([&trail.minion]) {
                if !facts.contains_key(minion) {
                    facts.insert(minion.clone(), self.facts(minion).await);
                }
            }
            let symptom = Symptom { has_passed: onset.last_pass.is_some(), ..symptom_of(cause, trail, &facts, masker) };
            symptoms.push((cause.key, onset.saltenv.clone(), symptom, self.master_of(&trail.minion)));
        }
        if symptoms.is_empty() {
            return Ok(());
        }
        let trees = self.trees_of_masters();
        let weigh = move || {
            let mut of_masters = Vec::from_iter(trees.iter().map(Trees::pasts));
            let mut found = Vec::new();
            for (key, saltenv, symptom, master) in symptoms {
                found.push((key, of_masters[master].suspects(&saltenv, &symptom)));
            }
            found
        };
        for (key, suspects) in self.worker.run(weigh).await.ok_or(CollectError::Closed)? {
            onsets.entry(key).and_modify(|onset| onset.tree = suspects);
        }
        Ok(())
    }

    /// The position of the master whose trees bear on this minion.
    pub(super) fn master_of(&self, minion: &str) -> usize {
        self.master.of_minion(minion).in_view().first().unwrap_or_default()
    }

    /// By the position of a master.
    pub(super) fn trees_of_masters(&self) -> Vec<Trees> {
        let trees_of = |member| Trees::of(self.master.member(member).info().config.value());
        (0..self.members.len().max(1)).map(trees_of).collect()
    }
}

fn symptom_of(cause: &Cause, trail: &Trail, facts: &HashMap<MinionId, MinionFacts>, masker: &Masker) -> Symptom {
    let fault = Fault::clone(&cause.fault).on(&trail.minion);
    let mut said = vec![cause.summary.as_str()];
    // The lines that Salt quotes around an error are not about the error.
    if fault.lines.iter().any(|line| matches!(line, FaultLine::Marked(_))) {
        said.extend(fault.said());
    } else {
        said.extend(cause.detail.iter().map(String::as_str));
    }
    let error = masker.mask(&said.join("\n").replace("<id>", &trail.minion));
    let mut subjects = Vec::new();
    for subject in cause.subjects().chain(fault.missing_sls.as_deref()) {
        // Only a piece of the masked error is known to hold no piece of a secret.
        let subject = subject.replace("<id>", &trail.minion);
        let is_server = cause.scope() == Some(FaultScope::Remote) && !subject.contains('/');
        let spellings = [subject.as_str()].into_iter().chain(subject.split(':').filter(|_| is_server));
        subjects.extend(spellings.filter_map(|it| error.matches(it).next()).next().and_then(|it| error.part(it)));
    }
    Symptom {
        state: trail.state.clone(),
        site: cause.scope().map(|scope| match scope {
            FaultScope::Machine => FaultSite::Machine,
            FaultScope::Remote => FaultSite::Remote,
            FaultScope::Path | FaultScope::Named => FaultSite::Thing,
        }),
        error,
        subjects,
        fault,
        minion: facts[&trail.minion].clone(),
        span: trail.span.clone(),
        has_passed: false,
        keys: trail.keys.clone(),
        passing: trail.passing.iter().map(|(minion, began)| (facts[minion].clone(), *began)).collect(),
    }
}
