//! The pillar targets that the console has in use, and whom they match.

use tokio::sync::mpsc;
use tokio::task::AbortHandle;

use crate::engine::Fleet;
use crate::lookup::JudgedPillars;
use crate::master::Error;
use crate::salt::MinionId;
use crate::salt::target::{Matcher, PillarVerdicts, Verdict};

/// A read that a newer one replaces ends after this many more pillars at most.
pub(super) const PILLARS_PER_READ: usize = 250;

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
            .filter(|minion| informed.iter().any(|matcher| minion.matched_by(matcher) == Verdict::Unknown));
        undecided.map(|minion| minion.id.clone()).collect()
    }
}
