//! The progress bar of a headless command. It is drawn only where standard error is a terminal.

use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

use crate::engine::{Link, Phase, Query, Run};

const CELLS: usize = 20;
const REDRAW_EVERY: Duration = Duration::from_millis(100);
const ERASE_LINE: &str = "\r\x1b[K";

pub struct Bar {
    on_terminal: bool,
    drawn: Option<Instant>,
}

impl Bar {
    pub fn new() -> Self {
        Self { on_terminal: stderr().is_terminal(), drawn: None }
    }

    pub fn show_ping(&mut self, query: &Query) {
        self.show(query.answers.len(), query.expected.len(), || "answered the ping".to_owned());
    }

    pub fn show_reading(&mut self, done: usize, jobs: usize) {
        self.show(done, jobs, || "jobs read from the job cache".to_owned());
    }

    pub fn show_run(&mut self, run: &Run, link: &Link) {
        let tally = run.tally();
        self.show(tally.total() - tally.open(), tally.total(), || {
            let states: usize = run.results.minions().map(|minion| run.results.states(minion).len()).sum();
            let counts = [(tally.bad(), "bad"), (tally.of(Phase::Running), "running"), (states, "states")];
            let counts = counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}"));
            let lost = if matches!(link, Link::Lost { .. }) { ", master lost" } else { "" };
            format!("done{}{lost}", counts.collect::<String>())
        });
    }

    fn show(&mut self, done: usize, total: usize, words: impl FnOnce() -> String) {
        if !self.on_terminal || self.drawn.is_some_and(|at| at.elapsed() < REDRAW_EVERY) {
            return;
        }
        self.drawn = Some(Instant::now());
        let filled = (CELLS * done).checked_div(total).unwrap_or(0).min(CELLS);
        let mut line = format!("[{}{}] {done}/{total} {}", "#".repeat(filled), ".".repeat(CELLS - filled), words());
        let columns = crossterm::terminal::size().map_or(80, |(columns, _)| usize::from(columns));
        line.truncate(if columns == 0 { 79 } else { columns - 1 });
        let _ = write!(stderr(), "{ERASE_LINE}{line}");
    }
}

pub fn clear() {
    if stderr().is_terminal() {
        let _ = write!(stderr(), "{ERASE_LINE}");
    }
}
