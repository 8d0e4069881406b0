//! Jobs of ours about another job: asking whether it still runs, and asking it to stop.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::proposal::Confirmed;
use super::shared::SharedParts;
use crate::engine::cleared::ClearedCall;
use crate::engine::force::Force;
use crate::engine::ids::RunId;
use crate::engine::link::Link;
use crate::engine::phase::Phase;
use crate::engine::rollout::journal::Entry;
use crate::engine::runs::held::Owner;
use crate::engine::runs::notes::RunNote;
use crate::engine::runs::run::LivenessCheck;
use crate::engine::time::elapsed;
use crate::engine::twins;
use crate::engine::uplink::{Notice, Sent};
use crate::salt::target::WireTarget;
use crate::salt::{Jid, MinionId, Value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ControlKind {
    FindJob,
    ListStateRuns,
    Stop(Force),
}

#[derive(Debug)]
struct ControlJob {
    about: Jid,
    minions: Vec<MinionId>,
    kind: ControlKind,
}

#[derive(Debug, Default)]
pub(in crate::engine) struct ControlJobs {
    /// The jobs whose publish the master has not confirmed.
    unconfirmed: BTreeMap<Jid, ControlJob>,
    /// The jobs that were sent while we had no bus, and when.
    unheard: Vec<(Jid, Timestamp)>,
}

impl ControlJobs {
    pub fn find_job(&mut self, shared: &mut SharedParts, about: &Jid, minions: Vec<MinionId>) {
        let job = ControlJob { about: about.clone(), minions, kind: ControlKind::FindJob };
        self.send(shared, job, ClearedCall::find_job(about));
    }

    /// `saltutil.find_job` misses a queued job, as it looks in the wrong folder (3006.29, 3007.16, 3008.4). The run
    /// that the job waits behind is all that shows.
    pub fn list_state_runs(&mut self, shared: &mut SharedParts, about: &Jid, minions: Vec<MinionId>) {
        let job = ControlJob { about: about.clone(), minions, kind: ControlKind::ListStateRuns };
        self.send(shared, job, ClearedCall::list_state_runs());
    }

    /// Asks those of the confirmed minions that are still running to stop.
    pub fn stop(&mut self, shared: &mut SharedParts, id: RunId, force: Force, confirmed: &Confirmed) {
        let Some(run) = shared.runs.get(id).filter(|run| !run.is_runner()) else { return };
        let mut by_job: BTreeMap<Jid, Vec<MinionId>> = BTreeMap::new();
        for minion in confirmed.proposal().minions() {
            let running = run.slots.get(minion).filter(|slot| slot.phase == Phase::Running);
            if let Some(jid) = running.and_then(|slot| slot.jid.clone()) {
                by_job.entry(jid).or_default().push(twins::real_id(minion));
            }
        }
        for (about, minions) in by_job {
            let call = confirmed.stop_call(&about);
            self.send(shared, ControlJob { about, minions, kind: ControlKind::Stop(force) }, call);
        }
    }

    pub fn on_published(&mut self, shared: &mut SharedParts, jid: &Jid, sent: Sent) {
        let Some(ControlJob { about, minions, kind }) = self.unconfirmed.remove(jid) else { return };
        if let ControlKind::Stop(force) = kind {
            return match sent {
                Sent::Refused(why) | Sent::Unreachable(why) => {
                    shared.uplink.notices.push(Notice::Problem(format!("the job was not asked to stop: {why}")));
                }
                Sent::Accepted { .. } | Sent::Unknown(_) => {
                    // The minions' answers can overtake the master's.
                    let has_missed = |id: &MinionId| {
                        shared
                            .runs
                            .by_jid(&about)
                            .and_then(|run| run.slots.get(id))
                            .is_some_and(|slot| slot.signal_missed)
                    };
                    let unanswered: Vec<MinionId> =
                        minions.into_iter().filter(|id| force == Force::Gently || !has_missed(id)).collect();
                    mark_stopping(shared, &about, &unanswered, force);
                }
            };
        }
        let Some(run) = shared.runs.by_jid_mut(&about) else { return };
        // A minion's time to answer starts only now, so that a slow master does not make it look dead.
        let second_rows: Vec<MinionId> = run.twins.iter().map(|minion| twins::second_row(minion)).collect();
        for minion in minions.iter().chain(&second_rows) {
            if let Some(slot) = run.slots.get_mut(minion)
                && let LivenessCheck::Asking { last } = slot.check
            {
                slot.check = LivenessCheck::Asked { at: shared.uplink.now, last };
            }
        }
        match sent {
            Sent::Refused(why) if kind == ControlKind::FindJob => run.note(RunNote::CannotAskMinions(why)),
            Sent::Accepted { jid: Some(given), .. } if shared.uplink.link != Link::Live => {
                shared.runs.own(&given, Owner::ControlJob);
                self.unheard.push((given, shared.now()));
            }
            _ => {}
        }
    }

    /// With no bus, the answers to a control job too must come from the job cache.
    pub fn poll(&mut self, shared: &mut SharedParts) {
        self.unheard.retain(|(_, sent)| elapsed(*sent, shared.now()) <= shared.settings.gather_timeout);
        for (jid, _) in &self.unheard {
            shared.uplink.read_job(jid);
        }
    }

    fn send(&mut self, shared: &mut SharedParts, job: ControlJob, call: ClearedCall) {
        let ControlJob { about, minions, kind } = job;
        let routes = &shared.fleet.routes;
        // Somebody else's job may be on a minion whose way we have never needed.
        let (known, others): (Vec<_>, Vec<_>) = minions.into_iter().partition(|minion| routes.is_known(minion));
        for (member, minions) in routes.once_each(known).into_iter().chain(routes.every_way(others)) {
            if minions.is_empty() {
                continue;
            }
            let jid = shared.uplink.publish(member, WireTarget::list(&minions), call.clone());
            shared.runs.own(&jid, Owner::ControlJob);
            self.unconfirmed.insert(jid, ControlJob { about: about.clone(), minions, kind });
        }
    }
}

/// Whoever asked, these minions' returns to `jid` may now be cut short.
pub(in crate::engine) fn mark_stopping(shared: &mut SharedParts, jid: &str, minions: &[MinionId], force: Force) {
    let Some(run) = shared.runs.by_jid_mut(jid) else { return };
    let mut marked = Vec::new();
    for minion in minions {
        if let Some(slot) = run.slots.get_mut(minion)
            && !slot.returned
            && slot.stopping.is_none_or(|earlier| earlier != force && earlier != Force::Gently)
            && slot.jid.as_deref() == Some(jid)
        {
            slot.stopping = Some(force);
            slot.signal_missed = false;
            marked.push(minion.clone());
        }
    }
    if !marked.is_empty() {
        run.revision += 1;
        shared.uplink.record(run.id, Entry::Stop { minions: marked, by_signal: force != Force::Gently });
    }
}

/// Takes a minion's answer to a signal for `jid`. It is empty where no process runs that job, as while the job waits in
/// the minion's queue. Such a job has not been stopped, and runs later.
pub(in crate::engine) fn signal_answered(shared: &mut SharedParts, jid: &str, minion: &str, answer: Value) {
    let Some(run) = shared.runs.by_jid_mut(jid) else { return };
    let Some(slot) = run.slots.get_mut(minion).filter(|slot| slot.jid.as_deref() == Some(jid)) else { return };
    if answer.text().starts_with("Signal") {
        slot.has_started = true;
    } else if !slot.has_started {
        slot.stopping.take_if(|force| *force != Force::Gently);
        slot.signal_missed = true;
        run.revision += 1;
    }
}
