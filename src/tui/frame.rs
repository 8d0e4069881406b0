//! One frame, already placed. The layout step makes it, and `draw` only copies it to the screen.

use ratatui::layout::Rect;

use super::canvas::Line;

const SMALLEST: (u16, u16) = (30, 6);

/// How much a border stands out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Emphasis {
    #[default]
    Quiet,
    /// The pane has the keys.
    Focused,
    /// A question about a production master.
    Production,
}

/// The part of a pane's content that is on screen, in fractions of the whole.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Thumb {
    pub start: f64,
    pub end: f64,
}

impl Thumb {
    /// None where all `total` rows fit.
    pub fn of_rows(first: usize, shown: usize, total: usize) -> Option<Self> {
        let fraction = |row: usize| row.min(total) as f64 / total as f64;
        (total > shown).then(|| Self { start: fraction(first), end: fraction(first + shown) })
    }
}

pub enum Piece {
    Text(Rect, Vec<Line>),
    Border(Rect, Emphasis),
    /// One line that stands in a border.
    Label(Rect, Line),
    /// On the last column of the area.
    Scrollbar(Rect, Thumb, Emphasis),
    CursorRow(Rect),
    /// Fades what is there, as a dialog lies over it.
    Fade(Rect),
    Clear(Rect),
}

#[derive(Default)]
pub struct Frame {
    /// From back to front.
    pub pieces: Vec<Piece>,
    /// The column and row of the text cursor.
    pub caret: Option<(u16, u16)>,
}

impl Frame {
    /// Keeps only the lines that `area` has room for.
    pub fn place(&mut self, area: Rect, lines: impl IntoIterator<Item = Line>) {
        self.pieces.push(Piece::Text(area, lines.into_iter().take(area.height.into()).collect()));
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
