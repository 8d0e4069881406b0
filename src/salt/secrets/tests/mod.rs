//! The masker as a whole.

mod diffs;
mod left_alone;
mod values;
