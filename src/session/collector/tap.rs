//! Hands the bus's events to the collector, without ever holding up whoever reads the bus.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use tokio::sync::Notify;

use crate::master::BusItem;
use crate::salt::{Data, Event, JobEvent};

/// Events beyond this are dropped, and their jobs are read from the job cache later.
const BACKLOG_BYTES: usize = 8 << 20;

#[derive(Debug, Default)]
pub(super) struct Backlog {
    pub events: Vec<Event>,
    bytes: usize,
    pub is_open: bool,
    /// Some event since the last look is missing.
    pub has_gap: bool,
}

/// Cheap to clone.
#[derive(Debug, Clone, Default)]
pub struct Tap(Arc<TapParts>);

#[derive(Debug, Default)]
struct TapParts {
    backlog: Mutex<Backlog>,
    filled: Notify,
    emptied: Notify,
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

impl Tap {
    /// Tells the size of the events that matter to the history, with those that it had no room for.
    pub fn offer(&self, items: &[BusItem]) -> usize {
        let (mut backlog, mut offered) = (self.backlog(), 0);
        let before = (backlog.events.len(), backlog.has_gap);
        for item in items {
            match item {
                BusItem::Event(event) if !matters(event) => {}
                BusItem::Event(event) if backlog.bytes < BACKLOG_BYTES => {
                    offered += event.size();
                    backlog.bytes += event.size() + size_of::<Event>();
                    backlog.events.push(event.detached());
                }
                BusItem::Event(event) => (offered, backlog.has_gap) = (offered + event.size(), true),
                BusItem::Dropped { tag, .. } => {
                    backlog.has_gap |= tag.clone().is_none_or(|tag| matters(&Event::new(tag, Data::default())));
                }
            }
        }
        if before != (backlog.events.len(), backlog.has_gap) {
            self.0.filled.notify_one();
        }
        offered
    }

    /// Tells whether the bus is being read.
    pub fn set_open(&self, is_open: bool) {
        let mut backlog = self.backlog();
        if std::mem::replace(&mut backlog.is_open, is_open) != is_open {
            backlog.has_gap = true;
            self.0.filled.notify_one();
        }
    }

    /// Whether events were missed that the collector does not know of yet.
    pub fn has_gap(&self) -> bool {
        self.backlog().has_gap
    }

    /// Everything that has arrived until the time that it gives.
    pub(super) fn take(&self) -> (Backlog, Timestamp) {
        let mut backlog = self.backlog();
        let empty = Backlog { is_open: backlog.is_open, ..Backlog::default() };
        self.0.emptied.notify_one();
        (std::mem::replace(&mut backlog, empty), Timestamp::now())
    }

    pub(super) async fn filled(&self) {
        self.0.filled.notified().await;
    }

    /// For a reader that would rather let the master hold the events for a while than lose them.
    pub(super) async fn has_room(&self) {
        while self.backlog().bytes >= BACKLOG_BYTES / 2 {
            self.0.emptied.notified().await;
        }
    }

    fn backlog(&self) -> MutexGuard<'_, Backlog> {
        self.0.backlog.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
