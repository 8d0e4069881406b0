//! Tests against a real master and minions. `SALTDECK_TEST_SALT` chooses the Salt version.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod arguments;
mod causes;
mod connection;
mod console;
mod counts;
mod diagnose;
mod doctor;
mod guards;
mod headless;
mod lab;
mod members;
mod orchestration;
mod review;
mod rollouts;
mod secrets;
mod setups;
mod stages;
mod states_repository;
mod status;
#[path = "../support/mod.rs"]
mod support;
mod suspects;
mod targets;
mod why;
