//! What a front end hears from the session.

use std::path::PathBuf;

use super::command::{FileChange, SaveError, Ticket};
use super::gap::Gathered;
use super::pings::PingResult;
use super::resume::Unfinished;
use crate::engine::{Notice, RenderedSteps, RunId};
use crate::salt::{Data, Jid};
use crate::store::recall::Recall;

#[derive(Debug)]
pub enum News {
    Engine(Notice),
    /// Why a command could not be carried out.
    Failed(String),
    Pinged(Ticket, Gathered<PingResult>),
    StepsRendered(Ticket, RenderedSteps),
    /// This run was started, retried or resumed.
    Launched(RunId),
    RunnerStarted(Jid),
    WheelAnswered {
        function: String,
        answer: Data,
    },
    Unfinished(Box<Unfinished>),
    /// The task of a `Command::Ask` has ended.
    Answered,

    TypedLines(Recall),
    Saved(FileChange, Result<(), SaveError>),
    Recording(PathBuf),
}

impl News {
    pub(super) fn failed(why: impl ToString) -> Self {
        Self::Failed(why.to_string())
    }

    pub(super) fn problem(why: impl ToString) -> Self {
        Self::Engine(Notice::Problem(why.to_string()))
    }
}
