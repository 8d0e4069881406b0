//! `state.orchestrate`, for the one orchestration that the demo has.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::arguments::argument;
use super::audience::audience;
use super::grains::MASTER_NAME;
use super::jobs::{DemoAnswer, DemoJob};
use super::pack::Map;
use super::scenario::ORCHESTRATION_SLS;
use super::states::{DemoStep, STEPS};
use super::world::{Task, World};
use crate::data;
use crate::salt::{Call, Data, Jid, Value};

pub const FUNCTIONS: [&str; 3] = ["state.orchestrate", "state.orch", "state.sls"];
const POLL: Duration = Duration::from_millis(20);
/// Simulated time after which a minion that neither runs the job nor has returned is given up on.
const PATIENCE: f64 = 5.0;

pub struct Orchestration {
    /// The runner's own job.
    job: DemoJob,
    /// What its `new` and `ret` events share.
    event: Map,
    preview: bool,
    results: Map,
    next: usize,
    failed: Option<&'static str>,
    /// The job of the step under way, and its minions.
    running: Option<(Jid, Vec<usize>)>,
    step_started: (Instant, Timestamp),
}

/// Gives the jid. The steps follow as tasks.
pub fn start(world: &mut World, call: &Call) -> Jid {
    let jid = world.new_jid();
    let function = format!("runner.{}", call.function);
    let user = world.folder.user.clone();
    let mut keywords = Map::new();
    for (name, value) in &call.kwargs {
        keywords.value(name, value.value());
    }
    let keywords = keywords.text("orchestration_jid", &jid).data();
    let mut event = Map::new();
    event.text("fun", &function).text("jid", &jid).text("user", &user);
    event.value("fun_args", Data::list(call.args.iter().chain([&keywords]).map(Data::value)).value());
    world.outbox.fire(&format!("salt/run/{jid}/new"), &mut event.clone());
    let job = DemoJob {
        target: Data::of(&master_id()),
        ..DemoJob::for_all(jid.clone(), Call { function, ..call.clone() }, &user)
    };
    let preview = call.get("test").is_some_and(Value::is_truthy);
    let step_started = (Instant::now(), world.outbox.now());
    let run =
        Orchestration { job, event, preview, results: Map::new(), next: 0, failed: None, running: None, step_started };
    world.after(0.5, run.next_turn());
    jid
}

fn master_id() -> String {
    format!("{MASTER_NAME}_master")
}

impl Orchestration {
    fn next_turn(self) -> Task {
        Task::Runner(Box::new(move |world| self.advance(world)))
    }

    fn advance(mut self, world: &mut World) {
        let name = argument(&self.job.call, "mods", 0).text().into_owned();
        if name != ORCHESTRATION_SLS {
            return self.finish(world, data!([format!("No matching sls found for '{name}' in env 'base'")]), false);
        }
        while let Some(step) = STEPS.get(self.next) {
            match self.running.take() {
                None => self.begin(world, step),
                Some((jid, minions)) if self.has_ended(world, &jid, &minions) => {
                    self.judge(world, step, &jid, &minions)
                }
                running => {
                    self.running = running;
                    return world.after_real(POLL, self.next_turn());
                }
            }
        }
        self.finish(world, self.results.data(), self.failed.is_none());
    }

    fn begin(&mut self, world: &mut World, step: &DemoStep) {
        self.step_started = (Instant::now(), world.outbox.now());
        if let Some(failed) = self.failed {
            let comment = format!("One or more requisite failed: {ORCHESTRATION_SLS}.{failed}");
            return self.record(step, Some(false), &comment, &Map::new(), None);
        }
        if step.is_function() && self.preview {
            let comment = format!("Function {} would be executed on target {}", step.work, step.target);
            return self.record(step, None, &comment, &Map::new(), None);
        }
        let call = if step.is_function() {
            Call::new(step.work)
        } else {
            Call::new("state.sls").arg(step.work).kwarg("queue", &false).kwarg("concurrent", &false)
        };
        let call = if self.preview { call.previewing() } else { call };
        let keywords = Data::map(call.kwargs.iter().map(|(name, value)| (name, value.value())));
        let args = data!({
            "arg": call.args, "kwarg": keywords, "ret": "", "timeout": null, "tgt_type": "glob", "ssh": false,
            "expect_minions": !step.is_function(),
        });
        let mut event = Map::new();
        event.text("type", step.kind()).text("tgt", step.target).text("name", step.name()).value("args", args.value());
        world.outbox.fire(&format!("salt/run/{}/args", self.job.jid), &mut event);
        let job = Arc::new(DemoJob {
            target: Data::of(step.target),
            ..DemoJob::for_all(world.new_jid(), call, &self.job.user)
        });
        let minions = audience(world, job.target.value(), "glob").expected;
        world.announce(&job, &minions, &[]);
        world.send(&job, &minions);
        self.running = Some((job.jid.clone(), minions));
    }

    fn has_ended(&self, world: &World, jid: &Jid, minions: &[usize]) -> bool {
        let runs_it = |&index: &usize| world.processes[index].iter().any(|process| process.job.jid == *jid);
        let waited = self.step_started.0.elapsed().as_secs_f64();
        let has_waited = waited > (PATIENCE / world.options.speed).max(1.0);
        !minions.iter().any(runs_it) && (has_waited || world.job_cache.returns(jid).len() == minions.len())
    }

    fn judge(&mut self, world: &World, step: &DemoStep, jid: &Jid, minions: &[usize]) {
        let returns = world.job_cache.returns(jid);
        let mut shown = Map::new();
        let mut failed = Vec::new();
        let mut changed = Vec::new();
        for id in world.fleet.ids(minions) {
            let Some((_, envelope)) = returns.iter().find(|(returner, _)| **returner == *id) else {
                shown.put(&id, false);
                failed.push(id.to_string());
                continue;
            };
            let value = envelope.get("return");
            if envelope.get("retcode").is_truthy() {
                failed.push(id.to_string());
            } else if step.is_function() || value.entries().any(|(_, state)| state.get("changes").is_truthy()) {
                changed.push(id.to_string());
            } else {
                // Salt leaves out the minions on which nothing changed.
                continue;
            }
            shown.value(&id, value);
        }
        let mut changes = Map::new();
        if !(failed.is_empty() && changed.is_empty()) {
            if !step.is_function() {
                changes.text("out", "highstate");
            }
            changes.map("ret", &shown);
        }
        let (result, comment) = match (failed.join(", "), changed.join(", ")) {
            (failed, _) if !failed.is_empty() => (Some(false), format!("Run failed on minions: {failed}")),
            (_, ran) if step.is_function() => {
                (Some(true), format!("Function ran successfully. Function {} ran on {ran}.", step.work))
            }
            (_, changed) if changed.is_empty() => (Some(true), "States ran successfully.".to_owned()),
            (_, changed) => ((!self.preview).then_some(true), format!("States ran successfully. Updating {changed}.")),
        };
        self.record(step, result, &comment, &changes, Some(jid));
    }

    fn record(&mut self, step: &DemoStep, result: Option<bool>, comment: &str, changes: &Map, jid: Option<&Jid>) {
        let mut state = Map::new();
        state.text("name", step.name()).map("changes", changes).text("comment", comment).put("result", result);
        if let Some(jid) = jid {
            state.text("__jid__", jid);
        }
        let (began, time) = self.step_started;
        state.text("__sls__", ORCHESTRATION_SLS).put("__run_num__", self.next).text("__id__", step.id);
        state.text("start_time", &time.strftime("%H:%M:%S%.6f").to_string());
        state.put("duration", began.elapsed().as_micros() as f64 / 1000.0);
        self.results.map(&format!("salt_|-{}_|-{}_|-{}", step.id, step.name(), step.kind()), &state);
        if result == Some(false) {
            self.failed = Some(step.id);
        }
        self.next += 1;
    }

    /// The job cache holds a runner's whole `ret` event as the master's return.
    fn finish(&self, world: &mut World, results: Data, success: bool) {
        let master = master_id();
        let mut returned = Map::new();
        let mut event = self.event.clone();
        returned.map("data", Map::new().value(&master, results.value()));
        returned.text("outputter", "highstate").put("retcode", u8::from(!success));
        event.map("return", &returned).put("success", success);
        let saved = world.job_cache.save_job(&self.job, &[crate::salt::MinionId::new(&master)]);
        world.log_failure(
            saved.and_then(|()| world.job_cache.save_return(&self.job.jid, &master, &DemoAnswer::from(event.data()))),
        );
        world.outbox.fire(&format!("salt/run/{}/ret", self.job.jid), &mut event);
    }
}
