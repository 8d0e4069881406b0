//! Keeps the console's pillar targets matched against the cached pillars.

use tokio::task::AbortHandle;

use super::news::News;
use super::pillars::{JudgedPillars, PILLARS_PER_READ};
use super::state::Session;
use crate::master::Error;
use crate::salt::MinionId;
use crate::salt::target::Target;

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
}
