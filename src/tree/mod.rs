//! The state and pillar trees on the master: their files, what refers to what, and their commits.
//!
//! Everything here reads the disk and blocks. Nothing here writes, starts a process or runs a git hook.

mod changes;
mod declaration;
mod environments;
mod error;
mod files;
mod git;
mod jinja;
mod mention;
mod open_names;
mod paths;
mod reads;
mod roots;
mod structure;
mod text;
mod trees;
mod why;
mod written_pillar;

pub use changes::{
    ChangedKey, ChangedState, Clearance, Confidence, Culprit, Environments, FactChange, FactSuspect, FaultSite,
    FileDiff, Origin, OriginFinder, Past, RanState, Relative, Revision, RunSpan, Spread, Suspect, Symptom, Tie,
    TreeSuspect, TreeSuspects, Uncompared,
};
pub use error::TreeError;
pub use files::{TreeFile, TreeFiles};
pub use git::Timeline;
pub use jinja::MinionFacts;
pub use paths::{sls_name, sls_paths};
pub use reads::{Certainty, FactKind, Role};
pub use roots::{GitRemote, TreeKind, git_remotes, without_credentials};
pub use text::{masked_lines, shown_lines};
pub use trees::Trees;
pub use why::{
    Assignment, Doubt, Failure, FaultTrace, LoggedPillarError, PillarEffect, PillarExplanation, PillarSetting,
    PillarVerdict, Route, StateExplanation, StateLink, TopEntry, TreePlace, logged_pillar_error,
};
