//! Matches the requisites of rendered states with the states that they name.

use std::collections::{BTreeSet, HashMap};

use crate::salt::Value;
use crate::salt::target::Glob;

const REQUISITES: [&str; 7] = ["require", "watch", "onchanges", "onfail", "prereq", "listen", "use"];

#[derive(Debug, Clone)]
pub struct Requisite {
    /// Salt's keyword, such as `require` or `watch_any`.
    pub keyword: String,
    pub target: Required,
}

#[derive(Debug, Clone)]
pub enum Required {
    /// The state at this place in the list.
    State(usize),
    Unmatched {
        module: String,
        name: String,
    },
}

impl Requisite {
    pub fn place(&self) -> Option<usize> {
        match self.target {
            Required::State(place) => Some(place),
            Required::Unmatched { .. } => None,
        }
    }
}

/// For each state, what it waits for. A requisite that ends in `_in` is turned round, as Salt does.
pub fn resolve(states: &[Value]) -> Vec<Vec<Requisite>> {
    let mut by_name: HashMap<(bool, String), Vec<usize>> = HashMap::new();
    for (place, state) in states.iter().enumerate() {
        let [id, name, sls] = state.pick(["__id__", "name", "__sls__"]).map(|part| part.text().into_owned());
        for key in BTreeSet::from([(false, id), (false, name), (true, sls)]) {
            by_name.entry(key).or_default().push(place);
        }
    }
    let matching = |module: &str, name: &str| -> BTreeSet<usize> {
        let is_sls = module == "sls";
        let mut places: Vec<usize> = by_name.get(&(is_sls, name.to_owned())).cloned().unwrap_or_default();
        if name.contains(['*', '?', '[']) {
            let glob = Glob::new(name);
            places
                .extend(by_name.iter().filter(|(key, _)| key.0 == is_sls && glob.matches(&key.1)).flat_map(|it| it.1));
        }
        places.into_iter().filter(|&at| is_sls || module == "id" || states[at].get("state").text() == module).collect()
    };
    let requisite = |keyword: &str, target| Requisite { keyword: keyword.to_owned(), target };
    let mut needs = vec![Vec::new(); states.len()];
    for (place, state) in states.iter().enumerate() {
        for (key, targets) in state.entries() {
            let key = key.text();
            let (stem, suffix) = key.split_once('_').unwrap_or((&key, ""));
            if !REQUISITES.contains(&stem) || !["", "in", "any", "all"].contains(&suffix) {
                continue;
            }
            for target in targets.items() {
                let (module, name) =
                    target.entries().next().map_or(("id".into(), target), |(key, name)| (key.text(), name));
                let found = matching(&module, &name.text());
                if found.is_empty() {
                    let target = Required::Unmatched { module: module.to_string(), name: name.text().into_owned() };
                    needs[place].push(requisite(&key, target));
                }
                for other in found {
                    match suffix {
                        "in" => needs[other].push(requisite(stem, Required::State(place))),
                        _ => needs[place].push(requisite(&key, Required::State(other))),
                    }
                }
            }
        }
    }
    needs
}
