//! What changed in the trees between two times, and which of those changes may have broken a state.

mod diff;
mod edit;
mod ranking;
mod suspects;
mod window;

pub use diff::{FileDiff, diff};
pub use edit::Revision;
pub use ranking::{Symptom, Tie};
pub use suspects::{TreeSuspect, TreeSuspects, suspects};
