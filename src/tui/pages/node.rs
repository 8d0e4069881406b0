//! A page as a tree of lines, some of which lead to another page, to a job or to a change.

use std::path::PathBuf;

use crate::salt::{Call, Jid, MinionId};
use crate::session::PageRequest;
use crate::tui::theme::Role;

#[derive(Debug, Clone, Default)]
pub struct Page {
    pub title: String,
    /// One line above the tree.
    pub summary: String,
    pub nodes: Vec<PageNode>,
}

#[derive(Debug, Clone)]
pub struct PageNode {
    /// The console cleans it of control codes, and wraps it if it has no children.
    pub text: String,
    /// So many bytes of `text` are a first column, and the rest wraps beside that.
    pub lead: usize,
    /// Shown in place of `text` once the operator reveals secrets.
    pub revealed: Option<String>,
    pub role: Role,
    pub open: bool,
    pub children: Vec<PageNode>,
    /// The minions that this line and those under it are about, for showing them in Fleet.
    pub minions: Vec<MinionId>,
    /// What Enter does.
    pub link: Option<PageLink>,
    /// The page that says where it comes from.
    pub origin: Option<Box<PageRequest>>,
}

#[derive(Debug, Clone)]
pub enum PageLink {
    Page(PageRequest),
    Job(Jid),
    /// A file on the master, in the operator's editor.
    Edit {
        path: PathBuf,
        line: usize,
    },
    /// Fleet, with only the line's minions. They have this value of the grain, or lack it.
    Narrow {
        grain: String,
        value: Option<String>,
    },
    /// Its diff.
    Commit(crate::tree::Revision),
    /// The operator confirms it first.
    Action(PageAction),
}

/// Something that changes the master or its minions.
#[derive(Debug, Clone)]
pub enum PageAction {
    OnMinions {
        call: Call,
        minions: Vec<MinionId>,
    },
    /// `question` says in a sentence exactly what will be done, and to what.
    Runner {
        call: Call,
        question: String,
    },
    Wheel {
        call: Call,
        question: String,
    },
}

impl PageNode {
    pub fn new(text: impl Into<String>, role: Role) -> Self {
        Self {
            text: text.into(),
            lead: 0,
            role,
            revealed: None,
            open: false,
            children: Vec::new(),
            minions: Vec::new(),
            link: None,
            origin: None,
        }
    }

    pub fn plain(text: impl Into<String>) -> Self {
        Self::new(text, Role::Text)
    }

    pub fn entry(lead: String, rest: &str) -> Self {
        Self { lead: lead.len(), ..Self::plain(lead + rest) }
    }

    #[must_use]
    pub fn folded(self, children: impl IntoIterator<Item = Self>) -> Self {
        Self { children: children.into_iter().collect(), ..self }
    }

    #[must_use]
    pub fn unfolded(self, children: impl IntoIterator<Item = Self>) -> Self {
        Self { open: true, ..self.folded(children) }
    }

    #[must_use]
    pub fn about(self, minions: Vec<MinionId>) -> Self {
        Self { minions, ..self }
    }

    #[must_use]
    pub fn linked(self, link: PageLink) -> Self {
        Self { link: Some(link), ..self }
    }
}
