//! The one way to ask.

use std::fmt::Debug;

use futures_util::future::BoxFuture;
use serde::Serialize;

use super::minions::Minions;
use crate::document::{self, Destination, Document};
use crate::salt::text::write_json;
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

    /// Where the question takes a target and none is typed, the console puts the minions of Fleet here.
    fn minions(&mut self) -> Option<&mut Minions> {
        None
    }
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

impl<Q: Question> Destination for Q {
    fn open(&self, context: Context) -> BoxFuture<'static, Result<Document, Gap>> {
        let question = self.clone();
        Box::pin(async move { Ok(Q::tell(&question.ask(&context).await?).masked(context.masker())) })
    }
}

/// An answer for standard output.
pub struct Printed {
    pub bytes: Vec<u8>,
    pub outcome: Outcome,
}

pub(super) async fn print<Q: Question<Answer: Serialize>>(
    question: Q,
    context: Context,
    json: bool,
) -> Result<Printed, Gap> {
    let answer = question.ask(&context).await?;
    let mut bytes = Vec::new();
    if json {
        write_json(&mut bytes, &answer, true).map_err(Gap::request)?;
    } else if let Some(exported) = Q::export(&answer) {
        bytes = exported.into_bytes();
    } else {
        bytes = document::text(Q::tell(&answer), context.masker()).into_bytes();
    }
    Ok(Printed { bytes, outcome: Q::outcome(&answer) })
}
