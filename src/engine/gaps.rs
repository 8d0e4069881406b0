//! Keeps what we show true while the bus is away. The bus has no replay, so the job cache must fill each gap.

use std::time::Duration;

use jiff::Timestamp;

use super::event_log::EventLog;
use super::ids::RunId;
use super::link::Link;
use super::rollout::reasons::Hold;
use super::runs::listing::JobListing;
use super::runs::notes::RunNote;
use super::runs::run::{LivenessCheck, Run};
use super::send::control_jobs::ControlJobs;
use super::send::queries::Queries;
use super::send::shared::SharedParts;
use super::time::elapsed;
use super::uplink::{Effect, Uplink};

const POLL_EVERY: Duration = Duration::from_secs(2);
const LIST_EVERY_POLLS: i64 = 5;
const LONGEST_UNATTENDED_GAP: Duration = Duration::from_secs(300);
/// A run that ended this shortly before a gap may have had a late return during it.
const RECENTLY: Duration = Duration::from_secs(600);

pub(super) struct Gaps {
    last_poll: Timestamp,
}

impl Gaps {
    pub fn new(now: Timestamp) -> Self {
        Self { last_poll: now }
    }

    /// Changes the link. If that ends a gap, it gives the time at which the gap began.
    pub fn set_link(&self, uplink: &mut Uplink, link: Link) -> Option<Timestamp> {
        match (std::mem::replace(&mut uplink.link, link), &mut uplink.link) {
            (Link::Lost { since: first, .. }, Link::Lost { since, .. }) => *since = first,
            (Link::Lost { since, .. }, _) => return Some(since),
            (Link::Polling(_), Link::Live) => return Some(self.last_poll),
            _ => {}
        }
        None
    }

    /// While the bus is away, returns come from the job cache.
    pub fn poll(
        &mut self,
        shared: &mut SharedParts,
        queries: &Queries,
        control_jobs: &mut ControlJobs,
        listed: &mut JobListing,
    ) {
        let now = shared.now();
        if matches!(shared.uplink.link, Link::Live | Link::Offline) || elapsed(self.last_poll, now) < POLL_EVERY {
            return;
        }
        let before = std::mem::replace(&mut self.last_poll, now);
        for id in shared.runs.active_ids() {
            shared.read_unreturned(id);
        }
        control_jobs.poll(shared);
        for jid in queries.open_jids() {
            shared.uplink.read_job(jid);
        }
        let period = |time: Timestamp| time.as_second() / (LIST_EVERY_POLLS * POLL_EVERY.as_secs() as i64);
        if shared.settings.follow_all && shared.uplink.can_send() {
            listed.missed_jobs_since(before);
            if period(before) != period(now) {
                shared.uplink.effects.push(Effect::ListJobs);
            }
        }
    }

    /// Reads what passed since `since` from the job cache.
    pub fn close(shared: &mut SharedParts, events: &mut EventLog, listed: &mut JobListing, since: Timestamp) {
        let gap = elapsed(since, shared.now());
        tracing::info!(seconds = gap.as_secs(), "closing a gap in the events");
        events
            .mark(shared.now(), format!("bus lost for {}s; returns re-read from the job cache", gap.as_secs().max(1)));
        let may_have_news = |run: &&Run| {
            let is_recent = run.ended.is_some_and(|at| elapsed(at, since) < RECENTLY);
            run.is_active() || is_recent && run.slots.values().any(|slot| !slot.returned && slot.jid.is_some())
        };
        for id in shared.runs.iter().filter(may_have_news).map(|run| run.id).collect::<Vec<RunId>>() {
            if let Some(run) = shared.runs.get_mut(id).filter(|run| run.is_active()) {
                note_gap(run, gap);
            }
            shared.read_unreturned(id);
        }
        if shared.settings.follow_all {
            listed.missed_jobs_since(since);
            shared.uplink.effects.extend([Effect::ListJobs, Effect::ReadKeys]);
        }
    }
}

fn note_gap(run: &mut Run, gap: Duration) {
    run.note(RunNote::GapInEvents);
    if let Some(rollout) = run.rollout.as_mut().filter(|rollout| rollout.is_busy() && gap > LONGEST_UNATTENDED_GAP) {
        rollout.held.get_or_insert(Hold::LongGap { minutes: gap.as_secs() / 60 });
    }
    // The answers to these questions may have fallen into the gap.
    for slot in run.slots.values_mut() {
        if matches!(slot.check, LivenessCheck::Asking { .. } | LivenessCheck::Asked { .. } | LivenessCheck::Denied(_)) {
            slot.check = LivenessCheck::NotDue;
        }
    }
}
