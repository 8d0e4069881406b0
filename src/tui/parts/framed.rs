//! A framed pane. Its title, its caption and its position stand in the border, so that they cost no row.

use ratatui::layout::{Margin, Rect};

use crate::tui::canvas::Line;
use crate::tui::frame::{Emphasis, Frame, Piece, Thumb};

/// The columns that the border and the padding take from a pane's width.
pub const FRAME_COLUMNS: u16 = 4;

#[derive(Default)]
pub struct FramedPane {
    pub area: Rect,
    pub emphasis: Emphasis,
    /// In the top border.
    pub title: Line,
    /// In the bottom border.
    pub footer: Line,
    /// None while everything fits.
    pub thumb: Option<Thumb>,
}

/// The part of a pane's area that its content has.
pub fn inside(area: Rect) -> Rect {
    area.inner(Margin::new(FRAME_COLUMNS / 2, 1))
}

/// Panes that overlap by one row or column share that border. The focused pane's colour wins there.
pub fn place_panes(frame: &mut Frame, panes: impl IntoIterator<Item = FramedPane>) {
    let mut panes: Vec<FramedPane> = panes.into_iter().filter(|pane| pane.area.height >= 2).collect();
    panes.sort_by_key(|pane| pane.emphasis);
    frame.pieces.extend(panes.iter().map(|pane| Piece::Border(pane.area, pane.emphasis)));
    for FramedPane { area, emphasis, title, footer, thumb } in panes {
        let edge = |y| Rect { y, height: 1, ..area.inner(Margin::new(2, 0)) };
        frame.pieces.push(Piece::Label(edge(area.y), title.spaced()));
        frame.pieces.push(Piece::Label(edge(area.bottom().saturating_sub(1)), footer.spaced()));
        frame.pieces.extend(thumb.map(|thumb| Piece::Scrollbar(area.inner(Margin::new(0, 1)), thumb, emphasis)));
    }
}
