//! Folds events from the bus into the fleet and the runs.

mod batches;
pub(super) mod syndics;

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::control::Force;
use super::control_job::{FIND_JOB, IS_RUNNING};
use super::run::{Check, Phase, Run, RunId};
use super::runs::Owner;
use super::{Effect, Engine, Link, elapsed};
use crate::salt::{Call, Event, Grains, Jid, Job, JobEvent, MinionId, Return};

/// Keys and cached grains change in bursts, which one read can cover.
const STALE_DELAY: Duration = Duration::from_secs(1);

/// What the master has said is changed, and we have yet to read again.
#[derive(Debug, Default)]
pub(super) struct Stale {
    since: Option<Timestamp>,
    keys: bool,
    minions: BTreeSet<MinionId>,
}

impl Stale {
    pub(super) fn is_due(&self) -> bool {
        self.since.is_some()
    }
}

impl Engine {
    pub fn ingest(&mut self, event: &Event) {
        if event.is_impostor() {
            self.events.dropped += 1;
            let sender = event.data.get("id").text();
            return self.events.mark(self.now, format!("dropped {}: it came from {sender}", event.tag()));
        }
        self.route(event);
        if self.settings.follow_all {
            let outcome = match event.job_event() {
                Some(JobEvent::Return { jid, minion }) => self.runs.by_jid(jid).and_then(|run| run.phase(minion)),
                _ => None,
            };
            self.events.push(self.now, event, outcome.is_some_and(Phase::is_bad));
        }
    }

    /// A frame that could not be read. If it was a return, that minion waits for the job cache to give it.
    pub fn on_dropped(&mut self, tag: Option<&str>, why: &str) {
        self.events.dropped += 1;
        self.events.mark(self.now, format!("dropped {}: {why}", tag.unwrap_or("an event")));
        self.queries.values_mut().for_each(|query| query.missed_events = true);
        let event = Event::new(tag.unwrap_or_default().to_owned(), Default::default());
        if let Some(JobEvent::Return { jid, minion }) = event.job_event() {
            self.fetch_whole(&Jid::new(jid), &MinionId::new(minion));
        }
    }

    pub fn on_keys(&mut self, accepted: &[MinionId], pending: Vec<MinionId>) {
        let new: Vec<MinionId> = accepted.iter().filter(|id| self.fleet.get(id).is_none()).cloned().collect();
        self.fleet.set_accepted(accepted);
        self.fleet.pending_keys = pending.len();
        self.known_pending = pending.into_iter().collect();
        if !new.is_empty() && self.settings.follow_all {
            self.effects.push(Effect::ReadMinions(new));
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
            None => match event.step_of() {
                Some(jid) => self.on_runner_event(&jid, event),
                None => self.on_other(event),
            },
        }
    }

    pub(super) fn request_stale(&mut self) {
        if self.stale.since.is_some_and(|since| elapsed(since, self.now) >= STALE_DELAY) {
            let Stale { keys, minions, .. } = std::mem::take(&mut self.stale);
            self.effects.extend(keys.then_some(Effect::ReadKeys));
            self.effects.extend((!minions.is_empty()).then(|| Effect::ReadMinions(minions.into_iter().collect())));
        }
    }

    /// Learns from an answer whatever it tells of other things than its own job.
    pub(super) fn hear_side_answer(&mut self, call: Option<&Call>, answer: &Return) {
        let (Some(call), value) = (call, answer.value.value()) else { return };
        match call.function.as_str() {
            FIND_JOB => {
                let asked = call.get("jid").or(call.args.first().map(|arg| arg.value())).unwrap_or(value.get("jid"));
                self.found_job(&answer.minion, &asked.text(), value);
            }
            IS_RUNNING if value.is_list() => self.found_state_runs(&answer.minion, value),
            "grains.items"
                if value.is_map() && call.args.is_empty() && call.kwargs.is_empty() && !answer.is_trimmed() =>
            {
                self.fleet.set_data(&answer.minion, Some(Grains::new(value)), None, Some(self.now));
            }
            _ => {}
        }
    }

    fn on_new(&mut self, job: Job) {
        let Some(jid) = job.jid.clone() else { return };
        if let Some(stopped) = job.call.as_ref().and_then(Force::stopped_job) {
            self.mark_stopping(&stopped, &job.minions);
        }
        let id = match self.runs.owner(&jid) {
            Some(Owner::Run(id)) => id,
            None if self.follows(job.call.as_ref()) => self.join_step(&jid, &job).unwrap_or_else(|| self.add_run(&job)),
            _ => return,
        };
        self.confirm(id, &jid);
        self.expect(id, &jid, &job.minions);
        // In a run that is not ours, only the next wave of Salt's own batch finds minions queued.
        let Some(run) = self.runs.get_mut(id).filter(|run| run.rollout.is_none()) else { return };
        for minion in &job.minions {
            if run.phase(minion) == Some(Phase::Queued) {
                run.start(minion, &jid, self.now);
            }
        }
    }

    fn on_progress(&mut self, jid: &str, minion: &str, event: &Event) {
        self.fleet.heard(minion, self.now);
        let id = match self.runs.owner(jid) {
            Some(Owner::Run(id)) => id,
            None if self.link == Link::Offline => self.add_run(&Job { jid: Some(Jid::new(jid)), ..Job::default() }),
            None if self.settings.follow_all => return self.hold_until_known(jid, event),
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
            self.expect(id, &Jid::new(jid), &[minion]);
        } else {
            return;
        }
        if let Some(slot) = self.runs.get_mut(id).and_then(|run| run.slots.get_mut(minion)) {
            slot.heard = self.now;
            if slot.check != Check::FetchingReturn {
                slot.check = Check::NotDue;
            }
        }
    }

    fn on_return(&mut self, jid: &Jid, minion: MinionId, event: &Event) {
        if self.settings.syndic_wait.is_some() || self.link == Link::Offline || self.fleet.keys_hidden.is_some() {
            self.add_keyless(&minion);
        }
        self.fleet.heard(&minion, self.now);
        let [fun, arguments, user, schedule] = event.data.value().pick(["fun", "fun_args", "user", "schedule"]);
        let call = fun.as_str().map(|function| Call::from_wire(&function, arguments));
        let answer = Return::from_envelope(minion, &event.data);
        self.hear_side_answer(call.as_ref(), &answer);
        let owner = match self.runs.owner(jid) {
            Some(owner) => owner,
            None if self.follows(call.as_ref()) => {
                let user = schedule.as_str().map(|name| format!("schedule {name}")).or(user.as_str().map(String::from));
                let (user, target) = (user.unwrap_or_default(), answer.minion.to_string());
                let id =
                    self.add_run(&Job { jid: Some(jid.clone()), call: call.clone(), user, target, ..Job::default() });
                // Unless the minion started it, the job began before we did, and has other minions too.
                if schedule.is_null() && self.link != Link::Offline && call.as_ref().is_some_and(Call::runs_states) {
                    self.read_job(jid);
                }
                Owner::Run(id)
            }
            None => return,
        };
        match owner {
            Owner::ControlJob => {}
            _ if answer.is_trimmed() && self.link != Link::Offline => self.fetch_whole(jid, &answer.minion),
            Owner::Query(id) => self.query_answered(id, jid, &answer),
            Owner::Run(id) => {
                self.confirm(id, jid);
                let Some(run) = self.runs.get_mut(id).filter(|run| run.awaits(jid, &answer.minion)) else { return };
                run.call = run.call.take().or(call);
                self.land(id, jid, &answer);
                if let Some(slot) = self.runs.get_mut(id).and_then(|run| run.slots.get_mut(&answer.minion)) {
                    slot.heard = self.now;
                }
            }
        }
    }

    fn on_other(&mut self, event: &Event) {
        let tag = event.tag();
        if let Some((syndic, jid)) = syndics::relay_of(&tag).filter(|_| self.settings.syndic_wait.is_some()) {
            return self.on_relay(syndic, &jid, event);
        }
        if let Some((jid, step)) = batches::batch_of(&tag) {
            return self.on_batch(&jid, step, event);
        }
        if !self.settings.follow_all {
            return;
        }
        let [id, act] = event.data.value().pick(["id", "act"]);
        let id = id.as_str().unwrap_or_default();
        match tag.split('/').collect::<Vec<_>>()[..] {
            ["salt", "beacon", minion, ..] => return self.fleet.heard(minion, self.now),
            ["salt", "key"] => self.stale.keys = true,
            ["salt", "auth"] if act.text() == "pend" && !self.known_pending.contains(&*id) => self.stale.keys = true,
            ["salt", "auth"] if act.text() == "accept" && self.fleet.get(&id).is_none() => self.stale.keys = true,
            ["salt", "minion", minion, "start"] | ["minion", "refresh", minion] => {
                self.fleet.heard(minion, self.now);
                // Every state run compiles pillar and so fires `refresh`; grains change far more rarely.
                let fresh =
                    |known: &super::Minion| known.cached_at.is_some_and(|at| elapsed(at, self.now).as_secs() < 60);
                if tag.starts_with("minion/") && self.fleet.get(minion).is_none_or(fresh) {
                    return;
                }
                self.stale.minions.insert(MinionId::new(minion));
            }
            _ => return,
        }
        if self.link != Link::Offline {
            self.stale.since.get_or_insert(self.now);
        }
    }

    fn fetch_whole(&mut self, jid: &Jid, minion: &MinionId) {
        match self.runs.owner(jid) {
            Some(Owner::Run(id)) => match self.runs.wake(id).filter(|run| run.awaits(jid, minion)) {
                Some(run) => {
                    let slot = run.place(minion, Phase::Running);
                    (slot.jid, slot.check, slot.heard) = (Some(jid.clone()), Check::FetchingReturn, self.now);
                }
                None => return,
            },
            Some(Owner::Query(_)) => {}
            _ => return,
        }
        self.effects.push(Effect::ReadReturn { jid: jid.clone(), minion: minion.clone() });
    }

    fn follows(&self, call: Option<&Call>) -> bool {
        self.settings.follow_all && call.is_none_or(|call| call.function != FIND_JOB)
    }

    fn add_run(&mut self, job: &Job) -> RunId {
        let mut run = Run::new(job);
        // A job id is in its maker's time zone, which need not be UTC, so our own clock is the better witness.
        if self.link != Link::Offline && !job.minions.is_empty() {
            run.started = Some(self.now);
        }
        self.runs.insert(run)
    }
}
