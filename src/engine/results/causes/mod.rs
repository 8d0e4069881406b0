//! Reduces the failures of a run to the things that need fixing.
//!
//! `faults` finds the states that broke first, and `diagnosis` says what went wrong in each, from the `scoring` of its
//! `lines`. `groups` gathers equal diagnoses, after `variation` has taken out what differs between minions by chance.
//! `linking` then joins the groups that have one fix, by the scores of their `pairs`.

mod absence;
mod cause;
mod circumstances;
mod diagnosis;
mod excerpts;
mod failed_check;
mod failure_text;
mod faults;
mod groups;
mod harmless;
mod line_mark;
mod lines;
mod linking;
mod order;
mod pairs;
mod reason;
mod remote;
mod salt_errors;
mod scoring;
mod stamp;
mod steps;
mod subjects;
mod template;
mod traceback;
mod troubles;
mod variation;
mod weights;
mod words;

pub use self::cause::{Cause, CountedSet, FaultScope, RelatedCause};
pub use self::failed_check::{FailedCheck, WaveStep};
pub use self::faults::FailedState;
pub(super) use self::faults::{Fault, FaultFinder};
pub(super) use self::groups::Causes;
pub(super) use self::harmless::passing_lines;
pub use self::salt_errors::BETWEEN_ERRORS;
pub(super) use self::steps::orchestrated;
pub use self::template::Location;
