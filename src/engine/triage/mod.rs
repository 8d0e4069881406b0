//! Analyses that read a whole run: each state across the fleet, clues to a cause, and drift from a preview.

mod by_state;
mod clues;
mod common;
mod preview_drift;

pub use self::by_state::{StateSummary, by_state};
pub use self::clues::Clues;
pub use self::common::{MissedSource, SharedGrain, file_server_suspect, in_common};
pub use self::preview_drift::{Departure, PreviewDrift, preview_drift};
