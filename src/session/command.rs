//! Everything that the console can ask for. `Session::execute` carries it out, and any result comes back as news.

use std::path::PathBuf;

use futures_util::future::BoxFuture;
use jiff::SignedDuration;

use super::context::Context;
use super::interrupts::Interrupt;
use super::resume::Unfinished;
use crate::engine::{Aim, ClearedCall, Confirmed, RunId};
use crate::history::{EntryQuery, MuteChange};
use crate::salt::target::Target;
use crate::salt::{Jid, MinionId};
use crate::store::StoreError;
use crate::store::config::{ConfigError, SavedRun};

/// The console's number for a request, which the answer repeats.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(pub u64);

#[derive(Debug)]
pub enum Command {
    /// `News::Pinged` follows, unless the ping is cancelled first.
    Ping(Ticket, PingTarget),
    CancelPing(Ticket),
    /// `News::StepsRendered` follows, with the same ticket.
    RenderSteps(Ticket, ClearedCall),
    /// `News::Launched` follows if this starts or adds to a run, and `News::Failed` if it cannot be sent after all.
    Send(Confirmed),
    Resume {
        unfinished: Box<Unfinished>,
        confirmed: Confirmed,
    },
    Discard(Box<Unfinished>),
    Abort(RunId),
    Hold {
        run: RunId,
        held: bool,
    },

    /// Keeps this run in memory, as it is on screen.
    Watch(RunId),
    OpenJob(Jid),
    ListJobs,
    /// Reads the outcome of these cached jobs.
    Survey(Vec<Jid>),
    LoadHistory,
    RefreshStatus,
    /// The entries are kept up to date until the next such command.
    FindEntries(Option<EntryQuery>),
    LoadTypedLines,
    FindUnfinished,
    /// Runs a question. `News::Answered` follows, once the task has ended.
    Ask(Task),
    /// Matches the cached pillars against these targets, in place of those before.
    FollowPillarTargets(Vec<Target>),
    RefreshGrains(Vec<MinionId>),

    /// `News::Saved` follows.
    Save(FileChange),
    StartRecording(PathBuf),
    StopRecording,

    Seek(SignedDuration),
    SetPaused(bool),
    SetSpeed(f64),

    /// The session hands this back to the loop that owns the terminal.
    Terminal(TerminalRequest),
}

/// Work for the session to own and cancel. It hands its result to the console by itself.
pub struct Task {
    /// What it works out, for debugging.
    answer: &'static str,
    pub(super) start: Box<dyn FnOnce(Context) -> BoxFuture<'static, ()> + Send>,
}

impl Task {
    pub fn new<F: Future<Output = ()> + Send + 'static>(
        answer: &'static str,
        work: impl FnOnce(Context) -> F + Send + 'static,
    ) -> Self {
        Self { answer, start: Box::new(|context| Box::pin(work(context))) }
    }
}

impl std::fmt::Debug for Task {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(self.answer)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PingTarget {
    Aim(Aim),
    /// Before a stop. This asks whether a signal to the job would end the minion too.
    Stop(Vec<MinionId>),
    /// Before a retry. Minions that still run the job, or that have answered since, are left out.
    Retry {
        run: RunId,
        minions: Vec<MinionId>,
    },
}

/// A change to one of our own files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FileChange {
    Mutes(MuteChange),
    /// A line for the typed history of this kind.
    TypedLine {
        kind: &'static str,
        line: String,
    },
    Target {
        name: String,
        expression: String,
    },
    Run {
        name: String,
        run: Box<SavedRun>,
    },
    /// An existing file is never replaced.
    Report {
        path: PathBuf,
        bytes: Vec<u8>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TerminalRequest {
    Leave(Exit),
    Write(Vec<u8>),
    Mouse(bool),
    LoadTheme(String),
}

/// Why the console gives up the terminal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Exit {
    Quit,
    /// To the operator's editor, and back once that ends.
    Edit {
        path: PathBuf,
        line: usize,
    },
    /// To the command of one of the operator's own keys, and back once that ends.
    Command(LocalCommand),
    /// To the profile of this name.
    Switch(String),
    Interrupted(Interrupt),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LocalCommand {
    /// The program, then its arguments.
    pub words: Vec<String>,
    pub environment: Vec<(String, String)>,
    /// Whether its output stays on screen until Enter.
    pub waits: bool,
}

/// Why a [`FileChange`] was not saved.
#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    #[error("this is a saved file, with no fleet to mute")]
    NoFleet,
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Report(#[from] std::io::Error),
}
