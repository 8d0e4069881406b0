//! States as data. Both the SLS sources and the results are made from these, so the two always agree.

use std::ops::Range;

use super::tree;

/// The states that every minion has, and those of its role.
pub const FEWEST_STATES: usize = 16;

/// A value that a state brings to `new` and that then stays there.
#[derive(Clone, Copy)]
pub struct Setting {
    /// For a file, the lines of the diff's hunk: the one with `{}` changes.
    pub hunk: &'static str,
    pub old: &'static str,
    pub new: &'static str,
    /// The path in inline pillar that overrides `new`.
    pub pillar: Option<&'static str>,
    /// The share of minions that start at `old`. The hand-edited minion always does.
    pub percent: u64,
}

#[derive(Clone, Copy)]
pub enum Behaviour {
    Steady,
    Sets(Setting),
    /// A command with no guard, and its output.
    RunsEveryTime(&'static str),
    /// It has taken `millis` since that many runs ago, and 150 ms before.
    Slowed {
        runs_ago: u32,
    },
    /// It failed in every other past run on a few minions.
    Flaps,
    /// Its source depends on the kernel, and `base` has none for the newest.
    KernelSource,
    Migration,
}

pub struct State {
    pub id: String,
    pub function: &'static str,
    /// It may hold `{id}`.
    pub name: String,
    /// Further lines for the SLS source.
    pub arguments: Vec<String>,
    /// Ids of earlier states in the same SLS.
    pub require: &'static [&'static str],
    pub watch: &'static [&'static str],
    pub millis: f64,
    pub behaviour: Behaviour,
}

impl State {
    pub fn new(id: impl Into<String>, function: &'static str, name: impl Into<String>) -> Self {
        let millis = match function {
            "pkg.installed" | "pkg.latest" => 420.0,
            "cmd.run" => 160.0,
            "service.running" | "file.managed" => 45.0,
            _ => 9.0,
        };
        let (id, name) = (id.into(), name.into());
        Self {
            id,
            function,
            name,
            arguments: Vec::new(),
            require: &[],
            watch: &[],
            millis,
            behaviour: Behaviour::Steady,
        }
    }

    pub fn with(mut self, argument: impl Into<String>) -> Self {
        self.arguments.push(argument.into());
        self
    }

    pub fn require(self, require: &'static [&'static str]) -> Self {
        Self { require, ..self }
    }

    pub fn watch(self, watch: &'static [&'static str]) -> Self {
        Self { watch, ..self }
    }

    pub fn taking(self, millis: f64) -> Self {
        Self { millis, ..self }
    }

    pub fn that(self, behaviour: Behaviour) -> Self {
        Self { behaviour, ..self }
    }

    /// The `salt://` path of the file that it manages.
    pub fn source(&self) -> Option<&str> {
        self.arguments.iter().find_map(|line| line.strip_prefix("source: salt://"))
    }
}

/// A state in its place in the tree, with what every result repeats worked out once.
pub struct Entry {
    pub state: State,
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
    pub entries: Vec<Entry>,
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
                catalog.entries.push(Entry {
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

    pub fn entries_of(&self, sls: &str) -> &[Entry] {
        self.sls.iter().find(|(name, _)| *name == sls).map_or(&[], |(_, states)| &self.entries[states.clone()])
    }
}

fn comment_at_rest(State { function, name, .. }: &State) -> String {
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
