//! The operator's hand on a run that is under way: hold, abort and stop.

use std::collections::BTreeMap;

use super::control_job::Request;
use super::journal::Entry;
use super::run::{Phase, RunId};
use super::{Effect, Engine};
use crate::salt::{Call, Jid, MinionId, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Force {
    /// Ends a state run before its next state.
    Gently,
    Terminate,
    Kill,
}

impl Force {
    pub const ALL: [Self; 3] = [Self::Gently, Self::Terminate, Self::Kill];

    pub fn function(self) -> &'static str {
        match self {
            Self::Gently => "state.soft_kill",
            Self::Terminate => "saltutil.term_job",
            Self::Kill => "saltutil.kill_job",
        }
    }

    /// The job that `call` cuts short, if it is such a call.
    pub(super) fn stopped_job(call: &Call) -> Option<String> {
        let stops = Self::ALL.iter().any(|force| force.function() == call.function);
        let jid = call.get("jid").or(call.args.first().map(|arg| arg.value()));
        jid.filter(|_| stops).map(|jid| Value::text(jid).into_owned())
    }
}

impl Engine {
    /// Holds back the waves still to send, or lets them go. Minions at work are not touched.
    pub fn set_held(&mut self, id: RunId, held: bool) {
        if let Some(run) = self.runs.wake(id)
            && let Some(rollout) = run.rollout.as_mut().filter(|rollout| rollout.is_busy())
        {
            rollout.held = held.then(|| "held by you".to_owned());
            run.revision += 1;
        }
    }

    pub fn abort(&mut self, id: RunId, reason: &str) {
        self.end_rollout(id, Some(reason));
    }

    /// Asks those of `minions` that are running to stop, and holds back any waves still to send.
    pub fn stop(&mut self, id: RunId, minions: &[MinionId], force: Force) {
        let Some(run) = self.runs.get(id).filter(|run| !run.is_runner()) else { return };
        let mut by_job: BTreeMap<Jid, Vec<MinionId>> = BTreeMap::new();
        for minion in minions {
            if let Some(jid) =
                run.slots.get(minion).filter(|slot| slot.phase == Phase::Running).and_then(|slot| slot.jid.clone())
            {
                by_job.entry(jid).or_default().push(minion.clone());
            }
        }
        self.set_held(id, true);
        for (jid, minions) in by_job {
            self.send_control_job(&jid, minions, Request::Stop(force));
        }
    }

    /// Whoever asked, these minions' returns to `jid` may now be cut short.
    pub(super) fn mark_stopping(&mut self, jid: &str, minions: &[MinionId]) {
        let Some(run) = self.runs.by_jid_mut(jid) else { return };
        let mut marked = Vec::new();
        for minion in minions {
            if let Some(slot) = run.slots.get_mut(minion)
                && !slot.returned
                && !slot.stopping
                && slot.jid.as_deref() == Some(jid)
            {
                slot.stopping = true;
                marked.push(minion.clone());
            }
        }
        if !marked.is_empty() {
            run.revision += 1;
            self.effects.push(Effect::Record(run.id, Entry::Stop { minions: marked }));
        }
    }
}
