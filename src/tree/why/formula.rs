//! The layers in which a formula sets a key for a minion, beside its pillar: `defaults.yaml`, `osfamilymap.yaml` and
//! the like, and the files under `parameters/`.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use indexmap::IndexMap;

use super::highstate::{ReachedSls, highstate};
use super::place::TreePlace;
use super::sls::{RenderedSls, SlsReader};
use crate::salt::Value;
use crate::salt::secrets::MASK;
use crate::tree::files::TreeFile;
use crate::tree::jinja::MinionFacts;
use crate::tree::paths::salt_paths;
use crate::tree::reads::ParsedFile;
use crate::tree::roots::TreeKind;
use crate::tree::structure::{arguments, id_of, states};
use crate::tree::text::YamlNode;

/// The folders under `parameters/` that the formulas' common `map.jinja` reads, unless `map_jinja.yaml` lists others.
const USUAL_SOURCES: [&str; 5] = ["osarch", "os_family", "os", "osfinger", "id"];

/// In the order in which the minion's states load them.
pub fn formula_layers(config: Value, facts: &MinionFacts, key: &str) -> Vec<TreePlace> {
    let mut search = LayerSearch {
        reader: SlsReader::new(config, TreeKind::States, facts),
        key: key.split(':').collect(),
        found: IndexMap::new(),
        seen: HashSet::new(),
    };
    for home in highstate(&mut search.reader).values() {
        search.in_template(&home.sls, home.route.is_certain());
        for (file, is_certain) in templates_of(home) {
            if search.seen.insert((home.sls.files.environment.clone(), file.path.clone(), is_certain)) {
                let template = search.reader.render(&home.sls.files, file, Value::NULL);
                search.in_template(&template, is_certain);
            }
        }
    }
    search.found.into_values().collect()
}

/// The Jinja templates of the files that an SLS manages, each with whether its state is certain.
fn templates_of(home: &ReachedSls) -> Vec<(TreeFile, bool)> {
    let mut templates = Vec::new();
    for state in states(&home.sls.root) {
        if arguments(state).any(|it| id_of(it) == "template" && it.value == "jinja") {
            let sources = arguments(state).filter(|it| id_of(it) == "source").flat_map(YamlNode::descendants);
            let first = sources.flat_map(|node| salt_paths(&node.value)).find_map(|path| home.sls.files.read(&path));
            templates.extend(first.map(|file| (file, home.route.is_certain() && home.sls.is_certain(state))));
        }
    }
    templates
}

struct LayerSearch<'a> {
    reader: SlsReader<'a>,
    key: Vec<&'a str>,
    /// By environment, path and line.
    found: IndexMap<(String, String, usize), TreePlace>,
    /// The templates and the folders of parameters that have been searched.
    seen: HashSet<(String, String, bool)>,
}

impl LayerSearch<'_> {
    fn in_template(&mut self, sls: &RenderedSls, is_certain: bool) {
        let imported = sls.rendering.templates.iter().filter_map(|path| sls.files.read(path));
        let files = Vec::from_iter([sls.file.clone()].into_iter().chain(imported));
        for table in sls.rendering.tables.iter().filter(|table| !table.is_literal || !table.rows.is_empty()) {
            let layer = RenderedSls::new(&sls.files, sls.file.clone(), table.contents.clone());
            let Some(first) = layer.root.children.first().and_then(|it| layer.rendering.source_of(it.line)) else {
                continue;
            };
            let paths = self.paths_within(formula_of(&first.path), &files);
            let mut tops =
                Vec::from_iter(layer.root.members().filter(|it| table.rows.iter().any(|row| row == id_of(it))));
            if tops.is_empty() {
                tops.extend([&layer.root].into_iter().chain(layer.root.named("values")));
            }
            self.in_layer(&layer, &tops, &paths, is_certain);
        }
        // That `map.jinja` works out its paths with lists that it changes in place, which we do not follow.
        if sls.rendering.has_unknown_import {
            for file in files.iter().filter(|file| file.text.contains("parameters")) {
                let folder = format!("{}/parameters", formula_of(&file.path));
                if self.seen.insert((sls.files.environment.clone(), folder.clone(), is_certain)) {
                    self.in_parameters(sls, &folder, &self.paths_within(formula_of(&file.path), &files), is_certain);
                }
            }
        }
    }

    /// Where the key may stand in a formula's data, if it is a key of that formula: `nginx:lookup:port` may be `port`.
    fn paths_within(&self, formula: &str, files: &[TreeFile]) -> BTreeSet<Vec<String>> {
        let mut prefixes = vec![vec![formula.to_owned()], vec![formula.replace('-', "_")]];
        for file in files.iter().filter(|file| formula_of(&file.path) == formula && !file.path.ends_with(".sls")) {
            prefixes.extend(ParsedFile::of(file).pillar_keys());
        }
        let key = Vec::from_iter(self.key.iter().map(|step| (*step).to_owned()));
        let mut paths = BTreeSet::new();
        for rest in prefixes.iter().filter_map(|prefix| key.strip_prefix(&prefix[..])) {
            let rest = rest.strip_prefix(&["lookup".to_owned()]).unwrap_or(rest);
            paths.extend([rest.to_vec(), [&key[..1], rest].concat(), key.clone()]);
        }
        paths.retain(|path| !path.is_empty());
        paths
    }

    fn in_parameters(&mut self, sls: &RenderedSls, folder: &str, paths: &BTreeSet<Vec<String>>, is_certain: bool) {
        let mut sources = Vec::from(USUAL_SOURCES.map(String::from));
        for settings in
            ["parameters", folder].map(|folder| self.data_files(sls, &format!("{folder}/map_jinja"))).concat()
        {
            for listed in settings.root.named("values").flat_map(|values| values.named("sources")) {
                sources = listed.children.iter().map(|item| item.value.clone()).collect();
            }
        }
        let mut names = vec!["defaults".to_owned()];
        let mut paths = paths.clone();
        for source in &sources {
            let (kind, key) = source.split_once('@').unwrap_or(("Y:C", source));
            let MinionFacts { grains, pillar, .. } = &self.reader.facts;
            let places = [(grains, 'I'), (pillar, 'G')].into_iter().filter(|(_, other)| !kind.contains(*other));
            let value = places.filter_map(|(place, _)| place.as_ref()?.at(key)).next();
            // Such a source is a key of the pillar, whose values the formula keeps under the same key.
            if kind.contains("SUB") && key == self.key[0] {
                paths.insert(self.key.iter().map(|step| (*step).to_owned()).collect());
            }
            if let Some(name) = key.strip_suffix(".yaml") {
                names.push(name.to_owned());
            } else if let Some(value) = value
                && kind.starts_with('Y')
            {
                let values = if value.is_list() { value.items().collect() } else { vec![value] };
                names.extend(values.iter().map(|value| format!("{key}/{}", value.text())));
            }
        }
        for name in names {
            for layer in self.data_files(sls, &format!("{folder}/{name}")) {
                self.in_layer(&layer, &Vec::from_iter(layer.root.named("values")), &paths, is_certain);
            }
        }
    }

    fn data_files(&mut self, sls: &RenderedSls, stem: &str) -> Vec<Rc<RenderedSls>> {
        let files = ["yaml", "yaml.jinja"].into_iter().filter_map(|ending| sls.files.read(&format!("{stem}.{ending}")));
        files.map(|file| self.reader.render(&sls.files, file, Value::NULL)).collect()
    }

    fn in_layer(&mut self, layer: &RenderedSls, tops: &[&YamlNode], paths: &BTreeSet<Vec<String>>, is_certain: bool) {
        for path in paths {
            let mut nodes = tops.to_vec();
            for step in path {
                nodes = nodes.iter().flat_map(|node| &node.children).filter(|child| id_of(child) == step).collect();
            }
            for node in nodes {
                // A default may be a password as well as any value of the pillar.
                let text = format!("{}: {MASK}", id_of(node));
                let place = TreePlace { text, ..layer.place(node.line).certain_if(is_certain) };
                let line = (place.environment.clone(), place.path.clone(), place.line);
                let is_certain = place.is_certain;
                self.found.entry(line).or_insert(place).is_certain |= is_certain;
            }
        }
    }
}

fn formula_of(path: &str) -> &str {
    path.split('/').next().unwrap_or_default()
}
