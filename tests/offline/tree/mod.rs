//! The state and pillar trees, read from folders and repositories that the tests make.

mod commits;
mod demo;
mod intent;
mod masking;
mod origins;
mod site;
mod stories;
