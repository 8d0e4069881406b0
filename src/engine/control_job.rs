//! Jobs of ours about another job: asking whether it still runs, and asking it to stop.

use super::control::Force;
use super::dispatch::{Order, Sent};
use super::run::Check;
use super::runs::Owner;
use super::{Effect, Engine, Link, Notice, elapsed};
use crate::salt::target::WireTarget;
use crate::salt::{Call, Jid, MinionId};

pub(super) const FIND_JOB: &str = "saltutil.find_job";

pub(super) const IS_RUNNING: &str = "saltutil.is_running";

#[derive(Debug, Clone, Copy)]
pub(super) enum Request {
    FindJob,
    /// `saltutil.find_job` misses a queued job, as it looks in the wrong folder (3006.29, 3007.16, 3008.4). The run
    /// that the job waits behind is all that shows.
    ListStateRuns,
    Stop(Force),
}

#[derive(Debug)]
pub(super) struct ControlJob {
    about: Jid,
    minions: Vec<MinionId>,
    request: Request,
}

impl Engine {
    pub(super) fn send_control_job(&mut self, about: &Jid, minions: Vec<MinionId>, request: Request) {
        let call = match request {
            Request::FindJob => Call::new(FIND_JOB).arg(about),
            Request::ListStateRuns => Call::new(IS_RUNNING).arg("state.*"),
            Request::Stop(force) => Call::new(force.function()).arg(about),
        };
        let (jid, target) = (self.new_jid(), WireTarget::list(&minions));
        self.runs.own(&jid, Owner::ControlJob);
        self.control_jobs.insert(jid.clone(), ControlJob { about: about.clone(), minions, request });
        self.effects.push(Effect::Publish(Order { jid, target, call, journal: None }));
    }

    pub(super) fn control_job_published(&mut self, jid: &Jid, sent: Sent) {
        let Some(ControlJob { about, minions, request }) = self.control_jobs.remove(jid) else { return };
        if let Request::Stop(_) = request {
            return match sent {
                Sent::Refused(why) | Sent::Unreachable(why) => {
                    self.notices.push(Notice::Problem(format!("the job was not asked to stop: {why}")));
                }
                Sent::Accepted { .. } | Sent::Unknown(_) => self.mark_stopping(&about, &minions),
            };
        }
        let Some(run) = self.runs.by_jid_mut(&about) else { return };
        // A minion's time to answer starts only now, so that a slow master does not make it look dead.
        for minion in &minions {
            if let Some(slot) = run.slots.get_mut(minion)
                && let Check::Asking { last } = slot.check
            {
                slot.check = Check::Asked { at: self.now, last };
            }
        }
        match sent {
            Sent::Refused(why) if matches!(request, Request::FindJob) => {
                run.note(format!("A slow minion cannot be told from a dead one: {why}"))
            }
            Sent::Accepted { jid: Some(given), .. } if self.link != Link::Live => {
                self.runs.own(&given, Owner::ControlJob);
                self.unheard_control_jobs.push((given, self.now));
            }
            _ => {}
        }
    }

    /// With no bus, the answers to a control job too must come from the job cache.
    pub(super) fn poll_control_jobs(&mut self) {
        let (now, patience) = (self.now, self.settings.gather_timeout);
        self.unheard_control_jobs.retain(|(_, sent)| elapsed(*sent, now) <= patience);
        for (jid, _) in self.unheard_control_jobs.clone() {
            self.read_job(&jid);
        }
    }
}
