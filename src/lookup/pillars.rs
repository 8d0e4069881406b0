//! Reads the master's cached pillars when something asks about them, and keeps only the answer.
//!
//! A pillar can be a hundred times the size of the grains, and we run on the production master.

use crate::master::{Error, Master};
use crate::salt::target::{PillarTerm, Verdict};
use crate::salt::{Data, Grains, MinionId};
use crate::tree::MinionFacts;

/// The pillars in the master's files. Reading them sends nothing to the master.
#[derive(Clone)]
pub struct PillarCache(pub Master);

impl PillarCache {
    /// As [`Master::cached_pillars`].
    pub async fn read<T: Send + 'static>(
        &self,
        ids: &[MinionId],
        keep: impl Fn(&[Data]) -> T + Send + Sync + 'static,
    ) -> Result<Vec<(MinionId, T)>, Error> {
        self.0.cached_pillars(ids, move |_, pillars| keep(pillars)).await
    }

    /// The pillar that targets are matched against, where the cache has one that we may read.
    pub async fn of(&self, id: &MinionId) -> Option<Data> {
        self.read(std::slice::from_ref(id), |pillars| pillars.first().cloned()).await.ok()?.pop()?.1
    }

    /// What cannot be read stays unknown. Away from the master there is no tree to use it on, so nothing is fetched.
    pub async fn facts(&self, id: &MinionId) -> MinionFacts {
        let master = self.0.of_minion(id);
        let info = master.info();
        let salt_id = master.membership().salt_id(id).to_owned();
        let mut facts = MinionFacts { id: salt_id, nodegroups: info.nodegroups.clone(), ..MinionFacts::default() };
        if info.config.value().is_map() {
            let cached = master.cached_minions(std::slice::from_ref(id)).await;
            if let Some(cached) = cached.ok().and_then(|mut minions| minions.pop()) {
                facts.grains = cached.grains;
                facts.cached_at = cached.cached_at;
            }
            facts.pillar = Self(master.clone()).of(id).await.map(|pillar| Grains::new(pillar.value()));
        }
        facts
    }

    pub async fn judge(&self, ids: &[MinionId], terms: &[PillarTerm]) -> Result<JudgedPillars, Error> {
        let asked = terms.to_vec();
        let judge = move |pillars: &[Data]| {
            let pillar = pillars.first().map(|pillar| Grains::new(pillar.value())).unwrap_or_default();
            asked.iter().map(|term| term.matches(&pillar)).collect()
        };
        Ok(JudgedPillars { terms: terms.to_vec(), minions: self.read(ids, judge).await? })
    }
}

/// Some minions' verdicts, each in the order of the terms.
pub struct JudgedPillars {
    pub terms: Vec<PillarTerm>,
    pub minions: Vec<(MinionId, Vec<Verdict>)>,
}
