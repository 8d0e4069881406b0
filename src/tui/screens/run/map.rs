//! The map: a block for each minion, in groups by a grain, with a cursor of its own.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;

use crate::engine::results::{Cause, Status};
use crate::engine::{Phase, Run};
use crate::salt::{MinionId, Value};
use crate::tui::canvas::{Line, columns, pad};
use crate::tui::pane::Viewport;
use crate::tui::theme::Role;
use crate::tui::tree::{Move, revision_of};
use crate::tui::words::{BUSY, PHASES, phase_sign, rank, start_of};

/// Tried in this order until one is found on the run's minions, unless the operator has chosen a grain.
const USUAL_GRAINS: [&str; 3] = ["role", "roles", "osfinger"];
const MANY_MINIONS: usize = 500;
const REGROUP_SECONDS: i64 = 10;
const WIDEST_LABEL: usize = 16;
/// The rows of the screen that are not the map's.
const OTHER_ROWS: usize = 9;

/// How a minion stands, as far as its block shows. The worse is the lesser.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct MapCell {
    rank: u8,
    is_busy: bool,
}

impl MapCell {
    pub fn new(phase: Phase, is_busy: bool) -> Self {
        Self { rank: rank(phase) as u8, is_busy }
    }

    fn phase(self) -> Phase {
        PHASES[usize::from(self.rank)]
    }

    /// The shapes differ too, so that the map can be read without colour. The worse, the heavier.
    fn block(self) -> (Role, &'static str) {
        let shape = match self.phase() {
            _ if self.is_busy => return (BUSY.role, BUSY.glyph),
            Phase::Done(Status::Failed) => "█",
            Phase::Done(Status::Incomplete | Status::Previewed) => "▓",
            Phase::Done(Status::NoResponse) => "□",
            Phase::Done(Status::NotSent) => "○",
            Phase::Done(Status::Changed) => "■",
            Phase::Done(Status::Ok) => "▪",
            Phase::Running => "●",
            Phase::Queued => "·",
        };
        (phase_sign(self.phase(), false).role, shape)
    }
}

/// The cell of every minion of `run`, by id.
fn cells_of(run: &Run, busy: Option<&Cause>) -> Vec<MapCell> {
    let is_busy =
        |minion, phase| phase == Phase::Done(Status::Failed) && busy.is_some_and(|it| it.minions.contains(minion));
    run.minion_slots().map(|(minion, slot)| MapCell::new(slot.phase, is_busy(minion, slot.phase))).collect()
}

fn blocks(line: Line, cells: &[MapCell], gap: &str) -> Line {
    cells.chunk_by(|a, b| a == b).fold(line, |line, same| {
        let (role, shape) = same[0].block();
        line.add(role, [shape, gap].concat().repeat(same.len()))
    })
}

/// The whole run in at most `rows` rows. Where minions must share a block, it shows the worst of them.
pub fn strip(run: &Run, busy: Option<&Cause>, width: usize, rows: usize) -> Vec<Line> {
    let cells = cells_of(run, busy);
    let per_block = cells.len().div_ceil((width * rows).max(1)).max(1);
    let worst: Vec<MapCell> = cells.chunks(per_block).filter_map(|shared| shared.iter().copied().min()).collect();
    worst.chunks(width.max(1)).map(|row| blocks(Line::default(), row, "")).collect()
}

struct MapLine {
    /// On a group's first row, its value of the grain and its size.
    label: Option<(String, usize)>,
    /// Places in `MinionMap::order`.
    minions: Range<usize>,
}

#[derive(Default)]
pub struct MinionMap {
    /// The operator's choice.
    pub grain: Option<String>,
    /// None where the minions have no such grain, and are grouped by the start of their ids.
    grouped_by: Option<String>,
    /// Each minion with its place among the run's ids, group after group.
    order: Vec<(MinionId, usize)>,
    groups: Vec<(String, usize)>,
    has_ungrouped: bool,
    lines: Vec<MapLine>,
    cells: Vec<MapCell>,
    label_width: usize,
    /// Blocks stand apart where the whole map still fits on the screen.
    gap: &'static str,
    /// What the groups, the lines and the cells were each made from.
    made_from: [u64; 3],
    column: Cell<usize>,
}

impl MinionMap {
    /// `news` changes when the run has. `shows` is the filter, and `filtered` changes when that does.
    pub fn update(
        &mut self,
        run: &Run,
        busy: Option<&Cause>,
        view: Viewport,
        news: u64,
        filtered: u64,
        shows: impl Fn(&str) -> bool,
    ) {
        let total = run.minion_tally().total();
        let engine = view.engine();
        // Each minion's grains are cached anew as it compiles its pillar, and grouping takes a pass over them all. So
        // during a large run, only minions that had no group are worth another.
        let grains = match (run.is_active() && total >= MANY_MINIONS, self.has_ungrouped) {
            (false, _) => engine.fleet.revision,
            (true, true) => (engine.now().as_second() / REGROUP_SECONDS) as u64,
            (true, false) => u64::MAX,
        };
        let grouped = revision_of((total, grains, &self.grain, filtered));
        let wanted = [grouped, revision_of((grouped, view.width, view.height)), revision_of((grouped, news))];
        let before = std::mem::replace(&mut self.made_from, wanted);
        if before[0] != wanted[0] {
            self.group(run, view, shows);
        }
        if before[1] != wanted[1] {
            self.break_into_lines(view.width, view.height.saturating_sub(OTHER_ROWS));
        }
        if before[2] != wanted[2] {
            let by_id = cells_of(run, busy);
            self.cells = self.order.iter().filter_map(|(_, place)| by_id.get(*place).copied()).collect();
        }
    }

    fn group(&mut self, run: &Run, view: Viewport, shows: impl Fn(&str) -> bool) {
        let value = |id: &str, grain: &str| view.engine().fleet.get(id)?.grain_text(grain, view.masker());
        let is_known = |grain: &&str| run.minion_slots().take(64).any(|(id, _)| value(id, grain).is_some());
        self.grouped_by = self.grain.as_deref().or_else(|| USUAL_GRAINS.into_iter().find(is_known)).map(str::to_owned);
        // Masking is slow, and few values are distinct, so it comes after the minions are sorted by their raw value.
        let mut alike: HashMap<Option<&[u8]>, Vec<(MinionId, usize)>> = HashMap::default();
        for (place, (id, _)) in run.minion_slots().enumerate().filter(|(_, (id, _))| shows(id)) {
            let raw = match &self.grouped_by {
                Some(grain) => view.engine().fleet.grains(id).and_then(|grains| grains.at(grain)).map(Value::bytes),
                None => Some(start_of(id).as_bytes()),
            };
            alike.entry(raw).or_default().push((id.clone(), place));
        }
        self.has_ungrouped = alike.contains_key(&None);
        let mut groups: BTreeMap<(bool, String), Vec<(MinionId, usize)>> = BTreeMap::new();
        for minions in alike.into_values() {
            let label = match &self.grouped_by {
                Some(grain) => value(&minions[0].0, grain),
                None => Some(start_of(&minions[0].0).to_owned()),
            };
            // The minions that lack the grain come last.
            groups.entry((label.is_none(), label.unwrap_or_else(|| "(none)".to_owned()))).or_default().extend(minions);
        }
        for minions in groups.values_mut() {
            minions.sort_unstable_by_key(|(_, place)| *place);
        }
        self.groups = groups.iter().map(|((_, label), minions)| (label.clone(), minions.len())).collect();
        self.order = groups.into_values().flatten().collect();
    }

    fn break_into_lines(&mut self, width: usize, height: usize) {
        let widest = self.groups.iter().map(|(label, size)| columns(label).min(WIDEST_LABEL) + size.to_string().len());
        self.label_width = widest.max().unwrap_or(0) + 3;
        let room = width.saturating_sub(self.label_width);
        // Rows of whole tens let the eye count.
        let per_row = |columns: usize| if columns >= 10 { columns / 10 * 10 } else { columns.max(1) };
        let rows = |per_row: usize| self.groups.iter().map(|(_, size)| size.div_ceil(per_row)).sum::<usize>();
        self.gap = if rows(per_row(room / 2)) <= height { " " } else { "" };
        let per_row = per_row(room / (1 + self.gap.len()));
        let mut start = 0;
        let mut lines = Vec::new();
        for (label, size) in &self.groups {
            for first in (0..*size).step_by(per_row) {
                let label = (first == 0).then(|| (label.clone(), *size));
                lines.push(MapLine { label, minions: start + first..start + (first + per_row).min(*size) });
            }
            start += size;
        }
        self.lines = lines;
    }

    pub fn revision(&self) -> u64 {
        self.made_from[1]
    }

    pub fn row_count(&self) -> usize {
        self.lines.len()
    }

    fn cells(&self, row: usize) -> &[MapCell] {
        self.lines.get(row).and_then(|line| self.cells.get(line.minions.clone())).unwrap_or_default()
    }

    /// The cursor keeps its column through a shorter row, as in an editor.
    fn column_in(&self, row: usize) -> usize {
        self.column.get().min(self.cells(row).len().saturating_sub(1))
    }

    /// The minion under the cursor, while that is on `row`.
    pub fn minion(&self, row: usize) -> Option<&MinionId> {
        self.order.get(self.lines.get(row)?.minions.start + self.column_in(row)).map(|(minion, _)| minion)
    }

    pub fn has_failure(&self, row: usize) -> bool {
        self.cells(row).iter().any(|cell| cell.phase().is_bad())
    }

    pub fn line(&self, row: usize, has_cursor: bool) -> Line {
        let line = match self.lines.get(row).and_then(|line| line.label.as_ref()) {
            Some((label, size)) => {
                let size = format!(" {size}  ");
                Line::of(Role::Heading, pad(label, self.label_width - size.len())).add(Role::Muted, size)
            }
            None => Line::of(Role::Text, " ".repeat(self.label_width)),
        };
        match self.cells(row).split_at(self.column_in(row)) {
            (before, [cursor, after @ ..]) if has_cursor => {
                let line = blocks(line, before, self.gap).add(Role::Tab, phase_sign(cursor.phase(), false).glyph);
                blocks(line.add(Role::Text, self.gap), after, self.gap)
            }
            _ => blocks(line, self.cells(row), self.gap),
        }
    }

    /// Only the blocks that the map has.
    pub fn legend(&self, run: &Run, busy: usize) -> Line {
        let tally = run.minion_tally();
        let present = PHASES
            .into_iter()
            .filter(|phase| tally.of(*phase) > if *phase == Phase::Done(Status::Failed) { busy } else { 0 });
        let entries = present.map(|phase| (MapCell::new(phase, false), phase_sign(phase, run.is_preview()).word));
        let busy = (busy > 0).then_some((MapCell::new(Phase::Done(Status::Failed), true), BUSY.word));
        entries.chain(busy).fold(Line::default(), |line, (cell, word)| {
            line.add(cell.block().0, cell.block().1).add(Role::Muted, format!(" {word}  "))
        })
    }

    pub fn grouped_by(&self) -> &str {
        self.grouped_by.as_deref().unwrap_or("name")
    }

    /// Moves along `row`. None if the move is one for another row.
    pub fn step_along(&self, row: usize, movement: Move) -> Option<bool> {
        let cells = self.cells(row);
        let column = self.column_in(row);
        let is_bad = |column: &usize| cells[*column].phase().is_bad();
        let to = match movement {
            Move::Fold => column.saturating_sub(1),
            Move::Unfold => column + usize::from(column + 1 < cells.len()),
            Move::NextFailure => (column + 1..cells.len()).find(is_bad)?,
            Move::PreviousFailure => (0..column).rfind(is_bad)?,
            _ => return None,
        };
        self.column.set(to);
        Some(to != column)
    }

    /// The cursor has come to `row` by `movement`.
    pub fn arrive(&self, row: usize, movement: Move) {
        let is_bad = |cell: &MapCell| cell.phase().is_bad();
        let column = match movement {
            Move::NextFailure => self.cells(row).iter().position(is_bad),
            Move::PreviousFailure => self.cells(row).iter().rposition(is_bad),
            _ => None,
        };
        self.column.set(column.unwrap_or(self.column.get()));
    }

    /// A click on this column of the list.
    pub fn point_at(&self, column: usize) {
        self.column.set(column.saturating_sub(self.label_width) / (1 + self.gap.len()));
    }
}
