//! Places a dialog in a frame of its own, over the faded screen.

use ratatui::layout::Rect;

use super::app::App;
use super::canvas::Line;
use super::dialogs::Dialog;
use super::dialogs::panel::Panel;
use super::frame::{Emphasis, Frame, Piece, below};
use super::parts::framed::{FRAME_COLUMNS, FramedPane, inside, place_panes};
use super::theme::Role;
use crate::session::View;

const WIDEST_DIALOG: u16 = 96;
/// A dialog's top stays where it is as the dialog grows, so long as it is no taller than this.
const USUAL_HEIGHT: u16 = 15;

pub fn place_dialog(app: &mut App, view: &View, frame: &mut Frame, screen: Rect) {
    let margin = if screen.width >= 80 { 2 } else { 0 };
    let width = (screen.width - 2 * margin).min(WIDEST_DIALOG);
    let text_width = width - FRAME_COLUMNS;
    let vocabulary = &app.drafts.vocabulary;
    let (mut panel, emphasis) = match &mut app.dialog {
        None | Some(Dialog::Prompt(_)) => return,
        Some(Dialog::Palette(palette)) => {
            (palette.panel(text_width.into(), usize::from(screen.height) - 3), Emphasis::Focused)
        }
        Some(Dialog::Function(function)) => {
            (function.panel(view, &vocabulary.docs, text_width.into()), Emphasis::Focused)
        }
        Some(Dialog::States(states)) => {
            let listing = vocabulary.states.get(&states.saltenv()).and_then(|names| names.as_ref().err());
            (states.panel(view, listing.map(ToString::to_string).as_deref(), text_width.into()), Emphasis::Focused)
        }
        Some(Dialog::Confirm(confirm)) => (
            confirm.panel(view, Rect { width: text_width, ..screen }),
            if view.label.production { Emphasis::Production } else { Emphasis::Focused },
        ),
    };
    let body = below(screen, 1);
    shorten(&mut panel, usize::from(body.height) - 2);
    let height = panel.lines.len() as u16 + 2;
    let y = body.y + body.height.saturating_sub(height.max(USUAL_HEIGHT)) / 2;
    let area = Rect { x: (screen.width - width) / 2, y, width, height };
    frame.pieces.extend([Piece::Fade(body), Piece::Clear(area)]);
    let title = match emphasis {
        Emphasis::Production => Line::of(Role::Production, format!(" {} ", panel.title)),
        _ => Line::of(Role::Heading, &panel.title),
    };
    place_panes(frame, [FramedPane { area, emphasis, title, ..FramedPane::default() }]);
    let text = inside(area);
    frame.caret =
        panel.caret.map(|(column, line)| (text.x + column.min(text.width.into()) as u16, text.y + line as u16));
    if let Some(line) = panel.cursor {
        frame.pieces.push(Piece::CursorRow(Rect::new(text.x - 1, text.y + line as u16, text.width + 2, 1)));
    }
    frame.place(text, panel.lines);
}

/// A short window keeps the first lines, which say what and to whom, the line being typed in, and the last, which asks.
fn shorten(panel: &mut Panel, room: usize) {
    if panel.lines.len() <= room {
        return;
    }
    let last = panel.lines.len() - 1;
    let last_kept = room - 2;
    match &mut panel.caret {
        Some((_, line)) if *line == last => *line = room - 1,
        Some((_, line)) if *line > last_kept => panel.lines.swap(std::mem::replace(line, last_kept), last_kept),
        _ => {}
    }
    panel.lines.drain(room - 1..last);
}
