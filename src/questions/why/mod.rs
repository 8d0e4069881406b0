//! Where a minion's pillar value or state comes from.
//!
//! The master does not know a minion's `pillarenv` or `saltenv`. So each environment is tried, and the minion is
//! asked only where they give different answers.

mod command;
mod origin;
mod pillar;
mod state;

pub use command::Why;
pub(super) use origin::link_to;
pub use pillar::{ASKING_WARNING, WhyPillar};
pub use state::WhyState;
