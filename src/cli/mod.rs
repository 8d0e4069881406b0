//! The command line, and the headless commands.

mod args;
mod ask;
mod collect;
mod console;
mod demo_master;
mod dispatch;
mod events;
mod exit;
mod exit_summary;
mod forget;
mod generate;
mod mute;
mod output;
mod progress;
mod report;
mod send;
mod source;

pub use args::Cli;
pub use dispatch::main;
