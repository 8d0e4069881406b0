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
const SHORTEST_PATH: usize = 12;
/// Beyond this, a line that wraps loses its middle, so that it cannot fill the screen.
pub const MOST_WRAPPED_ROWS: usize = 4;

/// A piece of running text, to be wrapped.
pub type Para = (Role, String);

/// One row. Text enters only through [`Line::add`] and [`Line::right`], which take out control codes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Line {
    left: Vec<Para>,
    right: Vec<Para>,
    /// Which span of `left` is a path.
    path: Option<usize>,
    /// The span of `left` from which the text wraps.
    wraps_from: Option<usize>,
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

    /// A path. In a row that is too long it loses its middle, before the row loses its end.
    #[must_use]
    pub fn path(mut self, role: Role, text: impl AsRef<str>) -> Self {
        if text.as_ref().contains('/') {
            self.path = Some(self.left.len());
        }
        self.add(role, text)
    }

    /// Text at the right edge, which the left gives way to.
    #[must_use]
    pub fn right(mut self, role: Role, text: impl AsRef<str>) -> Self {
        self.right.push((role, safe(text.as_ref())));
        self
    }

    /// The text that follows explains something, so it wraps beneath itself and is not cut.
    #[must_use]
    pub fn wrapping(mut self) -> Self {
        self.wraps_from = Some(self.left.len());
        self
    }

    /// The rows that it takes in `width` columns. The text at the right edge comes after all the rest.
    pub fn rows(mut self, width: usize) -> Vec<Self> {
        let fits = |line: &Self| line.width() + usize::from(width_of(&line.right) > 0) <= width;
        let from = match self.wraps_from {
            Some(from) if !fits(&self) => from,
            _ => return vec![self],
        };
        let indent = " ".repeat(width_of(&self.left[..from]));
        let room = width.saturating_sub(indent.len()).max(8);
        if let Some((_, text)) = self.path.and_then(|span| self.left.get_mut(span)) {
            *text = text.split(' ').map(|word| cut_to_name(word, room * 2 / 3)).collect::<Vec<_>>().join(" ");
        }
        let spans = self.left.split_off(from);
        let text: String = spans.iter().map(|(_, text)| text.as_str()).collect();
        // Wrapping moves only spaces, so every other letter keeps its place and with that its role.
        let mut roles = spans.iter().flat_map(|(role, text)| text.chars().filter(|it| *it != ' ').map(|_| *role));
        let mut rows = Vec::new();
        for text in wrap_line(&text, room) {
            let lead = if rows.is_empty() { self.left.clone() } else { vec![(Role::Text, indent.clone())] };
            let mut row = Self { left: lead, ..Self::default() };
            for letter in text.chars() {
                let role = if letter == ' ' { None } else { roles.next() };
                match row.left.last_mut() {
                    Some((last, span)) if role.is_none_or(|role| role == *last) => span.push(letter),
                    _ => row.left.push((role.unwrap_or(Role::Text), letter.into())),
                }
            }
            rows.push(row);
        }
        let last = rows.pop().unwrap_or_default();
        let with_right = Self { right: self.right.clone(), ..last.clone() };
        if fits(&with_right) {
            rows.push(with_right);
        } else {
            rows.extend([last, Self { right: self.right, ..Self::default() }]);
        }
        if rows.len() > MOST_WRAPPED_ROWS {
            rows.drain(MOST_WRAPPED_ROWS / 2..rows.len() - MOST_WRAPPED_ROWS / 2);
            rows[MOST_WRAPPED_ROWS / 2 - 1].left.push((Role::Muted, "…".to_owned()));
        }
        rows
    }

    #[must_use]
    pub fn then(mut self, rest: Self) -> Self {
        self.wraps_from = self.wraps_from.or(rest.wraps_from.map(|span| self.left.len() + span));
        self.path = self.path.or(rest.path.map(|span| self.left.len() + span));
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

    /// With a space on either side of the left text and of the right, to stand in a border.
    #[must_use]
    pub fn spaced(mut self) -> Self {
        self.path = self.path.map(|span| span + 1);
        for side in [&mut self.left, &mut self.right] {
            while let Some((role, text)) = side.last_mut().filter(|(_, text)| text.is_empty() || text.ends_with(' ')) {
                // A badge's own padding is part of it.
                if matches!(role, Role::Tab | Role::Production) {
                    break;
                }
                text.truncate(text.trim_end_matches(' ').len());
                side.pop_if(|(_, text)| text.is_empty());
            }
            if !side.is_empty() {
                side.insert(0, (Role::Text, " ".to_owned()));
                side.push((Role::Text, " ".to_owned()));
            }
        }
        self
    }

    /// The pieces of the text at its left.
    pub fn spans(&self) -> impl Iterator<Item = &Para> {
        self.left.iter()
    }

    /// Whether a row of this width shows all of the text at its right edge.
    pub fn right_fits(&self, width: usize) -> bool {
        width_of(&self.right) <= room_at_right(width)
    }

    pub fn width(&self) -> usize {
        width_of(&self.left) + width_of(&self.right)
    }
}

/// Of tabs that stand side by side, what the one at this column stands for.
pub fn tab_under<T>(column: usize, tabs: Vec<(T, Line)>) -> Option<T> {
    let mut end = 0;
    tabs.into_iter().find_map(|(value, tab)| {
        end += tab.width();
        (column < end).then_some(value)
    })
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
pub fn columns(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.width() }
}

pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub theme: &'a Theme,
}

impl Canvas<'_> {
    pub fn fill(&mut self, area: Rect, role: Role) {
        let style = self.theme.style(Role::Text).patch(self.theme.style(role));
        let area = area.intersection(self.buffer.area);
        let mut blank = Cell::EMPTY;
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

    /// Draws a line over a border, which stays only between the line's left and right text.
    pub fn label(&mut self, area: Rect, line: &Line) {
        let right = width_of(&line.right).min(room_at_right(area.width.into())) as u16;
        let left = width_of(&line.left).min(area.width.into()) as u16;
        self.fill(Rect { width: left, ..area }, Role::Text);
        self.fill(Rect { x: area.right() - right, width: right, ..area }, Role::Text);
        self.line(area, 0, line);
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
        let mut left = Cow::Borrowed(&line.left);
        let room = usize::from(left_end - area.x);
        let excess = width_of(&left).saturating_sub(room);
        if excess > 0
            && let Some((_, path)) = line.path.and_then(|span| left.to_mut().get_mut(span))
        {
            *path = cut_middle(path, columns(path).saturating_sub(excess).max(SHORTEST_PATH));
        }
        self.spans(area.x, left_end, y, &left);
        if width_of(&left) > room && left_end > area.x + 1 {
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

/// `path` in at most `width` columns. Its middle goes first, so that the file's name stays.
pub fn cut_middle(path: &str, width: usize) -> String {
    let path = &safe(path);
    if columns(path) <= width {
        return path.to_owned();
    }
    let room = width.saturating_sub(1);
    let name = path.trim_end_matches('/').rfind('/').map_or(&path[..], |slash| &path[slash..]);
    let fitting = |room: usize| {
        let mut used = 0;
        move |grapheme: &&str| {
            used += columns(grapheme);
            used <= room
        }
    };
    // What follows the last slash of a command is no file's name, and the command's beginning says more.
    let ends_in_a_name = path.contains('/') && (columns(name) < room || !name.contains(' '));
    let tail_room = if ends_in_a_name { columns(name).max(room * 2 / 3).min(room) } else { 0 };
    let tail_bytes: usize = path.graphemes(true).rev().take_while(fitting(tail_room)).map(str::len).sum();
    let tail = &path[path.len() - tail_bytes..];
    let head: String = path.graphemes(true).take_while(fitting(room - columns(tail))).collect();
    format!("{head}…{tail}")
}

/// As [`cut_middle`], but wider than `width` where the file's name needs that. A word that is no path stays whole.
fn cut_to_name(word: &str, width: usize) -> String {
    match word.rfind('/') {
        Some(slash) => cut_middle(word, width.max(columns(&word[slash..]) + 1)),
        None => word.to_owned(),
    }
}

/// A minion's id in exactly `width` columns. Its domain goes first, and then its middle, as hosts are numbered at the end.
pub fn pad_id(id: &str, width: usize) -> String {
    let host = id.split('.').next().unwrap_or(id);
    if columns(id) <= width || columns(host) < width {
        return pad(id, width);
    }
    let tail = &host[host.ceil_char_boundary(host.len() - width / 2)..];
    pad(&(pad(id, width - columns(tail).min(width)) + tail), width)
}

/// `text` in exactly `width` columns.
pub fn pad(text: &str, width: usize) -> String {
    let text = safe(text);
    if text.is_ascii() && text.len() <= width {
        let gap = " ".repeat(width - text.len());
        return text + &gap;
    }
    let mut out = String::new();
    let mut used = 0;
    let room = if columns(&text) > width { width.saturating_sub(1) } else { width };
    for grapheme in text.graphemes(true) {
        if used + grapheme.width() > room {
            if width > 0 {
                out.push('…');
            }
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
    let mut rows = Vec::new();
    let mut row = String::new();
    let mut used = 0;
    for grapheme in line.trim_end().graphemes(true) {
        if used + grapheme.width() > width {
            // Folded ids and paths have no space, and break best after a comma or a slash.
            let is_late = |at: &usize| *at > row.len() / 3;
            let after_sign = || row.rfind([',', '/']).map(|at| at + 1).filter(is_late);
            let gap =
                if grapheme == " " { Some(row.len()) } else { row.rfind(' ').filter(is_late).or_else(after_sign) };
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

#[cfg(test)]
mod tests {
    use super::{Line, Role, cut_middle, pad_id};

    #[test]
    fn a_line_that_explains_wraps_and_keeps_its_roles_its_right_edge_and_a_file_s_name() {
        let rows = |line: Line| -> Vec<String> {
            let text = |row: Line| row.left.iter().chain(&row.right).map(|(_, text)| text.as_str()).collect();
            line.rows(24).into_iter().map(text).collect()
        };
        let lead = || Line::of(Role::Failed, "x ").wrapping();
        let cause = lead().add(Role::Heading, "Source file salt://a.conf ").add(Role::Muted, "not found");
        assert_eq!(
            rows(cause.clone().right(Role::Text, "|02:10")),
            ["x Source file", "  salt://a.conf not", "  found|02:10"]
        );
        assert_eq!(cause.rows(24)[1].left.last(), Some(&(Role::Muted, "not".to_owned())));
        let change = lead().path(Role::Text, "file.managed /etc/haproxy/conf.d/10-frontend.cfg");
        assert_eq!(rows(change), ["x file.managed", "  …/10-frontend.cfg"]);
        let long = rows(lead().add(Role::Text, "word ".repeat(99) + "end"));
        assert!(long.len() == 4 && long[1].ends_with('…') && long[3].ends_with("end"), "{long:?}");
    }

    #[test]
    fn a_long_id_keeps_the_end_of_its_host_name() {
        for (id, width, expected) in [
            ("web01", 8, "web01   "),
            ("web01.example.com", 12, "web01.examp…"),
            ("prod-eu-west-frontend-007", 12, "prod-…nd-007"),
            ("prod-eu-west-frontend-007.example.com", 12, "prod-…nd-007"),
            ("東京東京東京東京7", 10, "東京東…京7"),
            ("web01", 0, ""),
        ] {
            assert_eq!(pad_id(id, width), expected);
        }
    }

    #[test]
    fn a_long_path_loses_its_middle_and_keeps_its_name() {
        for (path, width, expected) in [
            ("/etc/motd", 20, "/etc/motd"),
            ("/etc/nginx/sites-available/shop.conf", 22, "/etc/ng…able/shop.conf"),
            ("/etc/systemd/system/app-worker.service", 24, "/etc…/app-worker.service"),
            ("/srv/a-very-long-file-name.conf", 12, "…e-name.conf"),
            ("cmd.run /usr/bin/env sleep 4 && echo done", 20, "cmd.run /usr/bin/en…"),
            ("/設定/設定/設定/ファイル", 13, "/設…/ファイル"),
        ] {
            assert_eq!(cut_middle(path, width), expected);
        }
    }
}
