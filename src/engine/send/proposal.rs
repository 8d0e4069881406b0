//! The one place that decides about a request: the call as it will go, its pace, and the confirmation that it needs.
//!
//! The front ends only show a proposal and answer it. Nothing that changes a minion or the master reaches the gate in
//! any other way than through [`Proposal::confirm`].

use std::sync::Arc;

use super::comparison::{self, ComparisonStep};
use super::dispatch::Attempt;
use super::keeping::{self, Kept, StepCalls};
use super::request::{Intent, Pacing, Recipients, Refusal, RenderedSteps, SendRequest, SendRules};
use super::warnings::{self, SendWarning};
use super::{addressing, planning};
use crate::engine::cleared::ClearedCall;
use crate::engine::fleet::Fleet;
use crate::engine::force::Force;
use crate::engine::pace::Pace;
use crate::engine::phase::Phase;
use crate::engine::results::{Status, WaveStep};
use crate::engine::rollout::queue::WaveQueue;
use crate::engine::rollout::{Mandate, SlsByMinion, health};
use crate::engine::runs::held::Runs;
use crate::engine::settings::Settings;
use crate::salt::functions::StateSource;
use crate::salt::members::Membership;
use crate::salt::restarts::Outage;
use crate::salt::secrets::Masker;
use crate::salt::{Call, Client, Jid, MinionId, created, orchestration};

/// From the least to the most that can be asked of the operator.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Confirmation {
    None,
    /// A preview that is large or has side effects. A script may send it without `--yes`.
    YesIfAttended,
    Yes,
    /// The operator types this number of minions.
    TypedCount(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Answer {
    /// Nobody was asked.
    Unasked,
    Yes,
    Count(usize),
    /// `--yes` stands for any answer.
    Waived,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum NotConfirmed {
    #[error("not confirmed; nothing was sent")]
    Unanswered,
    #[error("the target has not been pinged, so nothing was sent")]
    NotPinged,
    #[error("secrets are never written to disk; type the {} again, with its values", .0.name())]
    SecretsWithheld(WaveStep),
}

#[derive(Debug, Clone)]
pub struct Proposal {
    intent: Intent,
    client: Client,
    call: Call,
    masked: Call,
    step_calls: StepCalls,
    /// In the order of sending.
    recipients: Option<Recipients>,
    pace: Pace,
    progress: Option<bool>,
    waves: Vec<usize>,
    canaries: Vec<MinionId>,
    confirmation: Confirmation,
    warnings: Vec<SendWarning>,
    needs_ping: bool,
    /// For a step of a comparison, the SLS names that stand in for those of the call.
    own_states: Option<Arc<SlsByMinion>>,
    attempt: Attempt,
    /// These already have the change, and must pass the health check before anything is sent.
    checked_first: Vec<MinionId>,
    /// The call of this step is a journal's, and still has masks in place of its secrets.
    lacks_secrets: Option<WaveStep>,
    masker: Masker,
}

/// A proposal with the answer that it needed.
#[derive(Debug)]
pub struct Confirmed(Box<Proposal>);

impl Proposal {
    pub(in crate::engine) fn new(
        request: SendRequest,
        rules: &SendRules,
        settings: &Settings,
        fleet: &Fleet,
        runs: &Runs,
    ) -> Result<Self, Refusal> {
        let SendRequest { intent, mut recipients, mut pacing } = request;
        let (client, call) = call_of(&intent, runs)?;
        let kept = keeping::kept_by(&intent, recipients.as_ref().map(|recipients| &recipients.minions[..]), runs)
            .or_else(|| pacing.started_from.clone().map(Kept::of_pace));
        if let (Intent::Retry(_), Some(kept)) = (&intent, &kept)
            && pacing == Pacing::default()
        {
            pacing = Pacing::of(&kept.pace);
        }
        let checks_first = matches!(intent, Intent::Retry(_)) && pacing.is_gated() && !pacing.resends_to_unhealthy;
        let checked_first = match &intent {
            Intent::Retry(id) => {
                let run = runs.get(*id).ok_or(Refusal::RunGone)?;
                let due = if checks_first { run.due_for_check() } else { Vec::new() };
                if let Some(recipients) = &mut recipients {
                    keeping::narrow_retry(recipients, run, &due, pacing.resends_to_unhealthy);
                }
                due
            }
            Intent::Resume { account, .. } => account.not_passed(),
            _ => Vec::new(),
        };
        let count = recipients.as_ref().map_or(0, |recipients| recipients.minions.len());
        let (mut pace, mut step_calls) = pace_of(&intent, &call, &pacing, count, rules)?;
        pace.removals.extend(planning::removals(&intent, runs)?);
        if !pace.removals.is_empty() {
            step_calls.insert(WaveStep::Removal, created::removal(&pace.removals));
        }
        let lacks_secrets = kept.as_ref().and_then(|kept| kept.restore_secrets(&pacing, &mut pace, &mut step_calls));
        let mut calls = std::iter::once((client, &call)).chain(step_calls.values().map(|call| (Client::Minions, call)));
        if rules.read_only
            && let Some(refusal) = calls.find_map(|(client, call)| Refusal::in_read_only_mode(client, call))
        {
            return Err(refusal);
        }
        let mut proposal = Self {
            masked: rules.masker.call(&call),
            intent,
            client,
            call,
            step_calls,
            recipients,
            pace,
            progress: pacing.progress,
            waves: Vec::new(),
            canaries: Vec::new(),
            confirmation: Confirmation::None,
            warnings: Vec::new(),
            needs_ping: true,
            own_states: None,
            attempt: Attempt { checks_first, kept_pace: None },
            checked_first,
            lacks_secrets,
            masker: rules.masker.clone(),
        };
        proposal.plan_waves(pacing.canary.as_ref(), kept.as_ref(), fleet, runs)?;
        if let Some(resource) = addressing::unreachable_resource(proposal.minions(), &proposal.call, fleet) {
            return Err(Refusal::UnreachableResource(resource.clone()));
        }
        proposal.check_members(&fleet.routes.membership)?;
        proposal.confirmation = proposal.confirmation_needed(rules, fleet);
        proposal.warnings = proposal.gather_warnings(rules, fleet, runs);
        if let Some(kept) = kept {
            proposal.compare_with(kept);
        }
        proposal.needs_ping = !proposal.can_go_unpinged(settings, fleet);
        Ok(proposal)
    }

    pub fn confirm(self, answer: Answer) -> Result<Confirmed, NotConfirmed> {
        let is_enough = match (self.confirmation, answer) {
            (Confirmation::None | Confirmation::YesIfAttended, _) | (_, Answer::Waived) => true,
            (Confirmation::Yes, answer) => answer == Answer::Yes,
            (Confirmation::TypedCount(count), answer) => answer == Answer::Count(count),
        };
        if self.needs_ping && self.recipients.is_none() {
            return Err(NotConfirmed::NotPinged);
        }
        if let Some(step) = self.lacks_secrets {
            return Err(NotConfirmed::SecretsWithheld(step));
        }
        let function = &self.call.function;
        let minions = self.minions().len();
        tracing::info!(function, minions, needs = ?self.confirmation, ?answer, is_enough, waves = ?self.waves.len(), "proposal answered");
        if is_enough { Ok(Confirmed(Box::new(self))) } else { Err(NotConfirmed::Unanswered) }
    }

    pub fn intent(&self) -> &Intent {
        &self.intent
    }

    /// The normalised call with its secrets masked, which is the only form to show.
    pub fn masked_call(&self) -> &Call {
        &self.masked
    }

    /// Whether the call changes nothing by design. A health call that goes with it may still do so.
    pub fn is_preview(&self) -> bool {
        previews(&self.call.as_job_of(self.client), &self.steps())
    }

    pub fn is_inventory(&self) -> bool {
        self.client == Client::Minions && self.call.is_inventory()
    }

    /// In the order of sending.
    pub fn minions(&self) -> &[MinionId] {
        self.recipients.as_ref().map_or(&[], |recipients| &recipients.minions)
    }

    pub fn silent(&self) -> &[MinionId] {
        self.recipients.as_ref().map_or(&[], |recipients| &recipients.silent)
    }

    pub fn pace(&self) -> &Pace {
        &self.pace
    }

    /// The minions that already have the change, and must pass the health check before anything is sent.
    pub fn checked_first(&self) -> &[MinionId] {
        &self.checked_first
    }

    /// The number that the operator says yes to: the minions that get the job, or else those that are only checked.
    pub fn count(&self) -> usize {
        if self.minions().is_empty() { self.checked_first.len() } else { self.minions().len() }
    }

    /// Such a proposal can be shown, and never confirmed.
    pub fn lacks_secrets(&self) -> Option<WaveStep> {
        self.lacks_secrets
    }

    /// The size of each wave. A sliding window has none.
    pub fn waves(&self) -> &[usize] {
        &self.waves
    }

    /// The minions of the first wave, where that wave is a canary.
    pub fn canaries(&self) -> &[MinionId] {
        &self.canaries
    }

    pub fn confirmation(&self) -> Confirmation {
        self.confirmation
    }

    pub fn warnings(&self) -> &[SendWarning] {
        &self.warnings
    }

    /// Whether it can be confirmed only with its recipients.
    pub fn needs_ping(&self) -> bool {
        self.needs_ping
    }

    /// For a previewed orchestration, the runner call that shows its steps. It renders only what the preview itself
    /// would, and runs no step.
    pub fn render_call(&self) -> Option<ClearedCall> {
        let is_unchecked = self.client == Client::Runner && self.warnings.contains(&SendWarning::StepsUnknown);
        if is_unchecked { orchestration::render_call(&self.call).map(ClearedCall::of_proposal) } else { None }
    }

    /// Refuses what several masters cannot do, or a single one.
    fn check_members(&self, membership: &Membership) -> Result<(), Refusal> {
        if !membership.has_members() {
            return if self.pace.by_member { Err(Refusal::NoMembers) } else { Ok(()) };
        }
        // Each master has its own keys, and its own copy of a branch.
        let is_one_masters = self.client != Client::Minions || matches!(self.intent, Intent::Compare { .. });
        if is_one_masters && membership.chosen().len() > 1 {
            return Err(Refusal::NeedsOneMember(membership.named(membership.chosen()).join(", ")));
        }
        let mut ids = foldhash::HashSet::default();
        for minion in self.minions().iter().filter(|minion| membership.is_uncompared(minion)) {
            let id = membership.salt_id(minion);
            if !ids.insert(id) && !self.call.only_reads(self.client) {
                return Err(Refusal::MayBeOneMachine(id.to_owned()));
            }
        }
        Ok(())
    }

    fn steps(&self) -> RenderedSteps {
        if let Intent::Runner { steps, .. } = &self.intent { steps.clone() } else { RenderedSteps::Unknown }
    }

    /// Warns of what this pace gives up. A retry gives it up only for itself.
    fn compare_with(&mut self, kept: Kept) {
        let losses = kept.losses(&self.pace, self.minions().len());
        let is_replaced = |loss: &SendWarning| matches!(loss, SendWarning::DropsGate { is_replaced: true, .. });
        if !losses.iter().all(is_replaced) {
            self.attempt.kept_pace = Some(kept.pace);
        }
        // A single minion needs no waves, so only the loss of the gate is worth a warning there.
        let has_waves = self.minions().len() > 1;
        let mut warnings = losses;
        warnings.retain(|loss| has_waves || matches!(loss, SendWarning::DropsGate { .. } | SendWarning::DropsStep(_)));
        warnings.append(&mut self.warnings);
        self.warnings = warnings;
    }

    fn plan_waves(
        &mut self,
        canary: Option<&MinionId>,
        kept: Option<&Kept>,
        fleet: &Fleet,
        runs: &Runs,
    ) -> Result<(), Refusal> {
        let Some(recipients) = &mut self.recipients else { return Ok(()) };
        let (first_wave, total) = match &self.intent {
            Intent::Launch { .. } | Intent::Retry(_) => {
                let named = if let Intent::Launch { preview, .. } = self.intent { preview } else { None };
                let preview = planning::preview_of(&self.call, named, runs);
                let retried = if let Intent::Retry(id) = self.intent { runs.get(id) } else { None };
                let has_failed = |minion: &MinionId| {
                    retried.is_some_and(|run| run.phase(minion) == Some(Phase::Done(Status::Failed)))
                        || kept.is_some_and(|kept| kept.unhealthy.binary_search(minion).is_ok())
                };
                let minions = std::mem::take(&mut recipients.minions);
                recipients.minions = planning::order(minions, &self.pace, canary, preview, &fleet.routes, has_failed)?;
                (0, recipients.minions.len())
            }
            Intent::Resume { account, .. } => {
                recipients.minions = account.never_sent();
                (account.waves(), account.beginning.queue.len())
            }
            Intent::Compare { .. } | Intent::Stop { .. } | Intent::Runner { .. } | Intent::Wheel(_) => return Ok(()),
        };
        let mut queue = WaveQueue::new(&recipients.minions, &self.pace, fleet);
        self.waves = queue.clone().wave_sizes(&self.pace, first_wave, total);
        if first_wave == 0 && self.waves.len() > 1 && self.pace.has_canary() {
            self.canaries = queue.take(self.waves[0], &[]).into_iter().map(|entrant| entrant.minion).collect();
        }
        Ok(())
    }

    fn confirmation_needed(&self, rules: &SendRules, fleet: &Fleet) -> Confirmation {
        let count = match self.client {
            Client::Minions => self.count(),
            // A runner can reach every minion, and a key change is about one.
            Client::Runner => fleet.minions().len(),
            Client::Wheel => 1,
        };
        let for_change = if rules.production { Confirmation::TypedCount(count) } else { Confirmation::Yes };
        let needed_for = |client: Client, call: &Call, steps: &RenderedSteps| {
            let job = call.as_job_of(client);
            let is_large = job.is_preview() && count > rules.confirm_preview_above;
            if !call.only_reads(client) && !previews(&job, steps) {
                for_change
            } else if !call.only_reads(client) && !previews_the_state_tree(&job) {
                Confirmation::Yes
            } else if is_large || job.syncs_modules_of().is_some() {
                Confirmation::YesIfAttended
            } else {
                Confirmation::None
            }
        };
        let least = match self.intent {
            Intent::Compare { .. } if self.call.rewrites_cached_pillar() => Confirmation::YesIfAttended,
            Intent::Launch { .. } | Intent::Compare { .. } => Confirmation::None,
            _ => Confirmation::Yes,
        };
        let steps = self.step_calls.values().map(|call| needed_for(Client::Minions, call, &RenderedSteps::Unknown));
        steps.fold(needed_for(self.client, &self.call, &self.steps()).max(least), Ord::max)
    }

    fn gather_warnings(&self, rules: &SendRules, fleet: &Fleet, runs: &Runs) -> Vec<SendWarning> {
        if let Intent::Stop { run, force } = self.intent {
            return runs.get(run).map(|run| warnings::of_stop(run, force, self.minions(), fleet)).unwrap_or_default();
        }
        let mut warnings = warnings::of_call(&self.call.as_job_of(self.client), &self.steps());
        if let Some(outage) = Outage::of(&self.call)
            && self.pace.wait_for.is_nothing()
        {
            warnings.push(SendWarning::Unawaited(outage.kind));
        }
        if self.pace.is_all_at_once() && self.call.runs_states() && self.minions().len() > rules.waves_above {
            warnings.push(SendWarning::AllAtOnce);
        }
        if let Intent::Compare { sample, .. } = self.intent {
            let rewrites = warnings.iter_mut().find(|warning| **warning == SendWarning::RewritesPillarCache);
            if let Some(warning) = rewrites {
                *warning = SendWarning::BorrowsPillarCache;
            }
            warnings.extend(
                (!sample && self.minions().len() > rules.confirm_preview_above).then_some(SendWarning::Unsampled),
            );
        }
        if let Intent::Retry(id) = self.intent {
            warnings.extend(
                runs.get(id).and_then(|run| warnings::of_retry(run, self.minions().iter().chain(self.silent()))),
            );
        }
        warnings
    }

    /// With nothing to confirm and nothing to pace, a ping first would only double the wait. The master's word for who
    /// matches is enough where the target needs only ids.
    fn can_go_unpinged(&self, settings: &Settings, fleet: &Fleet) -> bool {
        match &self.intent {
            Intent::Launch { target, .. } => {
                self.confirmation == Confirmation::None
                    && self.pace == Pace::default()
                    && settings.syndic_wait.is_none()
                    && !fleet.routes.membership.has_members()
                    && target.compile(&settings.nodegroups).is_ok_and(|matcher| matcher.needs_only_ids())
            }
            Intent::Runner { .. } | Intent::Wheel(_) => true,
            Intent::Compare { .. } | Intent::Retry(_) | Intent::Resume { .. } | Intent::Stop { .. } => false,
        }
    }
}

impl Confirmed {
    pub fn proposal(&self) -> &Proposal {
        &self.0
    }

    pub(in crate::engine) fn recipients(&self) -> Option<&Recipients> {
        self.0.recipients.as_ref()
    }

    pub(in crate::engine) fn mandate(&self) -> Mandate {
        Mandate {
            call: ClearedCall::of_proposal(self.0.call.clone()),
            step_calls: self
                .0
                .step_calls
                .iter()
                .map(|(step, call)| (*step, ClearedCall::of_proposal(health::call_to_send(call))))
                .collect(),
            pace: self.0.pace.clone(),
            progress: self.0.progress,
            own_states: self.0.own_states.clone(),
            masker: self.0.masker.clone(),
        }
    }

    pub(in crate::engine) fn attempt(&self) -> Attempt {
        self.0.attempt.clone()
    }

    /// One step of a confirmed comparison, for those of `minions` that it was confirmed for. The `silent` ones are only
    /// reported.
    pub fn comparison_step(&self, step: ComparisonStep, minions: &[MinionId], silent: &[MinionId]) -> Option<Self> {
        let Intent::Compare { target, against, .. } = &self.0.intent else { return None };
        let call = step.call(&self.0.call, against);
        let own_states = if let ComparisonStep::Preview(_, states) = step { Some(Arc::new(states)) } else { None };
        let confirmed: foldhash::HashSet<&MinionId> = self.0.minions().iter().collect();
        // With no SLS name, `state.apply` would be the highstate.
        let has_work = |id| own_states.as_ref().is_none_or(|all| all.get(id).is_some_and(|names| !names.is_empty()));
        let minions = minions.iter().filter(|id| confirmed.contains(id) && has_work(*id)).cloned().collect();
        Some(Self(Box::new(Proposal {
            intent: Intent::Launch { call: call.clone(), target: target.clone(), preview: None },
            call,
            recipients: Some(Recipients { minions, silent: silent.to_vec() }),
            own_states,
            ..Proposal::clone(&self.0)
        })))
    }

    /// The call that stops the job `jid`. A run in waves has a job for each wave.
    pub(in crate::engine) fn stop_call(&self, jid: &Jid) -> ClearedCall {
        ClearedCall::of_proposal(self.0.call.clone().arg(jid))
    }
}

fn call_of(intent: &Intent, runs: &Runs) -> Result<(Client, Call), Refusal> {
    let (client, call) = match intent {
        Intent::Launch { call, .. } | Intent::Resume { call, .. } => (Client::Minions, call.clone()),
        Intent::Compare { call, against, .. } => (Client::Minions, comparison::branch_call(call, against)?),
        Intent::Retry(id) => {
            let run = runs.get(*id).ok_or(Refusal::RunGone)?;
            let call = run.repeatable_call()?;
            Refusal::check_is_over(run)?;
            (Client::Minions, call.clone())
        }
        Intent::Stop { run, force } => {
            let stopped = runs.get(*run).ok_or(Refusal::RunGone)?.call.clone().unwrap_or_default();
            if !Force::works_on(*force, &stopped) {
                return Err(Refusal::CannotStopGently(stopped.function));
            }
            (Client::Minions, Call::new(force.function()))
        }
        Intent::Runner { call, .. } => (Client::Runner, call.clone()),
        Intent::Wheel(call) => (Client::Wheel, call.clone()),
    };
    Ok((client, Call { function: call.function.clone(), ..call.as_job_of(client).normalised() }))
}

fn pace_of(
    intent: &Intent,
    call: &Call,
    pacing: &Pacing,
    count: usize,
    rules: &SendRules,
) -> Result<(Pace, StepCalls), Refusal> {
    let mut calls = StepCalls::new();
    let mut pace = match intent {
        Intent::Launch { .. } | Intent::Retry(_) => planning::pace(call, pacing, count, rules),
        Intent::Resume { account, .. } => account.beginning.pace.clone(),
        Intent::Compare { .. } => return Ok((Pace::capped(rules.at_once), calls)),
        Intent::Stop { .. } | Intent::Runner { .. } | Intent::Wheel(_) => return Ok((Pace::default(), calls)),
    };
    // A preview takes no minion down, and must take none out of service.
    let steps: &[WaveStep] = if call.is_preview() { &[WaveStep::Health] } else { &WaveStep::TYPED };
    if !call.is_preview() && !matches!(intent, Intent::Resume { .. }) {
        planning::add_restart(&mut pace, call, pacing);
    }
    for &step in steps {
        let typed = pacing.steps.of(step);
        let words = if typed.is_empty() { pace.steps.of(step).to_vec() } else { typed.to_vec() };
        if let Some(call) = planning::step_call(step, &words, &mut pace, rules.masker)? {
            calls.insert(step, call);
        }
    }
    Ok((pace, calls))
}

/// An orchestration is a preview only once rendering it has shown that no step overrides `test`.
fn previews(job: &Call, steps: &RenderedSteps) -> bool {
    job.is_preview() && (job.facts().states != Some(StateSource::Orchestration) || *steps == RenderedSteps::AllPreview)
}

/// Whether a preview runs only what is on the file server. `localconfig` and `cache_name` name files on the minion.
fn previews_the_state_tree(job: &Call) -> bool {
    job.takes_state_events() && ["localconfig", "cache_name"].iter().all(|key| job.get(key).is_none())
}
