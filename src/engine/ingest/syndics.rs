//! Minions behind syndics, for which a master of masters has no keys and no grains.

use crate::engine::cleared::ClearedCall;
use crate::engine::fleet::Minion;
use crate::engine::router::Engine;
use crate::engine::runs::held::Owner;
use crate::engine::send::queries::everyone;
use crate::salt::{Event, Jid, MinionId};

/// The syndic and the job, where the tag is that of a lower master's list of the minions that it expects.
pub(super) fn relay_of(tag: &str) -> Option<(&str, Jid)> {
    let (syndic, rest) = tag.strip_prefix("syndic/")?.split_once('/')?;
    // 3008 has a `new` event where earlier versions have the bare job id.
    let jid = rest.strip_prefix("salt/job/").and_then(|rest| rest.strip_suffix("/new")).unwrap_or(rest);
    Some((syndic, Jid::parse(jid)?))
}

impl Engine {
    /// Adds the minions that recent jobs name. Where they name none, the console pings for them.
    pub fn on_behind_syndics(&mut self, minions: &[MinionId]) {
        for minion in minions.iter() {
            self.add_keyless(minion);
        }
        self.fleet.sort();
        if minions.is_empty() && self.settings.follow_all {
            for member in self.fleet.routes.of_expression() {
                let jid = self.uplink.publish(member, everyone(), ClearedCall::ping());
                self.runs.own(&jid, Owner::ControlJob);
            }
        }
    }

    pub(super) fn add_keyless(&mut self, minion: &MinionId) {
        if self.fleet.get(minion).is_none() && self.settings.follow_all && self.settings.syndic_wait.is_some() {
            self.refresh.minion_changed(minion.clone(), self.uplink.now);
        }
        self.fleet.add(minion);
    }

    pub(super) fn on_relay(&mut self, syndic: &str, jid: &Jid, event: &Event) {
        let behind: Vec<MinionId> = event.data.get("minions").strings().map(MinionId::new).collect();
        // The master expects an answer from every key. A syndic gives one only if a minion shares its id.
        let is_bare =
            self.fleet.get(syndic).is_none_or(Minion::may_be_syndic) && !behind.contains(&MinionId::new(syndic));
        let bare = is_bare.then_some(syndic);
        if is_bare && self.fleet.get(syndic).is_some() {
            let others = self.fleet.minions().iter().filter(|minion| minion.accepted && *minion.id != *syndic);
            self.fleet.set_accepted(&others.map(|minion| minion.id.clone()).collect::<Vec<_>>());
        }
        for minion in behind.iter() {
            self.add_keyless(minion);
        }
        match self.runs.owner(jid) {
            Some(Owner::Query(id)) => self.senders.queries.on_relayed(id, jid, bare, behind, self.uplink.now),
            // Our own runs target a list of ids, so a syndic cannot add minions to them.
            Some(Owner::Run(id)) if self.runs.get(id).is_some_and(|run| run.rollout.is_none()) => {
                self.shared().expect(id, jid, &behind);
                let run = self.runs.wake(id).filter(|run| run.target_type != "list");
                if let Some((run, syndic)) = run.zip(bare).filter(|(run, syndic)| run.awaits(jid, syndic)) {
                    run.displace(syndic);
                }
            }
            _ => {}
        }
    }
}
