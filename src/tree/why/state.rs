//! How a minion comes to have a state: the top file, the includes, the declaration, and what is tied to it.

use std::collections::HashMap;
use std::rc::Rc;

use super::place::{Doubt, TreePlace};
use super::sls::{RenderedSls, SlsReader, all_names, source_names};
use super::top::{Route, assignments};
use crate::salt::Value;
use crate::salt::target::Glob;
use crate::tree::error::TreeError;
use crate::tree::jinja::MinionFacts;
use crate::tree::references::included_name;
use crate::tree::roots::{TreeKind, named_environments, roots};
use crate::tree::text::{UNKNOWN, YamlNode, fits, outline, without_jinja};

const REQUISITES: [&str; 7] = ["require", "watch", "onchanges", "onfail", "prereq", "listen", "use"];
const DEEPEST_INCLUDE: usize = 100;

#[derive(Debug, Clone, Default)]
pub struct StateExplanation {
    /// `None` where no SLS of the minion's highstate declares the state.
    pub declared: Option<(Route, TreePlace)>,
    /// False where the route or the declaration depends on something that we cannot evaluate.
    pub is_certain: bool,
    /// Other declarations: a conflict, one in a branch that may not apply, or one outside the highstate.
    pub others: Vec<TreePlace>,
    pub extends: Vec<TreePlace>,
    /// The lines that take it, or its SLS, out of the highstate.
    pub excludes: Vec<TreePlace>,
    /// The requisites that it names.
    pub requisites: Vec<StateLink>,
    /// The requisites of other states that name it.
    pub named_by: Vec<StateLink>,
    pub doubts: Vec<Doubt>,
}

#[derive(Debug, Clone)]
pub struct StateLink {
    /// Such as `require` or `watch_in`.
    pub keyword: String,
    /// The state at the other end, such as `pkg: nginx`.
    pub other: String,
    /// Where the requisite is written.
    pub place: TreePlace,
    /// Where the other state is declared, if in this highstate.
    pub declared: Option<TreePlace>,
}

pub struct ReachedSls {
    pub name: String,
    pub sls: Rc<RenderedSls>,
    pub route: Route,
}

/// Every SLS of the minion's highstate, each by the first route that leads to it.
pub fn highstate(reader: &mut SlsReader) -> Vec<ReachedSls> {
    let (all, chosen) = (named_environments(reader.config, TreeKind::States), reader.facts.saltenv.clone());
    let (mut reached, mut seen) = (Vec::new(), HashMap::new());
    for it in assignments(reader, TreeKind::States, &all, chosen.as_deref()) {
        visit(reader, (it.environment, it.sls), it.route, &mut reached, &mut seen);
    }
    reached
}

/// `seen` says of each environment and SLS whether a certain route has led to it.
fn visit(
    reader: &mut SlsReader,
    key: (String, String),
    route: Route,
    reached: &mut Vec<ReachedSls>,
    seen: &mut HashMap<(String, String), bool>,
) {
    if seen.get(&key).is_some_and(|was_certain| *was_certain || !route.is_certain)
        || route.includes.len() > DEEPEST_INCLUDE
    {
        return;
    }
    seen.insert(key.clone(), route.is_certain);
    let (environment, name) = key;
    let Some(sls) = reader.sls(&environment, &name, Value::NULL) else { return };
    reached.retain(|known| known.name != name || known.sls.files.environment != environment);
    reached.push(ReachedSls { name, sls: sls.clone(), route: route.clone() });
    for item in sls.root.named("include").flat_map(YamlNode::members) {
        let (environment, route) = (item.key.as_ref().unwrap_or(&environment), route.through(&sls, item));
        let is_reported = route.is_certain || item.value.contains(UNKNOWN);
        let listed = || is_reported.then(|| sls.place(item.line));
        for name in reader.names(environment, &included_name(&sls.file.path, &item.value), listed) {
            visit(reader, (environment.clone(), name), route.clone(), reached, seen);
        }
    }
}

/// The declarations of an SLS, without its `include`, `exclude` and `extend`.
pub fn states(root: &YamlNode) -> impl Iterator<Item = &YamlNode> {
    root.children
        .iter()
        .filter(|node| node.key.as_deref().is_some_and(|key| !["include", "exclude", "extend"].contains(&key)))
}

/// The arguments of all of a state's functions.
fn arguments(state: &YamlNode) -> impl Iterator<Item = &YamlNode> {
    state.children.iter().flat_map(YamlNode::members)
}

fn id_of(state: &YamlNode) -> &str {
    state.key.as_deref().unwrap_or_default()
}

/// Its `name`, and each of its `names`.
fn names(state: &YamlNode) -> impl Iterator<Item = &str> {
    let named = |key| arguments(state).filter(move |it| it.key.as_deref() == Some(key));
    let several = named("names").flat_map(YamlNode::members).map(|it| it.key.as_ref().unwrap_or(&it.value));
    named("name").map(|it| &it.value).chain(several).map(String::as_str)
}

/// How well a declaration answers to `id`: its own id beats its name, which beats a templated id that could be it.
pub fn likeness(state: &YamlNode, id: &str) -> Option<usize> {
    if id_of(state) == id {
        Some(usize::MAX)
    } else if names(state).any(|name| name == id) {
        Some(usize::MAX - 1)
    } else {
        fits(id_of(state), id).then(|| id_of(state).replace(UNKNOWN, "").len())
    }
}

/// Each item of each of a state's requisites, with the requisite's keyword.
fn requisites(state: &YamlNode) -> impl Iterator<Item = (&str, &YamlNode)> {
    let is_requisite = |key: &str| REQUISITES.contains(&key.split('_').next().unwrap_or_default()) && key != "use_vt";
    let lists = arguments(state).filter(move |argument| is_requisite(id_of(argument)));
    lists.flat_map(|list| list.members().map(move |item| (id_of(list), item)))
}

/// Whether a requisite's item, such as `pkg: nginx` or `sls: web`, means this state of this SLS.
fn means(item: &YamlNode, sls: &str, state: &YamlNode) -> bool {
    let glob = Glob::new(&item.value);
    let modules = state.children.iter().map(|it| it.key.as_ref().unwrap_or(&it.value)).chain([&state.value]);
    match item.key.as_deref() {
        Some("sls") => glob.matches(sls),
        Some(module) if module != "id" && !modules.into_iter().any(|it| it.split('.').next() == Some(module)) => false,
        _ => !item.value.contains(UNKNOWN) && names(state).chain([id_of(state)]).any(|name| glob.matches(name)),
    }
}

pub fn explain_state(config: Value, facts: &MinionFacts, id: &str) -> Result<StateExplanation, TreeError> {
    roots(config, TreeKind::States, "base")?;
    let mut reader = SlsReader::new(config, TreeKind::States, facts);
    let reached = highstate(&mut reader);
    let all: Vec<(&ReachedSls, &YamlNode)> =
        reached.iter().flat_map(|it| states(&it.sls.root).map(move |state| (it, state))).collect();
    let is_sure = |(it, state): &(&ReachedSls, &YamlNode)| {
        it.route.is_certain && it.sls.is_certain(state) && likeness(state, id) >= Some(usize::MAX - 1)
    };
    let best = all.iter().filter_map(|(_, state)| likeness(state, id)).max();
    let mut candidates: Vec<_> =
        all.iter().filter(|(_, state)| best.is_some() && likeness(state, id) == best).collect();
    candidates.sort_by_key(|candidate| !is_sure(candidate));

    let mut explanation = StateExplanation::default();
    match candidates.split_first() {
        Some((first @ (home, state), others)) if best > Some(0) => {
            explanation.declared = Some((home.route.clone(), home.sls.place(state.line)));
            explanation.is_certain = is_sure(first);
            explanation.others = others.iter().map(|(it, state)| it.sls.place(state.line)).collect();
            link(&mut explanation, &reached, &all, home, state);
        }
        _ => {
            // An id that is unknown from end to end could be any, so it is a doubt and no answer.
            for (it, state) in candidates {
                reader.doubt(Doubt::UnknownName(it.sls.place(state.line)));
            }
            explanation.others = anywhere(&mut reader, id);
        }
    }
    if !explanation.is_certain {
        let tops = source_names(config.get("master_tops"));
        let backends = config.get("fileserver_backend").strings().map(String::from);
        let backends: Vec<_> = backends.filter(|name| !["roots", "git", "gitfs"].contains(&name.as_str())).collect();
        explanation.doubts = reader.doubts;
        explanation.doubts.extend((!tops.is_empty()).then_some(Doubt::MasterTops(tops)));
        explanation.doubts.extend((!backends.is_empty()).then_some(Doubt::OtherBackends(backends)));
    }
    Ok(explanation)
}

fn link(
    explanation: &mut StateExplanation,
    reached: &[ReachedSls],
    all: &[(&ReachedSls, &YamlNode)],
    home: &ReachedSls,
    state: &YamlNode,
) {
    let extensions = reached
        .iter()
        .flat_map(|it| it.sls.root.named("extend").flat_map(|all| &all.children).map(move |node| (it, node)));
    let (own, foreign): (Vec<_>, Vec<_>) = extensions.partition(|(_, node)| node.key == state.key);
    explanation.extends = own.iter().map(|(it, node)| it.sls.place(node.line)).collect();
    for it in reached {
        let items = it.sls.root.named("exclude").flat_map(YamlNode::members);
        let excludes = |item: &&YamlNode| match item.key.as_deref() {
            Some("id") => item.value == id_of(state),
            _ => Glob::new(&item.value).matches(&home.name),
        };
        explanation.excludes.extend(items.filter(excludes).map(|item| it.sls.place(item.line)));
    }
    for (it, node) in [(home, state)].into_iter().chain(own) {
        explanation.requisites.extend(requisites(node).map(|(keyword, item)| StateLink {
            keyword: keyword.to_owned(),
            other: item.key.as_ref().map_or(item.value.clone(), |module| format!("{module}: {}", item.value)),
            place: it.sls.place(item.line),
            declared:
                all.iter().find(|(it, other)| means(item, &it.name, other)).map(|(it, other)| it.sls.place(other.line)),
        }));
    }
    for (it, node) in all.iter().copied().chain(foreign).filter(|(_, node)| !std::ptr::eq(*node, state)) {
        let naming = requisites(node).filter(|(_, item)| means(item, &home.name, state));
        explanation.named_by.extend(naming.map(|(keyword, item)| StateLink {
            keyword: keyword.to_owned(),
            other: id_of(node).replace(UNKNOWN, "{{ … }}"),
            place: it.sls.place(item.line),
            declared: Some(it.sls.place(node.line)),
        }));
    }
}

/// The declarations that best fit an id anywhere in the tree, in any branch of their templates.
fn anywhere(reader: &mut SlsReader, id: &str) -> Vec<TreePlace> {
    let environments =
        reader.facts.saltenv.clone().map_or(named_environments(reader.config, TreeKind::States), |it| vec![it]);
    let mut found = Vec::new();
    for files in environments.iter().filter_map(|name| reader.files(name)) {
        for file in all_names(&files).iter().filter_map(|name| files.sls(name)) {
            let root = outline(&without_jinja(&file.text));
            // A templated id must spell out half of this one, or too many would fit.
            let alike = states(&root)
                .filter_map(|state| Some((likeness(state, id).filter(|it| *it >= id.len().div_ceil(2))?, state)));
            found.extend(alike.map(|(likeness, state)| (likeness, TreePlace::new(&files, &file, state.line))));
        }
    }
    let best = found.iter().map(|(likeness, _)| *likeness).max();
    found.into_iter().filter(|(likeness, _)| Some(*likeness) == best).map(|(_, place)| place).collect()
}
