//! Doctor's diagnosis in words, for the command and for the console.

mod findings;
mod gaps;
mod report;

pub use gaps::gap_text;
pub use report::{DoctorReport, WordedFinding, WordedGap};
