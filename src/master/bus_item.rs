//! What a subscription delivers.

use std::borrow::Cow;

use super::limits::{Limits, over_limit};
use crate::salt::members::renamed;
use crate::salt::{Data, Event, MinionId};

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
    /// With each minion under the name that `rename` gives. None where that changes nothing.
    pub fn renamed(&self, rename: impl Fn(&str) -> MinionId) -> Option<Self> {
        match self {
            Self::Event(event) => match renamed(event, rename) {
                Cow::Owned(event) => Some(Self::Event(event)),
                Cow::Borrowed(_) => None,
            },
            Self::Dropped { tag, why } => {
                let bare = Event::new(tag.clone()?, Data::default());
                Some(Self::Dropped { tag: Some(renamed(&bare, rename).tag().into_owned()), why: why.clone() })
            }
        }
    }

    pub(super) fn oversized(tag: Option<String>, limits: Limits) -> Self {
        Self::Dropped { tag, why: over_limit(limits.event_bytes) }
    }
}
