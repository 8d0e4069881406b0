//! Turns one minion's return into rows of states and outcomes. Whatever is stored has passed the masker here.

use std::borrow::Cow;
use std::cell::RefCell;
use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashMap;
use rusqlite::Result;

use super::model::{
    FaultMark, OutcomeKind, Purpose, RequestExtent, RowId, StateName, StoredOutcome, StoredRequest, StoredRun,
    WHOLE_RUN,
};
use super::request::{self, LONGEST_COMMENT, LONGEST_NAME, cut, kept_changes};
use super::sql::Statements;
use super::tables::Tables;
use crate::engine::Run;
use crate::engine::results::{BETWEEN_ERRORS, ID_SCHEME, Outcome, Results, State, Status, without_passing};
use crate::salt::secrets::{Masked, MaskedData, Masker};
use crate::salt::{Call, Data, Job, Return, Value, job_in_the_way};

const MOST_ROSTERS_REMEMBERED: usize = 50_000;
const TRIMMED: &str = "Salt trimmed this return; raise max_event_size on the minion and the master";
/// Salt makes up a state of this function to say that the top file has nothing for the minion.
pub const NO_STATES: &str = "no.None";

/// A run without its times.
#[derive(Default)]
pub struct JudgedReturn {
    pub run: StoredRun,
    /// When its first state began, after the minion's midnight.
    pub start_ms: Option<u32>,
    /// In the order of its roster.
    pub durations_ms: Vec<Option<f32>>,
}

/// What the returns of one function of one job share.
pub struct ReturnReader<'a> {
    tables: Tables<'a>,
    job: Job,
    call: &'a Call,
    real: StoredRequest,
    request: StoredRequest,
    request_row: RowId,
    masker: Masker,
    /// By a hash of its real texts. Minions share most states even where no two have the same roster.
    state_rows: RefCell<HashMap<u64, RowId>>,
}

impl<'a> ReturnReader<'a> {
    pub fn new(tables: Tables<'a>, job: &Job, call: &'a Call, part: usize, masker: &Masker) -> Result<Self> {
        let real = StoredRequest { part: part as u8, ..request::real_request(tables, job, call) };
        let request = request::masked_request(&real, call, masker);
        Ok(Self {
            tables,
            job: Job { jid: job.jid.clone(), call: Some(call.clone()), ..Job::default() },
            call,
            request_row: tables.add_request(&request)?,
            real,
            request,
            masker: masker.for_call(call),
            state_rows: RefCell::default(),
        })
    }

    /// `answer` is none where a job of several functions returned nothing for this one.
    pub fn read(&self, answer: Option<&Return>, minion: &str) -> Result<JudgedReturn> {
        let mut judged = JudgedReturn::default();
        let run = &mut judged.run;
        run.request = self.request_row;
        run.preview = self.call.is_preview() || self.call.is_mock();
        let Some(answer) = answer else {
            run.is_cut = true;
            run.roster = Some(self.tables.add_roster(&[])?);
            return Ok(judged);
        };
        let mut whole = Run::new(&self.job);
        whole.absorb(self.job.jid.as_ref(), std::slice::from_ref(answer));
        let results = &whole.results;
        let status = whole.phase(minion).map_or(Status::Failed, |phase| phase.status());
        // A minion can be configured only to preview, and then its results are null.
        run.preview |= status == Status::Previewed;
        run.duration_ms = results.reply(minion).map_or(0.0, |reply| reply.duration_ms.min(86_400_000.0)) as u32;
        let mut outcomes = Vec::new();
        if self.request.extent == RequestExtent::Nothing {
            outcomes.push(self.of_function(status, results.value(minion))?);
        } else if let Some(value) = results.value(minion) {
            match job_in_the_way(value) {
                Some((jid, _)) => {
                    let refused = StoredRequest { purpose: Purpose::BlockedBy(jid), ..self.request.clone() };
                    run.request = self.tables.add_request(&refused)?;
                }
                None => outcomes.push(self.of_whole_run(results, minion, value)?),
            }
        } else if let Some(state) = results.states(minion).next().filter(|state| state.function == NO_STATES) {
            let row = self.add_state([&self.real.scope_name(), state.id, state.function, &state.name.get()], "")?;
            outcomes.extend(self.of_state(results, minion, &state, row)?);
        } else {
            let roster = self.roster(results, minion)?;
            for (state, &row) in results.states(minion).zip(&self.tables.roster(roster)?.order) {
                outcomes.extend(self.of_state(results, minion, &state, row)?);
                judged.durations_ms.push(state.duration_ms);
            }
            run.roster = Some(roster);
            run.is_cut = answer.is_cut || status == Status::Incomplete && lacks_results(answer.value.value());
            judged.start_ms = results.states(minion).find_map(|state| state.start_ms);
        }
        run.result = self.tables.add_result(&outcomes)?;
        Ok(judged)
    }

    /// `real` tells the state from others, and `sls` is the SLS that is shown for it.
    fn add_state(&self, real: [&str; 4], sls: &str) -> Result<RowId> {
        let mut rows = self.state_rows.borrow_mut();
        let key = rows.hasher().hash_one((real, sls));
        if let Some(&row) = rows.get(&key) {
            return Ok(row);
        }
        let [_, id, function, name] = real;
        let source = self.tables.name_digest(sls);
        let [sls, id, function, name] =
            [sls, id, function, name].map(|text| cut(&self.masker.mask(text), LONGEST_NAME).into_owned());
        let row = self.tables.add_state(real, &StateName { sls, id, function, name, source })?;
        rows.insert(key, row);
        Ok(row)
    }

    fn roster(&self, results: &Results, minion: &str) -> Result<RowId> {
        let known = &self.tables.remembered.roster_ids;
        let mut hasher = known.borrow().hasher().build_hasher();
        for state in results.states(minion) {
            (state.sls, state.id, state.function, state.name.get()).hash(&mut hasher);
        }
        let key = hasher.finish();
        let remembered = known.borrow().get(&key).copied();
        if let Some(row) = self.tables.sql.value("SELECT id FROM rosters WHERE id = ?", [remembered])? {
            return Ok(row);
        }
        let mut states = Vec::new();
        for state in results.states(minion) {
            states.push(self.add_state([state.sls, state.id, state.function, &state.name.get()], state.sls)?);
        }
        let row = self.tables.add_roster(&states)?;
        let mut known = known.borrow_mut();
        if known.len() >= MOST_ROSTERS_REMEMBERED {
            known.clear();
        }
        known.insert(key, row);
        Ok(row)
    }

    /// None for a state that passed with no change.
    fn of_state(&self, results: &Results, minion: &str, state: &State, row: RowId) -> Result<Option<RowId>> {
        let kind = match state.outcome {
            Outcome::Unchanged => return Ok(None),
            Outcome::Changed => OutcomeKind::Changed,
            Outcome::Blocked => OutcomeKind::Blocked,
            Outcome::Failed => OutcomeKind::Failed,
        };
        let real_comment = state.comment.get();
        let real_name = state.name.get();
        let changes = self.masker.mask_value(state.changes);
        let comment = self.masker.mask(&real_comment);
        let has_masked_changes = changes.value() != state.changes;
        let is_masked = has_masked_changes || *comment != *real_comment || *self.masker.mask(&real_name) != *real_name;
        let fault = if is_masked { FaultMark::default() } else { fault_mark(results, minion, Some(state.id)) };
        let outcome = stored_outcome(row, kind, &comment, &changes, fault);
        let hidden = has_masked_changes.then(|| kept_changes(state.changes, tidying_for(kind)));
        self.tables.add_outcome(&outcome, hidden.as_ref()).map(Some)
    }

    fn of_whole_run(&self, results: &Results, minion: &str, value: Value) -> Result<RowId> {
        let masked = self.masker.mask_returned(Some(self.call), value);
        let text = match masked.value() {
            lines if lines.is_list() => {
                self.masker.mask(&Vec::from_iter(lines.items().map(Value::text)).join(BETWEEN_ERRORS))
            }
            trimmed if trimmed.raw_text() == Some(b"VALUE_TRIMMED") => TRIMMED.into(),
            _ => self.masker.mask(&masked.text()),
        };
        let state = self.tables.add_run_state(WHOLE_RUN, &self.real.scope_name(), &self.request)?;
        let fault = if masked.value() == value { fault_mark(results, minion, None) } else { FaultMark::default() };
        let outcome = stored_outcome(state, OutcomeKind::Failed, &text, &MaskedData::default(), fault);
        self.tables.add_outcome(&outcome, None)
    }

    /// Only a diff or an error is kept. Any other answer may be a secret that was asked for, such as a file's text.
    fn of_function(&self, status: Status, value: Option<Value>) -> Result<RowId> {
        let function = self.request.function.clone();
        let name = self.request.arguments.clone();
        let real = ["", "", &self.real.function, &self.real.arguments];
        let state = self.tables.add_state(real, &StateName { function, name, ..StateName::default() })?;
        let returned = self.masker.mask_returned(Some(self.call), value.unwrap_or(Value::NULL));
        let is_diff = returned.value().as_str().is_some_and(|text| text.starts_with("--- ") && text.contains("\n@@ "));
        let (kind, changes) = if is_diff && status.is_good() {
            (OutcomeKind::Changed, self.masker.mask_value(Data::map([("diff", returned.value())]).value()))
        } else if status.is_good() || status == Status::Previewed {
            (OutcomeKind::Ran, MaskedData::default())
        } else {
            (OutcomeKind::Failed, returned)
        };
        self.tables.add_outcome(&stored_outcome(state, kind, &Masked::default(), &changes, FaultMark::default()), None)
    }
}

pub fn stored_outcome(
    state: RowId,
    kind: OutcomeKind,
    comment: &Masked,
    changes: &MaskedData,
    fault: FaultMark,
) -> StoredOutcome {
    let tidy = tidying_for(kind);
    let comment = tidy(&cut(comment, LONGEST_COMMENT)).into_owned();
    StoredOutcome { state, kind, fault, comment, changes: kept_changes(changes.value(), tidy) }
}

/// A failure is kept without its times and pids, so that it is stored once however often it repeats.
fn tidying_for(kind: OutcomeKind) -> fn(&str) -> Cow<str> {
    if kind.is_failure() { without_passing } else { |text| text.into() }
}

/// Whether Salt trimmed more of these states than their diffs and comments.
fn lacks_results(states: Value) -> bool {
    states.entries().any(|(_, state)| state.find("result").is_none_or(|result| result.raw_text().is_some()))
}

/// Only for a failure with no secret in it, as its id is a hash by which a guess could be checked.
fn fault_mark(results: &Results, minion: &str, state: Option<&str>) -> FaultMark {
    let mut ids = results.lasting_ids(minion).filter(|(failed, _)| *failed == state);
    let id = ids.next().and_then(|(_, id)| id).map(u64::cast_signed);
    // Of a list of errors, one can be fixed while the others stay. Their mark is like any other, so they keep their date.
    if state.is_none() && ids.next().is_some() { FaultMark::default() } else { FaultMark { scheme: ID_SCHEME, id } }
}
