//! The summaries of past state runs, and how one run differs from those before.

mod compare;
mod set;
mod summary;

pub use self::compare::{Comparison, FailureAge, RUNS_FOLLOWED, StateTrend, Trend, compare};
pub use self::set::MinionSet;
pub use self::summary::{MinionSummary, StoredCause, StoredCauses, StoredState, Summary, WHOLE_RUN};
