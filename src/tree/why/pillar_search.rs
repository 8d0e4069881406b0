//! The lines of the pillar files that set a key, in the order that Salt merges them.

use std::collections::HashMap;
use std::rc::Rc;

use super::highstate::Route;
use super::place::{Doubt, TreePlace};
use super::sls::{RenderedSls, SlsReader};
use crate::salt::{Data, MAX_DEPTH, Value, yaml};
use crate::tree::structure::includes;
use crate::tree::text::{UNKNOWN, YamlNode, fits};

const DEEPEST_INCLUDE: usize = 100;

#[derive(Debug, Clone)]
pub struct PillarSetting {
    /// It is not certain where the route, or a condition around the line, could not be evaluated.
    pub place: TreePlace,
    pub route: Route,
    pub effect: PillarEffect,
    pub(super) shape: Shape,
    /// Whether the cached pillar holds the value that the line gives. `None` where either is unknown.
    pub(super) agrees: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PillarEffect {
    Wins,
    Overridden,
    /// It gives a map or a list, into which the later ones are merged.
    Merged,
    /// It replaces something above the key, and so takes the key away.
    Removes,
    /// We cannot tell whether the value comes from it.
    MayWin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Scalar,
    List,
    Map,
    Removal,
    /// The output of an expression that we cannot evaluate, which may or may not hold the key.
    Opaque,
}

pub(super) struct PillarSearch<'a> {
    pub reader: SlsReader<'a>,
    /// The outer `None` is a pillar that is not cached, and the inner one a key that it lacks.
    pub cached: Option<Option<Value<'a>>>,
    pub settings: Vec<PillarSetting>,
    /// By environment and name, the files that have been rendered.
    pub rendered: HashMap<(String, String), (Rc<RenderedSls>, bool)>,
}

impl PillarSearch<'_> {
    /// `steps` is what is left of the key, or `None` where this file is placed under another.
    pub fn visit(&mut self, environment: &str, name: &str, route: &Route, steps: Option<&[&str]>, defaults: Value) {
        if route.includes.len() > DEEPEST_INCLUDE {
            return self.reader.doubt(Doubt::OverLimit(name.to_owned()));
        }
        let Some(sls) = self.reader.sls_with(environment, name, defaults) else { return };
        self.rendered.insert((environment.to_owned(), name.to_owned()), (sls.clone(), route.is_certain()));
        let includes_win = self.reader.setting("pillar_includes_override_sls").is_some();
        if includes_win {
            self.search(&sls, route, steps);
        }
        // Variables that one include is given also reach those after it, and those that they include.
        let mut defaults = defaults.to_data();
        let lines = Vec::from_iter(sls.rendering.text.lines());
        for item in includes(&sls.root) {
            if item.key.is_some() {
                let text = |node: &YamlNode| lines.get(node.line - 1..node.last_line).unwrap_or_default().join("\n");
                let given = item.named("defaults").find_map(|node| yaml::parse(&text(node), MAX_DEPTH).ok());
                defaults = given.map_or(Data::default(), |given| given.get("defaults").to_data());
            }
            let under: Vec<&str> = item.named("key").flat_map(|key| key.value.split(':')).collect();
            let steps = steps.filter(|steps| under.iter().zip(*steps).all(|(written, step)| fits(written, step)));
            let steps = steps.map(|steps| steps.get(under.len()..).unwrap_or_default());
            let route = route.through(sls.place(item.line).certain_if(!under.concat().contains(UNKNOWN)));
            let written = item.key.as_ref().unwrap_or(&item.value);
            let names = self.included(&sls, name, written);
            if names.is_empty() {
                self.reader.doubt_name(written, sls.place(item.line).certain_if(route.is_certain()));
            }
            for name in names {
                match self.rendered.get(&(environment.to_owned(), name.clone())).cloned() {
                    // Salt uses the first rendering again, and has by then taken its includes out of it.
                    Some((known, true)) => self.search(&known, &route, steps),
                    Some(_) if route.includes.iter().filter(|it| it.path == sls.file.path).count() > 1 => {}
                    Some((known, false)) if !route.is_certain() => self.search(&known, &route, steps),
                    _ => self.visit(environment, &name, &route, steps, defaults.value()),
                }
            }
        }
        if !includes_win {
            self.search(&sls, route, steps);
        }
    }

    /// Salt takes a relative name both from the top of the tree and from beside the file, in that order.
    fn included(&mut self, sls: &RenderedSls, own_name: &str, written: &str) -> Vec<String> {
        let environment = &sls.files.environment;
        let mut names = self.reader.names(environment, written.trim_start_matches('.'));
        let mut folder = Vec::from_iter(own_name.split('.'));
        if !sls.file.path.ends_with("/init.sls") {
            folder.pop();
        }
        match written.strip_prefix('.') {
            Some(rest) if rest.starts_with('.') => {}
            Some(rest) => names.extend(self.reader.names(environment, &[&folder[..], &[rest]].concat().join("."))),
            None if written.contains('/') => {}
            None => names.extend(names.clone()),
        }
        names
    }

    pub fn search(&mut self, sls: &RenderedSls, route: &Route, steps: Option<&[&str]>) {
        if let Some(steps) = steps {
            self.find(sls, &sls.root, route, steps, 0);
        }
    }

    /// `node` is where the first `depth` steps of the key lead.
    fn find(&mut self, sls: &RenderedSls, node: &YamlNode, route: &Route, steps: &[&str], depth: usize) {
        let is_list = node.children.iter().any(|child| child.is_item) || node.value == "[]";
        let is_scalar = !is_list && node.children.is_empty() && node.value != "{}";
        let Some(step) = steps.get(depth) else {
            return match (is_list, is_scalar) {
                (true, _) => self.note(sls, node, route, Shape::List),
                (_, true) if depth == 0 => {}
                (_, true) => self.note(sls, node, route, Shape::Scalar),
                _ => self.note(sls, node, route, Shape::Map),
            };
        };
        let children: Vec<&YamlNode> = match step.parse::<usize>() {
            Ok(at) if is_list => Vec::from_iter(node.children.get(at)),
            _ => node.members().filter(|child| child.key.as_ref().is_some_and(|key| fits(key, step))).collect(),
        };
        for child in &children {
            match &child.key {
                Some(key) if key == "include" && depth == 0 => {}
                // Under a key that could be any, only a line that spells out the rest says anything.
                Some(key) if key.contains(UNKNOWN) && depth + 1 == steps.len() => {
                    self.note(sls, child, route, Shape::Opaque)
                }
                Some(key) if key.contains(UNKNOWN) => {
                    let before = self.settings.len();
                    self.find(sls, child, route, steps, depth + 1);
                    for setting in &mut self.settings[before..] {
                        setting.place.is_certain = false;
                    }
                }
                _ => self.find(sls, child, route, steps, depth + 1),
            }
        }
        let is_hole = |child: &&YamlNode| child.key.is_none() && !child.is_item && child.value.contains(UNKNOWN);
        let overwrites =
            depth == 1 && self.reader.setting("pillar_source_merging_strategy").as_deref() == Some("overwrite");
        if let Some(hole) = node.children.iter().find(is_hole).or(node.value.contains(UNKNOWN).then_some(node)) {
            self.note(sls, hole, route, Shape::Opaque);
        } else if depth > 0 && children.is_empty() && (overwrites || is_list || is_scalar) {
            self.note(sls, node, route, Shape::Removal);
        }
    }

    fn note(&mut self, sls: &RenderedSls, node: &YamlNode, route: &Route, shape: Shape) {
        let lists_join = self.reader.setting("pillar_merge_lists").is_some();
        let agrees = self.cached.and_then(|cached| match (shape, cached) {
            (Shape::Removal, _) => Some(cached.is_none()),
            (_, None) => Some(false),
            (Shape::Opaque, _) => None,
            (Shape::List, Some(cached))
                if sls.is_exact && !lists_join && cached.items().count() != node.children.len() =>
            {
                Some(false)
            }
            (_, Some(cached)) => agrees(sls, node, cached),
        });
        let place = sls.place(node.line.max(1)).certain_if(route.is_certain() && shape != Shape::Opaque);
        self.settings.push(PillarSetting {
            place,
            route: route.clone(),
            effect: PillarEffect::Overridden,
            shape,
            agrees,
        });
    }
}

/// Whether all that a node says is in the cached value, which may hold more from other files.
fn agrees(sls: &RenderedSls, node: &YamlNode, cached: Value) -> Option<bool> {
    if node.children.is_empty() {
        let is_whole = !node.value.contains(UNKNOWN) && !node.value.starts_with(['|', '>', '!', '*']);
        if node.value.contains("-----BEGIN PGP") || !sls.is_exact && (!is_whole || node.last_line > node.line) {
            return None;
        }
        let typed =
            if sls.is_exact && !node.value.is_empty() { None } else { yaml::parse(&node.value, MAX_DEPTH).ok() };
        let is_same_typed = typed.is_some_and(|typed| typed.value().text() == cached.text());
        let is_empty_of_its_kind = node.value == "{}" && cached.is_map() || node.value == "[]" && cached.is_list();
        return Some(cached.text() == node.value || is_same_typed || is_empty_of_its_kind);
    }
    let entries: HashMap<_, _> = cached.entries().map(|(key, value)| (key.text(), value)).collect();
    let mut items = cached.items();
    let mut found = 0;
    for child in &node.children {
        let is_there = match &child.key {
            _ if sls.is_certain(node) && !sls.is_certain(child) => None,
            Some(key) if key == "include" && node.line == 0 => Some(true),
            Some(key) if key.contains(UNKNOWN) => None,
            Some(key) => entries.get(key.as_str()).map_or(Some(false), |value| agrees(sls, child, *value)),
            None if !child.is_item || child.value.contains(UNKNOWN) => None,
            None => {
                items.by_ref().map(|item| agrees(sls, child, item)).find(|it| *it != Some(false)).unwrap_or(Some(false))
            }
        };
        match is_there {
            // Where a line may not apply, we do not know which of those below it do.
            Some(false) if sls.is_certain(child) || node.children.len() == 1 => return Some(false),
            Some(true) => found += 1,
            _ => {}
        }
    }
    // A map is merged whatever its unknown parts are, where a list is replaced whole.
    (found == node.children.len() || found > 0 && cached.is_map()).then_some(true)
}
