//! The kinds of row that a run has.

use std::rc::Rc;

use crate::engine::results::Outcome;
use crate::engine::{Phase, RunId};
use crate::salt::MinionId;
use crate::tui::canvas::Line;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum RunRow {
    Minion(RunId, MinionId),
    /// A minion's states with one outcome.
    States(RunId, MinionId, Outcome),
    State(RunId, MinionId, usize),
    /// The minions in one phase.
    Phase(Phase),
    Group(u64),
    /// The minions of a group.
    Members(u64),
    /// One state across the fleet, by its place in `RunOutline::across`.
    Across(usize),
    /// That state on one minion.
    StateOn(MinionId, usize),
    /// A state in which the groups differ, by its key in the matrix.
    Difference(u64),
    MapRow(usize),
    Step(usize),
    Cause(u64),
    /// The minions of a cause.
    CauseMembers(u64),
    /// The likeliest suspect of a cause.
    Suspect(u64),
    /// The minions that did not change as they were previewed.
    PreviewDrift,
    /// What changed since earlier runs, and one finding of that.
    Since,
    Finding(usize),
    /// One row of running text, numbered within its parent.
    Text(usize, Rc<Line>),
}
