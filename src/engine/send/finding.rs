//! Holds back a wave until a ping has shown which member each of its minions is reached through.
//!
//! That is needed after a resume, and once the member that a minion answered through is lost.

use std::collections::BTreeMap;
use std::time::Duration;

use super::dispatch;
use super::queries::{Queries, Query};
use super::shared::SharedParts;
use crate::engine::cleared::ClearedCall;
use crate::engine::ids::{QueryId, RunId};
use crate::engine::phase::Phase;
use crate::engine::rollout::Stage;
use crate::engine::time::elapsed;

/// How long after the loss of its master a failover minion is looked for on the others. Salt suggests that it checks
/// its connection every 30 seconds.
const FAILING_OVER: Duration = Duration::from_secs(45);

#[derive(Debug, Default)]
pub(in crate::engine) struct RouteFinders(BTreeMap<RunId, QueryId>);

impl RouteFinders {
    pub fn settle(&mut self, shared: &mut SharedParts, queries: &mut Queries, id: RunId) {
        let rollout = shared.runs.get(id).and_then(|run| run.rollout.as_ref());
        let Some((Stage::Finding(wave), None)) = rollout.map(|rollout| (&rollout.stage, rollout.held)) else {
            if let Some(query) = self.0.remove(&id) {
                queries.take(query);
            }
            return;
        };
        let asked = self.0.get(&id).copied();
        if !shared.uplink.can_send() || asked.and_then(|query| queries.get(query)).is_some_and(|it| !it.is_done()) {
            return;
        }
        let mut wave = wave.clone();
        let routes = &shared.fleet.routes;
        let mut sought = routes.to_find(&wave);
        if let Some(query) = self.0.remove(&id) {
            let was_put = queries.take(query).is_some_and(|query: Query| query.error.is_none());
            let is_lately_lost =
                |member| routes.lost_since(member).is_some_and(|at| elapsed(at, shared.now()) < FAILING_OVER);
            sought.retain(|minion| was_put && routes.holders(minion).iter().any(is_lately_lost));
        }
        if !sought.is_empty() {
            self.0.insert(id, queries.find_for_rollout(shared, &sought, ClearedCall::ping()));
            return;
        }
        let Some(run) = shared.runs.wake(id) else { return };
        // A late return can take a minion out of the queue of a retry.
        wave.retain(|minion| run.phase(minion) == Some(Phase::Queued));
        if let Some(rollout) = &mut run.rollout {
            rollout.stage = Stage::Going;
        }
        dispatch::check_or_send(shared, id, wave);
    }
}
