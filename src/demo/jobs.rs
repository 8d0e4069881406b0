//! A job's life: published, delivered, run as a process on each minion, and returned.

use std::sync::Arc;

use serde::Serialize;

use super::pack::Map;
use super::states::Run;
use super::world::{Task, World};
use super::{faults, functions};
use crate::salt::{Call, Data, Jid, Value};

pub struct Job {
    pub jid: Jid,
    pub call: Call,
    /// The arguments as they were sent.
    pub arg: Data,
    pub target: Data,
    pub target_type: String,
    pub user: String,
}

impl Job {
    /// A job of the demo's own, to every minion.
    pub fn for_all(jid: Jid, call: Call, user: &str) -> Self {
        Self { jid, arg: call.to_wire(), call, target: Data::of("*"), target_type: "glob".into(), user: user.into() }
    }

    /// The fields that its `new` event, its cached load and `saltutil.find_job` share.
    pub fn load(&self) -> Map {
        let mut load = Map::new();
        load.text("jid", &self.jid).text("fun", &self.call.function).value("arg", self.arg.value());
        load.value("tgt", self.target.value()).text("tgt_type", &self.target_type).text("user", &self.user);
        load
    }
}

/// A jid as Salt shows its time.
pub fn start_time(jid: &Jid) -> String {
    jid.time().map(|time| time.strftime("%Y, %b %d %H:%M:%S%.6f").to_string()).unwrap_or_default()
}

pub struct Answer {
    pub value: Data,
    pub retcode: i32,
}

impl Answer {
    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        Data::of(value).into()
    }

    pub fn failed(value: &(impl Serialize + ?Sized)) -> Self {
        Self { value: Data::of(value), retcode: 1 }
    }

    pub fn missing_argument(function: &str, name: &str) -> Self {
        let short = function.rsplit('.').next().unwrap_or(function);
        let problem = format!("{short}() missing 1 required positional argument: '{name}'");
        Self::failed(&format!("Passed invalid arguments to {function}: {problem}"))
    }

    pub fn envelope(&self) -> Map {
        let mut envelope = Map::new();
        envelope.value("return", self.value.value()).put("retcode", self.retcode).put("success", self.retcode == 0);
        envelope
    }
}

impl From<Data> for Answer {
    fn from(value: Data) -> Self {
        Self { value, retcode: 0 }
    }
}

/// What a function does on being called.
pub enum Work {
    /// Answers after so many seconds.
    Answer(f64, Answer),
    /// Renders for so many seconds, then runs the states.
    States(f64, Run),
    /// Waits for the state run before it.
    Queued,
}

impl<T: Into<Answer>> From<T> for Work {
    fn from(answer: T) -> Self {
        Self::Answer(0.0, answer.into())
    }
}

pub struct Process {
    pub pid: u32,
    pub job: Arc<Job>,
    pub work: Work,
    /// It came due while its minion was stalled.
    pub parked: bool,
}

impl World {
    /// Caches and announces a job. It reaches nobody until [`World::send`].
    pub fn announce(&mut self, job: &Job, expected: &[usize], missing: &[String]) {
        let minions = self.fleet.ids(expected);
        let saved = self.job_cache.save_job(job, &minions);
        self.log_failure(saved);
        self.outbox.fire(&job.jid, Map::new().put("minions", &minions));
        self.outbox
            .fire(&format!("salt/job/{}/new", job.jid), job.load().put("minions", &minions).put("missing", missing));
        self.outbox.fire(&format!("salt/job/{}/publish", job.jid), job.load().text("ret", ""));
    }

    pub fn send(&mut self, job: &Arc<Job>, minions: &[usize]) {
        // Each minion's latency is fixed, so jobs reach it in the order that they were sent.
        for &minion in minions {
            let latency = 0.03 + (self.fleet[minion].host.place * 37 % 100) as f64 / 1000.0;
            self.after(latency, Task::Deliver { minion, job: job.clone() });
        }
    }

    pub fn deliver(&mut self, minion: usize, job: Arc<Job>) {
        if self.fleet[minion].up && self.fleet[minion].accepted {
            let work = functions::call(self, minion, &job);
            self.spawn(minion, job, work);
        }
    }

    pub fn spawn(&mut self, minion: usize, job: Arc<Job>, work: Work) {
        match work {
            Work::Queued => self.fleet[minion].queue.push_back(job),
            Work::Answer(0.0, answer) => self.send_return(minion, &job, &answer),
            Work::Answer(seconds, _) | Work::States(seconds, _) => {
                let pid = self.fleet[minion].next_pid();
                self.fleet[minion].processes.push(Process { pid, job, work, parked: false });
                self.after(seconds, Task::Wake { minion, pid });
            }
        }
    }

    pub fn wake(&mut self, index: usize, pid: u32) {
        let minion = &mut self.fleet[index];
        let Some(position) = minion.processes.iter().position(|process| process.pid == pid) else { return };
        if minion.stalled {
            minion.processes[position].parked = true;
            return;
        }
        let mut process = minion.processes.remove(position);
        let job = &process.job;
        let answer = match process.work {
            Work::States(_, ref mut run) => {
                if job.call.get("state_events").is_some_and(Value::is_truthy)
                    && let Some((number, data)) = run.progress(minion, &self.catalog)
                {
                    let (tag, mut event) = progress_event(&job.jid, &minion.id, number, &data);
                    self.outbox.fire(&tag, event.put("ts", self.outbox.now().as_second()));
                }
                if let Some(seconds) = run.advance(minion, &job.call, &self.catalog) {
                    minion.processes.insert(position, process);
                    return self.after(seconds, Task::Wake { minion: index, pid });
                }
                run.answer(minion, &self.catalog)
            }
            Work::Answer(_, answer) => answer,
            Work::Queued => return,
        };
        self.send_return(index, job, &answer);
        self.start_queued(index);
    }

    pub fn start_queued(&mut self, index: usize) {
        while !self.fleet[index].processes.iter().any(|process| process.job.call.runs_states())
            && let Some(job) = self.fleet[index].queue.pop_front()
        {
            self.deliver(index, job);
        }
    }

    /// The cache has every return, whatever a fault does to its event.
    pub fn send_return(&mut self, minion: usize, job: &Job, answer: &Answer) {
        let id = &self.fleet[minion].id;
        self.log_failure(self.job_cache.save_return(&job.jid, id, answer));
        let (tag, mut event) = return_event(job, id, answer);
        let frame = self.outbox.frame(&tag, event.put("ts", self.outbox.now().as_second()));
        faults::pass_return(self, frame);
    }
}

pub fn progress_event(jid: &str, minion: &str, number: usize, data: &Map) -> (String, Map) {
    let (tag, mut event) = (format!("salt/job/{jid}/prog/{minion}/{number}"), Map::new());
    event.text("id", minion).text("tag", &tag).map("data", data).text("cmd", "_minion_event").text("jid", jid);
    (tag, event)
}

pub fn return_event(job: &Job, minion: &str, answer: &Answer) -> (String, Map) {
    let mut event = answer.envelope();
    event.text("cmd", "_return").text("id", minion).text("jid", &job.jid).text("fun", &job.call.function);
    event.value("fun_args", job.arg.value()).text("user", &job.user);
    if job.call.runs_states() {
        event.text("out", "highstate");
    }
    (format!("salt/job/{}/ret/{minion}", job.jid), event)
}
