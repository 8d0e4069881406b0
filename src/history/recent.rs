//! How each minion's recent state runs ended, for the checks of `doctor`.

use jiff::Timestamp;
use rusqlite::Result;

use super::database::Database;
use super::error::HistoryError;
use super::model::{OutcomeKind, Purpose, RequestExtent, RowId, StoredRun};
use super::runs;
use super::sql::{Micros, timestamp};
use super::tables::Tables;
use crate::engine::results::Status;
use crate::salt::{Jid, MinionId};

/// Several days of a usual schedule.
const ROWS_SEARCHED: i64 = 200;

/// How one state run ended on one minion.
#[derive(Debug, Clone)]
pub struct RecentRun {
    pub minion: MinionId,
    pub jid: Jid,
    pub time: Timestamp,
    /// `highstate`, or the SLS names.
    pub title: String,
    pub preview: bool,
    pub status: Status,
    /// The job that was in its way, if it was refused as "already running".
    pub blocked_by: Option<Jid>,
    /// The function and the comment of each state that failed. A run that failed as a whole has no function.
    pub failures: Vec<(String, String)>,
}

impl Database {
    /// Of each minion, in the order in which they ran: the last run of each title and outcome, and each refusal.
    pub fn recent_runs(&mut self, minions: &[MinionId]) -> Result<Vec<RecentRun>, HistoryError> {
        self.read(|tables| {
            let mut found = Vec::new();
            for id in minions {
                let Some(minion) = tables.find_minion(id)? else { continue };
                let mut own = Vec::new();
                let mut kinds = foldhash::HashSet::default();
                for run in runs::recent(tables, minion, Micros::MAX, ROWS_SEARCHED)?.iter().rev() {
                    let request = tables.request(run.request)?;
                    let is_own = matches!(request.purpose, Purpose::Own | Purpose::BlockedBy(_));
                    if !is_own || request.extent == RequestExtent::Nothing {
                        continue;
                    }
                    let status = status_of(tables, run)?;
                    if kinds.insert((run.request, run.preview, status)) {
                        own.push(recent_run(tables, minion, id, run, status)?);
                    }
                }
                found.extend(own.into_iter().rev());
            }
            Ok(found)
        })
    }
}

fn status_of(tables: Tables, run: &StoredRun) -> Result<Status> {
    let outcomes = tables.result(run.result)?;
    Ok(if run.roster.is_none() || outcomes.iter().any(|(_, outcome)| outcome.kind.is_failure()) {
        Status::Failed
    } else if run.is_cut {
        Status::Incomplete
    } else if outcomes.is_empty() {
        Status::Ok
    } else {
        Status::Changed
    })
}

fn recent_run(tables: Tables, row: RowId, minion: &MinionId, run: &StoredRun, status: Status) -> Result<RecentRun> {
    let request = tables.request(run.request)?;
    let mut failures = Vec::new();
    for (_, outcome) in tables.result(run.result)? {
        if outcome.kind == OutcomeKind::Failed {
            failures.push((tables.state(outcome.state)?.function.clone(), outcome.comment.clone()));
        }
    }
    Ok(RecentRun {
        minion: minion.clone(),
        jid: request.jid(run.time, runs::pid(tables, row, run.time)?.as_deref()),
        time: timestamp(request.time_of(run)),
        title: request.title.clone(),
        preview: run.preview,
        status,
        blocked_by: if let Purpose::BlockedBy(jid) = &request.purpose { Some(jid.clone()) } else { None },
        failures,
    })
}
