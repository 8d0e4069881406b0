//! Shows any [`Document`]: help, a minion, doctor's findings, keys, files.

use std::cell::RefCell;
use std::sync::Arc;

use crate::document::{Destination, Document, Form, Link, Node, diff};
use crate::session::{Gap, View};
use crate::tui::canvas::{Line, Para, columns, wrap, wrapped};
use crate::tui::keys::{Action, Keymap};
use crate::tui::outbox::Outbox;
use crate::tui::pane::{Bound, Focus, Outline, Viewport};
use crate::tui::pending::Pending;
use crate::tui::text_filter::TextFilter;
use crate::tui::theme::Role;
use crate::tui::tree::{Branches, Fold, Tree, revision_of};

/// What follows a line to say what Enter does there.
fn link_mark(node: &Node) -> (Role, &'static str) {
    match node.link {
        None | Some(Link::Narrow { .. } | Link::Command(_)) => (Role::Text, ""),
        Some(Link::Action(_)) => (Role::Warning, " [change]"),
        Some(Link::Edit { .. }) => (Role::Key, " [edit]"),
        Some(_) => (Role::Key, " [open]"),
    }
}

/// A node's positions from the root down, and which of its wrapped rows this is.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Place(Vec<usize>, usize);

pub struct PageScreen {
    pub filter: String,
    /// What to ask again on a reload.
    question: Option<Arc<dyn Destination>>,
    answer: Pending<Result<Document, Gap>>,
    page: Result<Document, Gap>,
    loads: u64,
    tree: Tree<Place>,
}

impl PageScreen {
    /// `page` must be masked.
    pub(super) fn new(page: Document) -> Self {
        Self {
            filter: String::new(),
            question: None,
            answer: Pending::default(),
            page: Ok(page),
            loads: 0,
            tree: Tree::default(),
        }
    }

    pub fn of_question(question: Arc<dyn Destination>) -> Self {
        Self { question: Some(question), ..Self::new(Document::default()) }
    }

    pub fn reload(&mut self, view: &View, outbox: &mut Outbox) {
        let Some(question) = self.question.clone() else { return };
        if view.has_master() {
            self.answer = outbox.ask(move |context| question.open(context, None));
        } else {
            self.page = Err(Gap::NoMaster);
        }
    }

    pub fn take_answer(&mut self) -> bool {
        let Some(answer) = self.answer.take() else { return false };
        self.page = answer;
        self.loads += 1;
        true
    }

    /// Whether its values can be asked where they come from, as those of a pillar can.
    pub fn has_origins(&self) -> bool {
        let mut lines = self.page.iter().flat_map(|page| &page.nodes).filter_map(|section| section.children.first());
        lines.any(|line| line.origin.is_some())
    }

    pub fn bind<'a>(&'a mut self, view: Viewport<'a>) -> Bound<'a, PageOutline<'a>> {
        let needle = self.filter.to_lowercase();
        let loading = self.answer.is_waiting();
        let outline =
            PageOutline { view, page: &self.page, needle, loading, loads: self.loads, wrapped: RefCell::default() };
        Bound { tree: &mut self.tree, outline }
    }
}

pub struct PageOutline<'a> {
    view: Viewport<'a>,
    page: &'a Result<Document, Gap>,
    needle: String,
    loading: bool,
    loads: u64,
    /// The rows of the node last wrapped, as the next row drawn is mostly of the same one.
    wrapped: RefCell<(Vec<usize>, Vec<Para>)>,
}

impl PageOutline<'_> {
    fn under(&self, path: &[usize]) -> &[Node] {
        let roots = self.page.as_ref().map_or(&[][..], |page| &page.nodes);
        path.iter().fold(roots, |nodes, index| nodes.get(*index).map_or(&[], |node| &node.children))
    }

    fn node(&self, path: &[usize]) -> Option<&Node> {
        let (last, parents) = path.split_last()?;
        self.under(parents).get(*last)
    }

    fn text<'n>(&self, node: &'n Node) -> &'n str {
        match &node.revealed {
            Some(revealed) if self.view.reveal => revealed,
            _ => &node.text,
        }
    }

    fn rows(&self, node: &Node, depth: usize) -> Vec<Para> {
        let text = self.text(node);
        if !node.children.is_empty() {
            return vec![(node.role, text.to_owned())];
        }
        let width = self.view.width.saturating_sub(2 * depth + 2 + link_mark(node).1.len());
        if node.form == Form::Verbatim {
            return wrap(&diff::coloured(text.split('\n').map(String::from), node.role), width).collect();
        }
        let leaves_room = |(lead, _): &(&str, &str)| columns(lead) <= width / 2;
        let (lead, rest) = text.split_at_checked(node.lead).filter(leaves_room).unwrap_or(("", text));
        let leads = std::iter::once(lead.to_owned()).chain(std::iter::repeat(" ".repeat(columns(lead))));
        let rest = (node.role, rest.to_owned());
        wrap([&rest], width - columns(lead)).zip(leads).map(|((role, row), lead)| (role, lead + &row)).collect()
    }

    fn has_match(&self, node: &Node) -> bool {
        self.own_match(node) || node.children.iter().any(|child| self.has_match(child))
    }

    fn own_match(&self, node: &Node) -> bool {
        let filter = TextFilter::new(&self.needle);
        // A heading is hidden only with all that is under it.
        (!filter.hides || node.children.is_empty()) && filter.shows([self.text(node)])
    }

    fn flatten(&self, node: &Node, depth: usize, out: &mut Vec<Para>) {
        out.push((node.role, format!("{}{}", "  ".repeat(depth), self.text(node))));
        for child in &node.children {
            self.flatten(child, depth + 1, out);
        }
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
        let Some((role, text)) = wrapped.1.get(*row) else { return Line::default() };
        // A node with children is one row of the tree, however long.
        let line = if node.children.is_empty() { Line::default() } else { Line::default().wrapping() };
        let (mark_role, mark) = link_mark(node);
        line.add(*role, text).add(mark_role, if row + 1 == wrapped.1.len() { mark } else { "" })
    }

    fn empty(&self, keymap: &Keymap) -> String {
        let back = keymap.name(Action::Back);
        match self.page {
            _ if self.loading => {
                "Asking the master and the minions. A silent minion makes this take a few seconds.".to_owned()
            }
            Err(why) => {
                format!("{}\n{} tries again; {back} goes back.", why.with_advice(), keymap.name(Action::Refresh))
            }
            Ok(_) if !self.needle.is_empty() => format!("Nothing here has that text. {back} clears the filter."),
            Ok(_) => format!("There is nothing to show. {back} goes back."),
        }
    }

    fn focus(&self, path: &[&Place]) -> Focus {
        let mut nodes = path.iter().filter_map(|Place(path, _)| self.node(path)).peekable();
        let link = nodes.peek().and_then(|node| node.link.clone());
        let origin = nodes.peek().and_then(|node| node.origin.clone());
        let minions = nodes.find(|node| !node.minions.is_empty()).map(|node| node.minions.clone()).unwrap_or_default();
        Focus { minions, link, origin, ..Focus::default() }
    }

    fn detail(&self, path: &[&Place], _: usize, _: usize) -> Vec<Para> {
        let mut paras = Vec::new();
        if let Some(node) = path.first().and_then(|Place(path, _)| self.node(path)) {
            self.flatten(node, 0, &mut paras);
        }
        paras
    }

    fn nests(&self) -> bool {
        true
    }
}
