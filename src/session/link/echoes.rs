//! A minion sends a scheduled run's return to each of its masters, and each gives it a job id of its own.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use indexmap::IndexMap;

use crate::salt::{Event, JobEvent, Starter, Value};

/// Enough for the whole of a large fleet to report at once.
const MOST_REMEMBERED: usize = 100_000;

/// The member that each of the latest scheduled returns first came through, by a hash of the return.
#[derive(Default)]
pub struct Echoes(IndexMap<u64, usize>);

impl Echoes {
    /// Whether this is a return that another member has given already.
    pub fn is_echo(&mut self, member: usize, event: &Event) -> bool {
        let Some(JobEvent::Return { minion, .. }) = event.job_event() else { return false };
        if Starter::of(event.data.value()) != Starter::Schedule {
            return false;
        }
        let run = event.data.value().pick(["schedule", "pid", "return"]).map(Value::bytes);
        if self.0.len() >= MOST_REMEMBERED {
            self.0.drain(..MOST_REMEMBERED / 2);
        }
        *self.0.entry(FixedState::default().hash_one((minion, run))).or_insert(member) != member
    }
}
