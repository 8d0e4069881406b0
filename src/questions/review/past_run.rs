//! Finds what a run changed, over all its waves and retries: in the job cache, or else in the history.

use std::collections::{BTreeMap, BTreeSet};

use super::error::ReviewError;
use crate::engine::review::undo::{Change, PastRun, Window};
use crate::engine::{NotRepeatable, Run};
use crate::history::{EntryQuery, HistoryEntry, RequestExtent, StoredRequest};
use crate::salt::{Call, Jid, JobRecord, MinionId};
use crate::session::{Context, Gap};
use crate::store::journal;
use crate::worker::blocking;

#[derive(Default)]
struct Findings {
    /// Or why it cannot be sent again.
    call: Option<Result<Call, NotRepeatable>>,
    changes: BTreeMap<MinionId, Vec<Change>>,
    windows: BTreeMap<MinionId, Vec<(Jid, Window)>>,
    unreturned: BTreeSet<MinionId>,
}

pub async fn find_run(context: &Context, jid: Jid) -> Result<PastRun, ReviewError> {
    let dir = context.dir.join("rollouts");
    let wanted = jid.clone();
    let rollout = blocking(move || journal::containing(&dir, &wanted)).await;
    if rollout.as_ref().is_some_and(|rollout| !rollout.account.ended && rollout.account.has_work_left()) {
        return Err(ReviewError::StillRolling);
    }
    let jids: Vec<Jid> =
        rollout.as_ref().map_or(vec![jid.clone()], |rollout| rollout.account.jids().cloned().collect());
    let mut found = Findings::default();
    if let Some(rollout) = rollout.as_ref().filter(|rollout| !rollout.withheld) {
        found.call = Some(Ok(rollout.call.clone()));
    }
    for part in &jids {
        match context.gate.job(part, &[]).await.map_err(Gap::from)?.filter(|record| !record.returns.is_empty()) {
            Some(record) => found = blocking(move || found.with_cached(&record)).await,
            None => {
                let entries = entries_of(context, part, None).await?;
                let sent = rollout.iter().flat_map(|rollout| rollout.account.latest_jobs());
                found
                    .unreturned
                    .extend(sent.filter(|(_, job)| *job == part && entries.is_empty()).map(|(id, _)| id.clone()));
                found.add_recorded(&entries);
            }
        }
    }
    let call = found.call.ok_or_else(|| ReviewError::UnknownJob(jid.clone()))?.map_err(|_| ReviewError::LostCall)?;
    if call.is_preview() || !call.takes_state_events() {
        return Err(ReviewError::NoApply(jid));
    }
    if found.changes.is_empty() {
        return Err(ReviewError::ChangedNothing(jid));
    }
    let pace = rollout.map(|rollout| rollout.account.kept_pace().clone());
    let Findings { changes, windows, unreturned, .. } = found;
    Ok(PastRun { jid, jids, call, pace, changes, windows, unreturned: Vec::from_iter(unreturned) })
}

pub(super) async fn entries_of(
    context: &Context,
    jid: &Jid,
    minions: Option<Vec<MinionId>>,
) -> Result<Vec<HistoryEntry>, Gap> {
    let query = EntryQuery { job: Some(jid.clone()), minions, limit: usize::MAX, ..EntryQuery::default() };
    Ok(context.history().entries(query).await?.0.entries)
}

impl Findings {
    fn with_cached(mut self, record: &JobRecord) -> Self {
        let run = Run::from_record(record);
        self.learn_call(run.repeatable_call().cloned());
        for (minion, slot) in run.slots() {
            if !slot.returned {
                self.unreturned.insert(minion.clone());
            }
            let changes: Vec<Change> = run.results.states(minion).flat_map(|state| Change::all_of(&state)).collect();
            if changes.is_empty() {
                continue;
            }
            if let (Some(jid), Some(window)) = (&record.job.jid, Window::of(&run.results, minion)) {
                self.windows.entry(minion.clone()).or_default().push((jid.clone(), window));
            }
            self.changes.entry(minion.clone()).or_default().extend(changes);
        }
        self
    }

    fn add_recorded(&mut self, entries: &[HistoryEntry]) {
        for HistoryEntry { minion, request, state, outcome, .. } in entries {
            self.learn_call(recorded_call(request));
            if outcome.changes.value().is_truthy() {
                let change = Change {
                    id: state.id.clone(),
                    function: state.function.clone(),
                    sls: state.sls.clone(),
                    name: state.name.clone(),
                    comment: outcome.comment.clone(),
                    changes: outcome.changes.clone(),
                };
                self.changes.entry(minion.clone()).or_default().extend(change.split());
            }
        }
    }

    fn learn_call(&mut self, call: Result<Call, NotRepeatable>) {
        if !matches!(self.call, Some(Ok(_))) {
            self.call = Some(call);
        }
    }
}

/// The history keeps arguments only as masked text, which is enough where they are SLS names and an environment.
fn recorded_call(request: &StoredRequest) -> Result<Call, NotRepeatable> {
    if !Call::is_state_function(&request.function) {
        return Ok(Call::new(&request.function));
    }
    if !request.is_plain {
        return Err(NotRepeatable::ArgumentsUnknown);
    }
    let is_highstate = request.extent == RequestExtent::Highstate;
    let mut call = Call::new("state.apply");
    if !is_highstate {
        call = call.arg(&request.title);
    }
    if !request.saltenv.is_empty() {
        call = call.kwarg("saltenv", &request.saltenv);
    }
    Ok(call)
}
