//! Reduces a run to its causes and plans.

mod by_state;
mod clues;
mod common;
mod departures;
mod faults;
mod general;
mod groups;
mod plans;
mod wording;

pub use self::by_state::{StateSummary, by_state};
pub use self::clues::Clues;
pub use self::common::{Finding, file_server_suspect, in_common};
pub use self::departures::departures;
pub(super) use self::faults::{Fault, fault_of_value, faults_of_states, is_silence, orchestrated};
pub use self::general::without_id;
pub(super) use self::groups::Groups;
pub use self::groups::{Cause, Plan, Tally};
pub(super) use self::plans::plan_key;

/// A key that is the same in every run of one build.
fn fingerprint(value: impl std::hash::Hash) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
