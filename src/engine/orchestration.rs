//! Runners as runs, and the steps of an orchestration with the minion jobs that they publish.

use super::results::{Outcome, Status, is_state_set};
use super::run::{Phase, Run};
use super::runs::Owner;
use super::{Engine, Link, RunId};
use crate::salt::{Call, Event, Jid, Job, JobEvent, MinionId, Return, Value};

/// A runner's row, until its return gives the master's own id.
const MASTER: &str = "master";
const MOST_STEPS: usize = 1_000;
const MOST_STEPS_READ: usize = 50;
const MOST_EARLY_EVENTS: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    pub name: String,
    /// None while it runs.
    pub outcome: Option<Outcome>,
    pub comment: String,
    /// The job that it sent to minions.
    pub run: Option<RunId>,
}

/// A step as the master announces it. Nothing in a minion job names its orchestration, so until the orchestration
/// returns, the two are matched by function and target.
#[derive(Debug, Clone, Default)]
pub(super) struct Announced {
    name: String,
    /// `state`, `function`, `runner` or `wheel`.
    kind: String,
    target: String,
    first_argument: Option<String>,
    batched: bool,
    pub jid: Option<Jid>,
}

impl Announced {
    fn read(data: Value) -> Self {
        let [name, kind, args] = data.pick(["name", "type", "args"]);
        Self {
            name: name.text().into_owned(),
            kind: kind.text().into_owned(),
            target: Job::from_load(Jid::new(""), data).target,
            first_argument: args.get("arg").items().next().map(|argument| argument.text().into_owned()),
            batched: args.get("batch").is_truthy(),
            jid: None,
        }
    }

    fn publishes(&self, job: &Job) -> bool {
        let Some(call) = &job.call else { return false };
        let same_call = match &*self.kind {
            "state" => {
                let first = call.args.first().map(|argument| argument.value().text());
                matches!(&*call.function, "state.sls" | "state.highstate" | "state.top")
                    && first.as_deref() == self.first_argument.as_deref()
            }
            kind => kind == "function" && call.function == self.name,
        };
        same_call && if self.batched { job.target_type == "list" } else { job.target == self.target }
    }
}

/// Runners that we have asked for and whose job ids we do not know yet. Their events can come first.
#[derive(Debug, Default)]
pub(super) struct Starting {
    count: usize,
    early: Vec<Event>,
}

impl Engine {
    /// In the order they ran.
    pub fn orchestration_steps(&self, run: RunId) -> Vec<Step> {
        let Some(run) = self.runs.get(run) else { return Vec::new() };
        let job_of = |step: &Announced| self.runs.by_jid(step.jid.as_ref()?).filter(|job| job.id != run.id);
        if let Some(states) = run.master.as_ref().map(|master| run.results.states(master)).filter(|all| all.len() > 0) {
            let steps = states.enumerate().map(|(index, state)| Step {
                name: state.id.to_owned(),
                outcome: Some(state.outcome),
                comment: state.comment.to_string(),
                run: run.steps.get(index).and_then(job_of).map(|job| job.id),
            });
            return steps.collect();
        }
        let step = |(index, step): (usize, &Announced)| {
            let (job, is_last) = (job_of(step), index + 1 == run.steps.len() && run.is_active());
            let ended = job.filter(|job| !(job.is_active() || step.batched && is_last));
            let comment = match job.map(Run::tally) {
                Some(tally) => format!("{} of {} ended well on {}", tally.good(), tally.total(), step.target),
                None if is_last => String::new(),
                None => "Salt gives its outcome when the orchestration ends".to_owned(),
            };
            Step { name: step.name.clone(), outcome: ended.map(outcome_of), comment, run: job.map(|job| job.id) }
        };
        run.steps.iter().enumerate().map(step).collect()
    }

    /// Call it before asking the master for a runner, and [`Engine::on_runner_started`] with the answer.
    pub fn expect_runner(&mut self) {
        self.starting.count += 1;
    }

    pub fn on_runner_started(&mut self, call: &Call, jid: Option<&Jid>) {
        if let Some(jid) = jid.filter(|jid| self.runs.by_jid(jid).is_none()) {
            let call = Call { function: format!("runner.{}", call.function), ..call.clone() };
            self.add_runner(jid, call, self.settings.user.clone());
        }
        self.starting.count = self.starting.count.saturating_sub(1);
        std::mem::take(&mut self.starting.early).iter().for_each(|event| self.route(event));
    }

    pub(super) fn on_runner_event(&mut self, jid: &Jid, event: &Event) {
        let (kind, data) = (event.job_event(), event.data.value());
        let [fun, arguments, user] = data.pick(["fun", "fun_args", "user"]);
        let call = fun.as_str().map(|function| Call::from_runner(&function, arguments));
        // Only an orchestration announces steps, so one that began before we did shows itself by them.
        let known = call.clone().unwrap_or_else(|| Call::new("runner.state.orchestrate"));
        let announcer = kind.is_none().then(|| self.announcer(jid)).flatten();
        let id = match announcer.map(Owner::Run).or(self.runs.owner(jid)) {
            Some(Owner::Run(id)) => id,
            None if self.settings.follow_all && known.runs_states() => {
                self.add_runner(jid, known.clone(), user.as_str().unwrap_or_default().into_owned())
            }
            None if self.starting.count > 0 && self.starting.early.len() < MOST_EARLY_EVENTS => {
                return self.starting.early.push(event.detached());
            }
            _ => return,
        };
        let open = |run: &&mut Run| run.master.is_none() && (run.is_runner() || run.call.is_none());
        let Some(run) = self.runs.get_mut(id).filter(open) else { return };
        run.call = call.or(run.call.take()).or(Some(known));
        run.revision += 1;
        let given =
            arguments.items().last().and_then(|keywords| Jid::parse(&keywords.get("orchestration_jid").as_str()?));
        run.announces_as = run.announces_as.take().or(given).or(kind.is_none().then(|| jid.clone()));
        match kind {
            None if run.steps.len() < MOST_STEPS => run.steps.push(Announced::read(data)),
            Some(JobEvent::RunnerReturn { .. }) => {
                let answer = Return::from_envelope(MinionId::new(MASTER), &event.data);
                if answer.is_trimmed() && self.link != Link::Offline {
                    return self.read_whole_runner(jid, answer);
                }
                self.land(id, jid, &answer);
                let slots = self.runs.get_mut(id).into_iter().flat_map(|run| run.slots.values_mut());
                slots.for_each(|slot| slot.heard = self.now);
            }
            _ => {}
        }
    }

    /// Only `salt-run` has an orchestration announce steps under its own job id. Started any other way, it makes up a
    /// second id as it begins, so that goes to the oldest orchestration that has none yet.
    fn announcer(&mut self, jid: &Jid) -> Option<RunId> {
        let open = || self.runs.active().filter(|run| run.is_runner() && run.runs_states() && run.master.is_none());
        if let Some(known) = open().find(|run| run.announces_as.as_ref() == Some(jid)) {
            return Some(known.id);
        }
        let is_older = |run: &&Run| run.announces_as.is_none() && run.jids.first().is_some_and(|own| own < jid);
        let id = open().find(is_older).filter(|_| self.runs.owner(jid).is_none())?.id;
        self.runs.own(jid, Owner::ControlJob);
        Some(id)
    }

    /// Ties a job that is new to us to the step that published it. A later batch of a step joins the run of its first.
    pub(super) fn join_step(&mut self, jid: &Jid, job: &Job) -> Option<RunId> {
        let (id, index) = self.runs.active().filter(|run| run.master.is_none()).find_map(|run| {
            let open =
                |index: usize, step: &Announced| step.jid.is_none() || step.batched && index + 1 == run.steps.len();
            let found = run.steps.iter().enumerate().rfind(|(index, step)| open(*index, step) && step.publishes(job));
            Some((run.id, found?.0))
        })?;
        let run = self.runs.get_mut(id)?;
        run.revision += 1;
        let first = run.steps.get_mut(index)?.jid.get_or_insert_with(|| jid.clone()).clone();
        let batches = self.runs.by_jid_mut(&first)?;
        batches.jids.push(jid.clone());
        let id = batches.id;
        self.runs.own(jid, Owner::Run(id));
        Some(id)
    }

    /// Follows up an orchestration's return: loads the jobs of steps that we did not see run, and drops a run that we
    /// made of its steps alone, which would never end.
    pub(super) fn settle_steps(&mut self, id: RunId) {
        let Some(run) = self.runs.get(id).filter(|run| !run.steps.is_empty()) else { return };
        let is_ours = |step: &Announced| step.jid.is_some() && run.steps.iter().any(|own| own.jid == step.jid);
        let is_nameless = |other: &Run| other.master.is_none() && other.user.is_empty();
        let twins = self.runs.active().filter(|other| is_nameless(other) && other.steps.iter().any(is_ours));
        let twins: Vec<RunId> = twins.map(|twin| twin.id).collect();
        let unseen = run.steps.iter().filter_map(|step| step.jid.clone()).filter(|jid| self.runs.owner(jid).is_none());
        let most = if self.settings.follow_all && self.can_send() { MOST_STEPS_READ } else { 0 };
        for jid in unseen.take(most).collect::<Vec<_>>() {
            self.read_job(&jid);
        }
        for twin in twins {
            self.runs.watched = self.runs.watched.map(|watched| if watched == twin { id } else { watched });
            self.runs.remove(twin);
        }
    }

    fn add_runner(&mut self, jid: &Jid, call: Call, user: String) -> RunId {
        let job = Job { jid: Some(jid.clone()), call: Some(call), target: MASTER.to_owned(), user, ..Job::default() };
        let mut run = Run::new(&job);
        run.start(&MinionId::new(MASTER), jid, self.now);
        self.runs.insert(run)
    }
}

impl Run {
    /// Takes an orchestration's states out of their wrapping, and learns from them which job each step sent.
    pub(super) fn open_runner_return(&mut self, answer: &Return) -> Return {
        let mut answer = answer.clone();
        let whole = answer.value.clone();
        let by_master = whole.value().find("data").unwrap_or(whole.value());
        if self.runs_states()
            && !is_state_set(by_master)
            && by_master.entries().len() == 1
            && let Some((master, states)) = by_master.entries().next()
        {
            (answer.minion, answer.value) = (MinionId::new(master.text()), whole.share(states));
        }
        if is_state_set(answer.value.value()) {
            let mut results: Vec<Value> = answer.value.value().entries().map(|(_, result)| result).collect();
            results.sort_by_key(|result| result.get("__run_num__").as_i64().unwrap_or(i64::MAX));
            let mut seen = std::mem::take(&mut self.steps);
            for result in results {
                let [name, jid] = result.pick(["name", "__jid__"]);
                let live = seen.iter().position(|step| step.name == name.text()).and_then(|at| seen.remove(at).jid);
                let jid = jid.as_str().and_then(|jid| Jid::parse(&jid)).or(live);
                self.steps.push(Announced { jid, ..Announced::default() });
            }
        }
        self.minions_where(|slot| !slot.returned).iter().for_each(|stand_in| self.displace(stand_in));
        self.master = Some(answer.minion.clone());
        answer
    }
}

fn outcome_of(job: &Run) -> Outcome {
    match job.tally() {
        tally if tally.bad() > 0 => Outcome::Failed,
        tally if tally.of(Phase::Done(Status::Changed)) > 0 => Outcome::Changed,
        _ => Outcome::Unchanged,
    }
}
