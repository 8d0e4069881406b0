//! Every state of the tree, numbered and with its requisites resolved.

use std::ops::Range;

use super::declaration::CatalogState;
use super::tree;
use crate::demo::scenario::FEWEST_STATES;

/// A state in its place in the tree, with what every result repeats worked out once.
pub struct CatalogEntry {
    pub state: CatalogState,
    pub sls: &'static str,
    /// Its key in a return.
    pub key: String,
    /// Its comment when nothing changes.
    pub at_rest: String,
    /// Its name differs by minion.
    pub personal: bool,
    /// The numbers of the states that it requires or watches, and of those that it watches.
    pub needs: Vec<usize>,
    pub watches: Vec<usize>,
}

pub struct Catalog {
    pub entries: Vec<CatalogEntry>,
    pub sls: Vec<(&'static str, Range<usize>)>,
}

impl Catalog {
    pub fn new(highstate_size: usize) -> Self {
        let mut catalog = Self { entries: Vec::new(), sls: Vec::new() };
        for (sls, states) in tree::declare(highstate_size - FEWEST_STATES) {
            let first = catalog.entries.len();
            for state in states {
                let number = |id: &&str| catalog.entries.iter().rposition(|entry| entry.state.id == *id);
                let (module, function) = state.function.split_once('.').unwrap_or_default();
                catalog.entries.push(CatalogEntry {
                    sls,
                    key: format!("{module}_|-{}_|-{}_|-{function}", state.id, state.name),
                    at_rest: comment_at_rest(&state),
                    personal: state.name.contains("{id}"),
                    needs: state.require.iter().chain(state.watch).filter_map(number).collect(),
                    watches: state.watch.iter().filter_map(number).collect(),
                    state,
                });
            }
            catalog.sls.push((sls, first..catalog.entries.len()));
        }
        catalog
    }

    pub fn entries_of(&self, sls: &str) -> &[CatalogEntry] {
        self.sls.iter().find(|(name, _)| *name == sls).map_or(&[], |(_, states)| &self.entries[states.clone()])
    }
}

fn comment_at_rest(CatalogState { function, name, .. }: &CatalogState) -> String {
    match *function {
        "cmd.run" => "unless condition is true".into(),
        "file.directory" => format!("The directory {name} is in the correct state"),
        "file.managed" => format!("File {name} is in the correct state"),
        "pkg.installed" => "All specified packages are already installed".into(),
        "pkg.latest" => format!("Package {name} is already up-to-date"),
        "service.running" => format!("The service {name} is already running"),
        "sysctl.present" => format!("Sysctl value {name} is already set"),
        "user.present" => format!("User {name} is present and up to date"),
        _ => "Success!".into(),
    }
}
