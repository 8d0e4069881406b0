//! Routes the requests that need the cached pillars: matching targets, and completing keys.

use tokio::task::AbortHandle;

use super::news::News;
use super::pillars::{JudgedPillars, KEYS_SAMPLE, PILLARS_PER_READ};
use super::state::Session;
use crate::master::Error;
use crate::salt::target::{PillarKeys, Target};
use crate::salt::{Data, MinionId};

impl Session {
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
        Some(live.tasks.spawn(|_, _| async move {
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
        self.with_context(|context| async move {
            let mut keys = PillarKeys::under(path.clone());
            for ids in ids.chunks(PILLARS_PER_READ) {
                let path = path.clone();
                let names = move |pillars: &[Data]| pillars.first().map(|it| PillarKeys::names_in(it.value(), &path));
                let found = context.pillars.read(ids, names).await.ok()?;
                found.into_iter().filter_map(|(_, names)| names).for_each(|names| keys.count(names));
            }
            Some(News::PillarKeys(keys))
        });
    }
}
