//! Where a minion's pillar value or state comes from.

mod command;
mod origin;
mod past_states;
mod pillar;
mod pillar_report;
mod state;

pub use command::Why;
pub(super) use origin::{link_to, setting};
pub use pillar::{ASKING_WARNING, WhyPillar};
pub use state::WhyState;
