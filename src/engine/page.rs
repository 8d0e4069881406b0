//! A view that is only read, as a tree of plain lines: the console shows any of them the same way.

use super::checks::PageRequest;
use crate::salt::{Call, Jid, MinionId};

/// What a line means, which the theme turns into a colour.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Tone {
    #[default]
    Plain,
    Heading,
    Muted,
    Good,
    Changed,
    Warning,
    Bad,
    Added,
    Removed,
}

#[derive(Debug, Clone, Default)]
pub struct Page {
    pub title: String,
    /// One line above the tree.
    pub summary: String,
    pub nodes: Vec<Node>,
}

#[derive(Debug, Clone, Default)]
pub struct Node {
    /// The console cleans it of control codes, and wraps it if it has no children.
    pub text: String,
    /// Shown in place of `text` once the operator reveals secrets.
    pub revealed: Option<String>,
    pub tone: Tone,
    pub open: bool,
    pub children: Vec<Node>,
    /// Whom the line is about, for showing them in Fleet.
    pub minions: Vec<MinionId>,
    /// What Enter does.
    pub link: Option<Link>,
}

#[derive(Debug, Clone)]
pub enum Link {
    Page(PageRequest),
    Job(Jid),
    /// Always confirmed first.
    Change(Change),
}

/// Something that changes the master or its minions.
#[derive(Debug, Clone)]
pub enum Change {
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

impl Node {
    pub fn new(text: impl Into<String>, tone: Tone) -> Self {
        Self { text: text.into(), tone, ..Self::default() }
    }

    pub fn plain(text: impl Into<String>) -> Self {
        Self::new(text, Tone::Plain)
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
    pub fn linked(self, link: Link) -> Self {
        Self { link: Some(link), ..self }
    }
}
