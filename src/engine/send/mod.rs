//! Everything that leads to a job: the proposal, the waves, and the small jobs that go with them.

mod addressing;
pub(super) mod comparison;
pub(super) mod control_jobs;
pub(super) mod dispatch;
pub(super) mod finding;
pub(super) mod follow_ups;
pub(super) mod gates;
mod health_checks;
pub(super) mod keeping;
pub(super) mod liveness;
mod member_questions;
pub(super) mod plan_checks;
mod planning;
pub(super) mod preparations;
pub(super) mod proposal;
pub(super) mod queries;
pub(super) mod request;
mod restart_waits;
pub(super) mod restore;
pub(super) mod shared;
mod side_jobs;
pub(super) mod warnings;
