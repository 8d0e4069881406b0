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
pub(super) struct Errand {
    about: Jid,
    minions: Vec<MinionId>,
    request: Request,
}

impl Engine {
    pub(super) fn send_errand(&mut self, about: &Jid, minions: Vec<MinionId>, request: Request) {
        let call = match request {
            Request::FindJob => Call::new(FIND_JOB).arg(about),
            Request::ListStateRuns => Call::new(IS_RUNNING).arg("state.*"),
            Request::Stop(force) => Call::new(force.function()).arg(about),
        };
        let (jid, target) = (self.new_jid(), WireTarget::list(&minions));
        self.runs.own(&jid, Owner::Errand);
        self.errands.insert(jid.clone(), Errand { about: about.clone(), minions, request });
        self.effects.push(Effect::Publish(Order { jid, target, call, journal: None }));
    }

    pub(super) fn errand_published(&mut self, jid: &Jid, sent: Sent) {
        let Some(Errand { about, minions, request }) = self.errands.remove(jid) else { return };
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
                self.runs.own(&given, Owner::Errand);
                self.unheard_errands.push((given, self.now));
            }
            _ => {}
        }
    }

    /// With no bus, the answers to an errand too must come from the job cache.
    pub(super) fn poll_errands(&mut self) {
        let (now, patience) = (self.now, self.settings.gather_timeout);
        self.unheard_errands.retain(|(_, sent)| elapsed(*sent, now) <= patience);
        for (jid, _) in self.unheard_errands.clone() {
            self.read_job(&jid);
        }
    }
}
