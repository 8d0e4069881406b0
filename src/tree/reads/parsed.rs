//! One version of one file, read from its text alone with every branch of its Jinja taken.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use saphyr_parser::Parser;

use super::expression::Holder;
use super::keys::{FactKind, spelled_keys};
use super::leaves::{Leaf, leaves};
use super::state_index::StateIndex;
use super::template::{Jinja, Meaning, PrintedLine};
use crate::tree::files::TreeFile;
use crate::tree::paths::salt_paths;
use crate::tree::text::{YamlNode, outline};

pub struct ParsedFile {
    pub path: String,
    /// Empty for a binary file.
    pub text: String,
    /// Of its bytes.
    pub digest: u64,
    jinja: OnceCell<Jinja>,
    root: OnceCell<YamlNode>,
    leaves: OnceCell<Vec<Leaf>>,
    states: OnceCell<StateIndex>,
}

impl ParsedFile {
    pub fn new(path: String, text: String, digest: u64) -> Self {
        Self {
            path,
            text,
            digest,
            jinja: OnceCell::new(),
            root: OnceCell::new(),
            leaves: OnceCell::new(),
            states: OnceCell::new(),
        }
    }

    pub fn of(file: &TreeFile) -> Self {
        Self::new(file.path.clone(), file.text.clone(), digest(file.text.as_bytes()))
    }

    pub fn jinja(&self) -> &Jinja {
        self.jinja.get_or_init(|| Jinja::read(&self.path, &self.text))
    }

    pub fn root(&self) -> &YamlNode {
        self.root.get_or_init(|| outline(&self.jinja().plain))
    }

    pub fn leaves(&self) -> &[Leaf] {
        self.leaves.get_or_init(|| leaves(self.root()))
    }

    pub fn states(&self) -> &StateIndex {
        self.states.get_or_init(|| StateIndex::of(self.root()))
    }

    pub fn lines_between(&self, first: usize, last: usize) -> &[PrintedLine] {
        let lines = &self.jinja().lines;
        let start = lines.partition_point(|it| it.number < first);
        let end = lines.partition_point(|it| it.number <= last);
        lines.get(start..end).unwrap_or_default()
    }

    pub fn text_of(&self, leaf: &Leaf) -> String {
        leaf.text(&Vec::from_iter(self.lines_between(leaf.line, leaf.last_line).iter().map(|line| line.text.trim())))
    }

    /// Each `salt://` path with its line. `UNKNOWN` stands for a templated part.
    pub fn sources(&self) -> Vec<(usize, String)> {
        let lines = (1..).zip(self.jinja().plain.lines());
        lines.flat_map(|(number, line)| salt_paths(line).map(move |path| (number, path))).collect()
    }

    /// Each file that its Jinja imports or includes, with the line that does so.
    pub fn imports(&self) -> BTreeSet<(usize, &str)> {
        let mut imports = BTreeSet::new();
        for definition in self.jinja().definitions.values().flatten() {
            if let Meaning::Import { path, .. } | Meaning::Data(path) | Meaning::Text(path) = &definition.meaning {
                imports.insert((definition.line, path.as_str()));
            }
        }
        for line in &self.jinja().lines {
            imports.extend(line.includes.iter().map(|path| (line.number, path.as_str())));
        }
        imports
    }

    /// The pillar keys that its Jinja reads, each as the steps that are spelled out.
    pub fn pillar_keys(&self) -> Vec<Vec<String>> {
        let jinja = self.jinja();
        let printed = jinja.lines.iter().flat_map(|line| &line.prints);
        let tested = jinja.controls.iter().map(|control| &control.expression);
        let uses = printed.chain(tested).chain(jinja.assigned()).flat_map(|expression| &expression.uses);
        let of_pillar = uses.filter(|used| used.holder == Holder::Facts(FactKind::Pillar));
        let keys = of_pillar.map(|used| Vec::from_iter(spelled_keys(&used.path).map(String::from)));
        keys.filter(|steps| !steps.is_empty()).collect()
    }

    /// All of an SLS that bears on the states of others, for comparing.
    pub fn links(&self) -> String {
        let mut links = format!("{:?}{:?}", self.states().states, self.states().reversed);
        for node in self.root().named("include").chain(self.root().named("extend")) {
            links.extend(self.lines_between(node.line, node.last_line).iter().map(|line| line.text.as_str()));
            links.extend(node.descendants().iter().map(|inner| inner.value.as_str()));
        }
        links
    }

    pub fn is_yaml(&self) -> bool {
        [".sls", ".yaml", ".yml"].iter().any(|ending| self.path.ends_with(ending))
    }

    /// Whether its Jinja and its YAML look whole. Two branches together can make good YAML look broken, so only a change
    /// of this answer means something.
    pub fn is_well_formed(&self) -> bool {
        let is_broken_yaml = || Parser::new_from_str(&self.jinja().plain).take(1_000_000).any(|event| event.is_err());
        !(self.jinja().is_unbalanced || self.is_yaml() && is_broken_yaml())
    }

    /// The renderers of its `#!` line, where those are more than Jinja and YAML.
    pub fn other_renderer(&self) -> Option<&str> {
        let named = self.text.lines().next()?.strip_prefix("#!")?.trim();
        let is_usual = named.split('|').all(|name| ["jinja", "yaml", "yamlex", "json", "gpg"].contains(&name.trim()));
        (!is_usual).then_some(named)
    }
}

/// Tells two versions of a file apart within this process.
pub fn digest(bytes: &[u8]) -> u64 {
    std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), bytes)
}
