//! What the master's cache and trees say of its minions. Nothing here sends a job.

mod failures;
mod pillars;
mod secrets;
mod selection;

pub use failures::{MinionFailure, Traced, trace, trace_with};
pub use pillars::{JudgedPillars, PillarCache};
pub use secrets::{LARGE_JOB, PillarSecrets};
pub use selection::{Candidates, SelectError, Selection, nodegroups_for, select};
