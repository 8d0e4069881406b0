//! Jobs of ours about another job: asking whether it still runs, and asking it to stop.

use std::time::Duration;

use jiff::Timestamp;

use super::control::Force;
use super::dispatch::{Order, Sent};
use super::run::Check;
use super::runs::Owner;
use super::{Effect, Engine, Link, Notice, elapsed};
use crate::salt::target::WireTarget;
use crate::salt::{Call, Jid, MinionId};

pub(super) const FIND_JOB: &str = "saltutil.find_job";

#[derive(Debug)]
pub(super) struct Errand {
    about: Jid,
    minions: Vec<MinionId>,
    stops: bool,
}

impl Engine {
    /// Asks `minions` to stop the job `about`, or with no `force`, whether they still run it.
    pub(super) fn send_errand(&mut self, about: &Jid, minions: Vec<MinionId>, force: Option<Force>) {
        let jid = self.new_jid();
        let (target, call) = (WireTarget::list(&minions), Call::new(force.map_or(FIND_JOB, Force::function)));
        self.runs.own(&jid, Owner::Errand);
        self.errands.insert(jid.clone(), Errand { about: about.clone(), minions, stops: force.is_some() });
        self.effects.push(Effect::Publish(Order { jid, target, call: call.arg(about), journal: None }));
    }

    pub(super) fn errand_published(&mut self, jid: &Jid, sent: Sent) {
        let Some(Errand { about, minions, stops }) = self.errands.remove(jid) else { return };
        if stops {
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
            Sent::Refused(why) => run.note(format!("A slow minion cannot be told from a dead one: {why}")),
            Sent::Accepted { jid: Some(given), .. } if self.link != Link::Live => {
                self.runs.own(&given, Owner::Errand);
                self.unheard_errands.push((given, self.now));
            }
            _ => {}
        }
    }

    /// With no bus, the answers to an errand too must come from the job cache.
    pub(super) fn poll_errands(&mut self) {
        let (now, patience): (Timestamp, Duration) = (self.now, self.settings.gather_timeout);
        self.unheard_errands.retain(|(_, sent)| elapsed(*sent, now) <= patience);
        for (jid, _) in self.unheard_errands.clone() {
            self.read_job(&jid);
        }
    }
}
