//! The insides of the `saltdeck` binary, exposed only so that its tests and benchmarks can reach them.
//!
//! This is not a public API: anything here can change in any release.
#![cfg_attr(not(test), warn(unused_crate_dependencies))]

#[doc(hidden)]
pub mod alerts;
mod cache;
#[doc(hidden)]
pub mod cli;
#[doc(hidden)]
pub mod demo;
#[doc(hidden)]
pub mod document;
#[doc(hidden)]
pub mod engine;
#[doc(hidden)]
pub mod export;
#[doc(hidden)]
pub mod history;
#[doc(hidden)]
pub mod lookup;
#[doc(hidden)]
pub mod master;
#[doc(hidden)]
pub mod questions;
#[doc(hidden)]
pub mod salt;
#[doc(hidden)]
pub mod saved;
#[doc(hidden)]
pub mod session;
#[doc(hidden)]
pub mod store;
#[doc(hidden)]
pub mod tree;
#[doc(hidden)]
pub mod tui;
mod worker;

#[cfg(test)]
mod generators;
