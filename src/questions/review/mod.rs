//! Saved plans, the impact of a branch, and undos.
//!
//! These send previews, so each takes a `Confirmed` proposal and is no `Question`. They are written against `Context` all
//! the same. What they find is a `Review` on the preview's run, which that run's report then tells.

mod branch;
mod branch_files;
mod error;
mod old_plans;
mod past_run;
mod plans;
mod previews;
mod sides;
mod tops;
mod undo;

pub use branch::compare;
pub use error::ReviewError;
pub use past_run::find_run;
pub use plans::{accept, check, load, preview, save};
pub use undo::preview_undo;
