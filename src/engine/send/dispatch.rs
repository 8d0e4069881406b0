//! Starts runs, sends their waves, and takes the master's answer to each publish.

use jiff::Timestamp;

use super::addressing::{self, Address};
use super::request::{Recipients, Refusal};
use super::shared::{SharedParts, is_unknown_minion};
use crate::engine::ids::RunId;
use crate::engine::link::Link;
use crate::engine::pace::Pace;
use crate::engine::phase::Phase;
use crate::engine::results::Status;
use crate::engine::review::Review;
use crate::engine::rollout::journal::{Beginning, Entry};
use crate::engine::rollout::reasons::{GaveUp, Hold, StopReason};
use crate::engine::rollout::{Mandate, Rollout, RolloutStep, Stage};
use crate::engine::runs::held::Owner;
use crate::engine::runs::notes::{RunNote, SendFailure, SlotNote};
use crate::engine::runs::run::Run;
use crate::engine::runs::stopped::StoppedRollout;
use crate::engine::twins;
use crate::engine::uplink::{Effect, Order, Sent};
use crate::salt::target::{Target, TargetKind};
use crate::salt::{Call, Jid, Job, MinionId};

/// How a rollout stands to the earlier ones of its run.
#[derive(Debug, Clone, Default)]
pub(in crate::engine) struct Attempt {
    /// Nothing is sent until the minions that already have the change have passed the health check.
    pub checks_first: bool,
    /// The run's own pace, where this attempt loosens it. The next one starts from that again.
    pub kept_pace: Option<Pace>,
}

pub(in crate::engine) fn launch(
    shared: &mut SharedParts,
    mandate: Mandate,
    target: &Target,
    recipients: &Recipients,
    preview: Option<RunId>,
) -> RunId {
    let mut run = own_run(shared, &mandate.call, target);
    run.preview = preview;
    if let Some(Review::Plan(check)) = preview.and_then(|id| shared.runs.get(id)?.review.as_deref()) {
        run.plan_guard = Some(check.guard.clone());
    }
    if let Some(undo) = preview.and_then(|id| shared.runs.get(id)?.undo())
        && !mandate.call.is_preview()
    {
        run.review = Some(Box::new(Review::Undo(undo.applying())));
    }
    for minion in &recipients.silent {
        let note = match shared.fleet.mute(minion, shared.now()) {
            Some(_) => SlotNote::Muted,
            None if is_unknown_minion(shared.settings, shared.fleet, minion) => SlotNote::NoKey,
            None if shared.fleet.routes.is_cut_off(minion) => SlotNote::MemberAway,
            None => SlotNote::SilentAtPing,
        };
        run.place(minion, Phase::Done(Status::NoResponse)).note = Some(note);
    }
    let id = shared.runs.insert(run);
    enqueue(shared, id, mandate, &recipients.minions, Attempt::default());
    id
}

/// Sends a call that only reads straight to an expression, and takes the master's word for who matches.
pub(in crate::engine) fn launch_unpinged(
    shared: &mut SharedParts,
    mandate: Mandate,
    target: &Target,
) -> Result<RunId, Refusal> {
    let wire = target.to_wire(&shared.settings.nodegroups).map_err(|why| Refusal::BadTarget(why.to_string()))?;
    let mut run = own_run(shared, &mandate.call, target);
    let jid = shared.uplink.publish(None, wire, mandate.call.clone());
    let mut rollout = Rollout::new(mandate, &[], shared.fleet);
    rollout.stage = Stage::Sending(jid.clone());
    run.rollout = Some(rollout);
    run.jids = vec![jid.clone()];
    shared.runs.unconfirmed.insert(jid);
    Ok(shared.runs.insert(run))
}

/// Sends the run's own call again to those of `minions` that still stand badly. The run may have moved on since the
/// proposal was made.
pub(in crate::engine) fn retry(
    shared: &mut SharedParts,
    id: RunId,
    mandate: Mandate,
    minions: &[MinionId],
    attempt: Attempt,
) -> Result<(), Refusal> {
    let run = shared.runs.get(id).ok_or(Refusal::RunGone)?;
    Refusal::check_is_over(run)?;
    let minions: Vec<_> = minions.iter().filter(|id| run.phase(id).is_some_and(Phase::is_bad)).cloned().collect();
    let has_checks = attempt.checks_first && !run.due_for_check().is_empty();
    if minions.is_empty() && !has_checks {
        return Err(Refusal::NothingToRetry);
    }
    enqueue(shared, id, mandate, &minions, attempt);
    Ok(())
}

pub(in crate::engine) fn on_published(shared: &mut SharedParts, id: RunId, jid: &Jid, sent: Sent) {
    let seen_on_bus = !shared.runs.is_unconfirmed(jid);
    if let Some(rollout) = shared.runs.wake(id).and_then(|run| run.rollout.as_mut())
        && rollout.stage == Stage::Sending(jid.clone())
    {
        rollout.stage = Stage::Going;
    }
    match sent {
        Sent::Accepted { jid: Some(given), minions, missing } => {
            shared.runs.confirm(id, jid);
            adopt_jid(shared, id, jid, &given);
            shared.expect(id, &given, &minions);
            mark_missing(shared, id, &given, &missing);
        }
        Sent::Accepted { jid: None, .. } => {
            let by_expression = shared.runs.get(id).filter(|run| run.slots.is_empty());
            let failure = by_expression.map_or(SendFailure::NoKeys, |run| SendFailure::NoMatch(run.target.clone()));
            withdraw(shared, id, jid, failure);
        }
        _ if seen_on_bus => {}
        Sent::Refused(why) | Sent::Unreachable(why) => withdraw(shared, id, jid, SendFailure::Error(why)),
        Sent::Unknown(why) => mark_unknown(shared, id, jid, why),
    }
}

/// Takes the rollout's next step, and gives the minions that now go through its gate.
pub(in crate::engine) fn advance(shared: &mut SharedParts, id: RunId) -> Option<Vec<MinionId>> {
    if !shared.uplink.can_send() {
        return None;
    }
    let run = shared.runs.get_mut(id)?;
    // After a gap or a resume, the returns being read may hold the failure that must stop the next wave.
    if shared.uplink.link == Link::Live && run.jids.iter().any(|jid| shared.uplink.is_reading(jid)) {
        return None;
    }
    let mut step = next_step(run, shared.uplink.now)?;
    // A wave that is wholly out of reach is over at once, and no event would prompt the next.
    while let RolloutStep::Send(minions) = &step
        && minions.iter().all(|minion| shared.fleet.routes.is_cut_off(minion))
    {
        those_in_reach(shared, id, minions.clone());
        step = next_step(shared.runs.get_mut(id)?, shared.uplink.now)?;
    }
    let run = shared.runs.get_mut(id)?;
    match step {
        RolloutStep::Wait => {}
        RolloutStep::Send(minions) => match &mut run.rollout {
            Some(rollout) if !shared.fleet.routes.to_find(&minions).is_empty() => {
                rollout.stage = Stage::Finding(minions);
            }
            _ => check_or_send(shared, id, minions),
        },
        RolloutStep::Check(minions) => return Some(minions),
        RolloutStep::Stop(reason) => end_rollout(shared, id, Some(reason)),
        RolloutStep::Finish => end_rollout(shared, id, None),
    }
    None
}

fn next_step(run: &mut Run, now: Timestamp) -> Option<RolloutStep> {
    let mut rollout = run.rollout.take()?;
    note_idle_canary(run, &mut rollout);
    let step = rollout.step(|minion| twins::phase_of_both(run, minion), run.tally().of(Phase::Queued), now);
    run.rollout = Some(rollout);
    Some(step)
}

/// Holds back the waves still to send, or lets them go. Minions at work are not touched.
pub(in crate::engine) fn set_held(shared: &mut SharedParts, id: RunId, held: bool) {
    if let Some(run) = shared.runs.wake(id)
        && let Some(rollout) = run.rollout.as_mut().filter(|rollout| rollout.is_busy())
    {
        rollout.held = held.then_some(Hold::ByOperator);
        run.revision += 1;
    }
}

/// Sends nothing more. Minions that were queued for a retry keep the outcome that they had.
pub(in crate::engine) fn end_rollout(shared: &mut SharedParts, id: RunId, reason: Option<StopReason>) {
    let Some(run) = shared.runs.wake(id) else { return };
    let Some(rollout) = run.rollout.as_mut().filter(|rollout| rollout.is_busy()) else { return };
    rollout.stage = Stage::Over;
    rollout.held = None;
    let queued = run.minions_where(|slot| slot.phase == Phase::Queued);
    tracing::info!(?id, ?reason, unsent = queued.len(), "rollout ended");
    for minion in &queued {
        run.place(minion, Phase::Done(run.status_before_retry(minion)));
    }
    if !queued.is_empty()
        && let Some(reason) = reason
    {
        run.note(RunNote::Stopped { unsent: queued.len(), reason });
    }
    // The journal tells the same, but is read back only a moment later.
    if let Some(stopped) = StoppedRollout::of_run(run) {
        shared.runs.stopped.add(stopped);
    }
    shared.uplink.record(id, Entry::End);
}

/// Gives up on every minion of a run that has not answered, as when the master stays away or a file ends.
pub(in crate::engine) fn give_up(shared: &mut SharedParts, id: RunId, why: GaveUp) {
    end_rollout(shared, id, Some(StopReason::GaveUp(why)));
    let Some(run) = shared.runs.wake(id) else { return };
    for minion in run.minions_where(|slot| slot.phase == Phase::Running) {
        run.place(&minion, Phase::Done(Status::NoResponse)).note = Some(SlotNote::GaveUp(why));
    }
}

fn own_run(shared: &SharedParts, call: &Call, target: &Target) -> Run {
    let target_type = target.to_wire(&shared.settings.nodegroups).map_or("compound", |wire| wire.kind).to_owned();
    // A nodegroup goes out as a compound target, where its bare name would be an id.
    let prefix = if target.kind == TargetKind::Nodegroup { "N@" } else { "" };
    let target = format!("{prefix}{}", target.expression);
    let user = shared.settings.user.clone();
    let mut run = Run::new(&Job { call: Some(call.clone()), target, target_type, user, ..Job::default() });
    run.started = Some(shared.now());
    run.is_whole = true;
    run
}

fn enqueue(shared: &mut SharedParts, id: RunId, mandate: Mandate, minions: &[MinionId], attempt: Attempt) {
    let Some(run) = shared.runs.wake(id) else { return };
    for minion in minions {
        if run.twins.remove(minion) {
            run.displace(&twins::second_row(minion));
        }
        run.place(minion, Phase::Queued);
    }
    run.steps_done.begin_attempt(minions);
    let never_sent = run.slots.iter().filter(|(_, slot)| slot.jid.is_none() && slot.phase != Phase::Queued);
    let beginning = Beginning {
        time: shared.uplink.now,
        user: shared.settings.user.clone(),
        target: run.target.clone(),
        target_type: run.target_type.clone(),
        pace: mandate.pace.clone(),
        jids: run.jids.clone(),
        sent: run.slots.iter().filter_map(|(minion, slot)| Some((minion.clone(), slot.jid.clone()?))).collect(),
        unsent: never_sent.map(|(minion, slot)| (minion.clone(), slot.phase.status())).collect(),
        queue: minions.to_vec(),
        kept_pace: attempt.kept_pace.clone(),
        checks: run.checks(),
        steps: run.steps_done.clone(),
        plan: run.plan_guard.clone(),
    };
    run.pace = Some(attempt.kept_pace.unwrap_or_else(|| mandate.pace.clone()));
    run.needs_health_checks = mandate.pace.is_gated();
    run.rollout_began = Some(beginning.time);
    run.notes.retain(|note| !matches!(note, RunNote::Stopped { .. } | RunNote::LeftPlan { .. }));
    run.error = None;
    run.ended = None;
    let mut rollout = Rollout::new(mandate, minions, shared.fleet);
    if attempt.checks_first {
        let earlier = run.not_passed();
        let is_new = |minion: &MinionId| !run.has_been_checked(minion) && !run.phase(minion).is_some_and(Phase::is_bad);
        let after_wait = earlier.iter().any(is_new);
        rollout.check_first(earlier, after_wait);
    }
    run.rollout = Some(rollout);
    shared.uplink.record(id, Entry::Begin(Box::new(beginning)));
    // Only `Engine::settle` can start a health check.
    if !attempt.checks_first {
        advance(shared, id);
    }
}

pub(super) fn check_or_send(shared: &mut SharedParts, id: RunId, minions: Vec<MinionId>) {
    let minions = those_in_reach(shared, id, minions);
    if minions.is_empty() {
        return;
    }
    let Some(run) = shared.runs.wake(id) else { return };
    match (&run.plan_guard, &mut run.rollout) {
        (Some(guard), Some(rollout)) if guard.must_check(&minions, run.jids.is_empty(), shared.uplink.now) => {
            rollout.stage = Stage::CheckingPlan(minions);
        }
        _ => prepare_or_send(shared, id, minions),
    }
}

/// A minion that no member reaches now is sent nothing, and counts as a failure of its wave.
fn those_in_reach(shared: &mut SharedParts, id: RunId, mut minions: Vec<MinionId>) -> Vec<MinionId> {
    let Some(run) = shared.runs.wake(id) else { return minions };
    let routes = &shared.fleet.routes;
    for minion in minions.extract_if(.., |minion| !routes.is_known(minion)) {
        let status = Some(run.status_before_retry(&minion)).filter(|status| !status.is_good());
        let was_sought = routes.holders(&minion).without(routes.live()).is_empty();
        let note = if was_sought { SlotNote::SilentAtPing } else { SlotNote::MemberAway };
        run.place(&minion, Phase::Done(status.unwrap_or(Status::NotSent))).note = Some(note);
    }
    minions
}

pub(super) fn prepare_or_send(shared: &mut SharedParts, id: RunId, minions: Vec<MinionId>) {
    let Some(rollout) = shared.runs.wake(id).and_then(|run| run.rollout.as_mut()) else { return };
    let needs_preparing = !rollout.pace().wait_for.is_nothing() || !rollout.pace().steps.before.is_empty();
    if needs_preparing && !std::mem::take(&mut rollout.is_prepared) {
        rollout.stage = Stage::Preparing(minions);
    } else {
        send_wave(shared, id, minions);
    }
}

/// The call before the job can take minutes, so a saved plan is checked once more after it.
pub(super) fn send_prepared(shared: &mut SharedParts, id: RunId, mut minions: Vec<MinionId>) {
    let Some(run) = shared.runs.wake(id) else { return };
    // A late return can take a minion out of the queue of a retry.
    minions.retain(|minion| run.phase(minion) == Some(Phase::Queued));
    let Some(rollout) = run.rollout.as_mut() else { return };
    if run.plan_guard.is_some() && !rollout.pace().steps.before.is_empty() && !minions.is_empty() {
        rollout.is_prepared = true;
        rollout.stage = Stage::CheckingPlan(minions);
    } else {
        rollout.stage = Stage::Going;
        send_wave(shared, id, minions);
    }
}

fn send_wave(shared: &mut SharedParts, id: RunId, minions: Vec<MinionId>) {
    let minions = those_in_reach(shared, id, minions);
    let Some(run) = shared.runs.wake(id) else { return };
    let Some(rollout) = run.rollout.as_mut() else { return };
    // Each progress event is a round trip from the minion to the master, so a wide wave goes without.
    let progress = rollout.mandate.progress.unwrap_or(rollout.width() <= shared.settings.progress_minions);
    let call = if progress { rollout.mandate.call.with_progress_events() } else { rollout.mandate.call.clone() };
    let mut jobs = Vec::new();
    for (call, minions) in rollout.mandate.calls_for(call, minions) {
        for Address { member, target, minions } in addressing::jobs(minions, &call, shared.fleet) {
            let jid = rollout.reused_jid.take().unwrap_or_else(|| shared.uplink.new_jid());
            tracing::info!(?id, %jid, wave = rollout.wave, minions = minions.len(), "sending a wave");
            rollout.stage = Stage::Sending(jid.clone());
            jobs.push((Order { jid, member, target, call: call.clone(), journal: Some(id) }, minions));
        }
    }
    for (position, (order, minions)) in jobs.into_iter().enumerate() {
        let Some(run) = shared.runs.get_mut(id) else { return };
        run.jids.push(order.jid.clone());
        for minion in &minions {
            run.start(minion, &order.jid, shared.uplink.now);
        }
        let mut member = None;
        if let Some(through) = order.member {
            run.sent_through.insert(order.jid.clone(), through);
            member = run.membership.members().get(through).cloned();
        }
        shared.runs.own(&order.jid, Owner::Run(id));
        shared.runs.unconfirmed.insert(order.jid.clone());
        shared.uplink.record(id, Entry::Send { jid: order.jid.clone(), minions, member, same_wave: position > 0 });
        shared.uplink.effects.push(Effect::Publish(order));
    }
}

/// A canary that passes without a change has not tried what the later waves will do.
fn note_idle_canary(run: &mut Run, rollout: &mut Rollout) {
    if rollout.canaries.is_empty() || rollout.canaries.iter().any(|minion| run.phase(minion) == Some(Phase::Running)) {
        return;
    }
    let canaries = std::mem::take(&mut rollout.canaries);
    let changed_nothing = canaries.iter().all(|minion| run.phase(minion) == Some(Phase::Done(Status::Ok)));
    if changed_nothing && run.runs_states() && !run.is_preview() {
        run.note(RunNote::CanaryUnchanged(canaries));
    }
}

/// Follows a master that gave the job an id of its own.
fn adopt_jid(shared: &mut SharedParts, id: RunId, ours: &Jid, given: &Jid) {
    if ours == given {
        return;
    }
    if let Some(Owner::Run(twin)) = shared.runs.owner(given) {
        shared.runs.remove(twin);
    }
    shared.runs.own(given, Owner::Run(id));
    let Some(run) = shared.runs.wake(id) else { return };
    let minions = run.minions_where(|slot| slot.jid.as_ref() == Some(ours));
    let jids = run.jids.iter_mut().chain(run.slots.values_mut().filter_map(|slot| slot.jid.as_mut()));
    for jid in jids.filter(|jid| *jid == ours) {
        *jid = given.clone();
    }
    let mut member = None;
    if let Some(through) = run.sent_through.remove(ours) {
        run.sent_through.insert(given.clone(), through);
        member = run.membership.members().get(through).cloned();
    }
    shared.uplink.record(id, Entry::Send { jid: given.clone(), minions, member, same_wave: false });
    shared.uplink.record(id, Entry::Withdrawn { jid: ours.clone() });
    shared.read_unreturned(id);
}

fn mark_missing(shared: &mut SharedParts, id: RunId, jid: &Jid, missing: &[MinionId]) {
    // A master of masters has no key for the minions behind its syndics, and they answer all the same.
    if shared.settings.syndic_wait.is_some() {
        return shared.expect(id, jid, missing);
    }
    let Some(run) = shared.runs.wake(id) else { return };
    for minion in missing {
        if run.awaits(jid, minion) {
            run.place(minion, Phase::Done(Status::NoResponse)).note = Some(SlotNote::NoKey);
        }
    }
}

fn withdraw(shared: &mut SharedParts, id: RunId, jid: &Jid, failure: SendFailure) {
    shared.runs.unconfirmed.remove(jid);
    let Some(run) = shared.runs.wake(id) else { return };
    for minion in run.minions_where(|slot| slot.jid.as_ref() == Some(jid)) {
        run.place(&minion, Phase::Done(Status::NotSent)).jid = None;
    }
    run.jids.retain(|sent| sent != jid);
    run.error = Some(failure.clone());
    run.note(RunNote::NotSent(failure));
    shared.uplink.record(id, Entry::Withdrawn { jid: jid.clone() });
    end_rollout(shared, id, Some(StopReason::JobNotSent));
}

fn mark_unknown(shared: &mut SharedParts, id: RunId, jid: &Jid, why: String) {
    let Some(run) = shared.runs.wake(id) else { return };
    for slot in run.slots.values_mut().filter(|slot| slot.jid.as_ref() == Some(jid)) {
        slot.note = Some(SlotNote::PublishUnanswered);
    }
    if let Some(rollout) = &mut run.rollout {
        rollout.held = Some(Hold::PublishUnanswered);
    }
    run.error = Some(SendFailure::Error(why));
    run.note(RunNote::PublishUnanswered(jid.clone()));
    shared.uplink.read_job(jid);
}
