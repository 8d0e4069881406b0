//! The returns of one run: stored as compact rows, judged, and grouped into causes and groups as they arrive.

mod causes;
mod function;
mod groups;
mod normalize;
mod pool;
mod returns;
pub(super) mod rows;
mod search;
mod text;
mod verdict;

pub use self::causes::{
    BETWEEN_ERRORS, Cause, CountedSet, FailedCheck, FailedState, FaultScope, Location, RelatedCause, WaveStep,
};
pub use self::groups::{Group, effect_key};
pub use self::normalize::{ID_SCHEME, without_id, without_passing, without_temporary_names};
pub use self::returns::{Reply, Results, States};
pub use self::rows::{State, is_state_set};
pub use self::search::Search;
pub use self::text::Text;
pub use self::verdict::{Counts, Expect, Outcome, Status};
