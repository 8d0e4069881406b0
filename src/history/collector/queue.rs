//! Hands the bus's events to the collector, without ever holding up whoever reads the bus. It knows how far the
//! history has got.

use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::watch;

use crate::master::BusItem;
use crate::salt::{Data, Event, JobEvent};

/// Events beyond this are dropped, and their jobs are read from the job cache later.
const BACKLOG_BYTES: usize = 8 << 20;

#[derive(Debug, Default)]
pub(super) struct Backlog {
    pub events: Vec<Event>,
    bytes: usize,
    /// When the first of them came.
    since: Option<Timestamp>,
    /// Some event since the last look is missing.
    pub has_gap: bool,
}

#[derive(Debug, Default)]
struct QueueState {
    backlog: Backlog,
    is_open: bool,
    /// The history has every job, but for the events in the backlog and those that are being stored.
    is_in_step: bool,
    /// When the first of the events came that are being stored.
    storing_since: Option<Timestamp>,
}

impl QueueState {
    fn read_until(&self, now: Timestamp) -> Option<Timestamp> {
        let is_whole = self.is_in_step && self.is_open && !self.backlog.has_gap;
        is_whole.then(|| self.storing_since.or(self.backlog.since).unwrap_or(now))
    }
}

/// Cheap to clone.
#[derive(Debug, Clone, Default)]
pub struct EventQueue {
    state: Arc<watch::Sender<QueueState>>,
    /// Each member of a fleet has a queue of its own, and the fleet's only sums them up.
    members: Arc<[EventQueue]>,
}

fn matters(event: &Event) -> bool {
    match event.job_event() {
        Some(JobEvent::New { .. } | JobEvent::Return { .. } | JobEvent::RunnerReturn { .. }) => true,
        Some(JobEvent::Progress { .. } | JobEvent::RunnerNew { .. }) => false,
        None => matches!(
            event.tag().split('/').collect::<Vec<_>>()[..],
            ["salt", "wheel", _, "ret"] | ["salt", "minion", _, "start"] | ["minion", "refresh", _]
        ),
    }
}

impl EventQueue {
    pub(super) fn of_members(members: Arc<[Self]>) -> Self {
        Self { members, ..Self::default() }
    }

    /// A single master is the first member.
    pub fn of_member(&self, member: usize) -> &Self {
        self.members.get(member).unwrap_or(self)
    }

    /// Tells the size of the events that matter to the history, with those that it had no room for.
    pub fn offer<'a>(&self, items: impl IntoIterator<Item = &'a BusItem>, now: Timestamp) -> usize {
        let mut offered = 0;
        self.state.send_if_modified(|QueueState { backlog, .. }| {
            let before = (backlog.events.len(), backlog.has_gap);
            for item in items {
                match item {
                    BusItem::Event(event) if !matters(event) => {}
                    BusItem::Event(event) if backlog.bytes < BACKLOG_BYTES => {
                        offered += event.size();
                        backlog.bytes += event.size() + size_of::<Event>();
                        backlog.since.get_or_insert(now);
                        backlog.events.push(event.detached());
                    }
                    BusItem::Event(event) => {
                        offered += event.size();
                        backlog.has_gap = true;
                    }
                    BusItem::Dropped { tag, .. } => {
                        backlog.has_gap |= tag.clone().is_none_or(|tag| matters(&Event::new(tag, Data::default())));
                    }
                }
            }
            before != (backlog.events.len(), backlog.has_gap)
        });
        offered
    }

    /// Tells whether the bus is being read.
    pub fn set_open(&self, is_open: bool) {
        self.state.send_if_modified(|state| {
            let has_changed = std::mem::replace(&mut state.is_open, is_open) != is_open;
            state.backlog.has_gap |= has_changed;
            has_changed
        });
    }

    pub fn is_open(&self) -> bool {
        self.state.borrow().is_open || self.members.iter().any(Self::is_open)
    }

    /// The history has every job until then. None while it may lack some that we will not get from the bus.
    pub fn read_until(&self, now: Timestamp) -> Option<Timestamp> {
        self.state.borrow().read_until(now).or(self.members.iter().filter_map(|member| member.read_until(now)).min())
    }

    /// Everything that has arrived. It counts as not stored until [`EventQueue::finish`].
    pub(super) fn take(&self) -> Backlog {
        let mut taken = Backlog::default();
        self.state.send_modify(|state| {
            taken = std::mem::take(&mut state.backlog);
            state.storing_since = taken.since;
            state.is_in_step &= !taken.has_gap;
        });
        taken
    }

    pub(super) fn finish(&self, is_in_step: bool) {
        self.state.send_modify(|state| {
            state.storing_since = None;
            state.is_in_step = is_in_step;
        });
    }

    pub(super) async fn filled(&self) {
        self.until(|state| state.backlog.has_gap || !state.backlog.events.is_empty()).await;
    }

    /// For a reader that would rather let the master hold the events for a while than lose them.
    pub(super) async fn has_room(&self) {
        self.until(|state| state.backlog.bytes < BACKLOG_BYTES / 2).await;
    }

    pub(super) async fn stored_until(&self, time: Timestamp) {
        self.until(|state| state.read_until(time) >= Some(time)).await;
    }

    async fn until(&self, holds: impl FnMut(&QueueState) -> bool) {
        let _ = self.state.subscribe().wait_for(holds).await;
    }
}
