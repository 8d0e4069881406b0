//! A document is a tree of lines, some of which lead to another question, to a job, to a file or to a change.

use std::fmt::Debug;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::role::Role;
use crate::salt::secrets::Masker;
use crate::salt::{Call, Jid, MinionId};
use crate::session::{Context, Gap};
use crate::tree::Revision;

#[derive(Debug, Clone, Default)]
pub struct Document {
    /// The name of its page in the console. It is not printed, as the command line has already said it.
    pub title: String,
    /// The verdict, in one line.
    pub summary: String,
    pub nodes: Vec<Node>,
    /// Text prints the summary last, where it is still on screen after a long list.
    pub ends_with_summary: bool,
    /// For whoever a Markdown report is passed on to.
    pub footnote: Option<&'static str>,
}

#[derive(Debug, Clone, Default)]
pub struct Node {
    /// It may hold a minion's text, secrets, control codes and all. A page wraps it unless it has children.
    pub text: String,
    pub role: Role,
    pub form: Form,
    /// So many bytes of `text` are a first column of our own words, and the rest wraps beside that.
    pub lead: usize,
    /// The parts of `text` that are Salt's or a minion's words and must stay in one piece. The rest are then our own.
    pub quotes: Vec<Range<usize>>,
    /// Shown in place of `text` once the operator reveals secrets.
    pub revealed: Option<String>,
    pub in_print: InPrint,
    pub children: Vec<Node>,
    /// Whether a page shows the children at first. Print always has them.
    pub open: bool,
    /// The minions that this line and those under it are about, for showing them in Fleet.
    pub minions: Vec<MinionId>,
    /// What Enter does.
    pub link: Option<Link>,
    /// The question of where it comes from.
    pub origin: Option<Link>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Form {
    #[default]
    Line,
    /// It begins a section, even with nothing under it.
    Heading,
    /// Evidence, output or a diff, whose lines stay as they are.
    Verbatim,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum InPrint {
    #[default]
    Same,
    Instead(String),
    /// With its children. It is of use only where a key can act on it.
    LeftOut,
}

#[derive(Debug, Clone)]
pub enum Link {
    Question(Arc<dyn Destination>),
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
    Commit(Revision),
    /// The console's command of this name.
    Command(String),
    /// The operator confirms it first.
    Action(Change),
}

/// Any question, whatever the type of its answer. Every `Question` is one.
pub trait Destination: Debug + Send + Sync {
    /// `member` is the one of several masters whose page holds the link.
    fn open(&self, context: Context, member: Option<usize>) -> BoxFuture<'static, Result<Document, Gap>>;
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

impl Link {
    pub fn to(question: impl Destination + 'static) -> Self {
        Self::Question(Arc::new(question))
    }
}

impl Document {
    pub fn new(title: impl Into<String>, summary: impl Into<String>, nodes: Vec<Node>) -> Self {
        Self { title: title.into(), summary: summary.into(), nodes, ..Self::default() }
    }

    /// Masks every text, and keeps what a node said before for the operator to reveal.
    #[must_use]
    pub fn masked(mut self, masker: &Masker) -> Self {
        self.title = masker.text(&self.title).into_owned();
        self.summary = masker.text(&self.summary).into_owned();
        for node in &mut self.nodes {
            node.mask(masker);
        }
        self
    }
}

/// Each node as it is printed, masked. They are taken one at a time, so that a long report is never all in memory.
pub(super) fn for_print(nodes: impl Iterator<Item = Node>, masker: &Masker) -> impl Iterator<Item = Node> {
    nodes.filter_map(|node| {
        let mut printed = vec![node];
        keep_printed(&mut printed);
        let mut node = printed.pop()?;
        node.mask(masker);
        Some(node)
    })
}

fn keep_printed(nodes: &mut Vec<Node>) {
    nodes.retain(|node| node.in_print != InPrint::LeftOut);
    for node in nodes {
        if let InPrint::Instead(text) = std::mem::take(&mut node.in_print) {
            node.text = text;
            node.lead = 0;
            node.quotes.clear();
        }
        keep_printed(&mut node.children);
    }
}

impl Node {
    pub fn new(text: impl Into<String>, role: Role) -> Self {
        Self { text: text.into(), role, ..Self::default() }
    }

    pub fn plain(text: impl Into<String>) -> Self {
        Self::new(text, Role::Text)
    }

    pub fn muted(text: impl Into<String>) -> Self {
        Self::new(text, Role::Muted)
    }

    pub fn heading(text: impl Into<String>) -> Self {
        Self { form: Form::Heading, ..Self::new(text, Role::Heading) }
    }

    /// Keep a diff whole in one such node: the masker needs its hunks, and a page colours it.
    pub fn verbatim(text: impl Into<String>, role: Role) -> Self {
        Self { form: Form::Verbatim, ..Self::new(text, role) }
    }

    pub fn entry(lead: String, rest: &str) -> Self {
        Self { lead: lead.len(), ..Self::plain(lead + rest) }
    }

    /// A line that is only there to lead to another question.
    pub fn opens(text: impl Into<String>, question: impl Destination + 'static) -> Self {
        Self::plain(text).linked(Link::to(question)).page_only()
    }

    pub fn opens_job(jid: &Jid) -> Self {
        Self::plain(format!("Job {jid}")).linked(Link::Job(jid.clone())).page_only()
    }

    pub fn offers(text: impl Into<String>, change: Change) -> Self {
        Self::new(text, Role::Changed).linked(Link::Action(change)).page_only()
    }

    /// One part of a document, which says why where it is empty or could not be gathered.
    pub fn section(title: &str, lines: Result<Vec<Self>, &Gap>, if_empty: &str) -> Self {
        Self::heading(title).unfolded(match lines {
            Ok(lines) if lines.is_empty() => vec![Self::muted(if_empty)],
            Ok(lines) => lines,
            Err(gap) => vec![Self::new(gap.with_advice(), Role::Warning)],
        })
    }

    /// Adds our own words to the text.
    #[must_use]
    pub fn then(mut self, words: &str) -> Self {
        self.text += words;
        self
    }

    /// Adds Salt's or a minion's words to the text, such as a state's id.
    #[must_use]
    pub fn quoting(mut self, words: &str) -> Self {
        self.quotes.push(self.text.len()..self.text.len() + words.len());
        self.then(words)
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

    #[must_use]
    pub fn page_only(self) -> Self {
        Self { in_print: InPrint::LeftOut, ..self }
    }

    #[must_use]
    pub fn printed_as(self, text: String) -> Self {
        Self { in_print: InPrint::Instead(text), ..self }
    }

    pub(super) fn is_section(&self) -> bool {
        self.form == Form::Heading || !self.children.is_empty()
    }

    /// The text with each quoted part rewritten, and where those parts then are.
    pub(super) fn with_quotes_rewritten(&self, rewrite: impl Fn(&str) -> String) -> (String, Vec<Range<usize>>) {
        let mut rewritten = Self::default();
        let mut copied = 0;
        for quote in &self.quotes {
            rewritten = rewritten.then(&self.text[copied..quote.start]).quoting(&rewrite(&self.text[quote.clone()]));
            copied = quote.end;
        }
        (rewritten.text + &self.text[copied..], rewritten.quotes)
    }

    fn mask(&mut self, masker: &Masker) {
        let masked = if self.quotes.is_empty() {
            let (lead, rest) = self.text.split_at_checked(self.lead).unwrap_or(("", &self.text));
            format!("{lead}{}", masker.text(rest))
        } else {
            let (text, quotes) = self.with_quotes_rewritten(|quoted| masker.text(quoted).into_owned());
            self.quotes = quotes;
            text
        };
        if masked != self.text {
            let plain = std::mem::replace(&mut self.text, masked);
            self.revealed.get_or_insert(plain);
        }
        for child in &mut self.children {
            child.mask(masker);
        }
    }
}
