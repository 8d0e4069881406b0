//! A run: what the operator asked for, carried out as one or more Salt jobs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use jiff::Timestamp;

use super::notes::{NotRepeatable, RunNote, SendFailure, SlotNote};
use super::steps::{self, Announced};
use crate::engine::force::Force;
use crate::engine::ids::RunId;
use crate::engine::pace::Pace;
use crate::engine::phase::{Phase, Tally};
use crate::engine::results::{Expect, FailedCheck, Results, Status, WaveStep};
use crate::engine::review::undo::Undo;
use crate::engine::review::{PlanGuard, Review};
use crate::engine::rollout::Rollout;
use crate::engine::rollout::steps::Steps;
use crate::engine::triage::PreviewDrift;
use crate::salt::members::Membership;
use crate::salt::{Call, Jid, Job, JobRecord, MinionId, Return, Starter, Unnamed, Value, orchestration};

/// The comment of every state in a run with `mock=True`.
const MOCKED: &str = "Not called, mocked";

/// How far we have got in finding out whether a quiet minion still runs its job.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(in crate::engine) enum LivenessCheck {
    #[default]
    NotDue,
    /// The master has yet to take the question. It is put twice, as one answer can be lost, or fall in the moment when
    /// a queued job is neither waiting nor running.
    Asking {
        last: bool,
    },
    Asked {
        at: Timestamp,
        last: bool,
    },
    /// It answered the first question, and does not have the job.
    Denied(Timestamp),
    ReadingCache,
    /// It did return, but the bus trimmed or dropped that.
    FetchingReturn,
}

/// One minion's part in a run.
#[derive(Debug, Clone)]
pub struct Slot {
    pub phase: Phase,
    /// The job of its latest attempt.
    pub jid: Option<Jid>,
    /// How its earlier attempts ended.
    pub earlier: Vec<Status>,
    /// Why it stands as it does, where the status alone does not say.
    pub note: Option<SlotNote>,
    /// The last sign that it was working on the job.
    pub heard: Timestamp,
    /// How somebody asked it to stop.
    pub stopping: Option<Force>,
    /// A signal found no process of the job, so the job may be waiting in the minion's queue.
    pub signal_missed: bool,
    /// We have seen the job at work there, so it is not in that queue.
    pub has_started: bool,
    /// Set once it has sent a start or progress event.
    pub progress_times: Option<Box<ProgressTimes>>,
    pub returned: bool,
    pub(in crate::engine) check: LivenessCheck,
    /// Of its return, if that came over the bus.
    pub(in crate::engine) digest: Option<u64>,
}

/// What a minion has shown of a job so far. The times are by our own clock.
#[derive(Debug, Clone, Copy, Default)]
pub struct ProgressTimes {
    /// When its `start_event` came, which Salt sends from 3008.
    pub began: Option<Timestamp>,
    /// When its first state began.
    pub rendered: Option<Timestamp>,
    /// When its latest state ended.
    pub last_state: Option<Timestamp>,
}

impl ProgressTimes {
    /// Takes in the result of a progress event.
    pub(in crate::engine) fn record(&mut self, result: Value, now: Timestamp) {
        if self.last_state.replace(now).is_none() && result.get("__run_num__").as_i64() == Some(0) {
            let took = Duration::try_from_secs_f64(result.get("duration").as_f64().unwrap_or(0.0) / 1000.0);
            self.rendered = took.ok().and_then(|took| now.checked_sub(took).ok());
        }
    }
}

impl Slot {
    pub fn attempts(&self) -> usize {
        self.earlier.len() + usize::from(self.jid.is_some() || self.returned)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::engine) struct Health {
    pub time: Timestamp,
    /// None if it passed.
    pub failure: Option<FailedCheck>,
}

#[derive(Default)]
pub struct Run {
    pub id: RunId,
    /// None where a file does not say.
    pub call: Option<Call>,
    pub target: String,
    pub target_type: String,
    pub user: String,
    pub starter: Starter,
    /// In the order they were sent.
    pub jids: Vec<Jid>,
    /// The masters of its minions, and the one that each job of ours went through.
    pub membership: Arc<Membership>,
    pub(in crate::engine) sent_through: HashMap<Jid, usize>,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub results: Results,
    /// Set once we send any of it ourselves.
    pub rollout: Option<Rollout>,
    /// What every report of this run must say: a cut file, a gap in the events, why a rollout stopped.
    pub notes: Vec<RunNote>,
    /// The file ended early, so there may be minions that we know nothing of.
    pub cut: bool,
    /// It was rebuilt from a journal, where its secrets are masked.
    pub arguments_withheld: bool,
    /// Why the master did not take, or did not confirm, one of its jobs.
    pub error: Option<SendFailure>,
    /// The preview that this run applies.
    pub preview: Option<RunId>,
    /// Minions whose real changes differ from that preview, and how.
    pub preview_drift: BTreeMap<MinionId, Vec<PreviewDrift>>,
    /// Set once this preview has been compared with a saved plan or with another environment.
    pub review: Option<Box<Review>>,
    /// Set if the run applies a saved plan. It binds a retry and a resume too.
    pub plan_guard: Option<std::sync::Arc<PlanGuard>>,
    /// The waves and the gate that a retry keeps. None for a run that we neither sent nor have the journal of.
    pub pace: Option<Pace>,
    /// When its latest rollout began. A journal that began later is another saltdeck's retry of it.
    pub(in crate::engine) rollout_began: Option<Timestamp>,
    /// Its journal is still open: another saltdeck is sending it, or it waits to be resumed.
    pub is_unfinished_elsewhere: bool,
    /// A minion is done only once it has passed a health check.
    pub(in crate::engine) needs_health_checks: bool,
    /// The last health check of each minion's latest attempt.
    pub(in crate::engine) health: BTreeMap<MinionId, Health>,
    /// What has been done before and after each minion's job, beside the health check.
    pub steps_done: Steps,
    /// A rollout of ours has sent it before or after one of its waves.
    pub(in crate::engine) is_side_job: bool,
    /// Grows with every change of phase, so that views know when to regroup.
    pub revision: u64,
    pub(in crate::engine) slots: BTreeMap<MinionId, Slot>,
    /// We know all of its jobs: we sent it, or have its journal.
    pub(in crate::engine) is_whole: bool,
    /// We saw its `new` event, which names the minions that it was sent to.
    pub(in crate::engine) was_announced: bool,
    /// What the job cache said of minions that it does not name, and how many it did name.
    unnamed: Option<(Unnamed, usize)>,
    /// Whose row holds a runner's return, once that has come.
    pub(in crate::engine) master: Option<MinionId>,
    /// The job id that an orchestration announces its steps under.
    pub(in crate::engine) announces_as: Option<Jid>,
    pub(in crate::engine) steps: Vec<Announced>,
    /// The ids under which a second machine answers, or is expected to.
    pub(in crate::engine) twins: BTreeSet<MinionId>,
    tally: Tally,
    /// As in `slots`. A frame may ask for every minion's, and the tree is ten times slower to search.
    phases: HashMap<MinionId, Phase>,
}

impl Run {
    pub fn new(job: &Job) -> Self {
        let expect = match &job.call {
            None => Expect::Unknown,
            Some(call) if call.is_preview() => Expect::Preview,
            Some(call) if call.runs_states() => Expect::Apply,
            Some(_) => Expect::Function,
        };
        Self {
            call: job.call.clone(),
            target: job.target.clone(),
            target_type: job.target_type.clone(),
            user: job.user.clone(),
            starter: job.starter,
            jids: job.jid.iter().cloned().collect(),
            started: job.jid.as_ref().and_then(Jid::time),
            results: Results::new(expect),
            unnamed: job.unnamed.map(|unnamed| (unnamed, job.minions.len())),
            ..Self::default()
        }
    }

    /// A finished run: a minion that the record names and has no return for did not respond.
    pub fn from_record(record: &JobRecord) -> Self {
        let mut run = Self::new(&record.job);
        for minion in &record.job.minions {
            run.place(minion, Phase::Done(Status::NoResponse)).jid.clone_from(&record.job.jid);
        }
        run.absorb(record.job.jid.as_ref(), &record.returns);
        run
    }

    /// Adds more returns of the job that it was made from.
    pub fn absorb(&mut self, jid: Option<&Jid>, returns: &[Return]) {
        for answer in returns {
            self.record(jid, answer);
        }
    }

    pub fn slots(&self) -> &BTreeMap<MinionId, Slot> {
        &self.slots
    }

    /// Every minion with the status that a report gives it, by id.
    pub fn statuses(&self) -> impl Iterator<Item = (&MinionId, Status)> {
        self.slots.iter().map(|(minion, slot)| (minion, slot.phase.status()))
    }

    pub fn minions_where(&self, wanted: impl Fn(&Slot) -> bool) -> Vec<MinionId> {
        self.slots.iter().filter(|(_, slot)| wanted(slot)).map(|(minion, _)| minion.clone()).collect()
    }

    pub fn phase(&self, minion: &str) -> Option<Phase> {
        self.phases.get(minion).copied()
    }

    pub fn tally(&self) -> Tally {
        self.tally
    }

    pub fn is_active(&self) -> bool {
        self.tally.open() > 0 || self.rollout.as_ref().is_some_and(Rollout::is_busy)
    }

    /// Every targeted minion answered and nothing failed.
    pub fn is_success(&self) -> bool {
        let all_good = self.tally.total() > 0 && self.tally.good() == self.tally.total();
        let passed_review = self.review.as_ref().is_none_or(|review| review.has_passed());
        all_good && passed_review && !self.cut && self.never_checked().is_empty() && self.unnamed().is_none()
    }

    /// Whether any state changed or would. In a comparison, only what the branch does counts.
    pub fn has_changes(&self) -> bool {
        match self.review.as_deref() {
            Some(Review::Branch(branch)) => branch.may_have_impact(),
            _ => self.tally.of(Phase::Done(Status::Changed)) > 0,
        }
    }

    /// Set while the run may be for minions that we cannot name, any of which may have failed.
    pub fn unnamed(&self) -> Option<Unnamed> {
        match self.unnamed? {
            (Unnamed::InBatch(more), named) => {
                (named + more).checked_sub(self.slots.len()).filter(|left| *left > 0).map(Unnamed::InBatch)
            }
            (unnamed, _) => Some(unnamed),
        }
    }

    /// Takes the job cache's doubts about whom `job` is for, unless we know better.
    pub(in crate::engine) fn take_unnamed(&mut self, job: &Job) {
        if self.is_whole || self.jids.len() > 1 {
            return;
        }
        // A `new` event names only one wave of a batch, so it settles nothing about the others.
        let stands = |unnamed: &Unnamed| !self.was_announced || matches!(unnamed, Unnamed::InBatch(_));
        self.unnamed = job.unnamed.filter(stands).map(|unnamed| (unnamed, job.minions.len()));
    }

    /// Set for the preview of an undo, and for the run that applies one.
    pub fn undo(&self) -> Option<&Undo> {
        if let Review::Undo(undo) = self.review.as_deref()? { Some(undo) } else { None }
    }

    /// Once an attempt has ended, works out what it has reversed.
    pub(in crate::engine) fn conclude_undo(&mut self) {
        if let Some(Review::Undo(undo)) = self.review.as_deref_mut()
            && undo.is_applied
        {
            undo.take_results(&self.results, |minion| self.steps_done.has_passed(minion, WaveStep::Removal));
            self.revision += 1;
        }
    }

    pub fn is_preview(&self) -> bool {
        self.call.as_ref().is_some_and(Call::is_preview) && !self.notes.iter().any(RunNote::overrides_preview)
    }

    pub fn runs_states(&self) -> bool {
        self.call.as_ref().is_some_and(Call::runs_states)
    }

    pub fn asks_to_queue(&self) -> bool {
        self.call.as_ref().is_some_and(Call::asks_to_queue)
    }

    /// A minion began it by itself: by its schedule, by `salt-call` or as it started.
    pub fn is_background(&self) -> bool {
        self.starter != Starter::Master
    }

    /// It runs on the master, not on minions.
    pub fn is_runner(&self) -> bool {
        self.call.as_ref().is_some_and(|call| call.function.starts_with("runner."))
    }

    /// Its call, if that can be sent to minions again.
    pub fn repeatable_call(&self) -> Result<&Call, NotRepeatable> {
        match &self.call {
            None => Err(NotRepeatable::FunctionUnknown),
            Some(_) if self.is_runner() => Err(NotRepeatable::Runner),
            Some(_) if self.arguments_withheld => Err(NotRepeatable::SecretsWithheld),
            Some(call) if call.has_unknown_arguments() => Err(NotRepeatable::ArgumentsUnknown),
            Some(call) if call.has_states_of_top_file() => Err(NotRepeatable::Comparison),
            Some(_) if matches!(self.review.as_deref(), Some(Review::Branch(_))) => Err(NotRepeatable::Comparison),
            Some(call) if call.is_trimmed() => Err(NotRepeatable::ArgumentsTrimmed),
            Some(call) => Ok(call),
        }
    }

    pub fn title(&self) -> String {
        self.call.as_ref().map_or_else(|| "saved output".to_owned(), Call::title)
    }

    pub fn note(&mut self, note: impl Into<RunNote>) {
        let note = note.into();
        if !self.notes.contains(&note) {
            self.notes.push(note);
            self.revision += 1;
        }
    }

    pub(in crate::engine) fn heap_bytes(&self) -> usize {
        self.results.heap_bytes() + self.slots.len() * 2 * size_of::<Slot>() + size_of::<Self>()
    }

    /// Moves a minion to `phase`, adding it if it is new. Phases change only here, which keeps the tally true.
    pub(in crate::engine) fn place(&mut self, minion: &MinionId, phase: Phase) -> &mut Slot {
        self.revision += 1;
        self.tally.add(phase);
        self.phases.insert(minion.clone(), phase);
        let tally = &mut self.tally;
        let moved = |slot: &mut Slot| {
            tally.remove(slot.phase);
            slot.phase = phase;
            slot.check = LivenessCheck::NotDue;
            slot.note = None;
        };
        self.slots.entry(minion.clone()).and_modify(moved).or_insert_with(|| Slot {
            phase,
            jid: None,
            earlier: Vec::new(),
            note: None,
            heard: Timestamp::UNIX_EPOCH,
            stopping: None,
            signal_missed: false,
            has_started: false,
            progress_times: None,
            digest: None,
            returned: false,
            check: LivenessCheck::NotDue,
        })
    }

    pub(in crate::engine) fn displace(&mut self, minion: &str) {
        if let Some(slot) = self.slots.remove(minion) {
            self.tally.remove(slot.phase);
            self.phases.remove(minion);
            self.results.forget(minion);
        }
    }

    /// Marks a minion as working on `jid`, setting aside what an earlier attempt gave.
    pub(in crate::engine) fn start(&mut self, minion: &MinionId, jid: &Jid, now: Timestamp) {
        let before = self.slots.get(minion).filter(|slot| slot.jid.as_ref().is_some_and(|old| old != jid));
        let earlier = before.map(|_| self.status_before_retry(minion));
        if earlier.is_some() {
            self.results.forget(minion);
            self.preview_drift.remove(minion);
            self.health.remove(minion);
        }
        let slot = self.place(minion, Phase::Running);
        slot.earlier.extend(earlier);
        slot.jid = Some(jid.clone());
        slot.heard = now;
        slot.stopping = None;
        slot.returned = false;
        slot.signal_missed = false;
        slot.has_started = false;
        slot.digest = None;
        slot.progress_times = None;
        self.ended = None;
    }

    /// How a queued minion's last attempt ended. Only a bad one is retried, so a good return was cut short.
    pub(in crate::engine) fn status_before_retry(&self, minion: &str) -> Status {
        match (self.slots.get(minion), self.results.reply(minion).and_then(|reply| reply.status)) {
            (Some(slot), _) if slot.jid.is_none() && !slot.returned => Status::NotSent,
            (_, Some(status)) if !status.is_good() => status,
            (Some(slot), _) if slot.stopping.is_some() || slot.returned => Status::Incomplete,
            _ => Status::NoResponse,
        }
    }

    /// Whether a return to `jid` is news: not a repeat, nor the answer to an attempt that a retry has replaced.
    pub(in crate::engine) fn awaits(&self, jid: &str, minion: &str) -> bool {
        let open = |slot: &Slot| !slot.returned && slot.jid.as_deref().is_none_or(|sent| sent == jid);
        self.master.is_none() && self.slots.get(minion).is_none_or(open)
    }

    /// Takes a return, and gives the minions whose status it set.
    pub(in crate::engine) fn record(&mut self, jid: Option<&Jid>, answer: &Return) -> Vec<MinionId> {
        let opened = (self.is_runner() && self.master.is_none()).then(|| self.open_runner_return(answer));
        let answer = opened.as_ref().unwrap_or(answer);
        let announced = self.results.reply(&answer.minion).map_or(0, |reply| reply.expected_states as usize);
        let judged = self.results.record(answer);
        let trimmed = judged.iter().any(|(_, status)| !status.is_good()) && answer.is_trimmed();
        let mut minions = Vec::with_capacity(judged.len());
        for (minion, status) in judged {
            // One minion's nested results do not speak for another that was sent the job itself.
            if minion != answer.minion
                && !self.is_runner()
                && self.slots.get(&minion).is_some_and(|slot| !slot.returned)
            {
                self.results.forget(&minion);
                continue;
            }
            // After `state.soft_kill` the return holds only the states that finished, and looks whole.
            let finished = announced > 0 && self.results.states(&minion).len() >= announced;
            let stopped = self
                .slots
                .get(&minion)
                .is_some_and(|slot| slot.stopping.is_some_and(|force| force == Force::Gently || !status.is_good()))
                && !finished;
            let status = if stopped && status.is_good() { Status::Incomplete } else { status };
            let note = stopped.then_some(SlotNote::Stopped).or(trimmed.then_some(SlotNote::Trimmed));
            let is_mocked = status.is_good() && self.is_mocked(&minion);
            let (status, note) = if is_mocked { (Status::Previewed, Some(SlotNote::Mocked)) } else { (status, note) };
            let slot = self.place(&minion, Phase::Done(status));
            slot.jid = jid.cloned();
            slot.returned = true;
            slot.note = note;
            // A run that is rebuilt from its journal knows of the checks before it has the returns.
            self.judge_by_health(&minion);
            minions.push(minion);
        }
        minions
    }

    /// A saved file does not give the call, so the first state's comment counts as well.
    fn is_mocked(&self, minion: &str) -> bool {
        self.call.as_ref().is_some_and(Call::is_mock)
            || self.results.states(minion).next().is_some_and(|state| state.comment.to_string() == MOCKED)
    }

    /// Takes a runner's return out of its wrapping. Its row replaces the one that stood in for the master.
    fn open_runner_return(&mut self, answer: &Return) -> Return {
        let answer = if self.runs_states() { steps::unwrap_states(answer) } else { answer.clone() };
        let real_steps = orchestration::real_steps_returned(answer.value.value());
        if self.is_preview() && !real_steps.is_empty() {
            self.note(RunNote::RealSteps(real_steps));
        }
        steps::learn_jobs(&mut self.steps, answer.value.value());
        for stand_in in self.minions_where(|slot| !slot.returned) {
            self.displace(&stand_in);
        }
        self.master = Some(answer.minion.clone());
        answer
    }
}
