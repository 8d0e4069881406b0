//! Puts the frame that was last laid out on the screen. Nothing here changes the console or the session.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};
use ratatui::symbols::merge::MergeStrategy;
use ratatui::widgets::{Block, BorderType, Scrollbar, ScrollbarOrientation, ScrollbarState, StatefulWidget, Widget};

use super::app::App;
use super::canvas::Canvas;
use super::frame::{Emphasis, Piece, fits};
use super::header::header;
use super::parts::ascii::make_ascii;
use super::theme::Role;
use crate::session::View;

/// The steps that a scrollbar's thumb is placed in. No window has as many rows.
const SCROLL_STEPS: f64 = 10_000.0;

/// `lay_out` with the buffer's area comes first.
pub fn draw(app: &App, view: &View, buffer: &mut Buffer) {
    let mut canvas = Canvas { buffer, theme: &app.look.theme };
    canvas.fill(canvas.buffer.area, Role::Text);
    if fits(canvas.buffer.area) {
        paint_header(app, view, &mut canvas);
    }
    for piece in &app.frame.pieces {
        paint(piece, &mut canvas);
    }
    if let Some((column, row)) = app.frame.caret {
        canvas.caret(column, row);
    }
    if app.look.ascii {
        make_ascii(buffer);
    }
}

/// Into a buffer of one row. False where the last frame had no header.
pub fn draw_header(app: &App, view: &View, buffer: &mut Buffer) -> bool {
    paint_header(app, view, &mut Canvas { buffer, theme: &app.look.theme });
    if app.look.ascii {
        make_ascii(buffer);
    }
    fits(app.screens.areas.screen)
}

fn paint_header(app: &App, view: &View, canvas: &mut Canvas) {
    let row = Rect { height: 1, ..canvas.buffer.area };
    canvas.fill(row, Role::Header);
    canvas.line(row, 0, &header(&app.screens, &app.look.keymap, view, row.width));
}

fn paint(piece: &Piece, canvas: &mut Canvas) {
    let theme = canvas.theme;
    let border_style = |emphasis: &Emphasis| {
        theme.style(match emphasis {
            Emphasis::Quiet => Role::Border,
            Emphasis::Focused => Role::Focus,
            Emphasis::Production => Role::Failed,
        })
    };
    match piece {
        Piece::Text(area, lines) => {
            for (row, line) in lines.iter().enumerate() {
                canvas.line(*area, row, line);
            }
        }
        Piece::Label(area, line) => canvas.label(*area, line),
        Piece::Border(area, emphasis) => Block::bordered()
            .border_type(if *emphasis == Emphasis::Production { BorderType::Double } else { BorderType::Rounded })
            .border_style(border_style(emphasis))
            .merge_borders(MergeStrategy::Fuzzy)
            .render(*area, canvas.buffer),
        Piece::Scrollbar(area, ..) if area.is_empty() => {}
        Piece::Scrollbar(area, thumb, emphasis) => {
            let [start, shown] = [thumb.start, thumb.end - thumb.start].map(|part| (part * SCROLL_STEPS) as usize);
            let positions = (SCROLL_STEPS as usize).saturating_sub(shown) + 1;
            let mut state = ScrollbarState::new(positions).viewport_content_length(shown.max(1)).position(start);
            Scrollbar::new(ScrollbarOrientation::VerticalRight)
                .begin_symbol(None)
                .end_symbol(None)
                .track_symbol(None)
                .thumb_symbol("┃")
                .thumb_style(border_style(emphasis).add_modifier(Modifier::BOLD))
                .render(*area, canvas.buffer, &mut state);
        }
        Piece::CursorRow(area) => canvas.tint(*area, Role::Cursor),
        Piece::Fade(area) => {
            let faded = Style::reset().patch(theme.style(Role::Text)).patch(theme.style(Role::Border));
            let has_colour = theme.style(Role::Border).fg.is_some();
            canvas.buffer.set_style(*area, if has_colour { faded } else { faded.add_modifier(Modifier::DIM) });
        }
        Piece::Clear(area) => canvas.fill(*area, Role::Text),
    }
}
