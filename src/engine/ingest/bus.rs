//! Folds events from the bus into the fleet and the runs.

use super::syndics;
use crate::engine::cleared::FIND_JOB;
use crate::engine::fleet::Minion;
use crate::engine::force::Force;
use crate::engine::ids::RunId;
use crate::engine::phase::Phase;
use crate::engine::router::Engine;
use crate::engine::runs::held::Owner;
use crate::engine::runs::run::{LivenessCheck, Run};
use crate::engine::runs::{batches, orchestration};
use crate::engine::send::control_jobs;
use crate::engine::time::elapsed;
use crate::engine::twins;
use crate::engine::uplink::Effect;
use crate::salt::{Call, Event, Jid, Job, JobEvent, MinionId, Return, Starter};

impl Engine {
    pub fn ingest(&mut self, event: &Event) {
        if event.is_impostor() {
            self.events.dropped += 1;
            let sender = event.data.get("id").text();
            return self.events.mark(self.uplink.now, format!("dropped {}: it came from {sender}", event.tag()));
        }
        self.route(event);
        if self.settings.follow_all {
            let outcome = match event.job_event() {
                Some(JobEvent::Return { jid, minion }) => self.runs.by_jid(jid).and_then(|run| run.phase(minion)),
                _ => None,
            };
            self.events.push(self.uplink.now, event, outcome.is_some_and(Phase::is_bad));
        }
    }

    /// A frame that could not be read. If it was a return, that minion waits for the job cache to give it.
    pub fn on_dropped(&mut self, tag: Option<&str>, why: &str) {
        self.events.dropped += 1;
        self.events.mark(self.uplink.now, format!("dropped {}: {why}", tag.unwrap_or("an event")));
        self.senders.queries.missed_events();
        let event = Event::new(tag.unwrap_or_default().to_owned(), Default::default());
        if let Some(JobEvent::Return { jid, minion }) = event.job_event() {
            self.fetch_whole(&Jid::new(jid), &MinionId::new(minion));
        }
    }

    pub fn on_keys(&mut self, accepted: &[MinionId], pending: Vec<MinionId>) {
        let new: Vec<MinionId> = accepted.iter().filter(|id| self.fleet.get(id).is_none()).cloned().collect();
        self.fleet.set_accepted(accepted);
        self.fleet.pending_keys = pending.len();
        self.refresh.known_pending = pending.into_iter().collect();
        if !new.is_empty() && self.settings.follow_all {
            self.uplink.effects.push(Effect::ReadMinions(new));
        }
    }

    pub(super) fn route(&mut self, event: &Event) {
        match event.job_event() {
            Some(JobEvent::Progress { jid, minion }) => self.on_progress(jid, minion, event),
            Some(JobEvent::Return { jid, minion }) => self.on_return(&Jid::new(jid), MinionId::new(minion), event),
            Some(JobEvent::New { jid }) => self.on_new(Job::from_load(Jid::new(jid), event.data.value())),
            Some(JobEvent::RunnerNew { jid } | JobEvent::RunnerReturn { jid }) => {
                self.on_runner_event(&Jid::new(jid), event)
            }
            None if let Some((jid, minion)) = event.job_start() => self.on_start(jid, minion),
            None => match event.step_of() {
                Some(jid) => self.on_runner_event(&jid, event),
                None => self.on_other(event),
            },
        }
    }

    fn on_new(&mut self, job: Job) {
        let Some(jid) = job.jid.clone() else { return };
        if let Some((stopped, force)) = job.call.as_ref().and_then(Force::of_call)
            && self.runs.by_jid(&stopped).and_then(|run| run.call.as_ref()).is_none_or(|call| force.works_on(call))
        {
            control_jobs::mark_stopping(&mut self.shared(), &stopped, &job.minions, force);
        }
        let id = match self.runs.owner(&jid) {
            Some(Owner::Run(id)) => id,
            None if self.follows(job.call.as_ref()) => {
                orchestration::join_step(&mut self.runs, &jid, &job).unwrap_or_else(|| self.add_run(&job))
            }
            _ => return,
        };
        self.runs.confirm(id, &jid);
        self.shared().expect(id, &jid, &job.minions);
        // In a run that is not ours, only the next wave of Salt's own batch finds minions queued.
        let Some(run) = self.runs.get_mut(id).filter(|run| run.rollout.is_none()) else { return };
        run.was_announced = true;
        for minion in &job.minions {
            if run.phase(minion) == Some(Phase::Queued) {
                run.start(minion, &jid, self.uplink.now);
            }
        }
    }

    /// Salt fires this before a job joins the minion's queue, so it does not show that the job has left the queue.
    fn on_start(&mut self, jid: &str, minion: &str) {
        self.fleet.heard(minion, self.uplink.now);
        if let Some(Owner::Run(id)) = self.runs.owner(jid)
            && let Some(slot) = self.runs.get_mut(id).and_then(|run| run.slots.get_mut(minion))
            && slot.phase == Phase::Running
            && slot.jid.as_deref() == Some(jid)
        {
            slot.progress_times.get_or_insert_default().began = Some(self.uplink.now);
        }
    }

    fn on_progress(&mut self, jid: &str, minion: &str, event: &Event) {
        self.fleet.heard(minion, self.uplink.now);
        let id = match self.runs.owner(jid) {
            Some(Owner::Run(id)) => id,
            None if self.uplink.is_offline() => self.add_run(&Job { jid: Some(Jid::new(jid)), ..Job::default() }),
            None if self.settings.follow_all => return self.uplink.hold_until_known(jid, event),
            _ => return,
        };
        let Some(run) = self.runs.get_mut(id).filter(|run| !run.is_runner()) else { return };
        if let Some((minion, slot)) = run.slots.get_key_value(minion)
            && slot.phase == Phase::Running
            && slot.jid.as_deref() == Some(jid)
        {
            run.results.record_progress(minion, event.progress());
        } else if run.awaits(jid, minion) {
            let minion = MinionId::new(minion);
            run.place(&minion, Phase::Running).jid = Some(Jid::new(jid));
            run.results.record_progress(&minion, event.progress());
            self.shared().expect(id, &Jid::new(jid), &[minion]);
        } else {
            return;
        }
        if let Some(slot) = self.runs.get_mut(id).and_then(|run| run.slots.get_mut(minion)) {
            slot.heard = self.uplink.now;
            slot.has_started = true;
            slot.progress_times.get_or_insert_default().record(event.progress().result, self.uplink.now);
            if slot.check != LivenessCheck::FetchingReturn {
                slot.check = LivenessCheck::NotDue;
            }
        }
    }

    fn on_return(&mut self, jid: &Jid, minion: MinionId, event: &Event) {
        if self.settings.syndic_wait.is_some() || self.uplink.is_offline() || self.fleet.keys_hidden.is_some() {
            self.add_keyless(&minion);
        }
        self.fleet.heard(&minion, self.uplink.now);
        let [fun, arguments] = event.data.value().pick(["fun", "fun_args"]);
        let call = fun.as_str().map(|function| Call::from_wire(&function, arguments));
        let answer = Return::from_envelope(minion, &event.data);
        self.hear_side_answer(call.as_ref(), &answer);
        let owner = match self.runs.owner(jid) {
            Some(owner) => owner,
            None if self.follows(call.as_ref()) => {
                let heard = Job::from_load(jid.clone(), event.data.value());
                let target = answer.minion.to_string();
                let starter = heard.starter;
                let job = Job { call: call.clone(), target, target_type: String::new(), minions: Vec::new(), ..heard };
                let id = self.add_run(&job);
                // Unless the minion started it, the job began before we did, and has other minions too.
                if starter != Starter::Schedule
                    && !self.uplink.is_offline()
                    && call.as_ref().is_some_and(Call::runs_states)
                {
                    self.uplink.read_job(jid);
                }
                Owner::Run(id)
            }
            None => return,
        };
        // A run that we knew only by its progress events was taken for the minion's own, and its return tells.
        if let Some(run) = self.runs.by_jid_mut(jid).filter(|run| run.call.is_none()) {
            run.starter = Starter::of(event.data.value());
        }
        if matches!(owner, Owner::Query(_))
            && call.as_ref().is_some_and(|call| call.function == "test.ping")
            && let masters = self.fleet.routes.holders(&answer.minion).len()
            && let Some(minion) = self.fleet.get_mut(&answer.minion)
        {
            minion.answered_ping(jid, masters);
        }
        match owner {
            Owner::ControlJob => {}
            _ if answer.is_trimmed() && !self.uplink.is_offline() => self.fetch_whole(jid, &answer.minion),
            Owner::Query(id) => self.senders.queries.on_answer(id, jid, &answer, self.uplink.now),
            Owner::Run(id) => self.on_run_return(id, jid, call, &answer),
        }
    }

    fn on_run_return(&mut self, id: RunId, jid: &Jid, call: Option<Call>, answer: &Return) {
        self.runs.confirm(id, jid);
        let now = self.now();
        let has_twin = self.fleet.get(&answer.minion).is_some_and(Minion::may_have_twin);
        let Some(run) = self.runs.get_mut(id) else { return };
        if !run.awaits(jid, &answer.minion) {
            if twins::take_second(run, jid, answer, now) {
                self.runs.wake(id);
            }
            return;
        }
        run.call = run.call.take().or(call);
        self.land(id, jid, answer);
        let Some(run) = self.runs.get_mut(id) else { return };
        if let Some(slot) = run.slots.get_mut(&answer.minion) {
            slot.heard = now;
            slot.digest = Some(twins::digest(answer));
        }
        if has_twin && run.rollout.is_some() {
            twins::await_second(run, jid, &answer.minion, now);
        }
    }

    fn on_other(&mut self, event: &Event) {
        let tag = event.tag();
        if self.settings.syndic_wait.is_some()
            && let Some((syndic, jid)) = syndics::relay_of(&tag)
        {
            return self.on_relay(syndic, &jid, event);
        }
        if let Some((jid, step)) = batches::batch_of(&tag) {
            return self.on_batch(&jid, step, event);
        }
        if !self.settings.follow_all {
            return;
        }
        let [id, act] = event.data.value().pick(["id", "act"]);
        let now = self.uplink.now;
        let id = id.as_str().unwrap_or_default();
        let is_live = !self.uplink.is_offline();
        match tag.split('/').collect::<Vec<_>>()[..] {
            ["salt", "beacon", minion, ..] => self.fleet.heard(minion, now),
            ["salt", "key"] | ["resource", "refresh", _] if is_live => self.refresh.keys_changed(now),
            ["salt", "auth"] if is_live => {
                let is_new_request = act.text() == "pend" && !self.refresh.known_pending.contains(&*id);
                if is_new_request || act.text() == "accept" && self.fleet.get(&id).is_none() {
                    self.refresh.keys_changed(now);
                }
            }
            ["salt", "minion", minion, "start"] | ["minion", "refresh", minion] => {
                self.fleet.heard(minion, now);
                // Every state run compiles pillar and so fires `refresh`; grains change far more rarely.
                let is_fresh = |known: &Minion| known.cached_at.is_some_and(|at| elapsed(at, now).as_secs() < 60);
                if is_live && !(tag.starts_with("minion/") && self.fleet.get(minion).is_none_or(is_fresh)) {
                    self.refresh.minion_changed(MinionId::new(minion), now);
                }
            }
            _ => {}
        }
    }

    fn on_batch(&mut self, jid: &Jid, step: &str, event: &Event) {
        let [state, sender] = event.data.value().pick(["state", "cmd"]);
        let id = match self.runs.owner(jid) {
            // A minion can fire an event with any tag, and the master marks those with `cmd`.
            _ if !sender.is_null() => return,
            Some(Owner::Run(id)) => id,
            None if self.settings.follow_all && state.is_map() => self.add_run(&Job::from_load(jid.clone(), state)),
            _ => return,
        };
        if let Some(run) = self.runs.wake(id) {
            batches::take_event(run, step, event.data.value());
        }
        if step == "new" && !state.is_map() && !self.uplink.is_offline() {
            self.uplink.read_job(jid);
        }
    }

    fn fetch_whole(&mut self, jid: &Jid, minion: &MinionId) {
        match self.runs.owner(jid) {
            Some(Owner::Run(id)) => match self.runs.wake(id).filter(|run| run.awaits(jid, minion)) {
                Some(run) => {
                    let slot = run.place(minion, Phase::Running);
                    slot.jid = Some(jid.clone());
                    slot.check = LivenessCheck::FetchingReturn;
                    slot.heard = self.uplink.now;
                }
                None => return,
            },
            Some(Owner::Query(_)) => {}
            _ => return,
        }
        self.uplink.effects.push(Effect::ReadReturn { jid: jid.clone(), minion: minion.clone() });
    }

    fn follows(&self, call: Option<&Call>) -> bool {
        self.settings.follow_all && call.is_none_or(|call| call.function != FIND_JOB)
    }

    fn add_run(&mut self, job: &Job) -> RunId {
        let mut run = Run::new(job);
        // A job id is in its maker's time zone, which need not be UTC, so our own clock is the better witness.
        if !self.uplink.is_offline() && !job.minions.is_empty() {
            run.started = Some(self.uplink.now);
        }
        self.runs.insert(run)
    }
}
