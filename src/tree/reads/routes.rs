//! Which entries of a top file lead to which files, through any includes.

use std::collections::BTreeSet;

use super::input::{Condition, Input, Role};
use super::keys::{Certainty, FactKind, KeyRead, Step};
use super::version::{Route, Routes, TreeVersion};
use crate::salt::target::Glob;
use crate::tree::paths::{included_name, sls_name, sls_paths};
use crate::tree::roots::TreeKind;
use crate::tree::structure::{includes, is_glob, listed_name, matcher_of};
use crate::tree::text::{UNKNOWN, fits};

pub fn routes_from_top(version: &dyn TreeVersion, tree: TreeKind) -> Routes {
    let mut routes = Routes::default();
    let Some(top) = version.file(tree, "top.sls") else { return routes };
    for (section, target) in
        top.root().children.iter().flat_map(|it| it.children.iter().map(move |target| (it, target)))
    {
        let expression = target.key.clone().unwrap_or_default();
        let matcher = matcher_of([target]).to_owned();
        let is_known = !expression.is_empty() && !expression.contains(UNKNOWN);
        let condition = is_known.then_some(Condition::Target { expression, matcher });
        let mut seen = BTreeSet::new();
        for item in target.members().filter(|item| item.key.is_none()).chain([target]) {
            let is_conditional = top.lines_between(item.line, item.line).iter().any(|it| !it.controls.is_empty());
            let certainty = if is_known && !is_conditional { Certainty::Sure } else { Certainty::Maybe };
            let environment = section.key.clone().unwrap_or_default();
            let route = Route { condition: condition.clone(), certainty, environment, listed_in: top.path.clone() };
            routes.add(version, tree, &item.value, route, &mut seen);
        }
    }
    routes
}

impl Routes {
    fn from_job(version: &dyn TreeVersion, names: &[String]) -> Self {
        let mut routes = Self::default();
        let mut seen = BTreeSet::new();
        for name in names {
            let route = Route::for_all(Certainty::Sure);
            routes.add(version, TreeKind::States, name, route, &mut seen);
        }
        routes
    }

    fn add(
        &mut self,
        version: &dyn TreeVersion,
        tree: TreeKind,
        written: &str,
        route: Route,
        seen: &mut BTreeSet<String>,
    ) {
        let mut waiting = vec![(written.to_owned(), route)];
        while let Some((written, route)) = waiting.pop() {
            if written.is_empty() || !seen.insert(written.clone()) {
                continue;
            }
            if is_glob(&written) || written.contains(UNKNOWN) {
                let glob = Glob::new(&written);
                let certainty = if written.contains(UNKNOWN) { Certainty::Maybe } else { route.certainty };
                for name in version.paths(tree).iter().filter_map(|path| sls_name(path)) {
                    if (fits(&written, &name) || glob.matches(&name)) && version.sls(tree, &name).is_some() {
                        waiting.push((name, Route { certainty, ..route.clone() }));
                    }
                }
                continue;
            }
            let name = written.replace('/', ".").trim_end_matches(".init").to_owned();
            if let Some(file) = version.sls(tree, &name) {
                for item in includes(file.root()) {
                    let route = Route { listed_in: file.path.clone(), ..route.clone() };
                    waiting.push((included_name(&file.path, listed_name(item)), route));
                }
            }
            self.0.entry(name).or_default().push(route);
        }
    }
}

/// How minions come to have an SLS: from the top file, or from the SLS that their job names.
pub fn route_inputs(version: &dyn TreeVersion, job_names: &[String], sls: &str) -> Vec<Input> {
    let of_job = Routes::from_job(version, job_names);
    let routes = if job_names.is_empty() { version.routes(TreeKind::States) } else { &of_job };
    let mut inputs = Vec::new();
    for Route { condition, certainty, listed_in, .. } in routes.to(sls) {
        let path = if listed_in.is_empty() { &sls_paths(sls)[0] } else { listed_in };
        let input = Input::new(TreeKind::States, path, Role::Route, sls);
        inputs.push(Input { condition: condition.clone(), certainty: *certainty, key: sls.to_owned(), ..input });
    }
    inputs
}

/// The grains and pillar keys that the targets of these routes match against.
pub fn keys_of_targets(routes: &[Input]) -> Vec<KeyRead> {
    let mut keys = Vec::new();
    for route in routes {
        let Some(Condition::Target { expression, matcher }) = &route.condition else { continue };
        for word in expression.split_whitespace() {
            let (kind, term) = match word.trim_start_matches('(').split_once('@') {
                Some(("G" | "P", term)) => (FactKind::Grain, term),
                Some(("I" | "J", term)) => (FactKind::Pillar, term),
                _ if matcher.starts_with("grain") => (FactKind::Grain, word),
                _ if matcher.starts_with("pillar") => (FactKind::Pillar, word),
                _ => continue,
            };
            let path = term.rsplit_once(':').map_or(term, |(key, _)| key).split(':').map(Step::of).collect();
            keys.push(KeyRead { kind, path, certainty: Certainty::Sure, is_content: false });
        }
    }
    keys
}
