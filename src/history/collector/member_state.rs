//! How far the collecting for one member of a fleet has got.

use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;

use super::queue::EventQueue;
use crate::history::Database;

#[derive(Default)]
pub struct MemberState {
    pub queue: EventQueue,
    reading: Mutex<MemberReading>,
    /// A connection for copying from, which never waits for the member's own collector.
    pub copied_from: Mutex<Option<(String, Database)>>,
}

#[derive(Clone, Default)]
pub struct MemberReading {
    /// As of the last pass over its job cache, where nobody follows its bus.
    pub read_until: Option<Timestamp>,
    pub is_followed: bool,
    pub problem: Option<String>,
    pub progress: (usize, usize),
}

impl MemberState {
    /// Only the last connection to close empties a database's log, which each command would otherwise read again.
    pub fn close(&self) {
        *self.copied_from.lock().unwrap_or_else(PoisonError::into_inner) = None;
    }

    pub fn reading(&self) -> MutexGuard<'_, MemberReading> {
        self.reading.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
