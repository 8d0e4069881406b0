//! Running states, and finding and stopping jobs.

use super::invocation::{DemoFunction, Invocation, reply};
use super::upkeep::disabled_states;
use crate::data;
use crate::demo::arguments::{argument, required};
use crate::demo::jobs::{DemoAnswer, start_time};
use crate::demo::pack::Map;
use crate::demo::process::{Process, Work};
use crate::demo::states::{StateRun, plan};
use crate::demo::world::Task;
use crate::salt::{Data, Value};

pub const FUNCTIONS: &[DemoFunction] = &[
    ("state.apply", "Apply the SLS names given, or the highstate.", run_states),
    ("state.highstate", "Apply what the top file gives the minion.", run_states),
    ("state.sls", "Apply the SLS names given.", run_states),
    ("state.sls_id", "Apply one id of an SLS, with its requisites.", run_states),
    ("state.test", "state.apply with test=True.", run_states),
    ("state.running", "Describe the state runs under way.", |it| reply(&state_runs(it))),
    ("state.soft_kill", "End a state run before its next state, or before the id given.", soft_kill),
    ("saltutil.find_job", "Describe the job with this jid, if it is running.", find_job),
    ("saltutil.running", "Describe every running job.", running),
    ("saltutil.term_job", "Send SIGTERM to a job.", |it| signal(it, 15)),
    ("saltutil.kill_job", "Send SIGKILL to a job.", |it| signal(it, 9)),
];

fn run_states(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let disabled = disabled_states(it);
    if it.call.is_highstate() && disabled.contains("highstate") {
        let name = "Salt highstate run is disabled. To re-enable, run state.enable highstate";
        return Ok(data!({"name": name, "result": "False", "comment": "Disabled"}).into());
    }
    if let Some(sls) = it.call.title().split(',').find(|sls| disabled.contains(*sls)) {
        let refusal = format!("The state file \"{sls}\" is currently disabled, to re-enable, run state.enable {sls}.");
        return Err(DemoAnswer::failed(&[refusal]));
    }
    let conflicts = state_runs(it);
    let flag = |name| it.call.get(name).is_some_and(Value::is_truthy);
    if !conflicts.is_empty() && !flag("concurrent") {
        return if flag("queue") { Ok(Work::Queued) } else { Err(DemoAnswer::failed(&conflicts)) };
    }
    let world = &mut *it.world;
    let minion = &mut world.fleet[it.index];
    let rendering = (if it.call.is_highstate() { 1.2 } else { 0.3 }) * (0.5 + minion.rng.f64());
    Ok(match plan(it.call, minion, &world.catalog, &world.files) {
        Ok(states) => Work::States(rendering, StateRun::new(states, world.outbox.now(), 0)),
        Err(refusal) => Work::Answer(rendering, refusal),
    })
}

fn state_runs(it: &mut Invocation) -> Vec<String> {
    let describe = |Process { pid, job, .. }: &Process| {
        let function = &job.call.function;
        let started = start_time(&job.jid);
        let jid = &job.jid;
        format!("The function \"{function}\" is running as PID {pid} and was started at {started} with jid {jid}")
    };
    it.processes().iter().filter(|process| process.job.call.runs_states()).map(describe).collect()
}

fn soft_kill(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let jid = required(it.call, "jid", 0)?.text();
    let id = argument(it.call, "state_id", 1).as_str();
    for process in it.processes().iter_mut().filter(|process| *process.job.jid == *jid) {
        if let Work::States(_, run) = &mut process.work {
            run.stop_before(id.as_deref().map(String::from));
        }
    }
    reply(&())
}

/// Each job by its jid. A queued run has a process of its own in Salt, so it is among them.
fn described(it: &mut Invocation) -> Vec<(String, Data)> {
    let minion = &it.world.fleet[it.index];
    let processes = &it.world.processes[it.index];
    let running = processes.iter().map(|process| (process.pid, &process.job));
    let last_pid = processes.last().map_or(0, |process| process.pid);
    let jobs =
        running.chain((last_pid + 1..).zip(&minion.queue)).chain(minion.hung.iter().map(|(pid, job)| (*pid, job)));
    jobs.map(|(pid, job)| (job.jid.to_string(), job.load().text("ret", "").put("pid", pid).data())).collect()
}

fn find_job(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let wanted = required(it.call, "jid", 0)?.text();
    let found = described(it).into_iter().find(|(jid, _)| *jid == wanted);
    Ok(found.map_or_else(|| Map::new().data(), |(_, job)| job).into())
}

fn running(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    Ok(Data::list(described(it).iter().map(|(_, job)| job.value())).into())
}

/// As in Salt, the job that is signalled never returns.
fn signal(it: &mut Invocation, number: u8) -> Result<Work, DemoAnswer> {
    let wanted = required(it.call, "jid", 0)?.text();
    let Some((jid, job)) = described(it).into_iter().find(|(jid, _)| *jid == wanted) else { return reply("") };
    it.processes().retain(|process| *process.job.jid != *jid);
    it.minion().queue.retain(|job| *job.jid != *jid);
    it.minion().hung.take_if(|(_, job)| *job.jid == *jid);
    it.world.after(0.0, Task::StartQueued(it.index));
    reply(&format!("Signal {number} sent to job {jid} at pid {}", job.get("pid").text()))
}
