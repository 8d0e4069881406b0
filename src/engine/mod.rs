//! What we know and decide, with no I/O and no clock.

pub mod checks;
pub mod export;
mod fleet;
pub mod history;
pub mod pace;
pub mod results;
pub mod rollout;
mod run;
pub mod triage;

pub use fleet::{Fleet, Minion, Mute, PastRun, Presence};
pub use run::{Phase, Run, RunId, Slot, Tally};
