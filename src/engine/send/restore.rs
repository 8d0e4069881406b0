//! Rebuilds a run from its rollout's journal.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::shared::SharedParts;
use crate::engine::force::Force;
use crate::engine::ids::RunId;
use crate::engine::phase::Phase;
use crate::engine::results::Status;
use crate::engine::rollout::health::Unhealthy;
use crate::engine::rollout::journal::{Account, Beginning};
use crate::engine::rollout::{Mandate, Rollout};
use crate::engine::runs::run::Run;
use crate::salt::{Call, Jid, Job};

/// Makes one run of all the rollout's jobs, with its returns from the job cache. It sends nothing.
pub(in crate::engine) fn restore(shared: &mut SharedParts, call: Call, account: &Account) -> RunId {
    let Beginning { time, user, target, target_type, sent, unsent, queue, .. } = account.beginning.clone();
    let mut run = Run::new(&Job { call: Some(call), target, target_type, user, ..Job::default() });
    (run.jids, run.is_whole) = (account.jids().cloned().collect(), true);
    run.started = run.jids.first().and_then(Jid::time).or(Some(time));
    for (minion, status) in queue.into_iter().map(|minion| (minion, Status::NotSent)).chain(unsent) {
        run.place(&minion, Phase::Done(status));
    }
    let sends = account.sends.iter().flat_map(|(jid, minions)| minions.iter().map(move |minion| (minion, jid)));
    for (minion, jid) in sent.iter().chain(sends).collect::<BTreeMap<_, _>>() {
        run.start(minion, jid, Timestamp::UNIX_EPOCH);
    }
    for (minions, force) in [(&account.signalled, Force::Terminate), (&account.stopped, Force::Gently)] {
        for minion in minions {
            run.slots.get_mut(minion).into_iter().for_each(|slot| slot.stopping = Some(force));
        }
    }
    run.unhealthy = account.unhealthy.iter().map(|minion| (minion.clone(), Unhealthy::Recorded)).collect();
    // A wave that we saw go by on the bus is part of this run, not one of its own.
    let parts: Vec<RunId> = run.jids.iter().filter_map(|jid| Some(shared.runs.by_jid(jid)?.id)).collect();
    parts.into_iter().for_each(|part| shared.runs.remove(part));
    let id = shared.runs.insert(run);
    shared.read_unreturned(id);
    id
}

/// Goes on with a rollout that was cut off. Only minions that it has no `Send` entry for are sent to, and those that
/// it has one for have their health checked again first.
///
/// The first job takes the id `withdrawn`. Should that publish only have been stuck in the master, a minion then gets
/// one id twice, and runs it once.
pub(in crate::engine) fn resume(
    shared: &mut SharedParts,
    mandate: Mandate,
    account: &Account,
    withdrawn: Option<Jid>,
) -> RunId {
    let id = restore(shared, Call::clone(&mandate.call), account);
    let mut rollout = Rollout::new(mandate, &account.beginning.queue, shared.fleet);
    rollout.reused_jid = withdrawn;
    rollout.skip_sent(&account.sent(), account.sends.len());
    if let Some(run) = shared.runs.wake(id) {
        for minion in account.never_sent() {
            run.place(&minion, Phase::Queued);
        }
        run.rollout = Some(rollout);
    }
    id
}
