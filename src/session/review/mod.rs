//! The work behind a review that takes several jobs or the master's files: saved plans, and the impact of a branch.

mod branch;
mod branch_files;
mod old_plans;
mod plans;
mod previews;
mod sides;
mod tops;

pub(super) use branch::compare;
pub use plans::read_plan;
pub(super) use plans::{PlanMaker, plan_in};
pub(super) use previews::Preview;
