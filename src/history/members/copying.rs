//! Gives each row of a member's history its row in the fleet's.
//!
//! Each history digests real names under a key of its own, so only the stored texts can be compared. Those are the real
//! names unless they were masked or cut. A name that was is never taken for another by its text alone.

use std::rc::Rc;

use foldhash::HashMap;
use rusqlite::Result;

use crate::history::model::{NO_NAME, NameDigest, RowId, StateName, StoredOutcome, StoredRequest, StoredRun};
use crate::history::request::{self, is_altered};
use crate::history::returns::NO_STATES;
use crate::history::sql::Statements;
use crate::history::tables::Tables;
use crate::salt::Data;
use crate::salt::secrets::MASK;

pub struct RowCopier<'a> {
    from: Tables<'a>,
    to: Tables<'a>,
    /// That of the member's history.
    identity: &'a str,
    requests: HashMap<RowId, RowId>,
    /// Those whose names are whole.
    states: HashMap<RowId, RowId>,
    rosters: HashMap<RowId, Rc<CopiedRoster>>,
    /// By request, roster and result.
    results: HashMap<(RowId, Option<RowId>, RowId), Option<RowId>>,
}

struct CopiedRoster {
    row: RowId,
    /// Its states whose names are not whole.
    altered: HashMap<RowId, RowId>,
}

impl<'a> RowCopier<'a> {
    pub fn new(from: Tables<'a>, to: Tables<'a>, identity: &'a str) -> Self {
        Self {
            from,
            to,
            identity,
            requests: HashMap::default(),
            states: HashMap::default(),
            rosters: HashMap::default(),
            results: HashMap::default(),
        }
    }

    pub fn run(&mut self, run: &StoredRun) -> Result<StoredRun> {
        let mut result = None;
        if let Some(row) = run.result {
            let key = (run.request, run.roster, row);
            result = match self.results.get(&key) {
                Some(known) => *known,
                None => {
                    let outcomes = Vec::from_iter(self.from.result(Some(row))?.iter().map(|(outcome, _)| *outcome));
                    self.result(run, &outcomes)?
                }
            };
            self.results.insert(key, result);
        }
        let roster = run.roster.map(|roster| self.roster(roster)).transpose()?.map(|roster| roster.row);
        Ok(StoredRun { request: self.request(run.request)?, roster, result, ..*run })
    }

    /// `run` and `outcomes` are the member's.
    pub fn result(&mut self, run: &StoredRun, outcomes: &[RowId]) -> Result<Option<RowId>> {
        let mut copies = Vec::new();
        for &row in outcomes {
            let outcome = self.from.outcome(row)?;
            let copy = StoredOutcome { state: self.state_in(run, outcome.state)?, ..StoredOutcome::clone(&outcome) };
            let is_masked = memchr::memmem::find(outcome.changes.bytes(), MASK.as_bytes()).is_some();
            let hidden = is_masked.then(|| Data::of(&(self.identity, row)));
            copies.push(self.to.add_outcome(&copy, hidden.as_ref())?);
        }
        self.to.add_result(&copies)
    }

    /// None for a state whose name is not whole, as only its run tells which one that is.
    pub fn state(&mut self, row: RowId) -> Result<Option<RowId>> {
        if let Some(known) = self.states.get(&row) {
            return Ok(Some(*known));
        }
        let state = self.from.state(row)?;
        if [&state.sls, &state.id, &state.function, &state.name].into_iter().any(|text| is_altered(text)) {
            return Ok(None);
        }
        let copy = self.add_state(&state.sls, &state, &state.name)?;
        self.states.insert(row, copy);
        Ok(Some(copy))
    }

    /// A scope of which the member has no request keeps its digest, so only a highstate makes up for its lost run.
    pub fn scope(&mut self, scope: NameDigest) -> Result<NameDigest> {
        let of_scope = "SELECT id FROM requests WHERE json ->> '$.digests.scope' = ? LIMIT 1";
        if scope != NO_NAME
            && let Some(row) = self.from.sql.value(of_scope, [scope])?
        {
            return Ok(self.to.request(self.request(row)?)?.digests.scope);
        }
        Ok(scope)
    }

    fn request(&mut self, row: RowId) -> Result<RowId> {
        if let Some(known) = self.requests.get(&row) {
            return Ok(*known);
        }
        let own = self.from.request(row)?;
        let mut copy = StoredRequest { digests: request::digests_of(self.to, &own), ..StoredRequest::clone(&own) };
        if is_altered(&own.scope_name()) {
            copy.digests.scope = self.to.digest(&(self.identity, own.digests.scope));
        }
        let copy = self.to.add_request(&copy)?;
        self.requests.insert(row, copy);
        Ok(copy)
    }

    /// An SLS declares an id once, so among the states of one declaration their order stands in for their names.
    fn roster(&mut self, row: RowId) -> Result<Rc<CopiedRoster>> {
        if let Some(known) = self.rosters.get(&row) {
            return Ok(Rc::clone(known));
        }
        let mut order = Vec::new();
        let mut altered = HashMap::default();
        let mut met: HashMap<[String; 3], usize> = HashMap::default();
        for &own in &self.from.roster(row)?.order {
            if let Some(copy) = self.state(own)? {
                order.push(copy);
                continue;
            }
            let state = self.from.state(own)?;
            let copy = if state.sls.is_empty() || is_altered(&state.sls) || is_altered(&state.id) {
                self.add_own_state(own, &state)?
            } else {
                let number = met.entry([state.sls.clone(), state.id.clone(), state.name.clone()]).or_default();
                *number += 1;
                self.add_state(&state.sls, &state, &format!("{}\0{number}", state.name))?
            };
            order.push(copy);
            altered.insert(own, copy);
        }
        let copy = Rc::new(CopiedRoster { row: self.to.add_roster(&order)?, altered });
        self.rosters.insert(row, Rc::clone(&copy));
        Ok(copy)
    }

    /// These are named as `ReturnReader` and `record_checks` name them.
    fn state_in(&mut self, run: &StoredRun, row: RowId) -> Result<RowId> {
        let state = self.from.state(row)?;
        let request = self.to.request(self.request(run.request)?)?;
        if state.is_whole_run() || state.is_health_check() {
            return self.to.add_run_state(&state.id, &request.digests.scope.to_string(), &request);
        }
        if state.function == NO_STATES {
            return self.add_state(&request.digests.scope.to_string(), &state, &state.name);
        }
        if let Some(copy) = self.state(row)? {
            return Ok(copy);
        }
        let roster = run.roster.map(|roster| self.roster(roster)).transpose()?;
        match roster.and_then(|roster| roster.altered.get(&row).copied()) {
            Some(copy) => Ok(copy),
            None => self.add_own_state(row, &state),
        }
    }

    /// As a state that no other member has.
    fn add_own_state(&self, row: RowId, state: &StateName) -> Result<RowId> {
        let digest: Option<i64> = self.from.sql.value("SELECT digest FROM states WHERE id = ?", [row])?;
        self.add_state(self.identity, state, &digest.unwrap_or(row).to_string())
    }

    fn add_state(&self, real_sls: &str, state: &StateName, real_name: &str) -> Result<RowId> {
        let copy = StateName { source: self.to.name_digest(&state.sls), ..state.clone() };
        self.to.add_state([real_sls, &state.id, &state.function, real_name], &copy)
    }
}
