//! The pings that the console waits for.

use std::collections::{BTreeMap, BTreeSet};

use super::command::{PingTarget, Ticket};
use super::gap::{Gap, Gathered};
use crate::engine::{ClearedCall, Engine, QueryId};
use crate::salt::MinionId;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct PingResult {
    pub alive: BTreeSet<MinionId>,
    pub silent: BTreeSet<MinionId>,
}

#[derive(Debug, Default)]
pub struct Pings(BTreeMap<Ticket, QueryId>);

impl Pings {
    pub(super) fn start(&mut self, ticket: Ticket, target: &PingTarget, engine: &mut Engine) -> Gathered<()> {
        let query = match target {
            PingTarget::Aim(aim) => engine.resolve(aim)?,
            PingTarget::Stop(minions) => engine.ask(minions, ClearedCall::multiprocessing(), engine.settings.timeout),
            PingTarget::Retry { run, minions } => engine.resolve_retry(*run, minions),
        };
        self.0.insert(ticket, query);
        Ok(())
    }

    pub(super) fn cancel(&mut self, ticket: Ticket, engine: &mut Engine) {
        if let Some(query) = self.0.remove(&ticket) {
            engine.take_query(query);
        }
    }

    /// The outcome of a query that has ended, if it was one of these pings.
    pub(super) fn finish(&mut self, id: QueryId, engine: &mut Engine) -> Option<(Ticket, Gathered<PingResult>)> {
        let ticket = *self.0.iter().find(|(_, query)| **query == id)?.0;
        self.0.remove(&ticket);
        let query = engine.take_query(id)?;
        let result =
            PingResult { alive: query.alive().into_iter().collect(), silent: query.silent().into_iter().collect() };
        Some((ticket, query.error.map(Gap::Request).map_or(Ok(result), Err)))
    }

    /// How many minions have answered so far, and how many are expected to.
    pub fn progress(&self, ticket: Ticket, engine: &Engine) -> (usize, usize) {
        let query = self.0.get(&ticket).and_then(|id| engine.query(*id));
        query.map_or((0, 0), |query| (query.answers.len(), query.expected.len()))
    }
}
