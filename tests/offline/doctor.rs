//! Doctor's rules, and doctor and the on-call pages on the demo.

mod desk;
mod fleet;
mod keys;
mod rules;
