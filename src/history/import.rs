//! Converts the run summaries of saltdeck 0.1, which are all that it kept of some jobs that Salt has forgotten.

use foldhash::HashMap;
use rusqlite::Result;

use super::coverage::Coverage;
use super::database::Database;
use super::error::HistoryError;
use super::model::{FaultMark, OutcomeKind, RowId, StateName, StoredOutcome, StoredRequest, StoredRun, WHOLE_RUN};
use super::request;
use super::runs::{self, RunBatch, RunDetails};
use super::sql::{Micros, Statements};
use super::tables::Tables;
use crate::engine::results::Status;
use crate::salt::{Call, Data, Job};
use crate::store::summaries::{Summary, SummaryState};

/// The mark that holds the date which the folder of summaries had when it was converted.
const CONVERTED: &str = "summaries";

impl Database {
    pub fn has_imported(&mut self, folder_date: i64) -> Result<bool, HistoryError> {
        Ok(self.read(|tables| tables.mark(CONVERTED))? == Some(folder_date))
    }

    /// Passes over a run from a stretch whose jobs we have in full. Tells how many minions' runs were new.
    pub fn import(&mut self, summaries: &[Summary], folder_date: i64) -> Result<usize, HistoryError> {
        self.write(|tables| {
            let coverage = Coverage::read(tables)?;
            let horizon = runs::horizon(tables)?;
            // A summary has only the id of a state. Where we know one state of that id, it is that one.
            let unique = "SELECT state, min(id) FROM states WHERE function <> '' GROUP BY state HAVING count(*) = 1";
            let known = tables.sql.rows(unique, [], |row| row.try_into())?.into_iter().collect();
            let mut batch = RunBatch::new(tables);
            let mut added = 0;
            for summary in summaries {
                let time = summary.jid.time().unwrap_or(summary.time);
                if time.as_microsecond() >= horizon && !coverage.holds(time) {
                    added += import(&mut batch, summary, time.as_microsecond(), &known)?;
                }
            }
            tables.set_mark(CONVERTED, folder_date)?;
            batch.finish().map(|()| added)
        })
    }
}

fn request_of(tables: Tables, summary: &Summary) -> StoredRequest {
    let title = summary.title.as_str();
    let call = match title.split_once(' ') {
        _ if title == "highstate" => Call::new("state.apply"),
        Some((function, argument)) => Call::new(function).arg(argument),
        None if Call::is_state_function(title) => Call::new(title),
        None => Call::new("state.apply").arg(title),
    };
    // A summary was masked when it was written. It does not say which other arguments the run had.
    StoredRequest { is_plain: false, ..request::real_request(tables, &Job::default(), &call) }
}

fn import(batch: &mut RunBatch, summary: &Summary, time: Micros, known: &HashMap<String, RowId>) -> Result<usize> {
    let tables = batch.tables;
    let request = request_of(tables, summary);
    let request_row = tables.add_request(&request)?;
    let mut states = Vec::new();
    for state in &summary.states {
        let id = state.id.as_str();
        let row = match known.get(id) {
            _ if id == WHOLE_RUN => tables.add_run_state(WHOLE_RUN, &request.scope_name(), &request)?,
            Some(row) => *row,
            None => tables.add_state(["", id, "", ""], &StateName { id: id.to_owned(), ..StateName::default() })?,
        };
        states.push((row, state));
    }
    let mut added = 0;
    for (position, minion) in summary.minions.iter().enumerate() {
        let mut roster = Vec::new();
        let mut outcomes = Vec::new();
        let mut has_run_states = false;
        for &(row, state) in &states {
            if state.id == WHOLE_RUN {
                has_run_states = state.passing.contains(position);
            } else if state.failing.contains(position) || state.passing.contains(position) {
                roster.push(row);
            }
            if let Some(outcome) = outcome_of(state, row, position) {
                outcomes.push(tables.add_outcome(&outcome, None)?);
            }
        }
        let minion_row = tables.add_minion(&minion.id)?;
        if !has_run_states && outcomes.is_empty() || runs::is_stored(tables, minion_row, time)? {
            continue;
        }
        let run = StoredRun {
            time,
            arrived: time,
            place: time,
            request: request_row,
            roster: has_run_states.then(|| tables.add_roster(&roster)).transpose()?,
            result: tables.add_result(&outcomes)?,
            preview: summary.preview || minion.status == Status::Previewed,
            is_cut: minion.status == Status::Incomplete,
            duration_ms: 0,
        };
        let pid = summary.jid.split_once('_').map(|(_, pid)| pid);
        batch.add(minion_row, &run, &RunDetails { pid, ..RunDetails::default() })?;
        added += 1;
    }
    Ok(added)
}

fn outcome_of(state: &SummaryState, row: RowId, minion: usize) -> Option<StoredOutcome> {
    let (kind, comment) = if state.failing.contains(minion) {
        (OutcomeKind::Failed, format!("{} failed; its run's summary kept no reason", state.id))
    } else if state.changing.contains(minion) {
        (OutcomeKind::Changed, String::new())
    } else {
        return None;
    };
    Some(StoredOutcome { state: row, kind, fault: FaultMark::default(), comment, changes: Data::default() })
}
