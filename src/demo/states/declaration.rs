//! States as data. Both the SLS sources and the results are made from these, so the two always agree.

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

pub struct CatalogState {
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

impl CatalogState {
    pub fn new(id: impl Into<String>, function: &'static str, name: impl Into<String>) -> Self {
        let millis = match function {
            "pkg.installed" | "pkg.latest" => 420.0,
            "cmd.run" => 160.0,
            "service.running" | "file.managed" => 45.0,
            _ => 9.0,
        };
        let id = id.into();
        let name = name.into();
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
