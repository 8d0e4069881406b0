//! Runs the real binary as an operator would: as a command, or in a terminal.
#![allow(dead_code, unused_imports, reason = "each test binary uses its own part")]

mod collector;
mod git;
mod operator;
pub mod stories;
mod terminal;

use std::time::{Duration, Instant};

pub use collector::{Collector, Webhook, http_get};
pub use git::{git, git_at};
pub use operator::{Operator, Outcome};
pub use terminal::{Terminal, in_terminal};

/// Long, because it is reached only when a test is about to fail.
pub const PATIENCE: Duration = Duration::from_secs(90);

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
