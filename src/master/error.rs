//! What can go wrong with a request, and what that says about whether it was sent.

use crate::salt::text;

/// Each message names what failed, where, and the next step. A publish that fails with anything but `Unanswered`
/// certainly reached no minion.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// Nothing was sent, or the event stream ended.
    #[error("{0}")]
    Unreachable(String),
    /// The request may have arrived, and its answer did not. It must never be sent again.
    #[error("{0}")]
    Unanswered(String),
    /// The master answered no: authentication, permission, a disabled client.
    #[error("{0}")]
    Refused(String),
    /// There is no usable token and no login: the caller may prompt for one.
    #[error("{0}")]
    NeedsLogin(String),
    /// A config, key or cache that cannot be read, or a runner that failed.
    #[error("{0}")]
    Unavailable(String),
}

impl Error {
    /// For a step before the request proper, such as a login: whatever became of it, the request was not sent.
    pub(super) fn before_sending(self) -> Self {
        match self {
            Self::Unanswered(why) => Self::Unreachable(why),
            other => other,
        }
    }

    /// The log gets this word in place of the message, which can quote the arguments of a call.
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Unreachable(_) => "unreachable",
            Self::Unanswered(_) => "unanswered",
            Self::Refused(_) => "refused",
            Self::NeedsLogin(_) => "needs_login",
            Self::Unavailable(_) => "unavailable",
        }
    }
}

pub fn trimmed(what: &str) -> Error {
    Error::Unavailable(format!(
        "Salt trimmed {what}; raise max_event_size in the config of the master, and of the minions"
    ))
}

/// Whether Salt's error text says that the token is no good, as against a good token's user lacking a permission.
pub fn is_about_token(message: &str) -> bool {
    !message.contains("Authorization error") && !message.contains("occurred for user")
}

pub fn not_permitted(user: &str, function: &str) -> Error {
    Error::Refused(format!(
        "the master does not let {user} run {function} here; see external_auth and publisher_acl in its config"
    ))
}

/// The start of something that the other side said, fit for one line of a message.
pub fn excerpt(said: &str) -> String {
    text::clean_line(&said.trim().chars().take(200).collect::<String>()).into_owned()
}

pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    error.to_string()
}
