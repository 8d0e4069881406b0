//! The states of one SLS, as requisites find them.

use std::collections::HashMap;

use crate::tree::mention::{DeclaredState, Mention};
use crate::tree::structure::{extensions, id_of, requisites, states};
use crate::tree::text::{UNKNOWN, YamlNode};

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

impl StateIndex {
    pub fn of(root: &YamlNode) -> Self {
        let mut index = Self::default();
        for state in states(root) {
            index.add(state);
        }
        for extension in extensions(root) {
            for requisite in requisites(extension) {
                index.extended.push((id_of(extension).to_owned(), Mention::of(requisite)));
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
        let reversed = requisites(node).map(Mention::of).filter(Mention::is_reversed);
        self.reversed.extend(reversed.map(|mention| (at, mention)));
        self.states.push(state);
    }

    pub fn meant_by(&self, mention: &Mention, sls: &str) -> Vec<&DeclaredState> {
        let candidates = if mention.is_open() {
            Vec::from_iter(&self.states)
        } else {
            self.by_name.get(&mention.name).unwrap_or(&self.templated).iter().map(|&at| &self.states[at]).collect()
        };
        candidates.into_iter().filter(|state| mention.may_mean(sls, state)).collect()
    }
}
