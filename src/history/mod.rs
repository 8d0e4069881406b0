//! The database of past runs, one for each master, and its queries. Everything here blocks.
//!
//! `writer` turns returns into the rows of `schema.sql`, and `standing` adds each minion's runs up. `status`, `onset`
//! and `entries` answer from those.

mod coverage;
mod database;
mod entries;
mod error;
mod facts;
mod import;
mod model;
mod onset;
mod pruning;
mod request;
mod runs;
mod sql;
mod standing;
mod status;
mod tables;
mod timings;
mod writer;

pub use self::coverage::Coverage;
pub use self::database::{Database, FILE};
pub use self::entries::{EntryList, EntryQuery, HistoryEntry};
pub use self::error::HistoryError;
pub use self::facts::{FactKind, FactSheet};
pub use self::model::{OutcomeKind, StateName, StoredOutcome, StoredRequest};
pub use self::onset::{CAUSES_WITH_SUSPECTS, FactChange, FactSuspect, Onset};
pub use self::pruning::Retention;
pub use self::request::is_kept;
pub use self::status::{FleetStatus, MinionCondition, MinionVerdict, Repair, Staleness, StatusQuery};
pub use self::writer::{Intake, MASTER};
