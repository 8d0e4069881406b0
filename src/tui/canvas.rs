//! Lines of styled text, and the one place that puts them on the screen.

use std::borrow::Cow;

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use ratatui::style::{Modifier, Style};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::theme::{Role, Theme};
use crate::salt::text::clean_line;

/// No screen is this wide, and a minion's line can be megabytes long.
const MOST_BYTES: usize = 2048;

/// A piece of running text, to be wrapped.
pub type Para = (Role, String);

/// One row. Text enters only through [`Line::add`] and [`Line::right`], which take out control codes.
#[derive(Debug, Clone, Default)]
pub struct Line {
    left: Vec<Para>,
    right: Vec<Para>,
}

impl Line {
    pub fn of(role: Role, text: impl AsRef<str>) -> Self {
        Self::default().add(role, text)
    }

    #[must_use]
    pub fn add(mut self, role: Role, text: impl AsRef<str>) -> Self {
        self.left.push((role, safe(text.as_ref())));
        self
    }

    /// Text at the right edge, which the left gives way to.
    #[must_use]
    pub fn right(mut self, role: Role, text: impl AsRef<str>) -> Self {
        self.right.push((role, safe(text.as_ref())));
        self
    }

    #[must_use]
    pub fn then(mut self, rest: Self) -> Self {
        self.left.extend(rest.left);
        self.right.extend(rest.right);
        self
    }

    #[must_use]
    pub fn rewritten(mut self, rewrite: impl Fn(&str) -> Cow<'_, str>) -> Self {
        for (_, text) in self.left.iter_mut().chain(&mut self.right) {
            *text = safe(&rewrite(text));
        }
        self
    }

    /// Whether a row of this width shows all of the text at its right edge.
    pub fn right_fits(&self, width: usize) -> bool {
        width_of(&self.right) <= room_at_right(width)
    }

    /// The columns of a row of this width that the text at its right edge leaves free.
    pub fn room_at_left(&self, width: usize) -> usize {
        width - width_of(&self.right).min(room_at_right(width))
    }

    pub fn width(&self) -> usize {
        width_of(&self.left) + width_of(&self.right)
    }
}

fn width_of(spans: &[Para]) -> usize {
    spans.iter().map(|(_, text)| columns(text)).sum()
}

fn room_at_right(width: usize) -> usize {
    width * 3 / 4
}

fn safe(text: &str) -> String {
    clean_line(&text[..text.floor_char_boundary(MOST_BYTES)]).into_owned()
}

/// Of text with no control codes. Nearly all is ASCII, for which Unicode's tables would be half of a frame's cost.
fn columns(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub theme: &'a Theme,
}

impl Canvas<'_> {
    pub fn fill(&mut self, area: Rect, role: Role) {
        let style = self.theme.style(Role::Text).patch(self.theme.style(role));
        let (area, mut blank) = (area.intersection(self.buffer.area), Cell::EMPTY);
        blank.set_style(style);
        for row in area.rows().filter(|row| !row.is_empty()) {
            let start = self.buffer.index_of(row.x, row.y);
            self.buffer.content[start..start + usize::from(row.width)].fill(blank.clone());
        }
    }

    pub fn tint(&mut self, area: Rect, role: Role) {
        self.buffer.set_style(area, self.theme.style(role));
    }

    /// The terminal's own cursor stays hidden, so a text field draws one.
    pub fn caret(&mut self, x: u16, y: u16) {
        self.buffer.set_style(Rect::new(x, y, 1, 1), Style::new().add_modifier(Modifier::REVERSED));
    }

    /// Draws on row `row` of `area`, if it has one.
    pub fn line(&mut self, area: Rect, row: usize, line: &Line) {
        let area = area.intersection(self.buffer.area);
        if row >= usize::from(area.height) {
            return;
        }
        let y = area.y + row as u16;
        let right = width_of(&line.right).min(room_at_right(area.width.into())) as u16;
        let end = area.right() - right;
        let left_end = if right > 0 { end.saturating_sub(1).max(area.x) } else { end };
        self.spans(area.x, left_end, y, &line.left);
        if width_of(&line.left) > usize::from(left_end - area.x) && left_end > area.x + 1 {
            // A wide character that the mark would cut in half goes too.
            if self.buffer[(left_end - 2, y)].symbol().width() > 1 {
                self.buffer[(left_end - 2, y)].set_symbol(" ");
            }
            self.spans(left_end - 1, left_end, y, &[(Role::Muted, "…".to_owned())]);
        }
        self.spans(end, area.right(), y, &line.right);
    }

    fn spans(&mut self, mut x: u16, end: u16, y: u16, spans: &[Para]) {
        for (role, text) in spans {
            // The row's own background shows through plain text.
            let style = if *role == Role::Text { Style::new() } else { self.theme.style(*role) };
            let reached = if text.is_ascii() {
                (x..end).zip(0..text.len()).fold(x, |_, (x, at)| {
                    self.buffer[(x, y)].set_symbol(&text[at..=at]).set_style(style);
                    x + 1
                })
            } else {
                self.buffer.set_stringn(x, y, text, usize::from(end.saturating_sub(x)), style).0
            };
            if usize::from(reached - x) < columns(text) {
                return;
            }
            x = reached;
        }
    }
}

/// For a locale that is not UTF-8.
pub fn make_ascii(buffer: &mut Buffer) {
    for cell in buffer.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
        cell.set_symbol(match cell.symbol() {
            "│" => "|",
            "─" => "-",
            "…" | "░" | "▂" | "▃" => ".",
            "▁" => "_",
            "▄" | "▅" => ":",
            "█" | "▆" | "▇" => "#",
            _ => "?",
        });
    }
}

/// `text` in exactly `width` columns.
pub fn pad(text: &str, width: usize) -> String {
    let text = safe(text);
    if text.is_ascii() && text.len() <= width {
        let gap = " ".repeat(width - text.len());
        return text + &gap;
    }
    let (mut out, mut used) = (String::new(), 0);
    let room = if columns(&text) > width { width.saturating_sub(1) } else { width };
    for grapheme in text.graphemes(true) {
        if used + grapheme.width() > room {
            out.extend((width > 0).then_some('…'));
            used += 1;
            break;
        }
        out.push_str(grapheme);
        used += grapheme.width();
    }
    out + &" ".repeat(width.saturating_sub(used))
}

/// Breaks each paragraph into rows of `width` columns, at a space where there is one.
pub fn wrap<'a>(paras: impl IntoIterator<Item = &'a Para>, width: usize) -> impl Iterator<Item = Para> {
    let lines = paras.into_iter().flat_map(|(role, text)| text.split('\n').map(move |line| (*role, line)));
    lines.flat_map(move |(role, line)| {
        wrap_line(&clean_line(line), width.max(8)).into_iter().map(move |row| (role, row))
    })
}

fn wrap_line(line: &str, width: usize) -> Vec<String> {
    if line.is_ascii() && line.len() <= width {
        return vec![line.trim_end().to_owned()];
    }
    let hang = " ".repeat((line.len() - line.trim_start().len()).min(width / 2));
    let (mut rows, mut row, mut used) = (Vec::new(), String::new(), 0);
    for grapheme in line.trim_end().graphemes(true) {
        if used + grapheme.width() > width {
            let gap = if grapheme == " " { Some(row.len()) } else { row.rfind(' ').filter(|at| *at > row.len() / 2) };
            let carried = gap.map(|at| row.split_off(at)).unwrap_or_default();
            rows.push(std::mem::replace(&mut row, format!("{hang}{}", carried.trim_start())));
            used = row.width();
            if grapheme == " " {
                continue;
            }
        }
        row.push_str(grapheme);
        used += grapheme.width();
    }
    rows.push(row);
    rows
}

pub fn wrapped<'a>(paras: impl IntoIterator<Item = &'a Para>, width: usize) -> impl Iterator<Item = Line> {
    wrap(paras, width).map(|(role, row)| Line::of(role, row))
}
