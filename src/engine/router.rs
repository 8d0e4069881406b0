//! The engine, which owns the parts and routes between them.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::cleared::ClearedCall;
use super::event_log::EventLog;
use super::fleet::Fleet;
use super::fleet::refresh::FleetRefresh;
use super::gaps::Gaps;
use super::ids::{QueryId, RunId};
use super::link::Link;
use super::pace::Pace;
use super::phase::Phase;
use super::results::Status;
use super::rollout::reasons::{GaveUp, StopReason};
use super::runs::held::{Owner, Runs};
use super::runs::listing::JobListing;
use super::runs::orchestration::{self, OrchestrationStep, StartingRunners};
use super::runs::run::Run;
use super::send::control_jobs::ControlJobs;
use super::send::finding::RouteFinders;
use super::send::gates::Gates;
use super::send::liveness::Liveness;
use super::send::plan_checks::PlanChecks;
use super::send::preparations::Preparations;
use super::send::proposal::{Confirmed, Proposal};
use super::send::queries::{Aim, Queries, Query};
use super::send::request::{Intent, Refusal, SendRequest, SendRules};
use super::send::shared::{self, SharedParts};
use super::send::warnings::SendWarning;
use super::send::{dispatch, follow_ups, keeping, restore};
use super::settings::Settings;
use super::uplink::{Effect, Notice, Sent, Uplink};
use crate::salt::inputs::Comparison;
use crate::salt::members::Membership;
use crate::salt::target::TargetError;
use crate::salt::{Jid, MinionId};

pub struct Engine {
    pub settings: Settings,
    pub fleet: Fleet,
    pub runs: Runs,
    pub events: EventLog,
    pub listed: JobListing,
    pub(super) uplink: Uplink,
    pub(super) refresh: FleetRefresh,
    pub(super) starting: StartingRunners,
    pub(super) senders: Senders,
    gaps: Gaps,
}

/// The parts that send jobs of their own.
#[derive(Default)]
pub(super) struct Senders {
    pub queries: Queries,
    pub control_jobs: ControlJobs,
    preparations: Preparations,
    gates: Gates,
    finders: RouteFinders,
    plans: PlanChecks,
    liveness: Liveness,
}

impl Engine {
    pub fn new(settings: Settings, link: Link, now: Timestamp) -> Self {
        Self {
            events: EventLog::new(if settings.follow_all { settings.event_log_bytes } else { 0 }),
            settings,
            fleet: Fleet::default(),
            runs: Runs::default(),
            listed: JobListing::default(),
            uplink: Uplink::new(link, now),
            refresh: FleetRefresh::default(),
            starting: StartingRunners::default(),
            senders: Senders::default(),
            gaps: Gaps::new(now),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.uplink.now
    }

    pub fn set_time(&mut self, now: Timestamp) {
        self.uplink.now = now;
    }

    pub fn link(&self) -> &Link {
        &self.uplink.link
    }

    pub fn set_link(&mut self, link: Link) {
        if let Some(since) = self.gaps.set_link(&mut self.uplink, link) {
            self.close_gap(since);
        }
    }

    /// A single master is the first and only member.
    pub fn set_link_of(&mut self, member: usize, link: Link) {
        if !self.fleet.routes.membership.has_members() {
            return self.set_link(link);
        }
        let was_lost = self.uplink.is_lost();
        let gap = self.fleet.routes.set_link(member, link, self.uplink.now);
        self.set_link(self.fleet.routes.link_of_all(self.uplink.now));
        if let Some(since) = gap
            && !was_lost
        {
            self.close_gap(since);
        }
    }

    pub fn set_membership(&mut self, membership: Arc<Membership>) {
        self.runs.membership = Arc::clone(&membership);
        self.fleet.routes.membership = membership;
    }

    fn close_gap(&mut self, since: Timestamp) {
        self.senders.queries.missed_events();
        let Self { settings, fleet, runs, uplink, events, listed, .. } = self;
        Gaps::close(&mut SharedParts { settings, fleet, runs, uplink }, events, listed, since);
    }

    /// Whether time alone can change anything. While it cannot, the session sets no timer.
    pub fn needs_ticks(&self) -> bool {
        self.has_work_open() || self.refresh.is_waiting() || matches!(self.link(), Link::Polling(_))
    }

    /// Whether we wait for any minion.
    pub fn has_work_open(&self) -> bool {
        self.runs.active().next().is_some() || self.senders.queries.any_open()
    }

    pub fn tick(&mut self) {
        let Self { settings, fleet, runs, uplink, senders, listed, gaps, refresh, .. } = self;
        let shared = &mut SharedParts { settings, fleet, runs, uplink };
        gaps.poll(shared, &senders.queries, &mut senders.control_jobs, listed);
        senders.liveness.tick(shared, &mut senders.control_jobs);
        let (keys, minions) = refresh.take_due(uplink.now);
        uplink.effects.extend(keys.then_some(Effect::ReadKeys));
        uplink.effects.extend((!minions.is_empty()).then_some(Effect::ReadMinions(minions)));
        self.settle();
    }

    /// Draws the consequences of what has arrived. Call it once after each batch of input.
    pub fn settle(&mut self) {
        self.fleet.sort();
        let (senders, shared) = &mut self.parts();
        senders.queries.settle(shared);
        senders.gates.settle(shared, &mut senders.queries);
        for id in shared.runs.active_ids() {
            if let Some(minions) = dispatch::advance(shared, id) {
                senders.gates.start(shared, &mut senders.queries, id, minions);
            }
            senders.finders.settle(shared, &mut senders.queries, id);
            senders.plans.settle(shared, &mut senders.queries, id);
            senders.preparations.settle(shared, &mut senders.queries, id);
            // A run has not ended while some of its cached returns have come and others are about to.
            let mut begun = shared.uplink.reads.iter().filter(|(_, read)| read.has_begun);
            let is_half_read = begun.any(|(jid, _)| shared.runs.owner(jid) == Some(Owner::Run(id)));
            if !is_half_read && shared.runs.close_if_ended(id, shared.uplink.now) {
                if let Some(run) = shared.runs.get_mut(id) {
                    run.conclude_undo();
                }
                shared.uplink.notices.push(Notice::RunEnded(id));
                shared.runs.evict(shared.settings.history_bytes);
            }
        }
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        let mut effects = std::mem::take(&mut self.uplink.effects);
        for effect in &mut effects {
            if let Effect::ReadJob { jid, except } = effect
                && let Some(run) = self.runs.by_jid(jid)
            {
                *except = run.minions_where(|slot| slot.returned && slot.jid.as_ref() == Some(jid));
            }
        }
        effects
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.uplink.notices)
    }

    pub fn notify(&mut self, notice: Notice) {
        self.uplink.notices.push(notice);
    }

    /// Decides about a request. It sends nothing.
    pub fn propose(&self, request: SendRequest, rules: &SendRules) -> Result<Proposal, Refusal> {
        if self.uplink.is_offline() {
            return Err(Refusal::NoMaster);
        }
        Proposal::new(request, rules, &self.settings, &self.fleet, &self.runs)
    }

    /// The waves and the gate that a request should start from: those of the run that it retries, of the stopped
    /// rollout that it goes on with, or of the preview that it applies.
    pub fn kept_pace(&self, intent: &Intent, minions: Option<&[MinionId]>) -> Option<Pace> {
        keeping::kept_by(intent, minions, &self.runs).map(|kept| kept.pace)
    }

    /// Carries out a confirmed proposal, and gives the run that it started or added to.
    pub fn send(&mut self, confirmed: &Confirmed) -> Result<Option<RunId>, Refusal> {
        let mandate = confirmed.mandate();
        let (senders, shared) = &mut self.parts();
        let notes = confirmed.proposal().warnings().iter().filter_map(SendWarning::as_note);
        match confirmed.proposal().intent() {
            Intent::Launch { target, preview, .. } => match confirmed.recipients() {
                Some(recipients) => {
                    let id = dispatch::launch(shared, mandate, target, recipients, *preview);
                    if let Some(run) = shared.runs.get_mut(id) {
                        run.notes.extend(notes.clone());
                    }
                    return Ok(Some(id));
                }
                None => return dispatch::launch_unpinged(shared, mandate, target).map(Some),
            },
            // The session sends its steps one by one.
            Intent::Compare { .. } => {}
            Intent::Retry(id) => {
                return dispatch::retry(shared, *id, mandate, confirmed.proposal().minions(), confirmed.attempt())
                    .map(|()| Some(*id));
            }
            Intent::Resume { account, withdrawn, .. } => {
                return Ok(Some(restore::resume(shared, mandate, account, withdrawn.clone())));
            }
            Intent::Stop { run, force } => {
                dispatch::set_held(shared, *run, true);
                senders.control_jobs.stop(shared, *run, *force, confirmed);
            }
            Intent::Runner { .. } => {
                self.starting.expect(&mandate.call, notes.collect());
                self.uplink.effects.push(Effect::StartRunner(mandate.call));
            }
            Intent::Wheel(_) => self.uplink.effects.push(Effect::CallWheel(mandate.call)),
        }
        Ok(None)
    }

    /// Sends the preview `id` again to `minions`, which refused it.
    pub fn preview_again(&mut self, id: RunId, minions: &[MinionId]) -> Result<RunId, Refusal> {
        follow_ups::preview_again(&mut self.shared(), id, minions)
    }

    /// Starts a run in which `minions` digest what went into their preview `id`.
    pub fn read_inputs(
        &mut self,
        id: RunId,
        minions: Vec<MinionId>,
        comparison: Comparison,
        at_once: usize,
    ) -> Result<RunId, Refusal> {
        follow_ups::read_inputs(&mut self.shared(), id, minions, comparison, at_once)
    }

    pub fn on_published(&mut self, jid: &Jid, sent: Sent) {
        let (senders, shared) = &mut self.parts();
        match shared.runs.owner(jid) {
            Some(Owner::Query(id)) => senders.queries.on_published(shared, id, jid, sent),
            Some(Owner::ControlJob) => senders.control_jobs.on_published(shared, jid, sent),
            Some(Owner::Run(id)) => dispatch::on_published(shared, id, jid, sent),
            None => {}
        }
    }

    /// Holds back the waves still to send, or lets them go.
    pub fn set_held(&mut self, id: RunId, held: bool) {
        dispatch::set_held(&mut self.shared(), id, held);
    }

    pub fn abort(&mut self, id: RunId, reason: StopReason) {
        dispatch::end_rollout(&mut self.shared(), id, Some(reason));
    }

    /// Stops waiting for every minion of a run that has not answered.
    pub fn give_up(&mut self, id: RunId, why: GaveUp) {
        dispatch::give_up(&mut self.shared(), id, why);
    }

    /// Pings to learn exactly who is meant and who of them is there.
    pub fn resolve(&mut self, aim: &Aim) -> Result<QueryId, TargetError> {
        let (senders, shared) = &mut self.parts();
        senders.queries.resolve(shared, aim)
    }

    /// Finds out which of `minions` can be retried.
    pub fn resolve_retry(&mut self, run: RunId, minions: &[MinionId]) -> QueryId {
        let (senders, shared) = &mut self.parts();
        senders.queries.resolve_retry(shared, run, minions)
    }

    /// Runs `call` on `minions`, and gives up on them once none has answered for `patience`.
    pub fn ask(&mut self, minions: &[MinionId], call: ClearedCall, patience: Duration) -> QueryId {
        let (senders, shared) = &mut self.parts();
        senders.queries.ask(shared, minions, call, patience)
    }

    pub fn query(&self, id: QueryId) -> Option<&Query> {
        self.senders.queries.get(id)
    }

    /// Ends a query, done or not.
    pub fn take_query(&mut self, id: QueryId) -> Option<Query> {
        self.senders.queries.take(id)
    }

    pub fn orchestration_steps(&self, run: RunId) -> Vec<OrchestrationStep> {
        orchestration::steps(&self.runs, run)
    }

    /// Whether we know that no minion of this master has that id.
    pub fn is_unknown_minion(&self, id: &str) -> bool {
        shared::is_unknown_minion(&self.settings, &self.fleet, id)
    }

    /// How many minions of `run` stand badly, leaving out the muted ones that were only silent. Those still count in a
    /// report and an exit code.
    pub fn alarms(&self, run: &Run) -> usize {
        let silent = |minion: &&MinionId| run.phase(minion) == Some(Phase::Done(Status::NoResponse));
        run.tally().bad() - self.fleet.muted(self.now()).filter(silent).count()
    }

    pub(super) fn shared(&mut self) -> SharedParts<'_> {
        self.parts().1
    }

    pub(super) fn parts(&mut self) -> (&mut Senders, SharedParts<'_>) {
        let Self { settings, fleet, runs, uplink, senders, .. } = self;
        (senders, SharedParts { settings, fleet, runs, uplink })
    }
}
