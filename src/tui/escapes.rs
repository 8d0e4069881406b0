//! The bytes that turn one frame into the next.
//!
//! ratatui's own backend repeats both colours for each change of style, and gives the row and the column after each
//! space. Over SSH, the size of a frame is the time that a key takes.

use std::io::{self, Write};

use crossterm::QueueableCommand;
use crossterm::cursor::{MoveRight, MoveTo};
use crossterm::style::{Attribute, SetAttribute, SetBackgroundColor, SetForegroundColor};
use ratatui::backend::IntoCrossterm;
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Position;
use ratatui::style::{Color, Modifier};

/// Each effect, with what turns it on and off. One code ends both bold and dim.
const EFFECTS: [(Modifier, Attribute, Attribute); 5] = [
    (Modifier::BOLD, Attribute::Bold, Attribute::NormalIntensity),
    (Modifier::DIM, Attribute::Dim, Attribute::NormalIntensity),
    (Modifier::ITALIC, Attribute::Italic, Attribute::NoItalic),
    (Modifier::UNDERLINED, Attribute::Underlined, Attribute::NoUnderline),
    (Modifier::REVERSED, Attribute::Reverse, Attribute::NoReverse),
];
const SEEN_ON_A_SPACE: Modifier = Modifier::UNDERLINED.union(Modifier::REVERSED);
/// Up to so many spaces are shorter than the code that skips them.
const MOST_SPACES: u16 = 3;

/// It leaves the terminal with no colour or effect set, as it expects to find it. It takes out of `after` the styles that
/// cannot be seen, so that the next frame does not differ by them.
pub fn write_changes(bytes: &mut Vec<u8>, before: &Buffer, after: &mut Buffer) -> io::Result<()> {
    for cell in after.content.iter_mut().filter(|cell| is_blank(cell) && **cell != Cell::EMPTY) {
        // An empty cell is what hides behind a wide letter, so a space that takes its place must still differ from it.
        cell.fg = Color::Black;
        cell.modifier = Modifier::empty();
    }
    let mut pen = Pen { bytes, style: Cell::EMPTY, next: None, is_column_sure: false };
    for (x, y, cell) in before.diff(after) {
        pen.go_to(Position { x, y }, after)?;
        pen.print(cell)?;
    }
    if pen.next.is_some() {
        bytes.queue(SetAttribute(Attribute::Reset))?;
    }
    Ok(())
}

/// Whether it shows nothing but its background.
fn is_blank(cell: &Cell) -> bool {
    cell.symbol() == " " && !cell.modifier.intersects(SEEN_ON_A_SPACE)
}

/// What the terminal would print with, and where.
struct Pen<'a> {
    bytes: &'a mut Vec<u8>,
    /// Only its colours and effects count.
    style: Cell,
    next: Option<Position>,
    /// Terminals disagree on the width of some letters, so the cursor is not moved by steps after any but ASCII.
    is_column_sure: bool,
}

impl Pen<'_> {
    fn go_to(&mut self, place: Position, frame: &Buffer) -> io::Result<()> {
        let gap = match self.next {
            Some(next) if next.y == place.y => place.x.checked_sub(next.x),
            _ => None,
        };
        match gap {
            Some(0) => {}
            Some(gap) if self.is_column_sure => {
                let mut skipped = (place.x - gap..place.x).map(|x| &frame[(x, place.y)]);
                if gap <= MOST_SPACES && skipped.all(|cell| self.prints_as_space(cell)) {
                    self.bytes.extend(std::iter::repeat_n(b' ', gap.into()));
                } else {
                    self.bytes.queue(MoveRight(gap))?;
                }
            }
            _ => {
                self.bytes.queue(MoveTo(place.x, place.y))?;
                self.is_column_sure = true;
            }
        }
        self.next = Some(Position { x: place.x + 1, ..place });
        Ok(())
    }

    fn prints_as_space(&self, cell: &Cell) -> bool {
        is_blank(cell) && is_blank(&self.style) && cell.bg == self.style.bg
    }

    fn print(&mut self, cell: &Cell) -> io::Result<()> {
        if cell.bg != self.style.bg {
            self.bytes.queue(SetBackgroundColor(cell.bg.into_crossterm()))?;
            self.style.bg = cell.bg;
        }
        if !self.prints_as_space(cell) {
            self.set_effects(cell.modifier)?;
        }
        if !is_blank(cell) && cell.fg != self.style.fg {
            self.bytes.queue(SetForegroundColor(cell.fg.into_crossterm()))?;
            self.style.fg = cell.fg;
        }
        self.is_column_sure &= cell.symbol().is_ascii();
        self.bytes.write_all(cell.symbol().as_bytes())
    }

    fn set_effects(&mut self, wanted: Modifier) -> io::Result<()> {
        for (effect, _, off) in EFFECTS {
            if self.style.modifier.contains(effect) && !wanted.contains(effect) {
                self.bytes.queue(SetAttribute(off))?;
                let ended = if off == Attribute::NormalIntensity { Modifier::BOLD | Modifier::DIM } else { effect };
                self.style.modifier.remove(ended);
            }
        }
        for (effect, on, _) in EFFECTS {
            if wanted.contains(effect) && !self.style.modifier.contains(effect) {
                self.bytes.queue(SetAttribute(on))?;
            }
        }
        self.style.modifier = wanted;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use ratatui::backend::{Backend, CrosstermBackend};
    use ratatui::layout::Rect;
    use ratatui::style::Style;

    use super::*;

    const AREA: Rect = Rect::new(0, 0, 40, 6);

    fn random_frame(random: &mut fastrand::Rng) -> Buffer {
        let words = ["web01", " ", "  ", "    ", "a b", "│", "é", "日本"];
        let colours = [Color::Reset, Color::Indexed(234), Color::Indexed(234), Color::Rgb(1, 2, 3)];
        let effects = [Modifier::empty(), Modifier::BOLD, Modifier::DIM, Modifier::UNDERLINED, Modifier::REVERSED];
        let mut frame = Buffer::empty(AREA);
        for y in 0..AREA.height {
            let mut x = 0;
            while x < AREA.width - 5 {
                let style = Style::new().fg(colours[random.usize(..4)]).bg(colours[random.usize(..4)]);
                let style = style.add_modifier(effects[random.usize(..effects.len())]);
                (x, _) = frame.set_stringn(x, y, words[random.usize(..words.len())], usize::MAX, style);
            }
        }
        frame
    }

    /// What can be seen of each cell.
    fn looks(terminal: &vt100::Parser) -> Vec<String> {
        let look = |place: Position| {
            let cell = terminal.screen().cell(place.y, place.x)?;
            let text = cell.contents().trim();
            let is_inked = !text.is_empty() || cell.underline() || cell.inverse();
            let ink = is_inked.then(|| (cell.fgcolor(), cell.bold(), cell.dim(), cell.underline(), cell.inverse()));
            (!cell.is_wide_continuation()).then(|| format!("{place} {text} {:?} {ink:?}", cell.bgcolor()))
        };
        AREA.positions().filter_map(look).collect()
    }

    #[test]
    fn a_terminal_shows_the_same_as_with_ratatuis_backend_for_fewer_bytes() -> io::Result<()> {
        let mut random = fastrand::Rng::with_seed(7);
        let terminal = || vt100::Parser::new(6.try_into().expect("not zero"), 40.try_into().expect("not zero"), 0);
        let mut ours = terminal();
        let mut theirs = terminal();
        let mut our_last = Buffer::empty(AREA);
        let mut their_last = Buffer::empty(AREA);
        for _ in 0..200 {
            let mut frame = random_frame(&mut random);
            let mut their_bytes = Vec::new();
            CrosstermBackend::new(&mut their_bytes).draw(their_last.diff(&frame).into_iter())?;
            theirs.process(&their_bytes);
            their_last = frame.clone();

            let mut our_bytes = Vec::new();
            write_changes(&mut our_bytes, &our_last, &mut frame)?;
            ours.process(&our_bytes);
            our_last = frame;
            assert_eq!(looks(&ours), looks(&theirs));
            assert!(our_bytes.len() < their_bytes.len());
        }
        Ok(())
    }
}
