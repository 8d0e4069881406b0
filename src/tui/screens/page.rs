//! Shows any [`Page`]: help, a minion, doctor's findings, keys, files.

use std::cell::RefCell;

use crate::session::{PageRequest, Ticket};
use crate::tui::canvas::{Line, Para, columns, wrap, wrapped};
use crate::tui::keys::{Action, Keymap};
use crate::tui::pages::{Page, PageLink, PageNode};
use crate::tui::pane::{Bound, Focus, Outline, Viewport};
use crate::tui::theme::Role;
use crate::tui::tree::{Branches, Fold, Tree, revision_of};

const CHANGE_MARK: &str = " [change]";

/// A node's positions from the root down, and which of its wrapped rows this is.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Place(Vec<usize>, usize);

pub struct PageScreen {
    pub filter: String,
    /// How to fetch it again.
    pub query: Option<PageRequest>,
    /// Set while it is being fetched.
    pub ticket: Option<Ticket>,
    page: Result<Page, String>,
    loads: u64,
    tree: Tree<Place>,
}

impl PageScreen {
    pub fn new(page: Page) -> Self {
        Self { filter: String::new(), query: None, ticket: None, page: Ok(page), loads: 0, tree: Tree::default() }
    }

    pub fn loaded(&mut self, page: Result<Page, String>) {
        (self.page, self.ticket, self.loads) = (page, None, self.loads + 1);
    }

    pub fn bind<'a>(&'a mut self, view: Viewport<'a>) -> Bound<'a, PageOutline<'a>> {
        let (needle, loading) = (self.filter.to_lowercase(), self.ticket.is_some());
        let outline =
            PageOutline { view, page: &self.page, needle, loading, loads: self.loads, wrapped: RefCell::default() };
        Bound { tree: &mut self.tree, outline }
    }
}

pub struct PageOutline<'a> {
    view: Viewport<'a>,
    page: &'a Result<Page, String>,
    needle: String,
    loading: bool,
    loads: u64,
    /// The rows of the node last wrapped, as the next row drawn is mostly of the same one.
    wrapped: RefCell<(Vec<usize>, Vec<Para>)>,
}

impl PageOutline<'_> {
    fn under(&self, path: &[usize]) -> &[PageNode] {
        let roots = self.page.as_ref().map_or(&[][..], |page| &page.nodes);
        path.iter().fold(roots, |nodes, index| nodes.get(*index).map_or(&[], |node| &node.children))
    }

    fn node(&self, path: &[usize]) -> Option<&PageNode> {
        let (last, parents) = path.split_last()?;
        self.under(parents).get(*last)
    }

    fn text<'n>(&self, node: &'n PageNode) -> &'n str {
        node.revealed.as_deref().filter(|_| self.view.reveal).unwrap_or(&node.text)
    }

    fn rows(&self, node: &PageNode, depth: usize) -> Vec<Para> {
        let text = self.text(node);
        if !node.children.is_empty() {
            return vec![(node.role, text.to_owned())];
        }
        let width = self.view.width.saturating_sub(2 * depth + 2 + node.link.as_ref().map_or(0, |_| CHANGE_MARK.len()));
        let leaves_room = |(lead, _): &(&str, &str)| columns(lead) <= width / 2;
        let (lead, rest) = text.split_at_checked(node.lead).filter(leaves_room).unwrap_or(("", text));
        let leads = std::iter::once(lead.to_owned()).chain(std::iter::repeat(" ".repeat(columns(lead))));
        let rest = (node.role, rest.to_owned());
        wrap([&rest], width - columns(lead)).zip(leads).map(|((role, row), lead)| (role, lead + &row)).collect()
    }

    fn has_match(&self, node: &PageNode) -> bool {
        self.own_match(node) || node.children.iter().any(|child| self.has_match(child))
    }

    fn own_match(&self, node: &PageNode) -> bool {
        match self.needle.strip_prefix('!') {
            _ if self.needle.is_empty() => true,
            Some(unwanted) => node.children.is_empty() && !self.text(node).to_lowercase().contains(unwanted),
            None => self.text(node).to_lowercase().contains(&self.needle),
        }
    }

    fn flatten(&self, node: &PageNode, depth: usize, out: &mut Vec<Para>) {
        out.push((node.role, format!("{}{}", "  ".repeat(depth), self.text(node))));
        node.children.iter().for_each(|child| self.flatten(child, depth + 1, out));
    }
}

impl Branches for PageOutline<'_> {
    type Node = Place;

    fn revision(&self) -> u64 {
        revision_of((self.loads, &self.needle, self.view.width, self.view.reveal))
    }

    fn children(&self, parent: Option<&Place>, _: usize) -> Vec<Place> {
        let path = parent.map_or(&[][..], |Place(path, _)| path);
        let inside_match =
            (1..=path.len()).any(|depth| self.node(&path[..depth]).is_some_and(|node| self.own_match(node)));
        let shown = self.under(path).iter().enumerate().filter(|(_, node)| inside_match || self.has_match(node));
        shown
            .flat_map(|(index, node)| {
                (0..self.rows(node, path.len()).len()).map(move |row| Place([path, &[index]].concat(), row))
            })
            .collect()
    }

    fn fold(&self, Place(path, _): &Place) -> Fold {
        let branch = self.node(path).filter(|node| !node.children.is_empty());
        branch.map_or(Fold::Leaf, |node| Fold::open_if(node.open || !self.own_match(node)))
    }

    fn is_failure(&self, Place(path, row): &Place) -> bool {
        *row == 0 && self.node(path).is_some_and(|node| matches!(node.role, Role::Failed | Role::Warning))
    }
}

impl Outline for PageOutline<'_> {
    fn summary(&self, width: usize) -> Vec<Line> {
        let (role, title, summary) = match self.page {
            Ok(page) => (Role::Heading, &*page.title, &*page.summary),
            Err(_) => (Role::Failed, "Could not be shown", ""),
        };
        let line = Line::of(role, title)
            .right(Role::Running, if self.loading { "asking…" } else { "" })
            .right(Role::Key, if self.needle.is_empty() { String::new() } else { format!(" / {}", self.needle) });
        // Two spaces part them, and a title has two columns fewer than a row.
        if line.width() + columns(summary) + 4 <= width {
            return vec![line.add(Role::Text, format!("  {summary}"))];
        }
        std::iter::once(line).chain(wrapped([&(Role::Text, summary.to_owned())], self.view.width).take(2)).collect()
    }

    fn line(&self, Place(path, row): &Place, _: usize) -> Line {
        let Some(node) = self.node(path) else { return Line::default() };
        let mut wrapped = self.wrapped.borrow_mut();
        if wrapped.0 != *path {
            *wrapped = (path.clone(), self.rows(node, path.len() - 1));
        }
        let line = wrapped.1.get(*row).map(|(role, text)| Line::of(*role, text)).unwrap_or_default();
        match &node.link {
            _ if row + 1 < wrapped.1.len() => line,
            Some(PageLink::Action(_)) => line.add(Role::Warning, CHANGE_MARK),
            Some(PageLink::Narrow { .. }) => line,
            Some(PageLink::Edit { .. }) => line.add(Role::Key, " [edit]"),
            Some(_) => line.add(Role::Key, " [open]"),
            None => line,
        }
    }

    fn empty(&self, keymap: &Keymap) -> String {
        let back = keymap.name(Action::Back);
        match self.page {
            _ if self.loading => {
                "Asking the master and the minions. A silent minion makes this take a few seconds.".to_owned()
            }
            Err(why) => format!("{why}\n{} tries again; {back} goes back.", keymap.name(Action::Refresh)),
            Ok(_) if !self.needle.is_empty() => format!("Nothing here has that text. {back} clears the filter."),
            Ok(_) => format!("There is nothing to show. {back} goes back."),
        }
    }

    fn focus(&self, path: &[&Place]) -> Focus {
        let mut nodes = path.iter().filter_map(|Place(path, _)| self.node(path)).peekable();
        let link = nodes.peek().and_then(|node| node.link.clone());
        let origin = nodes.peek().and_then(|node| node.origin.as_deref().cloned());
        let minions = nodes.find(|node| !node.minions.is_empty()).map(|node| node.minions.clone()).unwrap_or_default();
        Focus { minions, link, origin, ..Focus::default() }
    }

    fn detail(&self, path: &[&Place], _: usize, _: usize) -> Vec<Para> {
        let mut paras = Vec::new();
        path.first().and_then(|Place(path, _)| self.node(path)).inspect(|node| self.flatten(node, 0, &mut paras));
        paras
    }

    fn nests(&self) -> bool {
        true
    }
}
