//! What every screen is: a few lines of summary over a tree, with a detail of the row under the cursor.

use std::time::Duration;

use jiff::Timestamp;
use ratatui::layout::Rect;

use super::canvas::{Line, MOST_WRAPPED_ROWS, Para, wrapped};
use super::frame::{Frame, Piece, Thumb, below};
use super::keys::{KeyScope, Keymap};
use super::theme::Role;
use super::tree::{Branches, Fold, Move, Tree, TreeRow};
use crate::document::Link;
use crate::engine::{Engine, RunId, elapsed};
use crate::salt::secrets::Masker;
use crate::salt::{Data, MinionId, Value};
use crate::session::View;
use crate::tree::Revision;

/// Enough of a value for a row's body or the detail pane.
pub const GLANCE: usize = 6_000;

/// What a screen may read.
#[derive(Clone, Copy)]
pub struct Viewport<'a> {
    pub session: View<'a>,
    /// Changes whenever anything in the session may have.
    pub revision: u64,
    pub reveal: bool,
    /// Set for a frame or a move of the cursor, which must not wait for a pass over a large run. An action does wait.
    pub allow_stale: bool,
    /// A key is waiting for this frame, and another frame follows at once.
    pub answers_key: bool,
    /// The columns that the list has, and the rows of the whole screen.
    pub width: usize,
    pub height: usize,
    /// The detail pane stands beside the list.
    pub has_detail: bool,
}

impl<'a> Viewport<'a> {
    pub fn engine(&self) -> &'a Engine {
        self.session.engine
    }

    pub fn has_master(&self) -> bool {
        self.session.has_master()
    }

    fn is_playing(&self) -> bool {
        self.session.replay.is_some_and(|replay| replay.is_playing())
    }

    pub fn masker(&self) -> &'a Masker {
        &self.session.setup.masker
    }

    /// About `room` bytes of a value, with its secrets masked unless they are revealed.
    pub fn shown(&self, value: Value, mut room: usize) -> Data {
        let value = super::words::clipped(value, &mut room);
        if self.reveal { value } else { self.masker().value(value.value()) }
    }
}

/// Spaces out work that takes a pass over a large fleet, so that most frames cost only what is on screen.
#[derive(Default)]
pub struct Throttle(Option<(u64, Timestamp)>);

impl Throttle {
    pub const FROM_MINIONS: usize = 500;
    /// A key's frame may lag this many times as far, as it leaves the pass to the frame that follows.
    const KEY_FACTOR: u32 = 4;
    /// A quarter of a second for 10,000 minions.
    pub const ORDERING: Duration = Duration::from_micros(25);

    /// `revision`, or an earlier one until `each` has passed for each of `minions`.
    pub fn lagging(&mut self, revision: u64, view: Viewport, minions: usize, each: Duration) -> u64 {
        let now = view.engine().now();
        // A file's clock may stand still, and any clock may be set back.
        let rests = minions >= Self::FROM_MINIONS && (view.has_master() || view.is_playing());
        let rest = each * minions as u32 * if view.answers_key { Self::KEY_FACTOR } else { 1 };
        match self.0 {
            Some((held, at)) if held == revision || rests && at <= now && elapsed(at, now) < rest => held,
            _ => self.0.insert((revision, now)).0,
        }
    }
}

/// What the row under the cursor is about.
#[derive(Debug, Clone, Default)]
pub struct Focus {
    /// The screen that the row is on.
    pub screen: KeyScope,
    pub minions: Vec<MinionId>,
    /// The ids of its states.
    pub states: Vec<String>,
    /// The key of its cause.
    pub cause: Option<u64>,
    /// The commit that made its change, or the likeliest to have caused its failure.
    pub commit: Option<Revision>,
    /// How a confirmation names those minions, such as `group A`.
    pub label: String,
    /// What Enter opens, on a row that does not fold.
    pub link: Option<Link>,
    pub run: Option<RunId>,
    /// The page with the source of its state.
    pub source: Option<Link>,
    /// The page that says where its state or pillar key comes from.
    pub origin: Option<Link>,
    /// Its failure points at the master's file server.
    pub blames_file_server: bool,
}

pub trait Outline: Branches {
    /// The title, which stands in the top border and begins with the screen's name for the breadcrumbs. Any further
    /// lines get a pane of their own above the rows.
    fn summary(&self, width: usize) -> Vec<Line>;
    /// Stands in the border between those further lines and the rows.
    fn divider(&self, _width: usize) -> Line {
        Line::default()
    }
    /// Stands in the bottom border, beside the position.
    fn caption(&self, _width: usize) -> Line {
        Line::default()
    }
    /// The names of the columns.
    fn heading(&self) -> Option<Line> {
        None
    }
    fn line(&self, node: &Self::Node, width: usize) -> Line;
    /// The row under the cursor, where that has a cursor of its own within it.
    fn cursor_line(&self, node: &Self::Node, width: usize) -> Line {
        self.line(node, width)
    }
    /// Takes a move that stays within the cursor's row, and tells whether it got anywhere.
    fn step_along(&self, _node: Option<&Self::Node>, _movement: Move) -> Option<bool> {
        None
    }
    /// The cursor has come to `node` by `movement`.
    fn arrive(&self, _node: &Self::Node, _movement: Move) {}
    /// With no rows: why, and what to do next.
    fn empty(&self, keymap: &Keymap) -> String;
    /// `path` is the node and its ancestors, innermost first.
    fn focus(&self, path: &[&Self::Node]) -> Focus;
    /// All that there is to say of a row, with up to about `room` bytes of any value. A first paragraph in the role
    /// `Heading` is the detail pane's title.
    fn detail(&self, path: &[&Self::Node], width: usize, room: usize) -> Vec<Para>;
    /// Whether its rows fold, and so need a column for the mark.
    fn nests(&self) -> bool {
        false
    }
}

pub struct PlacedRows {
    pub area: Rect,
    /// Such as `3 of 41`.
    pub position: String,
    pub thumb: Option<Thumb>,
    /// For each line on screen, the row that it belongs to.
    pub row_of_line: Vec<usize>,
}

/// A screen as the rest of the console handles it, whatever its nodes are.
pub trait Pane {
    fn summary(&self, width: usize) -> Vec<Line>;
    fn divider(&self, width: usize) -> Line;
    fn caption(&self, width: usize) -> Line;
    fn place(&mut self, frame: &mut Frame, area: Rect, keymap: &Keymap) -> PlacedRows;
    fn go(&mut self, movement: Move) -> bool;
    fn focus(&mut self) -> Focus;
    /// While held, the cursor stays on its item, even where it would keep to an end of the list.
    fn hold_cursor(&mut self, is_held: bool);
    fn detail(&mut self, width: usize, room: usize) -> Vec<Para>;
}

pub struct Bound<'a, O: Outline> {
    pub tree: &'a mut Tree<O::Node>,
    pub outline: O,
}

impl<O: Outline> Bound<'_, O> {
    fn lines_of(&self, row: &TreeRow<O::Node>, width: usize) -> Vec<Line> {
        let mark = match row.fold {
            Fold::Open => "▾ ",
            Fold::Closed => "▸ ",
            Fold::Leaf | Fold::Always => "  ",
        };
        let lead = if self.outline.nests() { format!("{}{mark}", "  ".repeat(row.depth)) } else { String::new() };
        let room = width.saturating_sub(lead.chars().count());
        let line =
            if row.is_cursor { self.outline.cursor_line(&row.node, room) } else { self.outline.line(&row.node, room) };
        Line::of(Role::Muted, lead).then(line).rows(width)
    }
}

impl<O: Outline> Pane for Bound<'_, O> {
    fn summary(&self, width: usize) -> Vec<Line> {
        self.outline.summary(width)
    }

    fn divider(&self, width: usize) -> Line {
        self.outline.divider(width)
    }

    fn caption(&self, width: usize) -> Line {
        self.outline.caption(width)
    }

    fn place(&mut self, frame: &mut Frame, mut area: Rect, keymap: &Keymap) -> PlacedRows {
        if area.height > 2
            && let Some(heading) = self.outline.heading()
        {
            frame.place(area, [heading]);
            area = below(area, 1);
        }
        // A row that wraps leaves room for fewer, and the tree must know how many to scroll and to turn a page.
        let mut count = usize::from(area.height);
        let (rows, position_in_tree) = loop {
            let (rows, position) = self.tree.rows(&self.outline, count);
            let rows: Vec<_> = rows.iter().map(|row| (row.is_cursor, self.lines_of(row, area.width.into()))).collect();
            let excess = rows.iter().map(|(_, lines)| lines.len()).sum::<usize>().saturating_sub(area.height.into());
            if excess == 0 || count <= 1 {
                break (rows, position);
            }
            count = rows.len().saturating_sub(excess.div_ceil(MOST_WRAPPED_ROWS)).max(1);
        };
        if rows.is_empty() {
            let advice = [(Role::Muted, format!("\n  {}", self.outline.empty(keymap).replace('\n', "\n  ")))];
            frame.place(area, wrapped(&advice, usize::from(area.width).saturating_sub(2)));
        }
        let mut lines = Vec::new();
        let mut row_of_line = Vec::new();
        for (index, (is_cursor, own_lines)) in rows.into_iter().enumerate() {
            if is_cursor {
                // The bar takes in the padding on either side. The text lies over it, and keeps its own backgrounds.
                let height = area.height.min(own_lines.len() as u16);
                let bar = Rect::new(area.x.saturating_sub(1), area.y + lines.len() as u16, area.width + 2, height);
                frame.pieces.push(Piece::CursorRow(bar));
            }
            lines.extend(own_lines);
            row_of_line.resize(lines.len(), index);
        }
        frame.place(area, lines);
        let places: Vec<String> =
            position_in_tree.places.iter().map(|(place, all)| format!("{place} of {all}")).collect();
        PlacedRows { area, position: places.join(" › "), thumb: position_in_tree.thumb, row_of_line }
    }

    fn go(&mut self, movement: Move) -> bool {
        self.tree.sync(&self.outline);
        if let Some(moved) = self.outline.step_along(self.tree.cursor().next(), movement) {
            return moved;
        }
        let moved = self.tree.go(&self.outline, movement);
        if moved && let Some(node) = self.tree.cursor().next() {
            self.outline.arrive(node, movement);
        }
        moved
    }

    fn focus(&mut self) -> Focus {
        // The cursor is not found anew here: an action is about the row that was last drawn, even if rows have moved.
        if self.tree.cursor().next().is_none() {
            self.tree.sync(&self.outline);
        }
        self.outline.focus(&self.tree.cursor().collect::<Vec<_>>())
    }

    fn hold_cursor(&mut self, is_held: bool) {
        self.tree.is_held = is_held;
    }

    fn detail(&mut self, width: usize, room: usize) -> Vec<Para> {
        self.outline.detail(&self.tree.cursor().collect::<Vec<_>>(), width, room)
    }
}
