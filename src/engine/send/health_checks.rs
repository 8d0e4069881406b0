//! Asks a wave for its health, again and again until it passes or its time is over.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use super::queries::{Queries, Query};
use super::shared::SharedParts;
use crate::engine::ids::{QueryId, RunId};
use crate::engine::results::{FailedCheck, WaveStep};
use crate::engine::rollout::journal::{Check, Entry};
use crate::engine::rollout::unhealthy::Explainer;
use crate::engine::rollout::{Mandate, health};
use crate::engine::time::later;
use crate::salt::{Call, MinionId};

const BETWEEN_TRIES: Duration = Duration::from_secs(2);

/// For each minion, why it failed, if it did.
type Outcomes = BTreeMap<MinionId, Option<FailedCheck>>;

#[derive(Debug)]
pub(super) struct HealthCheck {
    /// The minions that have not passed yet.
    minions: Vec<MinionId>,
    began: Timestamp,
    attempt: HealthAttempt,
}

#[derive(Debug, Clone, Copy)]
enum HealthAttempt {
    DueAt(Timestamp),
    Asked(QueryId),
}

impl HealthCheck {
    pub fn new(minions: Vec<MinionId>, now: Timestamp) -> Self {
        Self { minions, began: now, attempt: HealthAttempt::DueAt(now) }
    }

    /// Once the check is over, gives the minions that have failed it. With no health call, all pass.
    pub fn advance(
        &mut self,
        shared: &mut SharedParts,
        queries: &mut Queries,
        id: RunId,
    ) -> Option<BTreeSet<MinionId>> {
        let now = shared.now();
        let mandate = &shared.runs.get(id)?.rollout.as_ref()?.mandate;
        let deadline = later(self.began, mandate.pace.health_timeout);
        let outcomes = match (mandate.step_calls.get(&WaveStep::Health), self.attempt) {
            (Some(call), HealthAttempt::DueAt(due)) if !self.minions.is_empty() => {
                if due <= now && shared.uplink.can_send() {
                    let call = call.clone();
                    self.attempt =
                        HealthAttempt::Asked(queries.ask_for_rollout(shared, &self.minions, call, Duration::ZERO));
                }
                return None;
            }
            (Some(call), HealthAttempt::Asked(query)) => {
                if !queries.get(query)?.is_done() {
                    return None;
                }
                self.judge(call, mandate, &queries.take(query)?)
            }
            _ => self.minions.iter().map(|minion| (minion.clone(), None)).collect(),
        };
        self.minions.retain(|minion| outcomes[minion].is_some());
        tracing::info!(?id, asked = outcomes.len(), unhealthy = self.minions.len(), "health checked");
        let is_over = self.minions.is_empty() || now >= deadline;
        record(shared, id, &outcomes, is_over);
        self.attempt = HealthAttempt::DueAt(later(now, BETWEEN_TRIES).min(deadline));
        is_over.then(|| self.minions.iter().cloned().collect())
    }

    pub fn cancel(&self, queries: &mut Queries) {
        if let HealthAttempt::Asked(query) = self.attempt {
            queries.take(query);
        }
    }

    fn judge(&self, call: &Call, mandate: &Mandate, query: &Query) -> Outcomes {
        let explainer =
            Explainer::new(call, mandate.pace.line(WaveStep::Health), &mandate.masker.for_call(&mandate.call));
        let failure = |minion: &MinionId| match (query.answers.get(minion), &query.error) {
            (Some(answer), _) if health::passes(call, answer) => None,
            (Some(answer), _) => Some(explainer.answered(answer)),
            (None, Some(why)) => Some(explainer.not_asked(why)),
            (None, None) => Some(explainer.silent()),
        };
        self.minions.iter().map(|minion| (minion.clone(), failure(minion))).collect()
    }
}

/// A failure counts from its first try, so that it stands even if saltdeck is interrupted while it keeps trying. The
/// tries between the first and the last are left out of the journal.
pub(super) fn record(shared: &mut SharedParts, id: RunId, outcomes: &Outcomes, is_last_try: bool) {
    let now = shared.now();
    let Some(run) = shared.runs.wake(id) else { return };
    let mut news = Vec::new();
    for (minion, failure) in outcomes {
        let fails_again = failure.is_some() && run.failed_check(minion).is_some();
        if let Some(jid) = run.slots.get(minion).and_then(|slot| slot.jid.as_ref())
            && (is_last_try || !fails_again)
        {
            news.push((minion, now, jid, failure.as_ref()));
        }
    }
    let has_health_call = run.rollout.as_ref().is_some_and(|rollout| !rollout.pace().steps.health.is_empty());
    for check in Check::gather(news) {
        run.take_check(&check);
        if has_health_call {
            for minion in &check.minions {
                shared.fleet.set_health(minion, &check.jid, check.failure.is_none());
            }
        }
        shared.uplink.record(id, Entry::Checked(check));
    }
}
