//! The states of one SLS, as requisites find them.

use std::collections::HashMap;

use crate::salt::target::Glob;
use crate::tree::text::{UNKNOWN, YamlNode, fits};

const KEYWORDS: [&str; 7] = ["require", "watch", "onchanges", "listen", "prereq", "onfail", "use"];

/// An item of a requisite, such as `pkg: nginx`.
#[derive(Debug, Clone)]
pub struct Mention {
    pub keyword: String,
    module: Option<String>,
    name: String,
}

#[derive(Debug)]
pub struct DeclaredState {
    pub id: String,
    /// Its id and its names.
    names: Vec<String>,
    modules: Vec<String>,
}

/// The states of one SLS, by how a requisite can name them.
#[derive(Default)]
pub struct StateIndex {
    pub states: Vec<DeclaredState>,
    by_name: HashMap<String, Vec<usize>>,
    /// Those with Jinja in their id or name.
    templated: Vec<usize>,
    /// Each `require_in` and the like, with the state that has it.
    pub reversed: Vec<(usize, Mention)>,
    /// Each requisite that an `extend` adds, with the id that it extends.
    pub extended: Vec<(String, Mention)>,
}

/// The arguments of all of a state's functions.
pub fn arguments(state: &YamlNode) -> impl Iterator<Item = &YamlNode> {
    state.children.iter().flat_map(YamlNode::members)
}

pub fn mentions(state: &YamlNode) -> Vec<Mention> {
    let mut found = Vec::new();
    for argument in arguments(state) {
        let keyword = argument.key.as_deref().unwrap_or_default();
        if KEYWORDS.contains(&keyword.split('_').next().unwrap_or_default()) && keyword != "use_vt" {
            for item in argument.members() {
                found.push(Mention { keyword: keyword.to_owned(), module: item.key.clone(), name: item.value.clone() });
            }
        }
    }
    found
}

impl DeclaredState {
    pub fn of(state: &YamlNode) -> Self {
        let id = state.key.clone().unwrap_or_default();
        let mut names = vec![id.clone()];
        for argument in arguments(state) {
            match argument.key.as_deref() {
                Some("name") => names.push(argument.value.clone()),
                Some("names") => names.extend(argument.members().map(|it| it.key.clone().unwrap_or(it.value.clone()))),
                _ => {}
            }
        }
        let functions = state.children.iter().map(|it| it.key.as_ref().unwrap_or(&it.value)).chain([&state.value]);
        let modules = functions.filter_map(|function| function.split('.').next()).map(String::from).collect();
        Self { id, names, modules }
    }
}

impl Mention {
    pub fn means(&self, sls: &str, state: &DeclaredState) -> bool {
        let is_alike = |name: &str| {
            let has_letters = |text: &str| text.contains(char::is_alphanumeric);
            if self.name.contains(['*', '?']) {
                Glob::new(&self.name).matches(name)
            } else {
                name == self.name
                    || has_letters(name)
                        && has_letters(&self.name)
                        && (fits(name, &self.name) || fits(&self.name, name))
            }
        };
        match self.module.as_deref() {
            Some("sls") => is_alike(sls),
            Some(module) if module != "id" && !state.modules.iter().any(|own| own == module) => false,
            _ => state.names.iter().any(|name| is_alike(name)),
        }
    }

    pub fn is_trigger(&self) -> bool {
        !self.keyword.starts_with("require") && !self.keyword.starts_with("use")
    }
}

impl StateIndex {
    pub fn of(root: &YamlNode) -> Self {
        let mut index = Self::default();
        for node in &root.children {
            match node.key.as_deref() {
                None | Some("include" | "exclude") => {}
                Some("extend") => {
                    for extension in &node.children {
                        let id = extension.key.clone().unwrap_or_default();
                        index.extended.extend(mentions(extension).into_iter().map(|mention| (id.clone(), mention)));
                    }
                }
                Some(_) => index.add(node),
            }
        }
        index
    }

    fn add(&mut self, node: &YamlNode) {
        let at = self.states.len();
        let state = DeclaredState::of(node);
        for name in &state.names {
            self.by_name.entry(name.clone()).or_default().push(at);
        }
        if state.names.iter().any(|name| name.contains(UNKNOWN)) {
            self.templated.push(at);
        }
        let reversed = mentions(node).into_iter().filter(|mention| mention.keyword.ends_with("_in"));
        self.reversed.extend(reversed.map(|mention| (at, mention)));
        self.states.push(state);
    }

    pub fn meant_by(&self, mention: &Mention, sls: &str) -> Vec<&DeclaredState> {
        let candidates = if mention.module.as_deref() == Some("sls") || mention.name.contains(['*', '?', UNKNOWN]) {
            Vec::from_iter(&self.states)
        } else {
            self.by_name.get(&mention.name).unwrap_or(&self.templated).iter().map(|&at| &self.states[at]).collect()
        };
        candidates.into_iter().filter(|state| mention.means(sls, state)).collect()
    }
}
