//! Asks a wave for its health, again and again until it passes or its time is over.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::queries::{Queries, Query};
use super::shared::SharedParts;
use crate::engine::cleared::ClearedCall;
use crate::engine::ids::{QueryId, RunId};
use crate::engine::results::FailedCheck;
use crate::engine::rollout::journal::{Check, Entry};
use crate::engine::rollout::unhealthy::Explainer;
use crate::engine::rollout::{Mandate, Stage, health};
use crate::salt::MinionId;

const BETWEEN_TRIES: Duration = Duration::from_secs(2);

#[derive(Debug)]
struct HealthCheck {
    call: ClearedCall,
    /// The minions that have not passed yet.
    minions: Vec<MinionId>,
    deadline: Timestamp,
    attempt: HealthAttempt,
}

#[derive(Debug, Clone, Copy)]
enum HealthAttempt {
    DueAt(Timestamp),
    Asked(QueryId),
}

#[derive(Debug, Default)]
pub(in crate::engine) struct HealthChecks(BTreeMap<RunId, HealthCheck>);

impl HealthChecks {
    pub fn start(&mut self, shared: &mut SharedParts, queries: &mut Queries, id: RunId, minions: Vec<MinionId>) {
        let Some(mandate) = shared.runs.get(id).and_then(|run| Some(&run.rollout.as_ref()?.mandate)) else { return };
        let Some(call) = mandate.health.clone() else { return };
        let deadline = shared.now().saturating_add(mandate.pace.health_timeout).unwrap_or(shared.now());
        let attempt = HealthAttempt::Asked(queries.ask_for_rollout(shared, &minions, call.clone(), Duration::ZERO));
        self.0.insert(id, HealthCheck { call, minions, deadline, attempt });
    }

    pub fn settle(&mut self, shared: &mut SharedParts, queries: &mut Queries) {
        self.0.retain(|id, check| check.goes_on(shared, queries, *id));
    }
}

impl HealthCheck {
    fn goes_on(&mut self, shared: &mut SharedParts, queries: &mut Queries, id: RunId) -> bool {
        let rollout = shared.runs.get(id).and_then(|run| run.rollout.as_ref());
        let is_wanted = rollout.is_some_and(|rollout| rollout.stage == Stage::CheckingHealth);
        match self.attempt {
            HealthAttempt::DueAt(due) => {
                if is_wanted && due <= shared.now() && shared.uplink.can_send() {
                    self.attempt = HealthAttempt::Asked(queries.ask_for_rollout(
                        shared,
                        &self.minions,
                        self.call.clone(),
                        Duration::ZERO,
                    ));
                }
                is_wanted
            }
            HealthAttempt::Asked(query) if is_wanted && queries.get(query).is_some_and(|it| !it.is_done()) => true,
            HealthAttempt::Asked(query) => {
                let query = queries.take(query);
                let (Some(query), Some(rollout), true) = (query, rollout, is_wanted) else { return false };
                let outcomes = self.judge(&rollout.mandate, &query);
                self.minions.retain(|minion| outcomes[minion].is_some());
                tracing::info!(?id, asked = outcomes.len(), unhealthy = self.minions.len(), "health checked");
                let is_over = self.minions.is_empty() || shared.now() >= self.deadline;
                record(shared, id, &outcomes, is_over);
                if !is_over {
                    let due = shared.now().saturating_add(BETWEEN_TRIES).unwrap_or(self.deadline);
                    self.attempt = HealthAttempt::DueAt(due.min(self.deadline));
                } else if let Some(rollout) = shared.runs.wake(id).and_then(|run| run.rollout.as_mut()) {
                    rollout.health_checked(self.minions.is_empty());
                }
                !is_over
            }
        }
    }

    /// For each minion that was asked, why it failed, if it did.
    fn judge(&self, mandate: &Mandate, query: &Query) -> BTreeMap<MinionId, Option<FailedCheck>> {
        let explainer = Explainer::new(&self.call, mandate.pace.health_line(), &mandate.masker.for_call(&mandate.call));
        let failure = |minion: &MinionId| match (query.answers.get(minion), &query.error) {
            (Some(answer), _) if health::passes(&self.call, answer) => None,
            (Some(answer), _) => Some(explainer.answered(answer)),
            (None, Some(why)) => Some(explainer.not_asked(why)),
            (None, None) => Some(explainer.silent()),
        };
        self.minions.iter().map(|minion| (minion.clone(), failure(minion))).collect()
    }
}

/// A failure counts from its first try, so that it stands even if saltdeck is interrupted while it keeps trying. The
/// tries between the first and the last are left out of the journal.
fn record(shared: &mut SharedParts, id: RunId, outcomes: &BTreeMap<MinionId, Option<FailedCheck>>, is_last_try: bool) {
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
    for check in Check::gather(news) {
        run.take_check(&check);
        for minion in &check.minions {
            shared.fleet.set_health(minion, &check.jid, check.failure.is_none());
        }
        shared.uplink.record(id, Entry::Checked(check));
    }
}
