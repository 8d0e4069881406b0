//! The parts of an SLS and of a top file, as Salt finds them in the YAML.
//!
//! The outline may be that of a file as it was rendered for one minion, or of its text with every branch taken.

use super::text::YamlNode;

const REQUISITES: [&str; 7] = ["require", "watch", "onchanges", "onfail", "prereq", "listen", "use"];

/// The declarations under an SLS's `extend`.
pub fn extensions(root: &YamlNode) -> impl Iterator<Item = &YamlNode> {
    root.named("extend").flat_map(YamlNode::members)
}

/// The items of an SLS's `include`.
pub fn includes(root: &YamlNode) -> impl Iterator<Item = &YamlNode> {
    root.named("include").flat_map(YamlNode::members)
}

/// The SLS that an item of `include` names. It is the key where a pillar include has options.
pub fn listed_name(item: &YamlNode) -> &str {
    if item.value.is_empty() { id_of(item) } else { &item.value }
}

/// The declarations of an SLS, without its `include`, `exclude` and `extend`.
pub fn states(root: &YamlNode) -> impl Iterator<Item = &YamlNode> {
    root.children
        .iter()
        .filter(|node| node.key.as_deref().is_some_and(|key| !["include", "exclude", "extend"].contains(&key)))
}

/// The arguments of all of a state's functions.
pub fn arguments(state: &YamlNode) -> impl Iterator<Item = &YamlNode> {
    state.children.iter().flat_map(YamlNode::members)
}

pub fn id_of(node: &YamlNode) -> &str {
    node.key.as_deref().unwrap_or_default()
}

/// The `names` of each of its functions, or else that function's `name`.
pub fn names(state: &YamlNode) -> Vec<&str> {
    let mut all = Vec::new();
    for function in &state.children {
        let before = all.len();
        all.extend(
            function.named("names").flat_map(YamlNode::members).map(|it| it.key.as_deref().unwrap_or(&it.value)),
        );
        if all.len() == before {
            all.extend(function.named("name").last().map(|name| name.value.as_str()));
        }
    }
    all
}

pub fn modules(state: &YamlNode) -> impl Iterator<Item = &str> {
    let functions = state.children.iter().map(|it| it.key.as_ref().unwrap_or(&it.value)).chain([&state.value]);
    functions.filter_map(|function| function.split('.').next()).filter(|module| !module.is_empty())
}

pub fn is_requisite(key: &str) -> bool {
    let (keyword, kind) = key.split_once('_').unwrap_or((key, "in"));
    REQUISITES.contains(&keyword) && ["in", "any", "all"].contains(&kind)
}

/// Each item of each of a state's requisites, with the requisite's keyword.
pub fn requisites(state: &YamlNode) -> impl Iterator<Item = (&str, &YamlNode)> {
    let lists = arguments(state).filter(|argument| is_requisite(id_of(argument)));
    lists.flat_map(|list| list.members().map(move |item| (id_of(list), item)))
}

/// Salt's name for the matcher of a top file's target, which `merge_all` can join from several parts.
pub fn matcher_of<'a>(parts: impl IntoIterator<Item = &'a YamlNode>) -> &'a str {
    parts.into_iter().flat_map(|target| target.named("match")).last().map_or("compound", |named| &named.value)
}

pub fn is_glob(name: &str) -> bool {
    name.contains(['*', '?', '['])
}
