//! Reduces a run to its causes and plans.

mod by_state;
mod clues;
mod common;
mod faults;
mod groups;
mod normalize;
mod plans;
mod preview_drift;
mod wording;

pub use self::by_state::{StateSummary, by_state};
pub use self::clues::Clues;
pub use self::common::{Finding, file_server_suspect, in_common};
pub(super) use self::faults::{Fault, fault_of_value, faults_of_states, is_silence, orchestrated};
pub(super) use self::groups::Groups;
pub use self::groups::{Cause, Plan, Tally};
pub use self::normalize::without_id;
pub(super) use self::plans::plan_key;
pub use self::preview_drift::preview_drift;

/// A key that is the same in every run of one build.
fn fingerprint(value: impl std::hash::Hash) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}
