//! The one way to ask.

use std::fmt::Debug;

use super::minions::Minions;
use crate::document::Document;
use crate::salt::MinionId;
use crate::session::{Context, Gap};

pub trait Question: Debug + Clone + Send + Sync + 'static {
    /// This is what `--json` prints, so `ask` masks any text of a minion's or a tree's that it puts here. A question
    /// that only the console asks has no JSON, and may answer with its `Document`.
    type Answer: Send;

    /// A question that reads only the master's files and the history is answered with no key, and no running master.
    const NEEDS_BUS: bool = true;

    /// Sends only calls that read: a `Context` sends nothing else without a `Confirmed` proposal.
    fn ask(self, context: &Context) -> impl Future<Output = Result<Self::Answer, Gap>> + Send;

    fn tell(answer: &Self::Answer) -> Document;

    fn outcome(_answer: &Self::Answer) -> Outcome {
        Outcome::Good
    }

    /// What an option of its own, such as `--csv`, prints in place of the document.
    fn export(_answer: &Self::Answer) -> Option<String> {
        None
    }

    /// Where there are several masters, those that `ask` is given the context of.
    fn scope(&self) -> Scope<'_> {
        Scope::Fleet
    }

    /// Where the question takes a target and none is typed, the console puts the minions of Fleet here.
    fn minions(&mut self) -> Option<&mut Minions> {
        None
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Scope<'a> {
    Fleet,
    /// The master of this minion.
    MasterOf(&'a MinionId),
    /// It is about a master's own config, keys or files, so each master answers for itself.
    EachMaster,
}

/// What an answer comes to, which is a command's exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Good,
    Bad,
    /// Nothing bad was found, but not all could be read.
    Incomplete,
    /// Nothing is bad, something would change, and the operator asked to be told so.
    Changes,
}

impl Outcome {
    pub fn good_if(is_good: bool) -> Self {
        if is_good { Self::Good } else { Self::Bad }
    }
}
