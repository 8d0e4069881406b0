//! A demo master with nothing going on, and an operator who uses it.

use saltdeck::demo::{Demo, Options};
use tempfile::TempDir;

use crate::support::Operator;

pub fn demo(minions: usize) -> (Demo, Operator, TempDir) {
    let dir = TempDir::new().unwrap();
    let demo = Demo::start(dir.path(), Options::quiet(minions)).unwrap();
    let operator = Operator::on(demo.dir());
    (demo, operator, dir)
}
