//! Tests that need no Salt: files, mocks and the demo master.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod api;
mod config;
mod console;
mod demo;
mod diagnose;
mod doctor;
mod faults;
mod headless;
mod history;
mod layers;
mod manual;
mod members;
mod on_call;
mod quiet_demo;
mod returns;
mod review;
mod rollouts;
mod stores;
#[path = "../support/mod.rs"]
mod support;
mod tree;
mod triage;
mod wire;
