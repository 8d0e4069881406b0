//! What a subscription delivers.

use super::limits::{Limits, over_limit};
use crate::salt::Event;

#[derive(Debug, PartialEq)]
pub enum BusItem {
    Event(Event),
    /// A frame that was garbage or past a limit, with its tag if that was readable.
    Dropped {
        tag: Option<String>,
        why: String,
    },
}

impl BusItem {
    pub(super) fn oversized(tag: Option<String>, limits: Limits) -> Self {
        Self::Dropped { tag, why: over_limit(limits.event_bytes) }
    }
}
