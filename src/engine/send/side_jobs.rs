//! Sends the calls that go before and after a wave's job, and waits for them.
//!
//! They change things, so each is in the rollout's journal before it goes, and is never sent twice. Each is a run of its
//! own, so that a slow minion is told from a dead one.

use std::collections::BTreeMap;

use super::addressing::{self, Address};
use super::shared::SharedParts;
use crate::engine::cleared::ClearedCall;
use crate::engine::ids::RunId;
use crate::engine::phase::Phase;
use crate::engine::results::{FailedCheck, Status, WaveStep};
use crate::engine::rollout::Mandate;
use crate::engine::rollout::steps::{StepEntry, StepState};
use crate::engine::runs::run::Run;
use crate::engine::uplink::{Effect, Order};
use crate::salt::{Call, Jid, Job, MinionId};

/// Takes `step` as far as it can go on `minions`, and says whether it has passed or failed on them all.
pub(super) fn advance(shared: &mut SharedParts, id: RunId, step: WaveStep, minions: &[MinionId]) -> bool {
    let Some(run) = shared.runs.get(id) else { return true };
    let Some(mandate) = run.rollout.as_ref().map(|rollout| &rollout.mandate) else { return true };
    let mut unsent = Vec::new();
    let mut sent: BTreeMap<Jid, Vec<MinionId>> = BTreeMap::new();
    for minion in minions {
        match run.steps_done.state(minion, step) {
            None => unsent.push(minion.clone()),
            Some(StepState::Sent(jid)) => sent.entry(jid.clone()).or_default().push(minion.clone()),
            Some(StepState::Passed | StepState::Failed(_)) => {}
        }
    }
    let calls = mandate.calls_of(step, unsent);
    if calls.is_empty() && sent.is_empty() {
        return true;
    }
    if !shared.uplink.can_send() {
        return false;
    }
    let mut has_ended = calls.is_empty();
    for (call, minions) in calls {
        send(shared, id, step, &call, minions);
    }
    for (jid, minions) in sent {
        has_ended &= conclude(shared, id, step, &jid, &minions);
    }
    has_ended
}

fn send(shared: &mut SharedParts, id: RunId, step: WaveStep, call: &ClearedCall, minions: Vec<MinionId>) {
    for Address { member, target, minions } in addressing::jobs(minions, call, shared.fleet) {
        let jid = shared.uplink.new_jid();
        follow(shared, Some(call), &jid, &minions);
        shared.runs.unconfirmed.insert(jid.clone());
        shared.record_step(id, StepEntry::Sent { step, jid: jid.clone(), minions });
        shared.uplink.effects.push(Effect::Publish(Order {
            jid,
            member,
            target,
            call: call.clone(),
            journal: Some(id),
        }));
    }
}

/// Makes a run of the job, unless there is one, and has it wait for these minions.
fn follow(shared: &mut SharedParts, call: Option<&Call>, jid: &Jid, minions: &[MinionId]) {
    let job = Job {
        jid: Some(jid.clone()),
        call: call.cloned(),
        target: minions.join(","),
        target_type: "list".to_owned(),
        user: shared.settings.user.clone(),
        ..Job::default()
    };
    let known = shared.runs.by_jid(jid).map(|run| run.id);
    let id = known.unwrap_or_else(|| shared.runs.insert(Run::new(&job)));
    let Some(run) = shared.runs.wake(id) else { return };
    run.is_side_job = true;
    for minion in minions {
        if run.phase(minion).is_none() {
            run.start(minion, jid, shared.uplink.now);
        }
    }
}

/// Records how the job ended on each minion, once it has on all.
fn conclude(shared: &mut SharedParts, id: RunId, step: WaveStep, jid: &Jid, minions: &[MinionId]) -> bool {
    let Some(mandate) = shared.runs.get(id).and_then(|run| Some(&run.rollout.as_ref()?.mandate)) else { return true };
    let Some(job) = shared.runs.by_jid(jid).filter(|job| job.is_side_job) else {
        // After a resume, the job is only in the journal and in the job cache.
        let call = mandate.calls_of(step, minions.to_vec()).pop().map(|(call, _)| call);
        follow(shared, call.as_deref(), jid, minions);
        shared.uplink.read_job(jid);
        return false;
    };
    if job.tally().of(Phase::Running) > 0 || shared.uplink.is_reading(jid) {
        return false;
    }
    for (failure, minions) in outcomes(job, minions, step, mandate) {
        let entry = match failure {
            Some(failure) => StepEntry::Failed { failure, minions },
            None => StepEntry::Passed { step, minions },
        };
        shared.record_step(id, entry);
    }
    true
}

/// The minions by why they failed, if they did. A journal keeps the reasons, so they are masked.
fn outcomes(
    job: &Run,
    minions: &[MinionId],
    step: WaveStep,
    mandate: &Mandate,
) -> BTreeMap<Option<FailedCheck>, Vec<MinionId>> {
    let masker = job.masker(&mandate.masker.for_call(&mandate.call));
    let failure = |reason: &str, answer: &[String]| {
        let mut detail = vec![format!("{} {}", step.option(), mandate.pace.line(step)).trim_end().to_owned()];
        detail.extend(answer.iter().map(|line| masker.text(line).into_owned()));
        FailedCheck { step, reason: masker.text(reason).into_owned(), detail }
    };
    let mut causes = BTreeMap::new();
    for cause in job.results.causes() {
        for minion in &cause.minions {
            causes.entry(minion).or_insert(cause);
        }
    }
    let mut alike: BTreeMap<_, Vec<MinionId>> = BTreeMap::new();
    for minion in minions {
        let outcome = match (job.phase(minion).map_or(Status::NoResponse, Phase::status), causes.get(minion)) {
            (status, _) if status.is_good() => None,
            (_, Some(cause)) => Some(failure(&cause.summary, &cause.detail)),
            (Status::NotSent, _) => Some(failure(
                &format!("it could not be sent: {}", job.error.as_ref().map_or("", |why| why.text())),
                &[],
            )),
            (Status::NoResponse, _) => Some(failure("no answer, so it may or may not have run", &[])),
            _ => Some(failure("it did not run to its end", &[])),
        };
        alike.entry(outcome).or_default().push(minion.clone());
    }
    alike
}
