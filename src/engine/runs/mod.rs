//! Runs, and what other jobs and orchestrations tell about them.

pub mod activity;
pub(super) mod batches;
mod health;
pub(super) mod held;
pub(super) mod listing;
mod masking;
mod minions;
pub(super) mod notes;
pub(super) mod orchestration;
pub(super) mod run;
pub(super) mod snapshot;
pub(super) mod steps;
pub(super) mod stopped;
pub(super) mod survey;
