//! Why a piece of evidence, or a page's content, could not be gathered.

use crate::salt::MinionId;

pub type Gathered<T> = Result<T, Gap>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Gap {
    /// A request failed. This is the error of the master or of the connection to it.
    Request(String),
    Unanswered {
        minion: MinionId,
        function: String,
    },
    /// The answer was larger than the master's `max_event_size`.
    Trimmed {
        minion: MinionId,
        function: String,
    },
    Failed {
        minion: MinionId,
        function: String,
        said: String,
    },
    /// The minion's answer to `status.time` was no number.
    NoTime(MinionId),
    /// The minion's answer did not reach us over the bus, where a second answer would show.
    NotOnBus(MinionId),
    NoMasterVersion,
    /// The list of jobs was cut at this length before it reached back far enough.
    TooManyJobs(usize),
    /// More state runs mattered than the number that we read through salt-api.
    TooManyRunsForApi(usize),
    /// The reactor map is in this file, and we are not on the master.
    ReactorMapOnMaster(String),
    ReactorMapInvalid {
        path: String,
        error: String,
    },
    /// This reactor file is a path on the master, and we are not there.
    PathOnMaster(String),
    /// This reactor file's path is relative, or has a glob in a folder's name.
    PathUnsearchable(String),
    NotLookedFor,
    Unreadable {
        path: String,
        error: String,
    },
    /// A minion's `log_file` is this, which is not where Salt's logs usually are.
    NotASaltLog(String),
    NotText,
    /// The file is larger than the 1 MiB that we read.
    TooLarge,
    /// These paths lead out of the file server, or are no `salt://` URLs.
    NotAServedPath(Vec<String>),
    NotInEnvironment {
        paths: Vec<String>,
        saltenv: String,
    },
    /// A file has to be fetched through a minion, and none is up.
    NoMinionUp,
    /// An SLS does not render. These are Salt's errors.
    RenderFailed(Vec<String>),
    /// The session shows a saved file.
    NoMaster,
}

impl Gap {
    pub fn request(error: impl ToString) -> Self {
        Self::Request(error.to_string())
    }
}
