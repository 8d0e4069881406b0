//! Reads the master's cached pillars when something asks about them, and keeps only the answer.
//!
//! A pillar can be a hundred times the size of the grains, and we run on the production master.

use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use super::{News, Session};
use crate::engine::Fleet;
use crate::master::{Error, Master};
use crate::salt::target::{Matcher, PillarKeys, PillarTerm, PillarVerdicts, Target, Verdict};
use crate::salt::{Data, Grains, MinionId};

/// A read that a newer one replaces ends after this many more pillars at most.
const PILLARS_PER_READ: usize = 250;
/// Completion reads no more pillars than this, spread over the fleet.
const KEYS_SAMPLE: usize = 1_000;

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

    async fn judge(&self, ids: &[MinionId], terms: &[PillarTerm]) -> Result<JudgedPillars, Error> {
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
    terms: Vec<PillarTerm>,
    minions: Vec<(MinionId, Vec<Verdict>)>,
}

/// The pillar targets that are in use, and whom they match.
pub(super) struct PillarTargets {
    matchers: Vec<Matcher>,
    pub verdicts: PillarVerdicts,
    /// The read for the latest targets.
    reading: Option<AbortHandle>,
    sender: mpsc::Sender<Result<JudgedPillars, Error>>,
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
    fn replace(&mut self, matchers: Vec<Matcher>, fleet: &Fleet) -> Vec<MinionId> {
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

impl Session {
    /// Gives `matcher` the verdicts of the pillars that it needs, for a command that cannot go on without them.
    pub async fn with_pillars(&mut self, matcher: Matcher) -> Result<Matcher, Error> {
        let ids = self.pillar_targets.replace(vec![matcher.clone()], &self.engine.fleet);
        if let Some(live) = self.live.as_ref().filter(|_| !ids.is_empty()) {
            let judged = live.pillars.judge(&ids, &self.pillar_targets.verdicts.terms()).await?;
            self.pillar_targets.verdicts.learn(&judged.terms, &judged.minions);
        }
        Ok(matcher.informed_by(&self.pillar_targets.verdicts))
    }

    /// Keeps the verdicts for these targets, and no others, up to date in the background.
    pub(super) fn follow_pillar_targets(&mut self, targets: &[Target]) {
        let matchers = targets.iter().filter_map(|target| target.compile(&self.engine.settings.nodegroups).ok());
        let ids = self.pillar_targets.replace(matchers.collect(), &self.engine.fleet);
        self.pillar_targets.reading = self.judge_pillars(ids);
    }

    /// The master has cached these minions anew, so their pillars may match differently.
    pub(super) fn judge_pillars_again(&mut self, ids: Vec<MinionId>) {
        if !self.pillar_targets.matchers.is_empty() {
            self.judge_pillars(ids);
        }
    }

    fn judge_pillars(&mut self, ids: Vec<MinionId>) -> Option<AbortHandle> {
        let live = self.live.as_mut().filter(|_| !ids.is_empty())?;
        let (cache, terms, session) =
            (live.pillars.clone(), self.pillar_targets.verdicts.terms(), self.pillar_targets.sender.clone());
        Some(live.spawn(async move {
            for ids in ids.chunks(PILLARS_PER_READ) {
                let _ = session.send(cache.judge(ids, &terms).await).await;
            }
        }))
    }

    pub(super) fn learn_pillar_verdicts(&mut self, judged: Result<JudgedPillars, Error>) {
        match judged {
            Ok(judged) => self.pillar_targets.verdicts.learn(&judged.terms, &judged.minions),
            Err(error) => self.news.push(News::problem(error)),
        }
        self.engine.fleet.revision += 1;
    }

    /// [`News::PillarKeys`] follows.
    pub(super) fn fetch_pillar_keys(&mut self, path: Vec<String>) {
        let minions = self.engine.fleet.minions();
        let sample = minions.iter().step_by(minions.len().div_ceil(KEYS_SAMPLE).max(1));
        let ids: Vec<MinionId> = sample.map(|minion| minion.id.clone()).collect();
        self.with_handle(|handle| async move {
            let mut keys = PillarKeys::under(path.clone());
            for ids in ids.chunks(PILLARS_PER_READ) {
                let path = path.clone();
                let names = move |pillars: &[Data]| pillars.first().map(|it| PillarKeys::names_in(it.value(), &path));
                let found = handle.pillars.read(ids, names).await.ok()?;
                found.into_iter().filter_map(|(_, names)| names).for_each(|names| keys.count(names));
            }
            Some(News::PillarKeys(keys))
        });
    }
}
