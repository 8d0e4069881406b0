//! The text of one frame, already placed. The layout step makes it, and `draw` only copies it to the screen.

use ratatui::layout::Rect;

use super::canvas::Line;

const SMALLEST: (u16, u16) = (30, 6);

#[derive(Default)]
pub struct Frame {
    pub blocks: Vec<(Rect, Vec<Line>)>,
    pub cursor_row: Option<Rect>,
    /// The column and row of the text cursor.
    pub caret: Option<(u16, u16)>,
}

impl Frame {
    /// Keeps only the lines that `area` has room for.
    pub fn place(&mut self, area: Rect, lines: impl IntoIterator<Item = Line>) {
        self.blocks.push((area, lines.into_iter().take(area.height.into()).collect()));
    }
}

/// Whether a window has room for the console.
pub fn fits(screen: Rect) -> bool {
    screen.width >= SMALLEST.0 && screen.height >= SMALLEST.1
}

/// `area` without its first `rows` rows.
pub fn below(area: Rect, rows: u16) -> Rect {
    let rows = rows.min(area.height);
    Rect { y: area.y + rows, height: area.height - rows, ..area }
}
