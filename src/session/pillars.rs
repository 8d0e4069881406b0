//! Reads the master's cached pillars when something asks about them, and keeps only the answer.
//!
//! A pillar can be a hundred times the size of the grains, and we run on the production master.

use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use crate::engine::Fleet;
use crate::master::{Error, Master};
use crate::salt::target::{Matcher, PillarTerm, PillarVerdicts, Verdict};
use crate::salt::{Data, Grains, MinionId};
use crate::tree::MinionFacts;

/// A read that a newer one replaces ends after this many more pillars at most.
pub(super) const PILLARS_PER_READ: usize = 250;

/// The pillars in the master's files. Reading them sends nothing to the master.
#[derive(Clone)]
pub struct PillarCache(pub(super) Master);

impl PillarCache {
    /// As [`Master::cached_pillars`].
    pub async fn read<T: Send + 'static>(
        &self,
        ids: &[MinionId],
        keep: impl Fn(&[Data]) -> T + Send + Sync + 'static,
    ) -> Result<Vec<(MinionId, T)>, Error> {
        self.0.cached_pillars(ids, keep).await
    }

    /// The pillar that targets are matched against, where the cache has one that we may read.
    pub async fn of(&self, id: &MinionId) -> Option<Data> {
        self.read(std::slice::from_ref(id), |pillars| pillars.first().cloned()).await.ok()?.pop()?.1
    }

    /// What cannot be read stays unknown. Away from the master there is no tree to use it on, so nothing is fetched.
    pub(super) async fn facts(&self, id: &MinionId) -> MinionFacts {
        let info = self.0.info();
        let mut facts =
            MinionFacts { id: id.to_string(), nodegroups: info.nodegroups.clone(), ..MinionFacts::default() };
        if info.config.value().is_map() {
            let cached = self.0.cached_minions(std::slice::from_ref(id)).await;
            facts.grains = cached.ok().and_then(|mut minions| minions.pop()?.grains);
            facts.pillar = self.of(id).await.map(|pillar| Grains::new(pillar.value()));
        }
        facts
    }

    pub(super) async fn judge(&self, ids: &[MinionId], terms: &[PillarTerm]) -> Result<JudgedPillars, Error> {
        let asked = terms.to_vec();
        let judge = move |pillars: &[Data]| {
            let pillar = pillars.first().map(|pillar| Grains::new(pillar.value())).unwrap_or_default();
            asked.iter().map(|term| term.matches(&pillar)).collect()
        };
        Ok(JudgedPillars { terms: terms.to_vec(), minions: self.read(ids, judge).await? })
    }
}

/// Some minions' verdicts, each in the order of the terms.
pub(super) struct JudgedPillars {
    pub(super) terms: Vec<PillarTerm>,
    pub(super) minions: Vec<(MinionId, Vec<Verdict>)>,
}

/// The pillar targets that are in use, and whom they match.
pub(super) struct PillarTargets {
    pub(super) matchers: Vec<Matcher>,
    pub verdicts: PillarVerdicts,
    /// The read for the latest targets.
    pub(super) reading: Option<AbortHandle>,
    pub(super) sender: mpsc::Sender<Result<JudgedPillars, Error>>,
    judged: mpsc::Receiver<Result<JudgedPillars, Error>>,
}

impl Default for PillarTargets {
    fn default() -> Self {
        let (sender, judged) = mpsc::channel(1);
        Self { matchers: Vec::new(), verdicts: PillarVerdicts::default(), reading: None, sender, judged }
    }
}

impl PillarTargets {
    /// What the next read in the background gives. It can be cancelled without loss.
    pub async fn next(&mut self) -> Option<Result<JudgedPillars, Error>> {
        self.judged.recv().await
    }

    /// Makes these the targets, and gives the minions whose pillars must be read to decide them.
    pub(super) fn replace(&mut self, matchers: Vec<Matcher>, fleet: &Fleet) -> Vec<MinionId> {
        self.reading.take().inspect(AbortHandle::abort);
        self.matchers = matchers.into_iter().filter(|matcher| !matcher.pillar_terms().is_empty()).collect();
        self.verdicts.set_terms(self.matchers.iter().flat_map(Matcher::pillar_terms).collect());
        let informed: Vec<Matcher> = self.matchers.iter().map(|it| it.clone().informed_by(&self.verdicts)).collect();
        let undecided = fleet
            .minions()
            .iter()
            .filter(|minion| informed.iter().any(|matcher| matcher.matches(minion.subject()) == Verdict::Unknown));
        undecided.map(|minion| minion.id.clone()).collect()
    }
}
