//! Why minions do or do not answer. The session gathers [`SilenceEvidence`], and [`explain`] judges it.

mod connections;
mod evidence;
mod groups;
mod verdict;

pub use connections::{ConnectionState, ConnectionTable};
pub use evidence::{
    Authentication, JobsAnswered, KeyState, MinionSigns, PingOutcome, RunningJob, SilenceEvidence, SilenceGaps,
};
pub use groups::{SharedTrait, SilenceGroup, SilenceReport, TraitHolders, explain};
pub use verdict::{JudgedMinion, SilenceReason, SilenceVerdict};
