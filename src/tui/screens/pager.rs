//! The whole of one row, full screen. It wraps only the lines on screen, so a 50 MiB diff scrolls like a short one.

use crate::tui::canvas::{Line, Para, wrap};
use crate::tui::keys::{Action, Keymap};
use crate::tui::pane::{Bound, Focus, Outline, Viewport};
use crate::tui::parts::diff::marked_rows_of;
use crate::tui::text_filter::TextFilter;
use crate::tui::theme::Role;
use crate::tui::tree::{Branches, Fold, Tree, revision_of};

/// A longer line is split first, so that wrapping one never costs more than a screenful.
const PIECE_BYTES: usize = 4_000;
const LONGEST_TITLE: usize = 40;

/// A line, or one of the further rows that it wraps to, which hang beneath it as its children.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct PagerRow(u32, u16);

pub struct Pager {
    pub filter: String,
    title: String,
    lines: Vec<Para>,
    tree: Tree<PagerRow>,
}

impl Pager {
    pub fn new(mut paras: Vec<Para>) -> Self {
        let heading = paras.first().filter(|(role, _)| *role == Role::Heading);
        let title = heading.map_or("Detail", |(_, text)| text).to_owned();
        // A heading that the border may cut short stays in the text as well.
        if heading.is_some() && title.len() <= LONGEST_TITLE && paras.len() > 1 {
            paras.remove(0);
        }
        let mut lines = Vec::with_capacity(paras.len());
        for (role, text) in paras {
            for mut line in text.split('\n') {
                while line.len() > PIECE_BYTES {
                    let (piece, rest) = line.split_at(line.floor_char_boundary(PIECE_BYTES));
                    lines.push((role, piece.to_owned()));
                    line = rest;
                }
                lines.push((role, line.to_owned()));
            }
        }
        Self { filter: String::new(), title, lines, tree: Tree::default() }
    }

    pub fn bind<'a>(&'a mut self, view: Viewport<'a>) -> Bound<'a, PagerOutline<'a>> {
        Bound {
            tree: &mut self.tree,
            outline: PagerOutline { title: &self.title, lines: &self.lines, filter: &self.filter, width: view.width },
        }
    }
}

pub struct PagerOutline<'a> {
    title: &'a str,
    lines: &'a [Para],
    filter: &'a str,
    width: usize,
}

impl PagerOutline<'_> {
    fn rows(&self, line: u32) -> impl Iterator<Item = Para> {
        wrap(self.lines.get(line as usize), self.width)
    }
}

impl Branches for PagerOutline<'_> {
    type Node = PagerRow;

    fn revision(&self) -> u64 {
        revision_of((self.filter, self.width))
    }

    fn children(&self, parent: Option<&PagerRow>, _: usize) -> Vec<PagerRow> {
        if let Some(PagerRow(line, _)) = parent {
            return (1..self.rows(*line).count()).map(|row| PagerRow(*line, row as u16)).collect();
        }
        let filter = TextFilter::new(self.filter);
        let shown = self.lines.iter().enumerate().filter(|(_, (_, text))| filter.shows([text.as_str()]));
        shown.map(|(line, _)| PagerRow(line as u32, 0)).collect()
    }

    fn root_count(&self) -> Option<usize> {
        self.filter.is_empty().then_some(self.lines.len())
    }

    fn fold(&self, PagerRow(_, row): &PagerRow) -> Fold {
        if *row == 0 { Fold::Always } else { Fold::Leaf }
    }
}

impl Outline for PagerOutline<'_> {
    fn summary(&self, _: usize) -> Vec<Line> {
        let filter = if self.filter.is_empty() { String::new() } else { format!("/ {}", self.filter) };
        vec![Line::default().path(Role::Heading, self.title).right(Role::Key, filter)]
    }

    fn line(&self, PagerRow(line, row): &PagerRow, _: usize) -> Line {
        marked_rows_of(self.lines, *line as usize, self.width).nth((*row).into()).unwrap_or_default()
    }

    fn empty(&self, keymap: &Keymap) -> String {
        format!("Nothing to show. {} goes back.", keymap.name(Action::Back))
    }

    fn focus(&self, _: &[&PagerRow]) -> Focus {
        Focus::default()
    }

    fn detail(&self, _: &[&PagerRow], _: usize, _: usize) -> Vec<Para> {
        let title = (Role::Heading, self.title.to_owned());
        let text = self.lines.strip_prefix(std::slice::from_ref(&title)).unwrap_or(self.lines);
        [&[title], text].concat()
    }
}
