//! Puts the frame that was last laid out on the screen. Nothing here changes the console or the session.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::app::App;
use super::canvas::{Canvas, make_ascii};
use super::frame::fits;
use super::header::header;
use super::theme::Role;
use crate::session::View;

/// `Msg::Layout` with the buffer's area comes first.
pub fn draw(app: &App, view: &View, buffer: &mut Buffer) {
    let mut canvas = Canvas { buffer, theme: &app.look.theme };
    canvas.fill(canvas.buffer.area, Role::Text);
    if fits(canvas.buffer.area) {
        paint_header(app, view, &mut canvas);
    }
    for (area, lines) in &app.frame.blocks {
        lines.iter().enumerate().for_each(|(row, line)| canvas.line(*area, row, line));
    }
    if let Some(row) = app.frame.cursor_row {
        canvas.tint(row, Role::Cursor);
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
