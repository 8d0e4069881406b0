//! What we know and decide, with no I/O and no clock.

pub mod checks;
pub mod export;
pub mod history;
pub mod results;
pub mod triage;
