//! Reduces the failures of a run to the things that need fixing.

mod faults;
mod groups;
mod wording;

pub(super) use self::faults::{Fault, fault_of_value, faults_of_states, is_silence, orchestrated};
pub(super) use self::groups::Causes;
pub use self::groups::{Cause, CountedSet};
