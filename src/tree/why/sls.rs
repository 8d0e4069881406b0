//! The SLS files of a tree, rendered for one minion.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use indexmap::IndexSet;

use super::place::{Doubt, ShownFile, TreePlace};
use crate::salt::target::Glob;
use crate::salt::{Data, MAX_DEPTH, Value, yaml};
use crate::tree::error::TreeError;
use crate::tree::files::{TreeFile, TreeFiles};
use crate::tree::jinja::{MinionFacts, RenderGap, Renderer, Rendering};
use crate::tree::roots::TreeKind;
use crate::tree::structure::is_glob;
use crate::tree::text::{UNKNOWN, YamlNode, fits, outline};

/// With any of these, Salt renders or serves files in a way that we do not follow.
const UNFOLLOWED_SETTINGS: [&str; 8] = [
    "jinja_env",
    "jinja_sls_env",
    "jinja_lstrip_blocks",
    "jinja_trim_blocks",
    "file_ignore_glob",
    "file_ignore_regex",
    "fileserver_ignoresymlinks",
    "renderer_blacklist",
];

pub struct RenderedSls {
    pub files: Rc<TreeFiles>,
    pub file: TreeFile,
    pub root: YamlNode,
    pub rendering: Rendering,
    /// Salt makes the same of it, and each of the outline's values is whole.
    pub is_exact: bool,
    shown: RefCell<HashMap<Rc<str>, ShownFile>>,
}

impl RenderedSls {
    pub fn new(files: &Rc<TreeFiles>, file: TreeFile, rendering: Rendering) -> Self {
        let root = outline(&rendering.text);
        Self { files: files.clone(), file, root, rendering, is_exact: false, shown: RefCell::default() }
    }

    /// The file as it is written, with all branches of its Jinja at once.
    pub fn of_every_branch(files: &Rc<TreeFiles>, file: TreeFile) -> Self {
        let rendering = Renderer::every_branch(&file);
        Self::new(files, file, rendering)
    }

    /// Where a line of the output was written, which may be in a macro or an included template.
    pub fn place(&self, line: usize) -> TreePlace {
        match self.rendering.source_of(line) {
            Some(source) => self.written_place(&source.path, source.line).certain_if(source.is_certain),
            None => self.written_place(&self.file.path, line),
        }
    }

    fn written_place(&self, path: &str, line: usize) -> TreePlace {
        let mut shown = self.shown.borrow_mut();
        let file = shown.entry(path.into()).or_insert_with(|| {
            let other = if path == self.file.path { None } else { self.files.read(path) };
            ShownFile::new(&self.files, other.as_ref().unwrap_or(&self.file))
        });
        file.place(&self.files, line)
    }

    pub fn is_certain(&self, node: &YamlNode) -> bool {
        self.rendering.source_of(node.line).is_none_or(|source| source.is_certain)
    }

    /// Why Salt may make something else of the file. The outline goes by indentation, so YAML itself must agree.
    fn check(&mut self) -> Option<Doubt> {
        // A file that is too large, or that is not text, reads as empty.
        let size = || self.file.on_disk.as_ref()?.metadata().ok().map(|status| status.len());
        if self.file.text.is_empty() && size() != Some(0) {
            return Some(Doubt::OverLimit(self.file.path.clone()));
        }
        match &self.rendering.gap {
            Some(RenderGap::Unknown(tag)) => return Some(Doubt::Unevaluated(self.written_place(&tag.path, tag.line))),
            Some(RenderGap::OtherRenderer) => return Some(Doubt::OtherRenderer(self.file.path.clone())),
            Some(RenderGap::OverLimit) => return Some(Doubt::OverLimit(self.file.path.clone())),
            None => {}
        }
        let data = match yaml::parse(&self.rendering.text, MAX_DEPTH) {
            Ok(data) if data.value().is_map() || data.value().is_null() => data,
            Ok(_) => return Some(Doubt::Invalid(self.place(1))),
            Err(error) => return Some(Doubt::Invalid(self.place(error.line))),
        };
        // Salt refuses a state whose id YAML reads as a number or a flag.
        let other_id = data.value().entries().position(|(id, _)| id.as_str().is_none());
        if let Some(at) = other_id
            && self.files.kind == TreeKind::States
        {
            return Some(Doubt::Invalid(self.place(self.root.children.get(at).map_or(1, |state| state.line))));
        }
        if let Err(line) = take_values(&mut self.root, data.value()) {
            return Some(Doubt::Unevaluated(self.place(line.max(1))));
        }
        self.is_exact = true;
        None
    }
}

/// Gives each scalar the text that YAML reads. The error is a line where the outline has another shape.
fn take_values(node: &mut YamlNode, value: Value) -> Result<(), usize> {
    let mut entries = HashMap::<_, _>::from_iter(value.entries().map(|(key, item)| (key.text(), item)));
    let mut items = value.items();
    for child in &mut node.children {
        let member = match &child.key {
            Some(key) => entries.remove(key.as_str()),
            None => items.next(),
        };
        take_values(child, member.ok_or(child.line)?)?;
    }
    if !entries.is_empty() || items.next().is_some() {
        return Err(node.line);
    }
    if value.is_null() {
        node.value.clear();
    } else if node.children.is_empty() {
        node.value = value.text().into_owned();
    }
    Ok(())
}

type Opener<'a> = Box<dyn Fn(&str) -> Result<TreeFiles, TreeError> + 'a>;

/// Opens environments as they are needed, and gathers the doubts that arise on the way.
pub struct SlsReader<'a> {
    pub facts: MinionFacts,
    pub config: Value<'a>,
    pub doubts: IndexSet<Doubt>,
    /// The paths of all files that went into a rendering.
    pub paths_read: BTreeSet<String>,
    pub has_unread_imports: bool,
    /// The SLS names that Salt says the minion has. A name that we cannot work out may be any that it fits.
    pub salts_names: Vec<String>,
    renderer: Renderer,
    open: Opener<'a>,
    environments: HashMap<String, Option<Rc<TreeFiles>>>,
    all_names: HashMap<String, BTreeSet<String>>,
    rendered: HashMap<(String, String), Option<Rc<RenderedSls>>>,
}

impl<'a> SlsReader<'a> {
    pub fn new(config: Value<'a>, kind: TreeKind, facts: &MinionFacts) -> Self {
        Self::with_opener(config, facts, Box::new(move |environment| TreeFiles::open(config, kind, environment)))
    }

    pub fn with_opener(config: Value<'a>, facts: &MinionFacts, open: Opener<'a>) -> Self {
        let mut doubts = IndexSet::new();
        if facts.grains.is_none() {
            doubts.insert(Doubt::NoGrains);
        }
        let set = UNFOLLOWED_SETTINGS.into_iter().filter(|name| config.get(name).is_truthy());
        doubts.extend(set.map(|name| Doubt::Setting(name.to_owned())));
        if has_other_renderer(config) {
            doubts.insert(Doubt::Setting("renderer".to_owned()));
        }
        Self {
            facts: facts.clone(),
            config,
            doubts,
            paths_read: BTreeSet::new(),
            has_unread_imports: false,
            salts_names: Vec::new(),
            renderer: Renderer::new(facts),
            open,
            environments: HashMap::new(),
            all_names: HashMap::new(),
            rendered: HashMap::new(),
        }
    }

    pub fn doubt(&mut self, doubt: Doubt) {
        self.doubts.insert(doubt);
    }

    /// A setting of the master, as text.
    pub fn setting(&self, key: &str) -> Option<String> {
        self.config.find(key).filter(|value| value.is_truthy()).map(|value| value.text().into_owned())
    }

    pub fn files(&mut self, environment: &str) -> Option<Rc<TreeFiles>> {
        if let Some(known) = self.environments.get(environment) {
            return known.clone();
        }
        let opened = (self.open)(environment);
        let gaps = opened.as_ref().map_or_else(|error| vec![error.clone()], |files| files.gaps.clone());
        self.doubts.extend(gaps.into_iter().filter(|gap| !matches!(gap, TreeError::NoEnvironment(_))).map(Doubt::from));
        let files = opened.ok().map(Rc::new);
        self.environments.insert(environment.to_owned(), files.clone());
        files
    }

    /// `variables` is a map of what Salt gives this file alone.
    pub fn render(&mut self, files: &Rc<TreeFiles>, file: TreeFile, variables: Value) -> Rc<RenderedSls> {
        let mut rendering = self.renderer.render(&self.facts, files, &file, variables);
        if has_other_syntax(self.config) {
            rendering.doubt_every_line();
        }
        self.paths_read.extend(rendering.templates.iter().chain([&file.path]).cloned());
        self.has_unread_imports |= rendering.has_unknown_import;
        let mut sls = RenderedSls::new(files, file, rendering);
        self.doubts.extend(sls.check());
        Rc::new(sls)
    }

    pub fn sls(&mut self, environment: &str, name: &str) -> Option<Rc<RenderedSls>> {
        let key = (environment.to_owned(), name.to_owned());
        if !self.rendered.contains_key(&key) {
            let sls = self.sls_with(environment, name, Value::NULL);
            self.rendered.insert(key.clone(), sls);
        }
        self.rendered[&key].clone()
    }

    /// `defaults` are the variables that a pillar include gives.
    pub fn sls_with(&mut self, environment: &str, name: &str, defaults: Value) -> Option<Rc<RenderedSls>> {
        let files = self.files(environment)?;
        let own_name = Data::of(name);
        let given = defaults.entries().map(|(key, value)| (key.text(), value));
        let variables = Data::map(given.chain([("sls".into(), own_name.value())]));
        Some(self.render(&files, files.sls(name)?, variables.value()))
    }

    /// The SLS names that an entry stands for, as it may be a glob.
    pub fn names(&mut self, environment: &str, written: &str) -> Vec<String> {
        let name = written.replace('/', ".");
        if name.contains(UNKNOWN) {
            return self.salts_names.iter().filter(|listed| fits(&name, listed)).cloned().collect();
        }
        let Some(files) = self.files(environment) else { return Vec::new() };
        if files.fetched.is_some() {
            return vec![name];
        }
        if !is_glob(&name) {
            return Vec::from_iter(files.sls(&name).map(|_| name));
        }
        let glob = Glob::new(written);
        let all = self.all_names.entry(environment.to_owned());
        all.or_insert_with(|| all_names(&files)).iter().filter(|name| glob.matches(name)).cloned().collect()
    }

    /// Notes a line that lists an SLS which we did not find.
    pub fn doubt_name(&mut self, written: &str, listed: TreePlace) {
        if written.contains(UNKNOWN) {
            self.doubt(Doubt::UnknownName(listed));
        } else if listed.is_certain {
            self.doubt(Doubt::MissingSls { name: written.to_owned(), listed });
        }
    }
}

fn has_other_renderer(config: Value) -> bool {
    config.find("renderer").is_some_and(|it| !["jinja|yaml", "yaml_jinja"].contains(&&*it.text().replace(' ', "")))
}

/// Whether a line that looks plain to us may be under a condition, as with `line_statement_prefix`.
fn has_other_syntax(config: Value) -> bool {
    let mut settings = config.get("jinja_env").entries().chain(config.get("jinja_sls_env").entries());
    has_other_renderer(config)
        || settings.any(|(name, _)| name.text().ends_with("_prefix") || name.text().ends_with("_string"))
}

pub fn all_names(files: &TreeFiles) -> BTreeSet<String> {
    let name = |path: &String| {
        let stem = path.strip_suffix(".sls")?;
        Some(stem.strip_suffix("/init").unwrap_or(stem).replace('/', "."))
    };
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
