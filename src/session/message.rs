//! What the session's tasks report to it.

use std::sync::{Arc, OnceLock};

use super::disk::changes::Written;
use super::news::News;
use crate::engine::{RunId, Sent, Survey};
use crate::history::feed::HistoryAnswers;
use crate::master::{BusItem, CachedMinion, Keys};
use crate::salt::{Call, Jid, Job, JobRecord, MinionId, Return};
use crate::saved::{SavedEnd, SavedError, SavedItem};
use crate::store::journal::Contents;

pub enum Message {
    Bus(Vec<BusItem>),
    Stream(Stream),
    Probed(Result<(), String>),
    Published(Jid, Sent),
    Cached(Jid, Result<Option<JobRecord>, String>),
    CachedStart(Jid, JobRecord),
    CachedReturns(Jid, Vec<Return>),
    RunnerStarted(Call, Result<Jid, String>),
    WholeReturn(Jid, MinionId, Result<Return, String>),
    Journal(Box<Contents>),
    /// With the latest rollout that the job was a part of.
    OpenJob(Jid, Option<Box<Contents>>),
    Listing(Result<Vec<Job>, String>),
    Surveyed(Jid, Survey),
    History(HistoryAnswers),
    Written(Written),
    Keys(Keys),
    Nodegroups(crate::salt::target::Nodegroups),
    Minions(Result<Vec<CachedMinion>, String>),

    /// From the thread that reads saved output, with the run that its returns go to once there is one.
    Printed(Arc<OnceLock<RunId>>, SavedItem),
    PrintedEnd(Arc<OnceLock<RunId>>, Result<SavedEnd, SavedError>),
    News(News),
}

/// The state of the event stream alone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stream {
    Open,
    /// Something between us and the master holds it back, while requests work.
    Blocked(String),
    Closed(String),
}
