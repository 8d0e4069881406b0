//! The only record of past runs: a database for each master, and its queries.
//!
//! `collector` fills it and asks it on a thread of its own, and `feed` publishes the answers. Everything else blocks.
//!
//! `writer` turns returns into the rows of `schema.sql`, `order` places each run, and `latest` adds a minion's runs up.
//! `reading` knows which jobs are missing. `status`, `onset`, `comparison`, `recent` and `entries` answer from those.
//! `members` makes one history of those of several masters.

mod awaited;
mod checks;
pub mod collector;
mod comparison;
mod coverage;
mod database;
mod entries;
mod error;
mod facts;
pub mod feed;
mod filter;
mod forget;
mod habits;
mod identity;
mod import;
mod judge;
mod last_highstate;
mod latest;
mod machines;
mod members;
mod migration;
mod model;
mod mutes;
mod onset;
mod opened;
mod order;
mod pruning;
mod reading;
mod recent;
mod request;
mod returns;
mod runs;
mod scheduled;
mod schedules;
mod spans;
mod sql;
mod status;
mod tables;
mod timings;
mod trail;
mod verdict;
mod writer;

pub use self::comparison::Comparison;
pub use self::coverage::Coverage;
pub use self::database::{Database, FILE};
pub use self::entries::{EntryList, EntryQuery, HistoryEntry};
pub use self::error::HistoryError;
pub use self::facts::FactSheet;
pub use self::filter::{Fit, StatusWord};
pub use self::habits::{StateTrend, Trend};
pub use self::identity::{CauseFinder, CauseTrace, Fate, cause_id};
pub use self::judge::StatusQuery;
pub use self::last_highstate::LastHighstate;
pub use self::members::AbsentMember;
pub use self::model::{HEALTH_CHECK, OutcomeKind, RequestExtent, StateName, StoredOutcome, StoredRequest, WHOLE_RUN};
pub use self::mutes::{CAUSES_FILE, CauseMute, MuteChange, MutedCause, Mutes};
pub use self::onset::{CAUSES_WITH_SUSPECTS, Onset};
pub use self::order::Clocks;
pub use self::pruning::Retention;
pub use self::reading::{CachedJob, LastReading, ReadProgress, ReadingNotes, UnreadJob, UnreadReason};
pub use self::recent::RecentRun;
pub use self::request::{is_kept, runs_on_master, runs_states};
pub use self::status::FleetStatus;
pub use self::trail::Trail;
pub use self::verdict::{MinionCondition, MinionVerdict, Repair, Staleness};
pub use self::writer::{Intake, MASTER};
