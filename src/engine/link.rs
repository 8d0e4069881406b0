//! How well we hear a master.

use jiff::Timestamp;

/// Whether requests and the event stream work.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Link {
    Live,
    /// Requests work but the event stream does not, so returns come from the job cache.
    Polling(String),
    Lost {
        since: Timestamp,
        why: String,
    },
    /// A file or a recording, so there is nobody to ask.
    Offline,
}
