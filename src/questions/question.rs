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

    /// Sends only calls that read: a `Context` sends nothing else without a `Confirmed` proposal.
    fn ask(self, context: &Context) -> impl Future<Output = Result<Self::Answer, Gap>> + Send;

    fn tell(answer: &Self::Answer) -> Document;

    /// A command exits with 1 where this is false.
    fn is_good(_answer: &Self::Answer) -> bool {
        true
    }

    /// Where the question takes a target and none is typed, the console puts the minions of Fleet here.
    fn minions(&mut self) -> Option<&mut Minions> {
        None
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
    pub is_good: bool,
}

pub async fn print<Q: Question<Answer: Serialize>>(question: Q, context: Context, json: bool) -> Result<Printed, Gap> {
    let answer = question.ask(&context).await?;
    let mut bytes = Vec::new();
    if json {
        write_json(&mut bytes, &answer, true).map_err(Gap::request)?;
    } else {
        bytes = document::text(Q::tell(&answer), context.masker()).into_bytes();
    }
    Ok(Printed { bytes, is_good: Q::is_good(&answer) })
}
