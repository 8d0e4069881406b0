//! Why a minion is silent, what it is doing, what the logs say, and the operator's own keys.

mod activity;
mod shortcuts;
mod silence;
mod upgrade;

use saltdeck::demo::{Demo, Options};
use tempfile::TempDir;

fn start(options: Options) -> (Demo, TempDir) {
    let dir = TempDir::new().unwrap();
    (Demo::start(&dir.path().join("master"), options).unwrap(), dir)
}
