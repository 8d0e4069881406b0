//! Overview: the fleet as it stands, from each minion's latest result for each state, whoever ran it.

mod pictures;
mod rows;

pub use self::rows::OverviewScreen;
