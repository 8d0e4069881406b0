//! Reduces a run to its causes and plans.
