//! Puts a question to the masters that it is about, and makes one document of their answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::{BoxFuture, join_all};
use serde::{Serialize, Serializer};

use super::question::{Outcome, Question, Scope};
use crate::document::{self, Destination, Document, Link, Node, Role};
use crate::salt::text::write_json;
use crate::session::{Context, Gap};

impl<Q: Question> Destination for Q {
    fn open(&self, context: Context, member: Option<usize>) -> BoxFuture<'static, Result<Document, Gap>> {
        let question = self.clone();
        Box::pin(async move { Ok(Answers::to(question, &context, member).await?.document().masked(context.masker())) })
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
    let answers = Answers::to(question, &context, None).await?;
    let mut bytes = Vec::new();
    if json {
        write_json(&mut bytes, &answers, true).map_err(Gap::request)?;
    } else if let Some(exported) = answers.export() {
        bytes = exported.into_bytes();
    } else {
        bytes = document::text(answers.document(), context.masker()).into_bytes();
    }
    Ok(Printed { bytes, outcome: answers.outcome() })
}

enum Answers<Q: Question> {
    /// With the member that gave it, if only one of several was asked.
    One(Q::Answer, Option<usize>),
    OfEach(Vec<MemberAnswer<Q>>),
}

struct MemberAnswer<Q: Question> {
    member: Option<usize>,
    name: String,
    answer: Result<Q::Answer, Gap>,
}

impl<Q: Question> Answers<Q> {
    /// `member` is the one whose page led to the question.
    async fn to(question: Q, context: &Context, member: Option<usize>) -> Result<Self, Gap> {
        let mut masters = match question.scope() {
            Scope::Fleet => vec![context.clone()],
            Scope::MasterOf(minion) => vec![context.of_minion(minion)],
            Scope::EachMaster => context.masters(),
        };
        if masters.len() > 1 && member.is_some() {
            masters.retain(|master| master.member() == member);
        }
        if let [only] = &masters[..] {
            return Ok(Self::One(question.ask(only).await?, only.member()));
        }
        let answers = join_all(masters.iter().map(|master| question.clone().ask(master))).await;
        let mut of_each = Vec::new();
        for (master, answer) in masters.iter().zip(answers) {
            of_each.push(MemberAnswer { member: master.member(), name: master.gate.name().to_owned(), answer });
        }
        Ok(Self::OfEach(of_each))
    }

    fn document(&self) -> Document {
        let of_each = match self {
            Self::One(answer, member) => return told::<Q>(answer, *member),
            Self::OfEach(of_each) => of_each,
        };
        let mut title = "Masters".to_owned();
        let mut nodes = Vec::new();
        for MemberAnswer { member, name, answer } in of_each {
            let lines = match answer {
                Ok(answer) => {
                    let document = told::<Q>(answer, *member);
                    title = document.title;
                    [vec![Node::muted(document.summary)], document.nodes].concat()
                }
                Err(gap) => vec![Node::new(gap.to_string(), Role::Warning)],
            };
            nodes.push(Node::heading(name.as_str()).unfolded(lines));
        }
        Document::new(title, "Each master answers for itself", nodes)
    }

    fn export(&self) -> Option<String> {
        match self {
            Self::One(answer, _) => Q::export(answer),
            Self::OfEach(_) => None,
        }
    }

    fn outcome(&self) -> Outcome {
        let of_each = match self {
            Self::One(answer, _) => return Q::outcome(answer),
            Self::OfEach(of_each) => of_each,
        };
        let outcomes =
            Vec::from_iter(of_each.iter().map(|it| it.answer.as_ref().map_or(Outcome::Incomplete, Q::outcome)));
        let worst_first = [Outcome::Bad, Outcome::Incomplete, Outcome::Changes];
        worst_first.into_iter().find(|outcome| outcomes.contains(outcome)).unwrap_or(Outcome::Good)
    }
}

impl<Q: Question<Answer: Serialize>> Serialize for Answers<Q> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::One(answer, _) => answer.serialize(serializer),
            Self::OfEach(of_each) => {
                let by_name: BTreeMap<_, _> = of_each.iter().map(|it| (&it.name, it)).collect();
                serializer.collect_map([("members", by_name)])
            }
        }
    }
}

impl<Q: Question<Answer: Serialize>> Serialize for MemberAnswer<Q> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.answer {
            Ok(answer) => answer.serialize(serializer),
            Err(gap) => serializer.collect_map([("error", gap.to_string())]),
        }
    }
}

/// A file that one master's page names is that master's file, so its links stay with it.
fn told<Q: Question>(answer: &Q::Answer, member: Option<usize>) -> Document {
    let mut document = Q::tell(answer);
    if let Some(member) = member {
        keep_links_on(member, &mut document.nodes);
    }
    document
}

fn keep_links_on(member: usize, nodes: &mut [Node]) {
    for node in nodes {
        for link in [&mut node.link, &mut node.origin] {
            if let Some(Link::Question(question)) = link {
                *question = Arc::new(OnMember(member, Arc::clone(question)));
            }
        }
        keep_links_on(member, &mut node.children);
    }
}

#[derive(Debug)]
struct OnMember(usize, Arc<dyn Destination>);

impl Destination for OnMember {
    fn open(&self, context: Context, _: Option<usize>) -> BoxFuture<'static, Result<Document, Gap>> {
        self.1.open(context, Some(self.0))
    }
}
