//! Previews that somebody reviews: saved plans, whether one still holds, and what merging a branch would do.

mod effects;
mod impact;
mod noise;
mod sample;
mod saved;
mod staleness;

pub use effects::{StateEffect, has_unknown_contents};
pub use impact::{BranchImpact, BranchRemark, Impact, ImpactGroup, ImpactKind, StateImpact};
pub use sample::one_of_each_kind;
pub use saved::{PlanInputs, PlanOrigin, PlannedState, SavedPlan};
pub use staleness::{PlanCheck, PlanDifference, PlanDoubt};

/// What a preview was compared with, and how that came out.
#[derive(Debug, Clone)]
pub enum Review {
    Plan(PlanCheck),
    Branch(BranchImpact),
}

impl Review {
    pub fn has_passed(&self) -> bool {
        match self {
            Self::Plan(check) => !check.is_stale(),
            Self::Branch(branch) => branch.impact.uncompared.is_empty(),
        }
    }
}
