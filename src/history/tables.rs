//! The rows that are stored once and referred to by id: requests, states, rosters, outcomes and results.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;
use rusqlite::{Connection, Result, params};
use serde::Serialize;

use super::model::{FaultMark, NO_NAME, NameDigest, Roster, RowId, StateName, StoredOutcome, StoredRequest};
use super::sql::{JsonColumn, Statements, list_digest};
use crate::cache::Cache;
use crate::salt::{Data, MAX_DEPTH};
use crate::store::DigestKey;

type RowCache<Row> = Cache<RowId, Row, { 4 << 20 }>;

/// These rows never change, so what was read once stays true.
#[derive(Default)]
pub struct Remembered {
    requests: RowCache<StoredRequest>,
    states: RowCache<StateName>,
    rosters: RowCache<Roster>,
    outcomes: RowCache<StoredOutcome>,
    results: RowCache<Vec<RowId>>,
    /// By a hash of its states before masking, which spares masking them in every run.
    pub roster_ids: RefCell<HashMap<u64, RowId>>,
}

/// The database within one transaction.
#[derive(Clone, Copy)]
pub struct Tables<'a> {
    pub sql: &'a Connection,
    pub remembered: &'a Remembered,
    pub key: &'a DigestKey,
}

impl Tables<'_> {
    /// Tells real texts apart, and gives no way to guess one without our key.
    pub fn digest(self, content: &(impl Serialize + ?Sized)) -> i64 {
        let whole = self.key.digest(&[&rmp_serde::to_vec(content).unwrap_or_default()]);
        whole.first_chunk().map_or(0, |start| i64::from_be_bytes(*start))
    }

    pub fn name_digest(self, name: &str) -> NameDigest {
        if name.is_empty() { NO_NAME } else { self.digest(name) }
    }

    /// The plain highstate's needs no key, so that the next highstate puts a history right whose key was lost.
    pub fn scope_digest(self, scope: &str) -> NameDigest {
        if scope == "highstate" { NO_NAME } else { self.digest(scope) }
    }

    pub fn mark(self, name: &str) -> Result<Option<i64>> {
        self.sql.value("SELECT time FROM marks WHERE name = ?", [name])
    }

    pub fn set_mark(self, name: &str, time: i64) -> Result<()> {
        self.sql.run("REPLACE INTO marks (name, time) VALUES (?, ?)", (name, time)).map(drop)
    }

    pub fn request(self, id: RowId) -> Result<Arc<StoredRequest>> {
        let read = || self.sql.json("SELECT json FROM requests WHERE id = ?", [id]);
        self.remembered.requests.get(id, |request| request.arguments.len(), read)
    }

    pub fn state(self, id: RowId) -> Result<Arc<StateName>> {
        let read = || {
            self.sql.row("SELECT sls, state, function, name, source FROM states WHERE id = ?", [id], |row| {
                let (sls, id, function, name, source) = row.try_into()?;
                Ok(StateName { sls, id, function, name, source })
            })
        };
        self.remembered.states.get(id, |state| state.id.len() + state.name.len(), read)
    }

    pub fn roster(self, id: RowId) -> Result<Arc<Roster>> {
        let read = || {
            let order: Vec<RowId> = self.sql.json("SELECT states FROM rosters WHERE id = ?", [id])?;
            let sls = order.iter().map(|&state| Ok(self.state(state)?.source)).collect::<Result<_>>()?;
            Ok(Roster::new(order, sls))
        };
        self.remembered.rosters.get(id, |roster| roster.order.len() * 100, read)
    }

    pub fn outcome(self, id: RowId) -> Result<Arc<StoredOutcome>> {
        let read = || {
            self.sql.row(
                "SELECT state, kind, scheme, fault, comment, changes FROM outcomes WHERE id = ?",
                [id],
                |row| {
                    let changes = Data::from_msgpack(row.get::<_, Vec<u8>>(5)?.into(), MAX_DEPTH).unwrap_or_default();
                    let fault = FaultMark { scheme: row.get(2)?, id: row.get(3)? };
                    Ok(StoredOutcome { state: row.get(0)?, kind: row.get(1)?, fault, comment: row.get(4)?, changes })
                },
            )
        };
        self.remembered.outcomes.get(id, |outcome| outcome.comment.len() + outcome.changes.bytes().len(), read)
    }

    /// The outcomes of a result, in the order in which their states ran.
    pub fn result(self, id: Option<RowId>) -> Result<Vec<(RowId, Arc<StoredOutcome>)>> {
        let Some(id) = id else { return Ok(Vec::new()) };
        let read = || self.sql.json("SELECT outcomes FROM results WHERE id = ?", [id]);
        let outcomes = self.remembered.results.get(id, |outcomes| outcomes.len() * 8, read)?;
        outcomes.iter().map(|&id| Ok((id, self.outcome(id)?))).collect()
    }

    pub fn find_minion(self, name: &str) -> Result<Option<RowId>> {
        self.sql.value("SELECT id FROM minions WHERE name = ?", [name])
    }

    pub fn add_minion(self, name: &str) -> Result<RowId> {
        if let Some(id) = self.find_minion(name)? {
            return Ok(id);
        }
        self.sql.run("INSERT INTO minions (name) VALUES (?)", [name])?;
        let id = self.sql.last_insert_rowid();
        self.sql.run("INSERT INTO baselines (minion) VALUES (?)", [id])?;
        Ok(id)
    }

    pub fn add_commit(self, hash: &str) -> Result<RowId> {
        if let Some(id) = self.sql.value("SELECT id FROM commits WHERE hash = ?", [hash])? {
            return Ok(id);
        }
        self.sql.run("INSERT INTO commits (hash) VALUES (?)", [hash])?;
        Ok(self.sql.last_insert_rowid())
    }

    pub fn add_request(self, request: &StoredRequest) -> Result<RowId> {
        self.add("SELECT id FROM requests WHERE digest = ?", self.digest(request), |digest| {
            self.sql.run("INSERT INTO requests (digest, json) VALUES (?, ?)", (digest, JsonColumn(request)))
        })
    }

    /// `real` is its SLS, id, function and name, neither masked nor cut.
    pub fn add_state(self, real: [&str; 4], state: &StateName) -> Result<RowId> {
        self.add("SELECT id FROM states WHERE digest = ?", self.digest(&real), |digest| {
            self.sql.run(
                "INSERT INTO states (digest, sls, state, function, name, source) VALUES (?, ?, ?, ?, ?, ?)",
                (digest, &state.sls, &state.id, &state.function, &state.name, state.source),
            )
        })
    }

    /// The state that stands for a whole run, or for its health check.
    pub fn add_run_state(self, id: &str, real_scope: &str, request: &StoredRequest) -> Result<RowId> {
        let name = request.scope_name();
        let source = request.digests.scope;
        self.add_state(["", id, "", real_scope], &StateName { id: id.to_owned(), name, source, ..StateName::default() })
    }

    pub fn add_roster(self, states: &[RowId]) -> Result<RowId> {
        self.add("SELECT id FROM rosters WHERE digest = ?", list_digest(states), |digest| {
            self.sql.run("INSERT INTO rosters (digest, states) VALUES (?, ?)", (digest, JsonColumn(states)))
        })
    }

    /// `hidden` is what masking took out of it, so that two different changes are two rows.
    pub fn add_outcome(self, outcome: &StoredOutcome, hidden: Option<&Data>) -> Result<RowId> {
        let StoredOutcome { state, kind, fault, comment, changes } = outcome;
        self.add("SELECT id FROM outcomes WHERE digest = ?", self.digest(&(outcome, hidden)), |digest| {
            self.sql.run(
                "INSERT INTO outcomes (digest, state, kind, scheme, fault, comment, changes)
                 VALUES (?, ?, ?, ?, ?, ?, ?)",
                params![digest, state, kind, fault.scheme, fault.id, comment, changes.bytes()],
            )
        })
    }

    /// None for a run in which nothing changed or failed.
    pub fn add_result(self, outcomes: &[RowId]) -> Result<Option<RowId>> {
        if outcomes.is_empty() {
            return Ok(None);
        }
        let insert = |digest| {
            self.sql.run("INSERT INTO results (digest, outcomes) VALUES (?, ?)", (digest, JsonColumn(outcomes)))
        };
        self.add("SELECT id FROM results WHERE digest = ?", list_digest(outcomes), insert).map(Some)
    }

    fn add(self, find: &'static str, digest: i64, insert: impl FnOnce(i64) -> Result<usize>) -> Result<RowId> {
        match self.sql.value(find, [digest])? {
            Some(id) => Ok(id),
            None => insert(digest).map(|_| self.sql.last_insert_rowid()),
        }
    }
}
