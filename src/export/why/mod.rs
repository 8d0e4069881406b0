//! Words where a pillar value, a state or a fault comes from, for the commands and for the console's pages.

mod doubts;
mod fault;
mod pillar;
mod report;
mod state;

pub use fault::{logged_lines, quoted_lines};
pub use pillar::{ASKING_WARNING, pillar_report};
pub use report::{OriginLine, OriginReport, OriginRole};
pub use state::state_report;
