//! Finds rollouts that were cut off, and takes them up again.

use std::time::Duration;

use indexmap::IndexSet;
use jiff::Timestamp;

use super::gate::Gate;
use crate::engine::journal::Entry;
use crate::engine::results::WaveStep;
use crate::engine::{Intent, Pacing, Refusal, SendRequest, elapsed};
use crate::salt::secrets::{Masker, could_mask_to};
use crate::salt::{Call, Jid, MinionId, Value, args, inputs};
use crate::store::journal::{Contents, Journal};
use crate::tree::{TreeKind, Trees};
use crate::worker::blocking;

/// How long a master that answers may still be working on a publish that reached it.
const SETTLING: Duration = Duration::from_secs(2);
/// Past this, a job's absence from the cache may only mean that it has expired.
const SURELY_CACHED: Duration = Duration::from_secs(3600);

#[derive(Debug, thiserror::Error)]
pub enum ResumeError {
    #[error("secrets are never written to disk; give the arguments again, with their values: {0}")]
    ArgumentsWithheld(String),
    #[error("those are not this rollout's arguments, which are '{0}'; give none to go on with those")]
    OtherArguments(String),
    #[error("secrets are never written to disk; give {} again, with its values: {line}", step.option())]
    StepWithheld { step: WaveStep, line: String },
    #[error("that is not this rollout's {}; leave out {} to go on as it began", .0.name(), .0.option())]
    OtherStep(WaveStep),
    #[error("job {0} has reached the master after all; resume again to take that in")]
    PublishedAfterAll(Jid),
    #[error("there is nothing to resume")]
    NothingLeft,
    #[error("cannot close the rollout's journal: {0}")]
    Unclosable(std::io::Error),
    #[error(transparent)]
    Refused(#[from] Refusal),
}

/// A rollout that was cut off. While this exists, no other saltdeck is offered it.
#[derive(Debug)]
pub struct Unfinished {
    pub(super) journal: Journal,
    pub contents: Contents,
    /// The last job written down, where the master shows that it never got it.
    pub unpublished: Option<Jid>,
    /// The files of the state tree that have changed since it began. Only the master itself can tell.
    pub changed_files: Vec<String>,
}

impl Unfinished {
    /// Whom a resume sends to.
    pub fn remaining(&self) -> Vec<MinionId> {
        self.contents.account.never_sent()
    }

    /// The request to go on. What is typed must agree with the journal, and must fill in any secrets that it withheld.
    pub fn request(&self, masker: &Masker, words: &[String], pacing: Pacing) -> Result<SendRequest, ResumeError> {
        let stored = &self.contents.call;
        let pace = &self.contents.account.beginning.pace;
        let typed = match &*stored.function {
            // `apply` takes SLS names one by one, and `run` takes them as Salt does.
            "state.apply" => Call::state_apply(words).ok(),
            _ => None,
        };
        let typed = typed.unwrap_or_else(|| args::parse(&stored.function, words));
        // Version 0.1 knew fewer secrets, so its journal can hold one.
        let line =
            args::words(&masker.call(stored)).iter().map(|word| args::shell_quote(word)).collect::<Vec<_>>().join(" ");
        let call = match (self.contents.withheld, agrees(stored, &typed)) {
            (false, _) if words.is_empty() => stored.clone(),
            (_, true) => typed,
            (true, false) => return Err(ResumeError::ArgumentsWithheld(line)),
            (false, false) => return Err(ResumeError::OtherArguments(line)),
        };
        let as_call = |words: &[String]| words.split_first().map(|(function, words)| args::parse(function, words));
        for step in WaveStep::TYPED {
            let both = as_call(pace.steps.of(step)).zip(as_call(pacing.steps.of(step)));
            let is_same = both.is_some_and(|(stored, typed)| agrees(&stored, &typed));
            if pace.withholds(step) && !is_same {
                return Err(ResumeError::StepWithheld { step, line: pace.line(step) });
            }
            if !pacing.steps.of(step).is_empty() && !is_same {
                return Err(ResumeError::OtherStep(step));
            }
        }
        Ok(SendRequest { pacing, ..SendRequest::new(self.intent(call)).to(self.remaining()) })
    }

    pub fn intent(&self, call: Call) -> Intent {
        Intent::Resume { call, account: Box::new(self.contents.account.clone()), withdrawn: self.unpublished.clone() }
    }

    pub fn discard(mut self) -> Result<(), ResumeError> {
        self.journal.append(&Entry::End).map_err(ResumeError::Unclosable)
    }
}

/// Whether `typed` is the `stored` call, with a value in place of each mask.
fn agrees(stored: &Call, typed: &Call) -> bool {
    could_mask_to(&typed.normalised(), &stored.normalised())
}

pub(super) async fn examine(gate: &Gate, journal: Journal, mut contents: Contents) -> Option<Unfinished> {
    let mut unpublished = None;
    let mut newest_first = contents.account.sends.iter().rev().map(|(jid, _)| jid);
    if let (Some(jid), job_before) = (newest_first.next(), newest_first.next())
        && !contents.call.is_preview()
        && never_published(gate, jid, job_before).await
    {
        unpublished = contents.account.sends.pop().map(|(jid, _)| jid);
    }
    let all_trees = Vec::from_iter(gate.in_view().iter().map(|it| Trees::of(gate.member(it).info().config.value())));
    let call = contents.call.clone();
    let began = contents.account.beginning.time;
    let look = move || IndexSet::<String>::from_iter(all_trees.iter().flat_map(|it| changed_files(it, &call, began)));
    let changed_files = Vec::from_iter(blocking(look).await);
    let unfinished = Unfinished { journal, contents, unpublished, changed_files };
    let is_review = unfinished.contents.call.is_preview() || inputs::was_shortened(&unfinished.contents.call);
    if is_review || !unfinished.contents.account.has_work_left() {
        let _ = blocking(|| unfinished.discard()).await;
        return None;
    }
    Some(unfinished)
}

/// True only on proof. The master makes a job's folder in its own cache before it publishes, so a job that is not
/// there, once the master has answered a later request, was never sent. Any doubt leaves the job counted as sent.
async fn never_published(gate: &Gate, jid: &Jid, job_before: Option<&Jid>) -> bool {
    let kept = gate.in_view().iter().map(|member| surely_cached(&gate.member(member))).min().unwrap_or_default();
    let young = jid.time().is_some_and(|sent| elapsed(sent, Timestamp::now()) < kept);
    // A cache that has lost the job before may have been emptied.
    if let Some(before) = job_before
        && !matches!(gate.job_in_part(before, &[], 1).await, Ok(Some(_)))
    {
        return false;
    }
    let absent = async || matches!(gate.job(jid, &[]).await, Ok(None));
    if !(gate.has_own_job_cache() && young && absent().await && gate.probe().await.is_ok()) {
        return false;
    }
    tokio::time::sleep(SETTLING).await;
    absent().await
}

/// The old `keep_jobs` counts hours, and Salt still honours it. Zero keeps jobs for ever.
fn surely_cached(gate: &Gate) -> Duration {
    let [seconds, hours] = gate.info().config.value().pick(["keep_jobs_seconds", "keep_jobs"]).map(Value::as_f64);
    let kept = [seconds, hours.map(|hours| hours * 3600.0)].into_iter().flatten().filter(|seconds| *seconds > 0.0);
    kept.filter_map(|seconds| Duration::try_from_secs_f64(seconds / 2.0).ok()).min().unwrap_or(SURELY_CACHED)
}

/// Those of the call's own SLS come first. Any other may be included by it, or be one of its templates.
fn changed_files(trees: &Trees, call: &Call, since: Timestamp) -> Vec<String> {
    if !call.runs_states() {
        return Vec::new();
    }
    let saltenv = call.get("saltenv").map_or("base".into(), Value::text);
    let files = trees.files(TreeKind::States, &saltenv);
    let mut changed = files.map(|files| files.changed_since(since)).unwrap_or_default();
    let title = call.title();
    changed.sort_by_key(|path| !title.split(',').any(|sls| path.starts_with(sls.split('.').next().unwrap_or(sls))));
    changed
}
