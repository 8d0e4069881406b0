//! Gathers what the checks and the on-call pages need.

use super::{Handle, Session};
use crate::engine::checks::{Query, ReactorWatch};
use crate::engine::page::Page;

/// What the session already holds, copied for a task.
pub struct Known;

impl Known {
    pub fn of(_session: &Session) -> Self {
        Self
    }
}

pub async fn page(_handle: &Handle, _known: &Known, _query: Query) -> Result<Page, String> {
    todo!()
}

pub async fn reactor_watch(_handle: &Handle) -> ReactorWatch {
    ReactorWatch::default()
}
