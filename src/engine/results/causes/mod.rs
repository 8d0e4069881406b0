//! Reduces the failures of a run to the things that need fixing.
//!
//! `faults` finds the states that broke first, `diagnosis` says what went wrong in each, and `groups` gathers equal
//! diagnoses into causes, after `variation` has taken out what differs between minions by chance.

mod cause;
mod diagnosis;
mod failed_check;
mod faults;
mod groups;
mod kinds;
mod lines;
mod remote;
mod steps;
mod template;
mod traceback;
mod variation;

pub use self::cause::{Cause, CountedSet};
pub use self::failed_check::FailedCheck;
pub use self::faults::FailedState;
pub(super) use self::faults::{Fault, FaultFinder};
pub(super) use self::groups::Causes;
pub(super) use self::steps::orchestrated;
pub use self::template::Location;
