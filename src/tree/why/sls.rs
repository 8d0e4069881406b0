//! The SLS files of a tree, rendered for one minion.

use std::collections::BTreeSet;
use std::collections::hash_map::{Entry, HashMap};
use std::rc::Rc;

use super::place::{Doubt, TreePlace};
use crate::salt::Value;
use crate::salt::target::Glob;
use crate::tree::error::TreeError;
use crate::tree::files::{TreeFile, TreeFiles};
use crate::tree::jinja::{MinionFacts, Renderer, Rendering};
use crate::tree::roots::TreeKind;
use crate::tree::text::{UNKNOWN, YamlNode, outline};

pub struct RenderedSls {
    pub files: Rc<TreeFiles>,
    pub file: TreeFile,
    pub root: YamlNode,
    pub rendering: Rendering,
}

impl RenderedSls {
    /// Where a line of the output was written, which may be in a macro or an included template.
    pub fn place(&self, line: usize) -> TreePlace {
        let source = self.rendering.source_of(line);
        let other = source.filter(|it| *it.path != self.file.path).and_then(|it| self.files.read(&it.path));
        TreePlace::new(&self.files, other.as_ref().unwrap_or(&self.file), source.map_or(line, |it| it.line))
    }

    pub fn is_certain(&self, node: &YamlNode) -> bool {
        self.rendering.source_of(node.line).is_none_or(|source| source.is_certain)
    }
}

type Opener<'a> = Box<dyn Fn(&str) -> Result<TreeFiles, TreeError> + 'a>;

/// Opens environments as they are needed, and gathers the doubts that arise on the way.
pub struct SlsReader<'a> {
    pub facts: MinionFacts,
    pub config: Value<'a>,
    pub doubts: Vec<Doubt>,
    renderer: Renderer,
    open: Opener<'a>,
    environments: HashMap<String, Option<Rc<TreeFiles>>>,
}

impl<'a> SlsReader<'a> {
    pub fn new(config: Value<'a>, kind: TreeKind, facts: &MinionFacts) -> Self {
        Self::with_opener(config, facts, Box::new(move |environment| TreeFiles::open(config, kind, environment)))
    }

    pub fn with_opener(config: Value<'a>, facts: &MinionFacts, open: Opener<'a>) -> Self {
        let doubts = Vec::from_iter(facts.grains.is_none().then_some(Doubt::NoGrains));
        Self {
            facts: facts.clone(),
            config,
            doubts,
            renderer: Renderer::new(facts),
            open,
            environments: HashMap::new(),
        }
    }

    pub fn doubt(&mut self, doubt: Doubt) {
        if !self.doubts.contains(&doubt) {
            self.doubts.push(doubt);
        }
    }

    /// A setting of the master, as text.
    pub fn setting(&self, key: &str) -> Option<String> {
        self.config.find(key).filter(|value| value.is_truthy()).map(|value| value.text().into_owned())
    }

    pub fn files(&mut self, environment: &str) -> Option<Rc<TreeFiles>> {
        let place = match self.environments.entry(environment.to_owned()) {
            Entry::Occupied(known) => return known.get().clone(),
            Entry::Vacant(place) => place,
        };
        let opened = (self.open)(environment);
        let gaps = opened.as_ref().map_or_else(|error| vec![error.clone()], |files| files.gaps.clone());
        let files = place.insert(opened.ok().map(Rc::new)).clone();
        let gaps = gaps.into_iter().filter(|gap| !matches!(gap, TreeError::NoEnvironment(_)));
        for gap in gaps {
            self.doubt(Doubt::Gap(gap));
        }
        files
    }

    pub fn render(&mut self, files: &Rc<TreeFiles>, file: TreeFile, defaults: Value) -> Option<Rc<RenderedSls>> {
        let Some(rendering) = self.renderer.render(files, &file, defaults) else {
            self.doubt(Doubt::OtherRenderer(file.path));
            return None;
        };
        Some(Rc::new(RenderedSls { files: files.clone(), file, root: outline(&rendering.text), rendering }))
    }

    pub fn sls(&mut self, environment: &str, name: &str, defaults: Value) -> Option<Rc<RenderedSls>> {
        let files = self.files(environment)?;
        self.render(&files, files.sls(name)?, defaults)
    }

    /// The SLS names that an entry stands for, as it may be a glob. `listed` is asked only if there are none.
    pub fn names(
        &mut self,
        environment: &str,
        written: &str,
        listed: impl FnOnce() -> Option<TreePlace>,
    ) -> Vec<String> {
        let files = self.files(environment);
        let names: Vec<String> = match &files {
            Some(files) if files.fetched.is_some() => vec![written.replace('/', ".")],
            Some(files) if written.contains(['*', '?', '[']) => {
                let glob = Glob::new(written);
                all_names(files).into_iter().filter(|name| glob.matches(name)).collect()
            }
            Some(files) => Vec::from_iter(files.sls(written).map(|_| written.replace('/', "."))),
            None => Vec::new(),
        };
        if let Some(listed) = names.is_empty().then(listed).flatten() {
            let missing = Doubt::MissingSls { name: written.to_owned(), listed: listed.clone() };
            self.doubt(if written.contains(UNKNOWN) { Doubt::UnknownName(listed) } else { missing });
        }
        names
    }
}

pub fn all_names(files: &TreeFiles) -> BTreeSet<String> {
    let name = |path: &String| Some(path.strip_suffix(".sls")?.trim_end_matches("/init").replace('/', "."));
    files.paths().iter().filter_map(name).collect()
}

/// The names of a setting that lists sources, as `ext_pillar` and `master_tops` do.
pub fn source_names(setting: Value) -> Vec<String> {
    setting
        .entries()
        .chain(setting.items().flat_map(Value::entries))
        .map(|(name, _)| name.text().into_owned())
        .collect()
}
