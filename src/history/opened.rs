//! A stored run with the rows that it refers to.

use std::collections::BTreeMap;
use std::sync::Arc;

use rusqlite::Result;

use super::model::{NameDigest, OutcomeKind, RequestExtent, Roster, RowId, StoredOutcome, StoredRequest, StoredRun};
use super::sql::Micros;
use super::tables::Tables;

pub struct OpenedRun<'a> {
    pub tables: Tables<'a>,
    pub stored: StoredRun,
    pub request: Arc<StoredRequest>,
    /// None where no state ran.
    pub roster: Option<Arc<Roster>>,
    /// By state, with the outcome's own row.
    pub outcomes: BTreeMap<RowId, (RowId, Arc<StoredOutcome>)>,
    /// It did not reach its end, so a state that it lacks may still be there.
    pub is_cut: bool,
}

impl<'a> OpenedRun<'a> {
    pub fn open(tables: Tables<'a>, run: &StoredRun) -> Result<Self> {
        let outcomes = tables.result(run.result)?.into_iter().map(|(id, outcome)| (outcome.state, (id, outcome)));
        Ok(Self {
            tables,
            stored: *run,
            request: tables.request(run.request)?,
            roster: run.roster.map(|id| tables.roster(id)).transpose()?,
            outcomes: outcomes.collect(),
            is_cut: run.is_cut,
        })
    }

    pub fn scope(&self) -> NameDigest {
        self.request.digests.scope
    }

    pub fn time(&self) -> Micros {
        self.request.time_of(&self.stored)
    }

    pub fn start(&self) -> Micros {
        self.request.start_of(&self.stored)
    }

    pub fn kind(&self, state: RowId) -> Option<OutcomeKind> {
        self.outcomes.get(&state).map(|(_, outcome)| outcome.kind)
    }

    pub fn has_failure(&self) -> bool {
        self.outcomes.values().any(|(_, outcome)| outcome.kind.is_failure())
    }

    pub fn ends_on_failure(&self) -> bool {
        let last = self.roster.as_ref().and_then(|roster| roster.order.last());
        last.and_then(|state| self.kind(*state)).is_some_and(OutcomeKind::is_failure)
    }

    pub fn has_result_for(&self, row: RowId) -> Result<bool> {
        if self.outcomes.contains_key(&row) {
            return Ok(true);
        }
        let Some(roster) = &self.roster else { return Ok(false) };
        let state = self.tables.state(row)?;
        Ok(roster.has(row) || state.is_whole_run() && state.source == self.scope())
    }

    /// A real highstate that reached its end.
    pub fn is_whole_highstate(&self) -> bool {
        self.request.extent == RequestExtent::Highstate && !self.stored.preview && self.roster.is_some() && !self.is_cut
    }
}
