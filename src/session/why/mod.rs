//! Joins what the master knows of a minion to the trees, to say where a value, a state or a fault comes from.

pub(super) mod facts;
mod faults;
mod origins;

pub use faults::{trace, trace_causes};
pub use origins::{pillar, state};

pub use super::why_questions::{FaultQuestion, PillarQuestion, StateQuestion, TracedFault, location};
