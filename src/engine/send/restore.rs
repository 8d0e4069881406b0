//! Rebuilds a run from its rollout's journal.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::shared::SharedParts;
use crate::engine::force::Force;
use crate::engine::ids::RunId;
use crate::engine::phase::Phase;
use crate::engine::results::Status;
use crate::engine::rollout::journal::Account;
use crate::engine::rollout::reasons::StopReason;
use crate::engine::rollout::{Mandate, Rollout};
use crate::engine::runs::held::{Owner, Runs};
use crate::engine::runs::notes::RunNote;
use crate::engine::runs::run::Run;
use crate::salt::{Call, Jid, Job};

/// The runs in memory that hold any of the rollout's jobs. A wave that went by on the bus is one of its own at first.
pub(in crate::engine) fn parts(runs: &Runs, account: &Account) -> BTreeSet<RunId> {
    account.jids().filter_map(|jid| Some(runs.by_jid(jid)?.id)).collect()
}

/// Whether a run in memory knows better than this journal: we are sending it, sent that very rollout, or have read
/// of a later one.
pub(in crate::engine) fn is_outdated(runs: &Runs, account: &Account) -> bool {
    let began = Some(account.beginning.time);
    parts(runs, account).into_iter().filter_map(|id| runs.get(id)).any(|run| match &run.rollout {
        Some(ours) => ours.is_busy() || run.rollout_began >= began,
        None => run.rollout_began > began,
    })
}

/// Makes one run of all the rollout's jobs, with its returns from the job cache. It sends nothing. A run in memory is
/// brought up to date in place, so that it stays on screen.
pub(in crate::engine) fn restore(shared: &mut SharedParts, call: Call, is_masked: bool, account: &Account) -> RunId {
    let mut parts = parts(shared.runs, account);
    let kept = shared.runs.watched.and_then(|watched| parts.take(&watched)).or_else(|| parts.pop_first());
    for part in parts {
        shared.runs.remove(part);
    }
    let id = kept.unwrap_or_else(|| shared.runs.insert(Run::new(&Job { call: Some(call.clone()), ..Job::default() })));
    for jid in account.jids() {
        shared.runs.own(jid, Owner::Run(id));
    }
    let Some(run) = shared.runs.get_mut(id) else { return id };
    // A call from the bus or the job cache has the secrets that the journal's lacks, and the masker needs those.
    if !is_masked {
        run.call = Some(call);
        run.arguments_withheld = false;
    } else if kept.is_none() || run.call.is_none() {
        run.call = Some(call);
        run.arguments_withheld = true;
    }
    take_beginning(run, account);
    let has_new_jobs = take_jobs(run, account);
    take_checks(run, account);
    if has_new_jobs {
        shared.runs.wake(id);
        shared.read_unreturned(id);
    }
    id
}

fn take_beginning(run: &mut Run, account: &Account) {
    let beginning = &account.beginning;
    if !run.is_whole {
        run.target.clone_from(&beginning.target);
        run.target_type.clone_from(&beginning.target_type);
        run.user.clone_from(&beginning.user);
        run.started = account.jids().next().and_then(Jid::time).or(Some(beginning.time));
        run.is_whole = true;
    }
    run.jids = account.jids().cloned().collect();
    for (jid, name) in &account.members {
        if let Some(member) = run.membership.members().iter().position(|known| known == name) {
            run.sent_through.insert(jid.clone(), member);
        }
    }
    run.rollout = None;
    run.rollout_began = Some(beginning.time);
    run.pace = Some(account.kept_pace().clone());
    run.plan_guard.clone_from(&beginning.plan);
    run.needs_health_checks = beginning.pace.is_gated() && account.records_passes;
    run.is_unfinished_elsewhere = !account.ended && account.has_work_left();
}

/// Says whether any minion has a job that the run did not know of.
fn take_jobs(run: &mut Run, account: &Account) -> bool {
    let jobs = account.latest_jobs();
    let queued = account.beginning.queue.iter().map(|minion| (minion, &Status::NotSent));
    for (minion, status) in queued.chain(&account.beginning.unsent) {
        let has_withdrawn_job = run.slots.get(minion).is_some_and(|slot| slot.jid.is_some());
        if !jobs.contains_key(minion) && (run.phase(minion) != Some(Phase::Done(*status)) || has_withdrawn_job) {
            run.place(minion, Phase::Done(*status)).jid = None;
        }
    }
    let mut has_new_jobs = false;
    for (minion, jid) in jobs {
        if run.slots.get(minion).is_none_or(|slot| slot.jid.as_ref() != Some(jid)) {
            run.start(minion, jid, Timestamp::UNIX_EPOCH);
            has_new_jobs = true;
        }
    }
    for (minions, force) in [(&account.signalled, Force::Terminate), (&account.stopped, Force::Gently)] {
        for minion in minions {
            if let Some(slot) = run.slots.get_mut(minion) {
                slot.stopping = Some(force);
            }
        }
    }
    has_new_jobs
}

fn take_checks(run: &mut Run, account: &Account) {
    run.set_steps(account.steps.clone());
    for check in &account.checks {
        run.take_check(check);
    }
    run.notes.retain(|note| !matches!(note, RunNote::Stopped { .. }));
    let unsent = account.never_sent().len();
    let failed = run.unhealthy().first().and_then(|minion| Some(run.failed_check(minion)?.step));
    if account.ended
        && unsent > 0
        && account.beginning.pace.is_gated()
        && let Some(step) = failed
    {
        run.note(RunNote::Stopped { unsent, reason: StopReason::StepFailed(step) });
    }
}

/// Goes on with a rollout that was cut off. Only minions that it has no `Send` entry for are sent to, and those that
/// it has one for have their health checked again first, as have those of earlier attempts that never passed.
///
/// The first job takes the id `withdrawn`. Should that publish only have been stuck in the master, a minion then gets
/// one id twice, and runs it once.
pub(in crate::engine) fn resume(
    shared: &mut SharedParts,
    mandate: Mandate,
    account: &Account,
    withdrawn: Option<Jid>,
) -> RunId {
    // It is a new run to the console, which then turns to it.
    for part in parts(shared.runs, account) {
        shared.runs.remove(part);
    }
    let id = restore(shared, Call::clone(&mandate.call), false, account);
    let mut rollout = Rollout::new(mandate, &account.beginning.queue, shared.fleet);
    rollout.reused_jid = withdrawn;
    let mut done_with = account.sent();
    done_with.extend(account.steps.refusals().into_values().flatten());
    rollout.skip_sent(&done_with, account.waves());
    if let Some(run) = shared.runs.wake(id) {
        for minion in account.never_sent() {
            run.place(&minion, Phase::Queued);
        }
        if rollout.pace().is_gated() {
            let sent = account.sent();
            let mut earlier = run.not_passed();
            earlier.retain(|minion| !sent.contains(minion));
            rollout.check_first(earlier, true);
        }
        run.needs_health_checks = rollout.pace().is_gated();
        run.is_unfinished_elsewhere = false;
        run.rollout = Some(rollout);
    }
    id
}
