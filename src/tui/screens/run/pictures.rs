//! Where a picture reads faster than text: the heat map, the state-by-minion matrix and a minion's timeline.

use super::RunOutline;
use super::rows::signed;
use crate::engine::results::Outcome;
use crate::engine::triage::StateSummary;
use crate::engine::{Phase, Run};
use crate::salt::MinionId;
use crate::tui::canvas::{Line, Para, pad};
use crate::tui::theme::Role;
use crate::tui::words::{self, outcome_sign, phase_sign, rank};

const NAME_WIDTH: usize = 14;
const COLUMN_MARKS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

impl<'a> RunOutline<'a> {
    /// The whole run in at most `rows` rows. Where minions must share a cell, it shows the worst of them.
    pub(super) fn heat_strip(&self, width: usize, rows: usize) -> Vec<Line> {
        let (wanted, mut strip) = (crate::tui::tree::revision_of((self.news, width, rows)), self.strip.borrow_mut());
        strip.take_if(|(made_for, _)| *made_for != wanted);
        strip.get_or_insert_with(|| (wanted, self.fresh_strip(width, rows))).1.clone()
    }

    fn fresh_strip(&self, width: usize, rows: usize) -> Vec<Line> {
        let phases: Vec<Phase> = self.run.slots().values().map(|slot| slot.phase).collect();
        let width = width.saturating_sub(4);
        let per_cell = phases.len().div_ceil((width * rows).max(1)).max(1);
        let cells: Vec<Phase> =
            phases.chunks(per_cell).filter_map(|cell| cell.iter().copied().min_by_key(|phase| rank(*phase))).collect();
        let label = |row: usize| Line::of(Role::Muted, if row == 0 { "map " } else { "    " });
        cells
            .chunks(width.max(1))
            .enumerate()
            .map(|(row, cells)| cell_line(label(row), cells.iter().copied()))
            .collect()
    }

    pub(super) fn map_width(&self) -> usize {
        (self.view.width.saturating_sub(NAME_WIDTH + 1) / 10 * 10).max(10)
    }

    pub(super) fn map_row(&self, row: usize) -> impl Iterator<Item = (&'a MinionId, Phase)> + use<'a> {
        // Counting from the first minion again for each row on screen would walk a large run many times over.
        let (start, mut walked) = (row * self.map_width(), self.map_walk.borrow_mut());
        let (at, mut rest) = walked.take().filter(|(at, _)| *at <= start).unwrap_or((0, self.run.slots().iter()));
        rest.by_ref().take(start - at).for_each(drop);
        *walked = Some((start, rest.clone()));
        rest.take(self.map_width()).map(|(minion, slot)| (minion, slot.phase))
    }

    pub(super) fn map_line(&self, row: usize) -> Line {
        let cells: Vec<_> = self.map_row(row).collect();
        let first = cells.first().map_or("", |(minion, _)| minion);
        cell_line(Line::of(Role::Muted, pad(first, NAME_WIDTH) + " "), cells.iter().map(|(_, phase)| *phase))
    }

    /// The states that get a column: where not all fit, those that failed or changed somewhere.
    fn matrix_columns(&self) -> Vec<usize> {
        let across = self.across();
        let mut columns: Vec<usize> = (0..across.len()).collect();
        columns.sort_by_key(|index| across[*index].worst_outcome());
        columns.truncate(self.view.width.saturating_sub(NAME_WIDTH + 5).min(COLUMN_MARKS.len()));
        columns.sort_unstable();
        columns
    }

    pub(super) fn matrix_heading(&self) -> Line {
        Line::of(
            Role::Muted,
            format!("    {} {}", pad("MINION", NAME_WIDTH), &COLUMN_MARKS[..self.matrix_columns().len()]),
        )
    }

    pub(super) fn matrix_key(&self) -> Vec<Para> {
        let across = self.across();
        let entry = |(index, mark): (usize, char)| format!("{mark}:{}", across[index].id);
        let (columns, all) = (self.matrix_columns(), across.len());
        let left_out = if columns.len() < all {
            format!("\n{} more states have no column.", all - columns.len())
        } else {
            String::new()
        };
        vec![(
            Role::Text,
            columns.into_iter().zip(COLUMN_MARKS.chars()).map(entry).collect::<Vec<_>>().join("  ") + &left_out,
        )]
    }

    pub(super) fn matrix_row(&self, minion: &MinionId) -> Line {
        let (across, sign) =
            (self.across(), phase_sign(self.run.phase(minion).unwrap_or(Phase::Queued), self.run.is_preview()));
        let line = signed(&sign)
            .add(if self.marks.contains(minion) { Role::Key } else { Role::Text }, pad(minion, NAME_WIDTH) + " ");
        if self.run.results.states(minion).len() == 0 {
            return line.add(sign.role, sign.word);
        }
        let columns: Vec<&StateSummary> = self.matrix_columns().into_iter().map(|index| &across[index]).collect();
        let outcomes = StateSummary::outcomes_on(&columns, &self.run.results, minion);
        outcomes.chunk_by(|a, b| a == b).fold(line, |line, same| {
            let sign = same[0].map(|outcome| outcome_sign(outcome, false));
            let (role, glyph) = sign.map_or((Role::Text, " "), |sign| (sign.role, sign.glyph));
            line.add(role, glyph.repeat(same.len()))
        })
    }
}

fn cell_line(line: Line, cells: impl Iterator<Item = Phase>) -> Line {
    let cells: Vec<Phase> = cells.collect();
    cells.chunk_by(|a, b| a == b).fold(line, |line, same| {
        let sign = phase_sign(same[0], false);
        line.add(sign.role, sign.glyph.repeat(same.len()))
    })
}

/// When a minion's states ran and for how long: the `most` that took longest, in their order.
pub(super) fn timeline(run: &Run, minion: &str, width: usize, most: usize) -> Vec<Para> {
    let mut total = 0.0;
    let mut bars = Vec::new();
    for state in run.results.states(minion) {
        let took = f64::from(state.duration_ms.filter(|ms| ms.is_finite() && *ms > 0.0).unwrap_or(0.0));
        bars.push((total, took, state));
        total += took;
    }
    if total <= 0.0 {
        return Vec::new();
    }
    bars.sort_by(|a, b| b.1.total_cmp(&a.1));
    bars.truncate(most);
    bars.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (name_width, cells) = ((width / 3).min(32), width.saturating_sub((width / 3).min(32) + 10).max(1));
    let cell = |ms: f64| ((ms / total * cells as f64) as usize).min(cells - 1);
    let bar = |(start, took, state): (f64, f64, crate::engine::results::State)| {
        let (from, to) = (cell(start), cell(start + took));
        let role =
            if state.outcome == Outcome::Unchanged { Role::Muted } else { outcome_sign(state.outcome, false).role };
        (
            role,
            format!(
                "{} {:>6} {}{}",
                pad(state.id, name_width),
                words::millis(took),
                " ".repeat(from),
                "█".repeat((to - from).max(1))
            ),
        )
    };
    std::iter::once((Role::Muted, format!("\nTimeline, {} in all", words::millis(total))))
        .chain(bars.into_iter().map(bar))
        .collect()
}
