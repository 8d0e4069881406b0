//! The real binary in a terminal, on the demo master and on files.

mod background;
mod guards;
pub mod harness;
mod large;
mod leaving;
mod long_names;
mod looks;
mod pages;
mod palette;
mod proposals;
mod screens;
mod update;
mod views;
mod work;

use saltdeck::demo::{Demo, Options};
use saltdeck::salt::MinionId;
use tempfile::TempDir;

use crate::support::{Operator, Terminal, wait_until};

const ENTER: &str = "\r";
const ESC: &str = "\x1b";

/// A demo master, and an operator on it.
struct Stage {
    demo: Demo,
    operator: Operator,
    _dir: TempDir,
}

impl Stage {
    fn new(options: Options) -> Self {
        let dir = TempDir::new().unwrap();
        let demo = Demo::start(&dir.path().join("master"), options).unwrap();
        Self { operator: Operator::on(demo.dir()), demo, _dir: dir }
    }

    fn quiet(minions: usize) -> Self {
        Self::new(Options { timeout: 30, ..Options::quiet(minions) })
    }

    /// After a highstate that failed for each of the planted causes.
    fn red(minions: usize) -> Self {
        let stage = Self::new(Options { failures: true, timeout: 30, ..Options::quiet(minions) });
        stage.operator.run(&["apply", "*", "--yes", "--json"]).exits(1);
        stage
    }

    fn console(&self, arguments: &[&str]) -> Terminal {
        let mut terminal = Terminal::start(&self.operator, arguments);
        terminal.sees("bus:live");
        terminal
    }

    fn command(&self, line: &str) -> String {
        self.demo.command(line).unwrap()
    }

    /// Whom each real `state.apply` went to.
    fn applies(&self) -> Vec<Vec<MinionId>> {
        let real = self.demo.publishes().into_iter().filter(|job| job.call.runs_states() && !job.call.is_preview());
        real.map(|job| job.minions).collect()
    }

    fn wait_for_no_connections(&self) {
        wait_until("the master has no connection of ours", || self.demo.connections() == 0);
    }
}

/// The rows of a screen without the frame at their two ends.
fn unframed(screen: &str) -> impl Iterator<Item = &str> {
    screen.lines().map(|row| row.trim_matches(['│', '┃', ' ']))
}

/// From Fleet, as far as the confirmation of applying `sls`.
fn ask_to_apply<'a>(terminal: &'a mut Terminal, sls: &str) -> &'a mut Terminal {
    terminal.press("a").sees("States").press(sls).press(ENTER).sees("tab options")
}
