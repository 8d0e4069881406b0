//! Takes in the health checks of rollouts, of which Salt knows nothing. Each is stored as a run of one state.

use super::database::Database;
use super::error::HistoryError;
use super::model::{FaultMark, HEALTH_CHECK, OutcomeKind, Purpose, StoredRequest, StoredRun};
use super::request::{masked_request, real_request};
use super::returns::stored_outcome;
use super::runs::{self, RunBatch, RunDetails};
use super::sql::Micros;
use crate::engine::journal::Check;
use crate::salt::secrets::{MaskedData, Masker};
use crate::salt::{Call, Job};

/// The mark that holds the date of the newest journal that was read.
pub(super) const JOURNALS: &str = "journals";

impl Database {
    pub fn newest_journal_read(&mut self) -> Result<Option<Micros>, HistoryError> {
        self.read(|tables| tables.mark(JOURNALS))
    }

    pub fn note_journal_read(&mut self, written: Micros) -> Result<(), HistoryError> {
        self.write(|tables| tables.set_mark(JOURNALS, written))
    }

    /// `call` is the rollout's. The same checks may come more than once.
    pub fn record_checks(&mut self, call: &Call, checks: &[Check], masker: &Masker) -> Result<(), HistoryError> {
        self.write(|tables| {
            let mut batch = RunBatch::new(tables);
            let horizon = runs::horizon(tables)?;
            let of_journal = masked_request(&real_request(tables, &Job::default(), call), call, masker);
            for check in checks {
                let time = check.time.as_microsecond();
                let job = check.jid.time().map_or(time, |sent| sent.as_microsecond());
                // Our clock may be behind the master's, and a check is never before the job that it follows.
                let time = time.max(job + 1000);
                for id in &check.minions {
                    let minion = tables.add_minion(id)?;
                    if time < horizon || runs::is_stored(tables, minion, time)? {
                        continue;
                    }
                    // The journal's call is masked, so the stored run knows its scope better.
                    let checked = runs::stored(tables, minion, job)?;
                    let request = match checked {
                        Some(run) => StoredRequest::clone(&*tables.request(run.request)?),
                        None => of_journal.clone(),
                    };
                    let request = StoredRequest { purpose: Purpose::Checks(check.jid.clone()), ..request };
                    let mut outcomes = Vec::new();
                    if let Some(failure) = &check.failure {
                        let state = tables.add_run_state(HEALTH_CHECK, &request.digests.scope.to_string(), &request)?;
                        let said = masker.mask(&failure.summary());
                        let nothing = MaskedData::default();
                        let outcome = stored_outcome(state, OutcomeKind::Failed, &said, &nothing, FaultMark::default());
                        outcomes.push(tables.add_outcome(&outcome, None)?);
                    }
                    let run = StoredRun {
                        time,
                        arrived: time,
                        place: time.max(checked.map_or(0, |run| run.place + 1000)),
                        request: tables.add_request(&request)?,
                        result: tables.add_result(&outcomes)?,
                        ..StoredRun::default()
                    };
                    batch.add(minion, &run, &RunDetails::default())?;
                }
            }
            batch.finish()
        })
    }
}
