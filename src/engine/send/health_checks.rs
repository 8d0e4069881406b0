//! Asks a wave for its health, again and again until it passes or its time is over.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::queries::{Queries, Query};
use super::shared::SharedParts;
use crate::engine::cleared::ClearedCall;
use crate::engine::ids::{QueryId, RunId};
use crate::engine::rollout::Stage;
use crate::engine::rollout::health::{self, Unhealthy};
use crate::engine::rollout::journal::Entry;
use crate::salt::{Call, MinionId};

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
        let attempt = HealthAttempt::Asked(queries.ask_health(shared, &minions, call.clone()));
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
                    self.attempt = HealthAttempt::Asked(queries.ask_health(shared, &self.minions, self.call.clone()));
                }
                is_wanted
            }
            HealthAttempt::Asked(query) if is_wanted && queries.get(query).is_some_and(|it| !it.is_done()) => true,
            HealthAttempt::Asked(query) => {
                let Some(query) = queries.take(query).filter(|_| is_wanted) else { return false };
                let unhealthy = judge(&self.call, &self.minions, &query);
                tracing::info!(?id, asked = self.minions.len(), unhealthy = unhealthy.len(), "health checked");
                if unhealthy.is_empty() || shared.now() >= self.deadline {
                    conclude(shared, id, unhealthy);
                    return false;
                }
                self.minions = unhealthy.into_keys().collect();
                let due = shared.now().saturating_add(BETWEEN_TRIES).unwrap_or(self.deadline);
                self.attempt = HealthAttempt::DueAt(due.min(self.deadline));
                true
            }
        }
    }
}

fn judge(call: &Call, minions: &[MinionId], query: &Query) -> BTreeMap<MinionId, Unhealthy> {
    let verdict = |minion: &MinionId| match query.answers.get(minion) {
        Some(answer) => (!health::passes(call, answer)).then(|| Unhealthy::Answered(answer.value.clone())),
        None => Some(query.error.clone().map_or(Unhealthy::Silent, Unhealthy::NotAsked)),
    };
    minions.iter().filter_map(|minion| Some((minion.clone(), verdict(minion)?))).collect()
}

fn conclude(shared: &mut SharedParts, id: RunId, unhealthy: BTreeMap<MinionId, Unhealthy>) {
    let Some(run) = shared.runs.wake(id) else { return };
    if let Some(rollout) = &mut run.rollout {
        // After a resume, a minion that the journal calls unhealthy may have passed by now.
        rollout.health_checked(unhealthy.is_empty()).iter().for_each(|checked| drop(run.unhealthy.remove(checked)));
    }
    if !unhealthy.is_empty() {
        shared.uplink.record(id, Entry::Unhealthy { minions: unhealthy.keys().cloned().collect() });
    }
    run.unhealthy.extend(unhealthy);
    run.revision += 1;
}
