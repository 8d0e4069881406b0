//! What changed in the trees between two runs, and which of those changes broke or changed a state.
//!
//! `window` lists the changes and `past` gives the trees without and with each. `effect` compares what a state reads in
//! the two. `weighing` and `elsewhere` hold that against a failure, for `suspects` to rank, and `origin` against a change.

mod checkout;
mod diff;
mod edit;
mod effect;
mod elsewhere;
mod environments;
mod evidence;
mod inquiry;
mod origin;
mod past;
mod reported;
mod span;
mod suspects;
mod symptom;
mod weighing;
mod window;

pub use diff::{FileDiff, diff};
pub use edit::Revision;
pub use environments::Environments;
pub use evidence::{Clearance, Confidence, Culprit, FactSuspect, Relative, Spread, Suspect, Tie, TreeSuspect};
pub use origin::{Origin, OriginFinder, Uncompared};
pub use past::Past;
pub use span::{ChangedKey, ChangedState, FactChange, RanState, RunSpan};
pub use suspects::TreeSuspects;
pub use symptom::{FaultSite, Symptom};
