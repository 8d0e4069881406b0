//! Takes in run summaries, which are all that an earlier release kept of the jobs that Salt has forgotten.

use jiff::Timestamp;
use rusqlite::Result;

use super::coverage::Coverage;
use super::database::Database;
use super::error::HistoryError;
use super::model::{FaultMark, OutcomeKind, RequestExtent, StateName, StoredOutcome, StoredRequest, StoredRun};
use super::runs::{self, RunBatch};
use super::tables::Tables;
use crate::engine::summaries::{Summary, WHOLE_RUN};
use crate::salt::Data;

impl Database {
    /// Passes over a run that is older than `oldest`, or from a stretch whose jobs we have in full. Tells how many
    /// minions' runs were new.
    pub fn import(&mut self, summaries: &[Summary], oldest: Timestamp) -> Result<usize, HistoryError> {
        self.write(|tables| {
            let (coverage, horizon) = (Coverage::read(tables)?, runs::horizon(tables)?);
            let (mut batch, mut added) = (RunBatch::new(tables), 0);
            for summary in summaries {
                let time = summary.jid.time().unwrap_or(summary.time);
                if time >= oldest && time.as_microsecond() >= horizon && !coverage.holds(time, Default::default()) {
                    added += import(&mut batch, summary, time)?;
                }
            }
            batch.finish().map(|()| added)
        })
    }
}

fn request_of(summary: &Summary) -> StoredRequest {
    let title = summary.title.as_str();
    let (function, arguments, extent) = match title.split_once(' ') {
        _ if title == "highstate" => ("state.apply", "", RequestExtent::Highstate),
        Some((function, rest)) => (function, rest, RequestExtent::Part),
        None if title.starts_with("state.") => (title, "", RequestExtent::Part),
        None => ("state.apply", title, RequestExtent::Sls),
    };
    StoredRequest {
        function: function.to_owned(),
        arguments: arguments.to_owned(),
        user: String::new(),
        extent: if title.contains("state.orch") || title.starts_with("runner.") {
            RequestExtent::Nothing
        } else {
            extent
        },
        title: title.to_owned(),
        saltenv: String::new(),
        has_own_pillar: false,
        is_plain: false,
        is_scheduled: false,
        is_dated_by_end: false,
    }
}

fn import(batch: &mut RunBatch, summary: &Summary, time: Timestamp) -> Result<usize> {
    let (tables, request, time): (Tables, _, _) = (batch.tables, request_of(summary), time.as_microsecond());
    let request_row = tables.add_request(&request)?;
    let mut states = Vec::new();
    for state in &summary.states {
        let name = match state.id.as_str() {
            WHOLE_RUN => StateName::whole_run(&request),
            id => StateName { id: id.to_owned(), ..StateName::default() },
        };
        states.push((tables.add_state(&name)?, state));
    }
    let mut added = 0;
    for (position, minion) in summary.minions.iter().enumerate() {
        let (mut roster, mut outcomes, mut ran) = (Vec::new(), Vec::new(), false);
        for &(row, state) in &states {
            let (fails, passes) = (state.failing.contains(position), state.passing.contains(position));
            if state.id == WHOLE_RUN {
                ran = passes;
            } else if fails || passes {
                roster.push(row);
            }
            if fails || state.changing.contains(position) {
                let (kind, comment) = match fails {
                    true => (OutcomeKind::Failed, format!("{} failed; its run's summary kept no reason", state.id)),
                    false => (OutcomeKind::Changed, String::new()),
                };
                let (fault, changes) = (FaultMark::default(), Data::default());
                outcomes.push(StoredOutcome { state: row, kind, fault, comment, changes });
            }
        }
        let minion_row = tables.add_minion(&minion.id)?;
        if (ran || !outcomes.is_empty()) && !runs::is_stored(tables, minion_row, time)? {
            let run = StoredRun {
                time,
                request: request_row,
                roster: ran.then(|| tables.add_roster(&roster)).transpose()?,
                result: tables.add_result(&outcomes)?,
                preview: summary.preview || minion.status == crate::engine::results::Status::Previewed,
                duration_ms: 0,
            };
            batch.add(minion_row, &run, summary.jid.split_once('_').map(|(_, pid)| pid), None)?;
            added += 1;
        }
    }
    Ok(added)
}
