//! A dialog as it is drawn.

use crate::tui::canvas::Line;

#[derive(Default)]
pub struct Panel {
    /// A prompt has none.
    pub title: String,
    pub lines: Vec<Line>,
    /// The column and line of the text cursor.
    pub caret: Option<(usize, usize)>,
    /// The line that is chosen in a list.
    pub cursor: Option<usize>,
}
