//! What ties the states of a highstate together: requisites, `extend` and `exclude`.

use std::collections::HashMap;

use super::highstate::{Highstate, ReachedSls};
use super::place::{Doubt, TreePlace};
use crate::salt::target::Glob;
use crate::tree::mention::{DeclaredState, Mention};
use crate::tree::structure::{extensions, id_of, is_glob, is_requisite, modules, names, requisites, states};
use crate::tree::text::{YamlNode, shown_unknowns};

/// Each is compared with every state.
const MOST_GLOBS: usize = 100;

#[derive(Debug, Clone)]
pub struct StateLink {
    /// Such as `require` or `watch_in`.
    pub keyword: String,
    /// The state at the other end, such as `pkg: nginx`.
    pub other: String,
    /// Where the requisite is written.
    pub place: TreePlace,
    /// Where the other state is declared, if we find it in this highstate.
    pub declared: Option<TreePlace>,
}

pub type Declaration<'a> = (&'a ReachedSls, &'a YamlNode);

pub struct Links<'a> {
    highstate: &'a Highstate,
    pub declarations: Vec<Declaration<'a>>,
    extensions: Vec<Declaration<'a>>,
    exclusions: Vec<Declaration<'a>>,
    /// By each id, name and SLS name.
    by_word: HashMap<&'a str, Vec<Declaration<'a>>>,
    globs_left: std::cell::Cell<usize>,
}

impl<'a> Links<'a> {
    pub fn of(highstate: &'a Highstate) -> Self {
        let mut declarations = Vec::new();
        let mut extended = Vec::new();
        let mut by_word: HashMap<_, Vec<_>> = HashMap::new();
        for home in highstate.values() {
            extended.extend(extensions(&home.sls.root).map(|node| (home, node)));
            for state in states(&home.sls.root) {
                declarations.push((home, state));
                for word in names(state).into_iter().chain([id_of(state), &home.name]) {
                    by_word.entry(word).or_default().push((home, state));
                }
            }
        }
        let mut exclusions = Vec::new();
        for home in highstate.values() {
            exclusions.extend(home.sls.root.named("exclude").flat_map(YamlNode::members).map(|item| (home, item)));
        }
        Self { highstate, declarations, extensions: extended, exclusions, by_word, globs_left: MOST_GLOBS.into() }
    }

    pub fn extends(&self, id: &str) -> impl Iterator<Item = Declaration<'a>> {
        self.extensions.iter().copied().filter(move |(_, node)| id_of(node) == id)
    }

    /// The lines that take a state, or its SLS, out of the highstate.
    pub fn excludes(&self, sls: &str, id: &str) -> Vec<TreePlace> {
        let mut places = Vec::new();
        for (home, item) in &self.exclusions {
            let is_meant = match item.key.as_deref() {
                Some("id") => item.value == id,
                Some("sls") | None => Glob::new(&item.value).matches(sls),
                Some(_) => false,
            };
            if is_meant {
                places.push(home.place(item));
            }
        }
        places
    }

    /// The requisites that a state names, also where it is extended.
    pub fn requisites(&self, declaration: Declaration<'a>) -> Vec<StateLink> {
        let mut links = Vec::new();
        for (home, node) in [declaration].into_iter().chain(self.extends(id_of(declaration.1))) {
            links.extend(requisites(node).map(|(keyword, item)| StateLink {
                keyword: keyword.to_owned(),
                other: item.key.as_ref().map_or(item.value.clone(), |module| format!("{module}: {}", item.value)),
                place: home.sls.place(item.line),
                declared: self.target_of(keyword, item).map(|(home, other)| home.sls.place(other.line)),
            }));
        }
        links
    }

    /// The requisites of other states that name this one.
    pub fn named_by(&self, (own_home, state): Declaration<'a>) -> Vec<StateLink> {
        let own = DeclaredState::of(state);
        let mut links = Vec::new();
        for (home, node) in self.declarations.iter().chain(&self.extensions).filter(|(_, node)| node.key != state.key) {
            let naming = requisites(node).filter(|&requisite| Mention::of(requisite).means(&own_home.name, &own));
            links.extend(naming.map(|(keyword, item)| StateLink {
                keyword: keyword.to_owned(),
                other: shown_unknowns(id_of(node)),
                place: home.place(item),
                declared: Some(home.sls.place(node.line)),
            }));
        }
        links
    }

    fn target_of(&self, keyword: &str, item: &YamlNode) -> Option<Declaration<'a>> {
        let mut candidates = self.by_word.get(item.value.as_str());
        if candidates.is_none() && is_glob(&item.value) {
            self.globs_left.set(self.globs_left.get().checked_sub(1)?);
            candidates = Some(&self.declarations);
        }
        let mention = Mention::of((keyword, item));
        candidates?.iter().copied().find(|(home, state)| mention.means(&home.name, &DeclaredState::of(state)))
    }

    /// The first line for which Salt may refuse the highstate, or make other states of it than those declared.
    pub fn doubt(&self) -> Option<Doubt> {
        let invalid = |home: &ReachedSls, node: &YamlNode| Some(Doubt::Invalid(home.sls.place(node.line)));
        let mut declared = HashMap::new();
        for &(home, state) in &self.declarations {
            if declared.insert(id_of(state), state).is_some() || !is_well_formed(state) {
                return invalid(home, state);
            }
        }
        for &(home, node) in &self.extensions {
            let Some(extended) = declared.get(id_of(node)) else { return invalid(home, node) };
            if !names(node).is_empty() || !modules(node).all(|module| modules(extended).any(|it| it == module)) {
                return Some(Doubt::Unevaluated(home.sls.place(node.line)));
            }
        }
        for &(home, node) in self.declarations.iter().chain(&self.extensions) {
            let is_lost = |keyword: &str, item: &YamlNode| match item.key.as_deref() {
                Some("sls")
                    if self.highstate.contains_key(&(home.sls.files.environment.clone(), item.value.clone())) =>
                {
                    false
                }
                _ => self.target_of(keyword, item).is_none(),
            };
            if let Some((_, item)) = requisites(node).find(|(keyword, item)| is_lost(keyword, item)) {
                return invalid(home, item);
            }
        }
        for home in self.highstate.values() {
            for list in home.sls.root.named("include").chain(home.sls.root.named("exclude")) {
                if !is_list(list) || list.children.iter().any(|item| item.children.len() > 1) {
                    return invalid(home, list);
                }
            }
        }
        None
    }
}

fn is_list(node: &YamlNode) -> bool {
    node.value == "[]" || !node.children.is_empty() && node.children.iter().all(|child| child.is_item)
}

/// It is `id: pkg.installed`, or has for each of its modules one function and a list of arguments.
fn is_well_formed(state: &YamlNode) -> bool {
    let has_one_function = |function: &YamlNode| {
        let bare = function.children.iter().filter(|item| item.children.is_empty()).count();
        let has_lists = function.members().filter(|it| is_requisite(id_of(it)) || id_of(it) == "names").all(is_list);
        let is_plain = function.children.iter().all(|item| item.children.len() < 2);
        is_list(function) && has_lists && is_plain && bare + id_of(function).matches('.').count() == 1
    };
    let mut all = Vec::from_iter(modules(state));
    all.sort_unstable();
    let is_short = state.children.is_empty() && state.value.contains('.') && !state.value.contains(' ');
    let is_long = !state.children.is_empty() && state.children.iter().all(has_one_function);
    !id_of(state).starts_with("__") && all.windows(2).all(|pair| pair[0] != pair[1]) && (is_short || is_long)
}
