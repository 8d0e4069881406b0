//! What takes a pass over every row of a run. For a large run, that happens on a snapshot and on another thread.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use crate::engine::results::{Outcome, Search};
use crate::engine::triage::{Clues, StateSummary};
use crate::salt::MinionId;
use crate::tui::background::{Analyst, Background};

/// A frame looks at up to twice the rows that a screen has.
const MOST_KEPT: usize = 256;

/// One state on one minion, with its position among that minion's states.
pub(super) type StateSighting = (Outcome, MinionId, usize);

#[derive(Default)]
pub(super) struct Analysis {
    pub analyst: Analyst,
    /// Grows with each new value.
    pub generation: Cell<u64>,
    pub states: RefCell<Background<Vec<StateSummary>>>,
    pub search: RefCell<Background<(Search, bool)>>,
    pub clues: RefCell<RecentValues<Clues>>,
    pub sightings: RefCell<RecentValues<Vec<StateSighting>>>,
}

impl Analysis {
    /// Only between frames: rows refer to these values by position, and an action is about the row that was drawn.
    pub fn take_finished(&mut self) {
        let any = self.states.get_mut().take_finished()
            | self.search.get_mut().take_finished()
            | self.clues.get_mut().take_finished()
            | self.sightings.get_mut().take_finished();
        *self.generation.get_mut() += u64::from(any);
    }
}

/// The values for the rows that were last looked at, latest first.
#[derive(Default)]
pub(super) struct RecentValues<T>(VecDeque<(u64, Background<T>)>);

impl<T: Send + 'static> RecentValues<T> {
    pub fn get(&mut self, key: u64) -> &mut Background<T> {
        let found = self.0.iter().position(|(held, _)| *held == key).and_then(|at| self.0.remove(at));
        self.0.truncate(MOST_KEPT - 1);
        self.0.push_front(found.unwrap_or((key, Background::default())));
        &mut self.0[0].1
    }

    fn take_finished(&mut self) -> bool {
        self.0.iter_mut().fold(false, |any, (_, later)| later.take_finished() | any)
    }
}
