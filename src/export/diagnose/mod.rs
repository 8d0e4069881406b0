//! The words for why a minion is silent, what it is doing and what the logs say. Both front ends use them.

pub mod activity;
pub mod logs;
pub mod silence;
mod times;
