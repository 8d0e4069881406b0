//! An SLS as it is written, and as one minion renders it.

use std::collections::BTreeSet;

use super::file_server;
use super::question::{Question, Scope};
use super::requisites::{self, Required, Requisite};
use crate::document::{Document, Listing, Node, Role, value_nodes};
use crate::salt::{Call, Data, MinionId, Value};
use crate::session::{Context, Gap, Gathered};
use crate::tree::{TreeKind, sls_paths};

const DEEPEST_REQUISITE: usize = 12;
const RENDERERS_OFFERED: usize = 50;

#[derive(Debug, Clone)]
pub struct Sls {
    pub name: String,
    pub saltenv: String,
    pub minion: MinionId,
}

impl Question for Sls {
    type Answer = Document;

    async fn ask(self, context: &Context) -> Result<Document, Gap> {
        let paths = sls_paths(&self.name);
        let (source, rendered) =
            tokio::join!(file_server::source(context, &paths, &self.saltenv), self.render(context));
        let mut nodes = Vec::new();
        match rendered {
            Ok(states) => {
                let states: Vec<Value> = states.value().items().collect();
                let with_arguments = |state: &Value| {
                    Node::plain(label(*state)).folded(value_nodes(arguments(*state).value(), context.masker()))
                };
                let lines = states.iter().map(with_arguments).collect();
                nodes.push(Node::section("Rendered", Ok(lines), "It has no states for this minion."));
                nodes.push(Node::section(
                    "Requisites",
                    Ok(RequisiteTree::roots(&states)),
                    "No state waits for another.",
                ));
            }
            Err(gap) => nodes.push(Node::section("It does not render", Err(&gap), "")),
        }
        nodes.push(match source {
            Ok((path, text)) => {
                let lines = Listing::of_file(TreeKind::States, &path, &text).nodes(context.masker());
                Node::section(&format!("Source: salt://{path}"), Ok(lines), "The file is empty.")
            }
            Err(gap) => Node::section("Source", Err(&gap), ""),
        });
        Ok(Document::new(format!("SLS {}", self.name), format!("In {}, for {}", self.saltenv, self.minion), nodes))
    }

    fn scope(&self) -> Scope<'_> {
        Scope::MasterOf(&self.minion)
    }

    fn tell(document: &Document) -> Document {
        document.clone()
    }
}

impl Sls {
    pub fn of(name: &str, saltenv: &str, minion: &MinionId) -> Self {
        Self { name: name.to_owned(), saltenv: saltenv.to_owned(), minion: minion.clone() }
    }

    /// `state.show_low_sls` answers with a list of texts where it cannot render, and all of their lines are wanted.
    async fn render(&self, context: &Context) -> Gathered<Data> {
        let call = Call::new("state.show_low_sls").kwarg("mods", &self.name).kwarg("saltenv", &self.saltenv);
        let states = context.return_of(&self.minion, &call.beside_running_states()).await?.value;
        let texts = states.value().as_str().into_iter().chain(states.value().strings());
        let errors: Vec<String> = texts.map(String::from).collect();
        if errors.is_empty() { Ok(states) } else { Err(Gap::RenderFailed(errors)) }
    }
}

/// Offers some minions to render an SLS for.
pub(super) async fn renderers(context: &Context, name: &str, saltenv: &str) -> Gathered<Node> {
    let minions = context.likely_up(&[], RENDERERS_OFFERED).await?;
    let links = minions.iter().map(|id| Node::opens(&**id, Sls::of(name, saltenv, id)));
    let others = Node::muted("For another minion, open its top file entries from Fleet.");
    Ok(Node::heading("Render for a minion").folded(links.chain([others])))
}

fn label(state: Value) -> String {
    let [id, module, function] = state.pick(["__id__", "state", "fun"]).map(Value::text);
    format!("{id}  {module}.{function}")
}

fn arguments(state: Value) -> Data {
    let is_own = |key: &str| !key.starts_with("__") && !["state", "fun", "order"].contains(&key);
    Data::map(state.entries().map(|(key, value)| (key.text(), value)).filter(|(key, _)| is_own(key)))
}

/// Each state's requisites are spelt out once, so the tree is no larger than the SLS, even where they form a cycle.
struct RequisiteTree<'a> {
    states: &'a [Value<'a>],
    requisites: &'a [Vec<Requisite>],
    shown: Vec<bool>,
}

impl RequisiteTree<'_> {
    fn roots(states: &[Value]) -> Vec<Node> {
        let requisites = &requisites::resolve(states);
        let needed: BTreeSet<usize> = requisites.iter().flatten().filter_map(Requisite::place).collect();
        let unneeded = (0..states.len()).filter(|place| !needed.contains(place));
        let mut tree = RequisiteTree { states, requisites, shown: vec![false; states.len()] };
        let mut roots = Vec::new();
        for place in unneeded.chain(needed.iter().rev().copied()) {
            if !tree.shown[place] && !requisites[place].is_empty() {
                roots.push(tree.branch(label(states[place]), place, 0));
            }
        }
        roots
    }

    fn branch(&mut self, text: String, place: usize, depth: usize) -> Node {
        let requisites = &self.requisites[place];
        if !requisites.is_empty() && (depth == DEEPEST_REQUISITE || self.shown[place]) {
            return Node::muted(format!("{text}  (see its own entry)"));
        }
        self.shown[place] = true;
        Node::plain(text).unfolded(requisites.iter().map(|Requisite { keyword, target }| match target {
            Required::State(other) => {
                self.branch(format!("{keyword}  {}", label(self.states[*other])), *other, depth + 1)
            }
            Required::Unmatched { module, name } => {
                Node::new(format!("{keyword}  {module}: {name}  (not in this SLS or its includes)"), Role::Warning)
            }
        }))
    }
}
