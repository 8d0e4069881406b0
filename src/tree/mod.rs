//! The state and pillar trees on the master: their files, what refers to what, and their commits.
//!
//! Everything here reads the disk and blocks. Nothing here writes, starts a process or runs a git hook.

mod changes;
mod error;
mod files;
mod git;
mod references;
mod roots;
mod text;
mod trees;

pub use changes::{FileDiff, Revision, Symptom, Tie, TreeSuspect, TreeSuspects};
pub use error::TreeError;
pub use files::{TreeFile, TreeFiles};
pub use git::Timeline;
pub use references::Relation;
pub use roots::TreeKind;
pub use trees::{Fingerprint, Trees};
