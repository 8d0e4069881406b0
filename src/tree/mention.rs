//! Which states an item of a requisite means.

use super::structure::{id_of, is_glob, modules, names};
use super::text::{UNKNOWN, YamlNode, fits};
use crate::salt::target::Glob;

/// An item of a requisite, such as `pkg: nginx` or `sls: web`.
#[derive(Debug, Clone)]
pub struct Mention {
    pub keyword: String,
    module: Option<String>,
    pub name: String,
}

/// What a requisite can know a state by.
#[derive(Debug)]
pub struct DeclaredState {
    pub id: String,
    /// Its id and its names.
    pub names: Vec<String>,
    modules: Vec<String>,
}

impl DeclaredState {
    pub fn of(state: &YamlNode) -> Self {
        Self {
            id: id_of(state).to_owned(),
            names: [id_of(state)].into_iter().chain(names(state)).map(String::from).collect(),
            modules: modules(state).map(String::from).collect(),
        }
    }
}

impl Mention {
    pub fn of((keyword, item): (&str, &YamlNode)) -> Self {
        Self { keyword: keyword.to_owned(), module: item.key.clone(), name: item.value.clone() }
    }

    /// Whether it surely means this state of this SLS.
    pub fn means(&self, sls: &str, state: &DeclaredState) -> bool {
        !self.name.contains(UNKNOWN) && self.names_any(sls, state, |_| false)
    }

    /// As [`Mention::means`], where Jinja in either name could make the two alike.
    pub fn may_mean(&self, sls: &str, state: &DeclaredState) -> bool {
        let has_letters = |text: &str| text.contains(char::is_alphanumeric);
        let may_be_alike = |name: &str| {
            has_letters(name) && has_letters(&self.name) && (fits(name, &self.name) || fits(&self.name, name))
        };
        self.names_any(sls, state, may_be_alike)
    }

    fn names_any(&self, sls: &str, state: &DeclaredState, may_be_alike: impl Fn(&str) -> bool) -> bool {
        let glob = is_glob(&self.name).then(|| Glob::new(&self.name));
        let matches = |name: &str| match &glob {
            _ if name == self.name => true,
            Some(glob) => glob.matches(name),
            None => may_be_alike(name),
        };
        match self.module.as_deref() {
            Some("sls") => matches(sls),
            Some(module) if module != "id" && !state.modules.iter().any(|own| own == module) => false,
            _ => state.names.iter().any(|name| matches(name)),
        }
    }

    /// Whether it can mean states whose names it does not spell out.
    pub fn is_open(&self) -> bool {
        self.module.as_deref() == Some("sls") || is_glob(&self.name) || self.name.contains(UNKNOWN)
    }

    /// As with `require_in`, the state that it names requires the one that has it.
    pub fn is_reversed(&self) -> bool {
        self.keyword.ends_with("_in")
    }

    pub fn is_trigger(&self) -> bool {
        !self.keyword.starts_with("require") && !self.keyword.starts_with("use")
    }
}
