//! Our own small files.

pub mod audit;
pub mod checkup;
pub mod config;
mod digest_key;
pub mod erasing;
mod error;
pub mod forgotten;
pub mod journal;
pub mod log;
pub mod mutes;
mod paths;
pub mod plans;
pub mod private;
pub mod recall;
pub mod recording;
mod setup;
pub mod summaries;
mod typed;
pub mod versioned;

pub use digest_key::DigestKey;
pub use error::{Result, StoreError};
pub use paths::Paths;
pub use setup::Setup;
pub use typed::{nearest, read_text};
