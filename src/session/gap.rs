//! Why a question, or a part of one, has no answer.

use crate::engine::OpenError;
use crate::history::collector::CollectError;
use crate::lookup::SelectError;
use crate::master;
use crate::salt::target::TargetError;
use crate::salt::text::excerpt;
use crate::salt::{MinionId, Return, Value};

pub type Gathered<T> = Result<T, Gap>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Gap {
    /// The error of the master, or of the connection to it.
    #[error("{0}")]
    Request(String),
    #[error("this is a saved file, with no master to ask")]
    NoMaster,
    #[error("on {member}: {why}")]
    OnMember { member: String, why: Box<Gap> },
    #[error("the session has closed")]
    Closed,
    #[error(transparent)]
    Target(#[from] TargetError),
    #[error(transparent)]
    Job(#[from] OpenError),
    /// The expression is masked.
    #[error("no minion matches '{0}'; `saltdeck minions` lists them")]
    NoMatch(String),
    #[error("no key of this master matches {0}; `saltdeck minions` lists the accepted ones")]
    NoMatchingKey(String),
    #[error("the master has no accepted key for {0}; `saltdeck minions` lists the ids")]
    NotAccepted(MinionId),
    #[error("the master has no accepted minion; `salt-key` lists the keys that wait")]
    NoneAccepted,
    #[error("cannot list the accepted minions: {0}")]
    KeysHidden(String),
    #[error("{0}; `saltdeck why` with only its id looks into that")]
    ActivityUnknown(Box<Gap>),
    #[error("no minion is chosen; mark or target some in Fleet first")]
    NoneChosen,
    #[error("cannot list or ping the minions: {0}")]
    NoMinionList(String),
    #[error("{minion} did not answer {function}")]
    Unanswered { minion: MinionId, function: String },
    #[error("Salt trimmed the answer of {minion} to {function}; raise max_event_size")]
    Trimmed { minion: MinionId, function: String },
    #[error("{function} failed on {minion}: {said}")]
    Failed { minion: MinionId, function: String, said: String },
    #[error("{0} did not give its time in seconds")]
    NoTime(MinionId),
    #[error("the answer of {0} did not come over the event bus, where a second one would show")]
    NotOnBus(MinionId),
    #[error("manage.versions did not name the master's version")]
    NoMasterVersion,
    #[error("salt-api is asked for only {0} state runs; `saltdeck collect` reads them all")]
    TooManyRunsForApi(usize),
    #[error("the reactor map is in {0}, which can only be read on the master")]
    ReactorMapOnMaster(String),
    #[error("the reactor map {path} is not valid YAML: {error}")]
    ReactorMapInvalid { path: String, error: String },
    #[error("{0} is a path, which can only be looked for on the master")]
    PathOnMaster(String),
    #[error("{0} is relative or has a glob in a folder's name; look for it by hand")]
    PathUnsearchable(String),
    #[error("not looked for")]
    NotLookedFor,
    #[error("cannot read {path}: {error}")]
    Unreadable { path: String, error: String },
    #[error("its log_file is {0}, and saltdeck reads only files in log/salt or called minion.log")]
    NotASaltLog(String),
    #[error("it is not text; look at it on the master")]
    NotText,
    #[error("it is over 1 MiB; look at it on the master")]
    TooLarge,
    #[error("{} is no path on the file server", .0.join(" or "))]
    NotAServedPath(Vec<String>),
    #[error("salt://{} is not in {saltenv}; :files lists what is", .paths.join(" or salt://"))]
    NotInEnvironment { paths: Vec<String>, saltenv: String },
    #[error("there is no minion to ask")]
    NoMinionUp,
    /// Salt's own errors for an SLS.
    #[error("{}", .0.join("\n"))]
    RenderFailed(Vec<String>),
}

impl Gap {
    pub fn request(error: impl ToString) -> Self {
        Self::Request(error.to_string())
    }

    pub fn on_member(member: &str, why: Self) -> Self {
        Self::OnMember { member: member.to_owned(), why: Box::new(why) }
    }

    /// For where the gap is all that there is to say.
    pub fn with_advice(&self) -> String {
        match self {
            Self::Unanswered { .. } => format!("{self}; check that salt-minion runs there"),
            _ => self.to_string(),
        }
    }
}

impl From<master::Error> for Gap {
    fn from(error: master::Error) -> Self {
        Self::request(error)
    }
}

impl From<CollectError> for Gap {
    fn from(error: CollectError) -> Self {
        Self::request(error)
    }
}

impl From<SelectError> for Gap {
    fn from(error: SelectError) -> Self {
        match error {
            SelectError::Target(error) => error.into(),
            SelectError::Master(error) => error.into(),
        }
    }
}

/// What `function` returned, unless that is an error or was trimmed on its way.
pub fn good_value<'a>(function: &str, answer: &'a Return) -> Gathered<Value<'a>> {
    let value = answer.value.value();
    let minion = &answer.minion;
    if answer.is_trimmed() {
        return Err(Gap::Trimmed { minion: minion.clone(), function: function.to_owned() });
    }
    // Salt also sets a code for any map with a false `result` or `success`, which here is only data.
    if answer.retcode.is_some_and(|code| code != 0) && !value.is_map() {
        let said = excerpt(&value.items().next().unwrap_or(value).text());
        return Err(Gap::Failed { minion: minion.clone(), function: function.to_owned(), said });
    }
    Ok(value)
}
