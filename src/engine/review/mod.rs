//! Previews that somebody reviews: saved plans, whether one still holds, what merging a branch would do, and undos.

mod branch_inputs;
mod effects;
mod guard;
mod impact;
mod input_changes;
mod input_check;
mod inputs;
mod noise;
mod places;
mod sample;
mod saved;
mod staleness;
pub mod undo;

pub use effects::{StateEffect, has_unknown_contents};
pub use guard::PlanGuard;
pub use impact::{BranchImpact, BranchRemark, Impact, ImpactGroup, ImpactKind, PreviewedSide, StateImpact};
pub use input_changes::{Change, InputChange};
pub use input_check::{InputCheck, Unchecked};
pub use inputs::FleetInputs;
pub use places::Places;
pub use sample::one_of_each_kind;
pub use saved::{PlanOrigin, PlanParts, PlannedState, SavedPlan};
pub use staleness::{PlanCheck, PlanDifference, TreesNow};

/// What a preview was compared with, and how that came out.
#[derive(Debug, Clone)]
pub enum Review {
    Plan(PlanCheck),
    Branch(BranchImpact),
    /// The run that applies an undo has one too, which says what it has reversed.
    Undo(undo::Undo),
}

impl Review {
    /// The operator wants a plan applied although some of its inputs could not be compared.
    pub fn allow_unchecked(&mut self) {
        if let Self::Plan(check) = self {
            check.allows_unchecked = true;
        }
    }

    pub fn has_passed(&self) -> bool {
        match self {
            Self::Plan(check) => check.may_be_applied(),
            Self::Branch(branch) => branch.impact.has_compared_every_minion(),
            Self::Undo(undo) => undo.reverses_anything() && !undo.lacks_results(),
        }
    }
}
