//! An SLS as written and as one minion renders it, and the top file entries that lead to it.

use std::collections::BTreeSet;

use super::node::{Page, PageNode};
use super::parts::{heading, muted, numbered, opens, section, value_lines};
use crate::salt::secrets::Masker;
use crate::salt::{Data, MinionId, Value};
use crate::session::PageRequest;
use crate::session::page_content::{
    RequisiteTarget, SlsDetails, SlsRendering, StateRequisite, TopEnvironment, TopFileMatches,
};
use crate::tui::theme::Role;

const DEEPEST_REQUISITE: usize = 12;

fn opens_sls(text: impl Into<String>, name: &str, saltenv: &str, minion: &MinionId) -> PageNode {
    opens(text, PageRequest::Sls { name: name.to_owned(), saltenv: saltenv.to_owned(), minion: Some(minion.clone()) })
}

pub fn render_links(minions: &[MinionId], name: &str, saltenv: &str) -> PageNode {
    let links = minions.iter().map(|id| opens_sls(&**id, name, saltenv, id));
    let others = muted("For another minion, open its top file entries from Fleet.");
    heading("Render for a minion").folded(links.chain([others]))
}

pub fn sls(SlsDetails { name, saltenv, source, rendering }: &SlsDetails, masker: &Masker) -> Page {
    let mut nodes = match rendering {
        SlsRendering::Offered(minions) => vec![render_links(minions, name, saltenv)],
        SlsRendering::For(_, Err(why)) => vec![section("It does not render", Err(why), "")],
        SlsRendering::For(_, Ok(rendered)) => {
            let states: Vec<Value> = rendered.states.value().items().collect();
            let line =
                |state: &Value| PageNode::plain(label(*state)).folded(value_lines(arguments(*state).value(), masker));
            vec![
                section("Rendered", Ok(states.iter().map(line).collect()), "It has no states for this minion."),
                section(
                    "Requisites",
                    Ok(RequisiteTree::roots(&states, &rendered.requisites)),
                    "No state waits for another.",
                ),
            ]
        }
    };
    let title = source.as_ref().map_or_else(|_| "Source".to_owned(), |(path, _)| format!("Source: salt://{path}"));
    nodes.push(section(&title, source.as_ref().map(|(_, text)| numbered(text)), "The file is empty."));
    let summary = match rendering {
        SlsRendering::Offered(_) => format!("In {saltenv}"),
        SlsRendering::For(minion, _) => format!("In {saltenv}, for {minion}"),
    };
    Page { title: format!("SLS {name}"), summary, nodes }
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
    requisites: &'a [Vec<StateRequisite>],
    shown: Vec<bool>,
}

impl<'a> RequisiteTree<'a> {
    fn roots(states: &'a [Value<'a>], requisites: &'a [Vec<StateRequisite>]) -> Vec<PageNode> {
        let place_of = |requisite: &StateRequisite| match requisite.target {
            RequisiteTarget::State(place) => Some(place),
            RequisiteTarget::Unmatched { .. } => None,
        };
        let needed: BTreeSet<usize> = requisites.iter().flatten().filter_map(place_of).collect();
        let (mut tree, mut roots) = (Self { states, requisites, shown: vec![false; states.len()] }, Vec::new());
        for place in (0..states.len()).filter(|place| !needed.contains(place)).chain(needed.iter().rev().copied()) {
            if !tree.shown[place] && !requisites[place].is_empty() {
                roots.push(tree.branch(label(states[place]), place, 0));
            }
        }
        roots
    }

    fn branch(&mut self, text: String, place: usize, depth: usize) -> PageNode {
        let requisites = &self.requisites[place];
        if !requisites.is_empty() && (depth == DEEPEST_REQUISITE || self.shown[place]) {
            return muted(format!("{text}  (see its own entry)"));
        }
        self.shown[place] = true;
        PageNode::plain(text).unfolded(requisites.iter().map(|StateRequisite { keyword, target }| match target {
            RequisiteTarget::State(other) => {
                self.branch(format!("{keyword}  {}", label(self.states[*other])), *other, depth + 1)
            }
            RequisiteTarget::Unmatched { module, name } => {
                PageNode::new(format!("{keyword}  {module}: {name}  (not in this SLS or its includes)"), Role::Warning)
            }
        }))
    }
}

pub fn top(TopFileMatches { minion, environments }: &TopFileMatches) -> Page {
    let mut nodes: Vec<PageNode> =
        environments.iter().map(|environment| top_environment(minion, environment)).collect();
    if nodes.is_empty() {
        nodes.push(opens(
            "No entry matches it, so its highstate is empty. Look at top.sls in the file server.",
            PageRequest::Files,
        ));
    }
    let summary = "The SLS files of its highstate; open one to see it rendered".to_owned();
    Page { title: format!("Top file for {minion}"), summary, nodes }
}

fn top_environment(minion: &MinionId, environment: &TopEnvironment) -> PageNode {
    let TopEnvironment { saltenv, top_saltenv, has_entries, states } = environment;
    let line = |(name, targets): &(String, Vec<String>)| {
        let text = if targets.is_empty() { name.clone() } else { format!("{name}  from '{}'", targets.join("', '")) };
        opens_sls(text, name, saltenv, minion)
    };
    let hint = if *has_entries { "" } else { " (we cannot tell the entries: it is a template, or unreadable)" };
    let file = PageRequest::File { path: "top.sls".to_owned(), saltenv: top_saltenv.clone() };
    heading(saltenv).unfolded(states.iter().map(line).chain([opens(format!("Show top.sls{hint}"), file)]))
}
