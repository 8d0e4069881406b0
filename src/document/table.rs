//! Rows of cells as lines with aligned columns.

use unicode_width::UnicodeWidthStr;

use crate::salt::text::clean_line;

const GAP: usize = 2;

/// A cell wider than `widest` pushes out the rest of its own row only. The first column is always aligned.
pub fn aligned(rows: &[Vec<String>], widest: usize) -> Vec<String> {
    let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(|cell| clean_line(cell)).collect()).collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        if column == 0 || cell.width() <= widest {
            widths[column] = widths[column].max(cell.width());
        }
    }
    let mut lines = Vec::with_capacity(rows.len());
    for row in &rows {
        let mut line = String::new();
        for (cell, width) in row.iter().zip(&widths) {
            line += cell;
            line += &" ".repeat(width.saturating_sub(cell.width()) + GAP);
        }
        lines.push(line.trim_end().to_owned());
    }
    lines
}
