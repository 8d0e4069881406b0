//! Joins what the master knows of a minion to the trees, to say where a value, a state or a fault comes from.

mod facts;
mod faults;
mod origins;

pub use faults::{FaultQuestion, TracedFault, trace, trace_causes};
pub use origins::{PillarQuestion, StateQuestion, pillar, state};
