//! Runners as runs, and which minion job belongs to which step of an orchestration.

use jiff::Timestamp;

use super::held::{Owner, Runs};
use super::notes::RunNote;
use super::run::Run;
use super::steps::Announced;
use crate::engine::ids::RunId;
use crate::engine::phase::{Phase, Tally};
use crate::engine::results::{Outcome, Status};
use crate::salt::{Call, Event, Jid, Job, MinionId};

/// The id of a runner's row, until its return gives the master's own id.
pub const MASTER: &str = "master";
const MOST_EARLY_EVENTS: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OrchestrationStep {
    pub name: String,
    /// None while it runs.
    pub outcome: Option<Outcome>,
    pub progress: StepProgress,
    /// The job that it sent to minions.
    pub run: Option<RunId>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StepProgress {
    Started,
    /// How its job stands on the minions of this target.
    OnMinions(Tally, String),
    /// It has ended, and Salt gives its outcome only when the whole orchestration has.
    OutcomePending,
    /// The comment in the orchestration's return.
    Returned(String),
}

/// Runners that we have asked for and whose job ids we do not know yet. Their events can come first.
#[derive(Debug, Default)]
pub struct StartingRunners {
    /// Each call, with the notes that its run gets.
    asked: Vec<(Call, Vec<RunNote>)>,
    early_events: Vec<(Jid, Event)>,
}

impl StartingRunners {
    pub fn expect(&mut self, call: &Call, notes: Vec<RunNote>) {
        self.asked.push((call.clone(), notes));
    }

    pub fn hold(&mut self, jid: &Jid, event: &Event) {
        if !self.asked.is_empty() && self.early_events.len() < MOST_EARLY_EVENTS {
            self.early_events.push((jid.clone(), event.detached()));
        }
    }

    /// The master has answered for `call`. This gives its notes, and the events that were held meanwhile.
    pub fn answered(&mut self, call: &Call) -> (Vec<RunNote>, Vec<(Jid, Event)>) {
        let notes = self.asked.iter().position(|(asked, _)| asked == call).map(|at| self.asked.remove(at).1);
        (notes.unwrap_or_default(), std::mem::take(&mut self.early_events))
    }
}

/// In the order they ran.
pub fn steps(runs: &Runs, id: RunId) -> Vec<OrchestrationStep> {
    let Some(run) = runs.get(id) else { return Vec::new() };
    let job_of = |step: &Announced| runs.by_jid(step.jid.as_ref()?).filter(|job| job.id != run.id);
    if let Some(states) = run.master.as_ref().map(|master| run.results.states(master)).filter(|all| all.len() > 0) {
        let steps = states.enumerate().map(|(index, state)| OrchestrationStep {
            name: state.id.to_owned(),
            outcome: Some(state.outcome),
            progress: StepProgress::Returned(state.comment.to_string()),
            run: run.steps.get(index).and_then(job_of).map(|job| job.id),
        });
        return steps.collect();
    }
    let step = |(index, step): (usize, &Announced)| {
        let job = job_of(step);
        let is_last = index + 1 == run.steps.len() && run.is_active();
        let ended = job.filter(|job| !(job.is_active() || step.batched && is_last));
        let progress = match job {
            Some(job) => StepProgress::OnMinions(job.tally(), step.target.clone()),
            None if is_last => StepProgress::Started,
            None => StepProgress::OutcomePending,
        };
        OrchestrationStep {
            name: step.name.clone(),
            outcome: ended.map(outcome_of),
            progress,
            run: job.map(|job| job.id),
        }
    };
    run.steps.iter().enumerate().map(step).collect()
}

pub fn add_runner(runs: &mut Runs, jid: &Jid, call: Call, user: String, now: Timestamp) -> RunId {
    let job = Job { jid: Some(jid.clone()), call: Some(call), target: MASTER.to_owned(), user, ..Job::default() };
    let mut run = Run::new(&job);
    run.start(&MinionId::new(MASTER), jid, now);
    runs.insert(run)
}

/// The orchestration that announces its steps under `jid`.
///
/// Only `salt-run` has an orchestration use its own job id for that. Started any other way, it makes up a second id as
/// it begins, so an unknown id goes to the oldest orchestration that has none yet.
pub fn announcer(runs: &mut Runs, jid: &Jid) -> Option<RunId> {
    let open = || runs.active().filter(|run| run.is_runner() && run.runs_states() && run.master.is_none());
    if let Some(known) = open().find(|run| run.announces_as.as_ref() == Some(jid)) {
        return Some(known.id);
    }
    if runs.owner(jid).is_some() {
        return None;
    }
    let is_older = |run: &&Run| run.announces_as.is_none() && run.jids.first().is_some_and(|own| own < jid);
    let id = open().find(is_older)?.id;
    runs.own(jid, Owner::ControlJob);
    Some(id)
}

/// Ties a job that is new to us to the step that published it. A later batch of a step joins the run of its first.
pub fn join_step(runs: &mut Runs, jid: &Jid, job: &Job) -> Option<RunId> {
    let (id, index) = runs.active().filter(|run| run.master.is_none()).find_map(|run| {
        let open = |index: usize, step: &Announced| step.jid.is_none() || step.batched && index + 1 == run.steps.len();
        let found = run.steps.iter().enumerate().rfind(|(index, step)| open(*index, step) && step.publishes(job));
        Some((run.id, found?.0))
    })?;
    let run = runs.get_mut(id)?;
    run.revision += 1;
    let first = run.steps.get_mut(index)?.jid.get_or_insert_with(|| jid.clone()).clone();
    let batches = runs.by_jid_mut(&first)?;
    batches.jids.push(jid.clone());
    let id = batches.id;
    runs.own(jid, Owner::Run(id));
    Some(id)
}

/// Follows up an orchestration's return, and gives the jobs of the steps that we did not see run. It drops a run that
/// we made of the announced steps alone, which would never end.
pub fn settle_steps(runs: &mut Runs, id: RunId) -> Vec<Jid> {
    let Some(run) = runs.get(id).filter(|run| !run.steps.is_empty()) else { return Vec::new() };
    let is_ours = |step: &Announced| step.jid.is_some() && run.steps.iter().any(|own| own.jid == step.jid);
    let is_nameless = |other: &Run| other.master.is_none() && other.user.is_empty();
    let twins = runs.active().filter(|other| is_nameless(other) && other.steps.iter().any(is_ours));
    let twins: Vec<RunId> = twins.map(|twin| twin.id).collect();
    let unseen = run.steps.iter().filter_map(|step| step.jid.clone()).filter(|jid| runs.owner(jid).is_none()).collect();
    for twin in twins {
        runs.watched = runs.watched.map(|watched| if watched == twin { id } else { watched });
        runs.remove(twin);
    }
    unseen
}

fn outcome_of(job: &Run) -> Outcome {
    match job.tally() {
        tally if tally.bad() > 0 => Outcome::Failed,
        tally if tally.of(Phase::Done(Status::Changed)) > 0 => Outcome::Changed,
        _ => Outcome::Unchanged,
    }
}
