//! A master on this machine, reached as Salt's own commands reach it.

mod channel;
mod client;
mod config;
mod credentials;
mod files;

pub use client::Local;
pub use config::{expand_home, read_settings};
pub use credentials::account_name;
pub use files::Files;
