//! What the session's tasks report to it.

use std::sync::{Arc, OnceLock};

use super::news::News;
use crate::engine::{Engine, RunId, Sent};
use crate::master::{BusItem, Error};
use crate::salt::{Jid, Job};
use crate::saved::{SavedEnd, SavedError, SavedItem};
use crate::store::journal::Contents;

pub enum Message {
    /// What a task has read, for the engine to take in. The other messages concern the session's own parts too.
    ToEngine(Box<dyn FnOnce(&mut Engine) + Send>),
    /// These three begin with the position of a member. A single master is the first.
    Bus(usize, Vec<BusItem>),
    Stream(usize, Stream),
    /// Why the master did not answer a probe, if it did not.
    Probed(usize, Option<String>),
    Published(Jid, Sent),
    Journal(Box<Contents>),
    Listing(Result<Vec<Job>, Error>),
    GrainsUnreadable(Error),
    /// From the thread that reads saved output, with the run that its returns go to once there is one.
    Printed(Arc<OnceLock<RunId>>, SavedItem),
    PrintedEnd(Arc<OnceLock<RunId>>, Result<SavedEnd, SavedError>),
    News(News),
}

impl Message {
    pub fn to_engine(work: impl FnOnce(&mut Engine) + Send + 'static) -> Self {
        Self::ToEngine(Box::new(work))
    }
}

/// The state of the event stream alone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stream {
    Open,
    /// Something between us and the master holds it back, while requests work.
    Blocked(String),
    Closed(String),
}
