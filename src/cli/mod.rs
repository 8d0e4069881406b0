//! The command line, and the headless commands.

mod args;
mod ask;
mod console;
mod demo_master;
mod dispatch;
mod events;
mod exit;
mod exit_summary;
mod forget;
mod generate;
mod minions;
mod output;
mod past;
mod progress;
mod report;
mod send;
mod source;
mod why;

pub use args::Cli;
pub use dispatch::main;
