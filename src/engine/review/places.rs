//! Where in the tree the states of a review are declared.

use std::collections::BTreeMap;

use crate::salt::inputs::Input;

/// A file and a line for each state that was found, by its environment, SLS and id.
#[derive(Debug, Clone, Default)]
pub struct Places(BTreeMap<[String; 3], String>);

/// Each takes a file to be read, and nobody reads a longer report.
const MOST_PLACES: usize = 500;

impl Places {
    /// `find` gives the place of an input's state, such as `salt://nginx/init.sls:16`.
    pub fn of<'a>(inputs: impl Iterator<Item = &'a Input>, find: impl Fn(&Input) -> Option<String>) -> Self {
        let mut states = BTreeMap::new();
        for input in inputs.filter(|input| !input.sls.is_empty()) {
            if states.len() < MOST_PLACES {
                states.insert(key(input), input);
            }
        }
        Self(states.into_iter().filter_map(|(key, input)| Some((key, find(input)?))).collect())
    }

    pub fn get(&self, input: &Input) -> Option<&str> {
        self.0.get(&key(input)).map(String::as_str)
    }
}

fn key(input: &Input) -> [String; 3] {
    [input.saltenv.clone(), input.sls.clone(), input.id.clone()]
}
