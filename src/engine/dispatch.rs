//! Starts runs, sends their jobs, and takes the master's answer to each.

use super::journal::Entry;
use super::pace::Pace;
use super::results::Status;
use super::rollout::{Rollout, Stage, Step};
use super::run::{Phase, Run, RunId};
use super::runs::Owner;
use super::{Effect, Engine, Link};
use crate::salt::target::{Target, TargetError, WireTarget};
use crate::salt::{Call, Data, Jid, Job, MinionId};

const ANSWER_LOST: &str = "unknown whether it was sent";
const SILENT: &str = "silent at the ping, so it was sent nothing";
const MUTED: &str = "muted as known to be down, and sent nothing";
const NO_KEY: &str = "the master has no accepted key for it";

/// One publish.
#[derive(Debug, Clone)]
pub struct Order {
    pub jid: Jid,
    pub target: WireTarget,
    pub call: Call,
    /// The run whose journal must hold this job before it goes.
    pub journal: Option<RunId>,
}

/// The master's answer to a publish.
#[derive(Debug, Clone)]
pub enum Sent {
    /// With no job id where nothing matched.
    Accepted {
        jid: Option<Jid>,
        minions: Vec<MinionId>,
        missing: Vec<MinionId>,
    },
    /// The master or our own gate said no.
    Refused(String),
    Unreachable(String),
    /// It may have arrived. It is never sent again.
    Unknown(String),
}

/// A confirmed run: `minions` is the very list that the operator saw.
#[derive(Debug, Clone)]
pub struct Launch {
    pub call: Call,
    pub target: Target,
    pub minions: Vec<MinionId>,
    /// Targeted, but silent at the ping: reported as such, and sent nothing.
    pub silent: Vec<MinionId>,
    pub pace: Pace,
    pub preview: Option<RunId>,
    /// Overrides the choice of progress events by the number of minions in flight.
    pub progress: Option<bool>,
}

pub fn no_match(expression: &str) -> String {
    format!("no minion matches '{expression}'; `saltdeck minions` lists them")
}

impl Engine {
    pub fn launch(&mut self, launch: Launch) -> RunId {
        let mut run = self.own_run(launch.call, &launch.target);
        run.preview = launch.preview;
        for minion in &launch.silent {
            let note = match self.fleet.mute(minion, self.now) {
                Some(_) => MUTED,
                None if self.is_stranger(minion) => NO_KEY,
                None => SILENT,
            };
            run.place(minion, Phase::Done(Status::NoResponse)).note = Some(note);
        }
        let id = self.runs.insert(run);
        self.enqueue(id, launch.minions, launch.pace, launch.progress);
        id
    }

    /// Sends a call that only reads straight to an expression, and takes the master's word for who matches.
    pub fn launch_read(&mut self, call: Call, target: &Target) -> Result<RunId, TargetError> {
        let wire = target.to_wire(&self.settings.nodegroups)?;
        let jid = self.new_jid();
        let mut run = self.own_run(call.clone(), target);
        let mut rollout = Rollout::new(Pace::default(), &[], &self.fleet);
        rollout.stage = Stage::Sending(jid.clone());
        (run.rollout, run.jids) = (Some(rollout), vec![jid.clone()]);
        self.runs.unconfirmed.insert(jid.clone());
        self.effects.push(Effect::Publish(Order { jid, target: wire, call, journal: None }));
        Ok(self.runs.insert(run))
    }

    /// Sends the run's own call again to those of `minions` that still stand badly.
    pub fn retry(&mut self, id: RunId, minions: &[MinionId], pace: Pace, progress: Option<bool>) -> Result<(), String> {
        let run = self.runs.get(id).ok_or("this run is no longer in memory; open it again from Jobs")?;
        if let Some(reason) = run.why_not_repeatable() {
            return Err(reason.to_owned());
        }
        if run.rollout.as_ref().is_some_and(Rollout::is_busy) {
            return Err("this run still has minions to send to; let it end or abort it first".to_owned());
        }
        let minions: Vec<_> = minions.iter().filter(|id| run.phase(id).is_some_and(Phase::is_bad)).cloned().collect();
        if minions.is_empty() {
            return Err("nothing to retry: those minions have answered well since, or are still running".to_owned());
        }
        self.enqueue(id, minions, pace, progress);
        Ok(())
    }

    pub fn on_published(&mut self, jid: &Jid, sent: Sent) {
        let seen_on_bus = !self.runs.unconfirmed.contains(jid);
        match (self.runs.owner(jid), sent) {
            (Some(Owner::Query(id)), sent) => self.query_published(id, jid, sent),
            (Some(Owner::ControlJob), sent) => self.control_job_published(jid, sent),
            (Some(Owner::Run(id)), sent) => {
                if let Some(rollout) = self.runs.wake(id).and_then(|run| run.rollout.as_mut())
                    && rollout.stage == Stage::Sending(jid.clone())
                {
                    rollout.stage = Stage::Going;
                }
                match sent {
                    Sent::Accepted { jid: Some(given), minions, missing } => {
                        self.confirm(id, jid);
                        self.adopt_jid(id, jid, &given);
                        self.expect(id, &given, &minions);
                        self.mark_missing(id, &given, &missing);
                    }
                    Sent::Accepted { jid: None, .. } => {
                        let by_expression = self.runs.get(id).filter(|run| run.slots.is_empty());
                        let keyless = || "the master has no accepted key for any minion of this job".to_owned();
                        self.withdraw(id, jid, &by_expression.map_or_else(keyless, |run| no_match(&run.target)));
                    }
                    _ if seen_on_bus => {}
                    Sent::Refused(why) | Sent::Unreachable(why) => self.withdraw(id, jid, &why),
                    Sent::Unknown(why) => self.mark_unknown(id, jid, &why),
                }
            }
            _ => {}
        }
    }

    /// The master has shown that it has this job of ours.
    pub(super) fn confirm(&mut self, id: RunId, jid: &str) {
        if !self.runs.unconfirmed.remove(jid) {
            return;
        }
        let Some(run) = self.runs.wake(id) else { return };
        // A job sent to a list has nothing more to learn from the master's answer, which may never come.
        if let Some(rollout) = run.rollout.as_mut().filter(|_| !run.slots.is_empty())
            && rollout.stage == Stage::Sending(Jid::new(jid))
        {
            rollout.stage = Stage::Going;
        }
        if run.error.take().is_some() {
            run.slots.values_mut().filter(|slot| slot.note == Some(ANSWER_LOST)).for_each(|slot| slot.note = None);
            run.rollout.iter_mut().for_each(|rollout| drop(rollout.held.take_if(|why| why == ANSWER_LOST)));
            run.note(format!("Job {jid} did reach the master."));
        }
    }

    /// Adds minions that the master says are to run `jid`.
    pub(super) fn expect(&mut self, id: RunId, jid: &Jid, minions: &[MinionId]) {
        let Some(run) = self.runs.wake(id) else { return };
        for minion in minions {
            if !run.slots.contains_key(minion) {
                run.start(minion, jid, self.now);
            }
            if let Some(minion) = self.fleet.get_mut(minion).filter(|_| run.runs_states()) {
                minion.latest_run = Some(id);
            }
        }
    }

    pub(super) fn advance_rollout(&mut self, id: RunId) {
        if !self.can_send() {
            return;
        }
        let Some(run) = self.runs.get_mut(id) else { return };
        // After a gap or a resume, the returns being read may hold the failure that must stop the next wave.
        if self.link == Link::Live && run.jids.iter().any(|jid| self.reading.contains_key(jid)) {
            return;
        }
        let Some(mut rollout) = run.rollout.take() else { return };
        let step = rollout.step(|minion| run.phase(minion), run.tally().of(Phase::Queued), self.now);
        let health = rollout.pace.health.clone();
        run.rollout = Some(rollout);
        match step {
            Step::Wait => {}
            Step::Send(minions) => self.send(id, minions),
            Step::CheckHealth(minions) => self.check_health(id, &health, minions),
            Step::Stop(reason) => self.end_rollout(id, Some(&reason)),
            Step::Finish => self.end_rollout(id, None),
        }
    }

    /// Sends nothing more. Minions that were queued for a retry keep the outcome that they had.
    pub(super) fn end_rollout(&mut self, id: RunId, reason: Option<&str>) {
        let Some(run) = self.runs.wake(id) else { return };
        let Some(rollout) = run.rollout.as_mut().filter(|rollout| rollout.is_busy()) else { return };
        (rollout.stage, rollout.held) = (Stage::Over, None);
        let queued = run.minions_where(|slot| slot.phase == Phase::Queued);
        for minion in &queued {
            run.place(minion, Phase::Done(run.status_before_retry(minion)));
        }
        if let Some(reason) = reason.filter(|_| !queued.is_empty()) {
            run.note(format!("Stopped with {} not sent to: {reason}.", queued.len()));
        }
        self.effects.push(Effect::Record(id, Entry::End));
    }

    fn own_run(&self, call: Call, target: &Target) -> Run {
        let target_type = target.to_wire(&self.settings.nodegroups).map_or("compound", |wire| wire.kind).to_owned();
        let (target, user) = (target.expression.clone(), self.settings.user.clone());
        let mut run = Run::new(&Job { call: Some(call), target, target_type, user, ..Job::default() });
        (run.started, run.is_whole) = (Some(self.now), true);
        run
    }

    fn enqueue(&mut self, id: RunId, mut minions: Vec<MinionId>, pace: Pace, progress: Option<bool>) {
        let mut distinct = std::collections::HashSet::new();
        minions.retain(|minion| distinct.insert(minion.clone()));
        let mut rollout = Rollout::new(pace.clone(), &minions, &self.fleet);
        rollout.progress = progress;
        let Some(run) = self.runs.wake(id) else { return };
        for minion in &minions {
            run.place(minion, Phase::Queued);
        }
        (run.rollout, run.error, run.ended) = (Some(rollout), None, None);
        self.record_beginning(id, &pace, &minions);
        self.advance_rollout(id);
    }

    fn send(&mut self, id: RunId, minions: Vec<MinionId>) {
        let reused = self.runs.get_mut(id).and_then(|run| run.rollout.as_mut()?.reused_jid.take());
        let jid = reused.unwrap_or_else(|| self.new_jid());
        let Some(run) = self.runs.wake(id) else { return };
        let (Some(mut call), Some(rollout)) = (run.call.clone(), run.rollout.as_mut()) else { return };
        // Each progress event is a round trip from the minion to the master, so a wide wave goes without.
        let progress = rollout.progress.unwrap_or(rollout.width() <= self.settings.progress_minions);
        if progress && call.takes_state_events() && call.get("state_events").is_none() {
            call.set("state_events", Data::of(&true));
        }
        rollout.stage = Stage::Sending(jid.clone());
        run.jids.push(jid.clone());
        minions.iter().for_each(|minion| run.start(minion, &jid, self.now));
        self.runs.own(&jid, Owner::Run(id));
        self.runs.unconfirmed.insert(jid.clone());
        let target = WireTarget::list(&minions);
        self.effects.push(Effect::Record(id, Entry::Send { jid: jid.clone(), minions }));
        self.effects.push(Effect::Publish(Order { jid, target, call, journal: Some(id) }));
    }

    /// Follows a master that gave the job an id of its own.
    fn adopt_jid(&mut self, id: RunId, ours: &Jid, given: &Jid) {
        if ours == given {
            return;
        }
        if let Some(Owner::Run(twin)) = self.runs.owner(given) {
            self.runs.remove(twin);
        }
        self.runs.own(given, Owner::Run(id));
        let Some(run) = self.runs.wake(id) else { return };
        let minions = run.minions_where(|slot| slot.jid.as_ref() == Some(ours));
        let jids = run.jids.iter_mut().chain(run.slots.values_mut().filter_map(|slot| slot.jid.as_mut()));
        jids.filter(|jid| *jid == ours).for_each(|jid| *jid = given.clone());
        self.effects.push(Effect::Record(id, Entry::Send { jid: given.clone(), minions }));
        self.effects.push(Effect::Record(id, Entry::Withdrawn { jid: ours.clone() }));
        self.read_unreturned(id);
    }

    fn mark_missing(&mut self, id: RunId, jid: &Jid, missing: &[MinionId]) {
        // A master of masters has no key for the minions behind its syndics, and they answer all the same.
        if self.settings.syndic_wait.is_some() {
            return self.expect(id, jid, missing);
        }
        let Some(run) = self.runs.wake(id) else { return };
        for minion in missing {
            if run.awaits(jid, minion) {
                run.place(minion, Phase::Done(Status::NoResponse)).note = Some(NO_KEY);
            }
        }
    }

    fn withdraw(&mut self, id: RunId, jid: &Jid, why: &str) {
        self.runs.unconfirmed.remove(jid);
        let Some(run) = self.runs.wake(id) else { return };
        for minion in run.minions_where(|slot| slot.jid.as_ref() == Some(jid)) {
            run.place(&minion, Phase::Done(Status::NotSent)).jid = None;
        }
        run.jids.retain(|sent| sent != jid);
        run.error = Some(why.to_owned());
        run.note(format!("Not sent: {why}"));
        self.effects.push(Effect::Record(id, Entry::Withdrawn { jid: jid.clone() }));
        self.end_rollout(id, Some("a job could not be sent"));
    }

    fn mark_unknown(&mut self, id: RunId, jid: &Jid, why: &str) {
        let Some(run) = self.runs.wake(id) else { return };
        for slot in run.slots.values_mut().filter(|slot| slot.jid.as_ref() == Some(jid)) {
            slot.note = Some(ANSWER_LOST);
        }
        run.rollout.iter_mut().for_each(|rollout| rollout.held = Some(ANSWER_LOST.to_owned()));
        run.error = Some(why.to_owned());
        run.note(format!("The master did not confirm job {jid}: unknown whether it was sent. It is not sent again."));
        self.read_job(jid);
    }
}
