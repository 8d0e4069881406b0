//! `apply`, `run`, `plan` and `resume`: ping, show the proposal, take the answer and send.

mod confirming;
mod following;
mod narrowing;
mod plans;
mod resuming;
mod typed;
mod undoing;

pub use plans::{PlanRequest, plan};
pub use resuming::resume;
pub use typed::TypedRequest;
pub use undoing::undo;
