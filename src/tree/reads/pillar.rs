//! Which pillar keys a change of the pillar tree alters, and for which minions.

use std::collections::BTreeSet;

use super::expression::Expression;
use super::input::{Condition, Delta, Input, Role};
use super::keys::{Certainty, FactKind};
use super::parsed::{ParsedFile, digest};
use super::state::Reads;
use super::version::{Route, TreeVersion};
use crate::tree::paths::sls_name;
use crate::tree::roots::TreeKind;

/// Separates the steps of a leaf's path in an input's `context` from what else is there.
const END_OF_PATH: char = '\0';

/// The same for every state. [`PillarDelta::read_by`] gives the part that one reads.
#[derive(Debug, Clone, Default)]
pub struct PillarDelta(pub Delta);

impl PillarDelta {
    pub fn between(before: &dyn TreeVersion, after: &dyn TreeVersion, edited: &BTreeSet<String>) -> Self {
        let mut paths = edited.clone();
        let [old, new] = [before, after].map(|version| version.routes(TreeKind::Pillar));
        for name in old.0.keys().chain(new.0.keys()) {
            if old.to(name) != new.to(name) {
                paths
                    .extend([before, after].iter().filter_map(|it| Some(it.sls(TreeKind::Pillar, name)?.path.clone())));
            }
        }
        let [old, new] = [before, after].map(|version| Vec::from_iter(paths.iter().flat_map(|it| inputs(version, it))));
        Self(Delta::between(&old, &new))
    }

    pub fn read_by(&self, reads: &Reads) -> Delta {
        let own = |inputs: &[Input]| {
            let mut own = Vec::new();
            for input in inputs {
                if let Some((certainty, is_content)) = reads.reads_key(FactKind::Pillar, &Self::path_of(input)) {
                    own.push(Input { certainty: certainty.min(input.certainty), is_content, ..input.clone() });
                }
            }
            own
        };
        Delta { removed: own(&self.0.removed), added: own(&self.0.added) }
    }

    /// It is empty for an input that may be any key.
    pub fn path_of(input: &Input) -> Vec<String> {
        let path = input.context.split(END_OF_PATH).next().unwrap_or_default();
        path.split_terminator('\n').map(String::from).collect()
    }
}

fn inputs(version: &dyn TreeVersion, path: &str) -> Vec<Input> {
    let Some(file) = version.file(TreeKind::Pillar, path) else { return Vec::new() };
    let routes = version.routes(TreeKind::Pillar);
    let everyone = |certainty| vec![Route::for_all(certainty)];
    let is_imported = [".yaml", ".yml", ".json", ".jinja", ".j2"].iter().any(|ending| path.ends_with(ending));
    let own_routes = match sls_name(path) {
        Some(_) if routes.0.is_empty() => everyone(Certainty::Sure),
        Some(name) => routes.to(&name).to_vec(),
        None if is_imported => everyone(Certainty::Maybe),
        None => Vec::new(),
    };
    let mut values = values(&file);
    if is_imported || file.other_renderer().is_some() {
        // What another file makes of it is not followed, so it may end up under any key.
        for value in &mut values {
            value.context.insert(0, END_OF_PATH);
        }
        let any_key = Input::new(TreeKind::Pillar, path, Role::Bytes, file.digest.to_string());
        values.push(Input { certainty: Certainty::Maybe, context: END_OF_PATH.into(), ..any_key });
    }
    let mut inputs = Vec::new();
    for Route { condition, certainty, .. } in own_routes {
        for value in &values {
            inputs.push(Input {
                condition: condition.clone(),
                certainty: certainty.min(value.certainty),
                ..value.clone()
            });
        }
    }
    inputs
}

fn values(file: &ParsedFile) -> Vec<Input> {
    let jinja = file.jinja();
    let mut statements = Vec::from_iter(jinja.controls.iter().map(|control| control.code.clone()));
    statements.extend(jinja.assigned().map(Expression::whole_code));
    statements.sort();
    let statements = digest(statements.concat().as_bytes());
    let mut values = Vec::new();
    for leaf in file.leaves().iter().filter(|leaf| leaf.path.first().is_none_or(|key| key != "include")) {
        let lines = file.lines_between(leaf.line, leaf.last_line);
        let mut context: String = leaf.path.iter().map(|step| format!("{step}\n")).collect();
        context.push(END_OF_PATH);
        context.extend(lines.iter().flat_map(|line| &line.controls).map(|&at| jinja.controls[at].code.as_str()));
        let value = Input::new(TreeKind::Pillar, &file.path, Role::Pillar, file.text_of(leaf));
        let value = Input { key: leaf.key(), context, ..value };
        if has_jinja(file, leaf.line, leaf.last_line) {
            values.push(Input { text: format!("#{statements}"), certainty: Certainty::Maybe, ..value.clone() });
        }
        let is_conditional = lines.iter().any(|line| !line.controls.is_empty());
        values.push(Input { certainty: if is_conditional { Certainty::Maybe } else { Certainty::Sure }, ..value });
    }
    values
}

fn has_jinja(file: &ParsedFile, first: usize, last: usize) -> bool {
    let mut lines = file.lines_between(first, last).iter();
    lines.any(|line| !line.prints.is_empty() || !line.controls.is_empty() || !line.includes.is_empty())
}

/// The pillar files that set a key which is read, each with whether its text alone decides the value for a minion.
pub fn pillar_files_to_doubt(version: &dyn TreeVersion, reads: &Reads) -> Vec<(String, bool)> {
    let is_by_id = |route: &Route| match &route.condition {
        Some(Condition::Target { expression, matcher }) => {
            let has_other_matcher = expression.replace("L@", "").replace("E@", "").contains('@');
            route.certainty == Certainty::Sure
                && !has_other_matcher
                && ["compound", "glob", "list", "pcre"].contains(&&**matcher)
        }
        _ => false,
    };
    let mut found = Vec::new();
    for (name, routes) in &version.routes(TreeKind::Pillar).0 {
        let Some(file) = version.sls(TreeKind::Pillar, name) else { continue };
        let mut read =
            file.leaves().iter().filter(|it| reads.reads_key(FactKind::Pillar, &it.path).is_some()).peekable();
        if file.other_renderer().is_some() {
            found.push((file.path.clone(), false));
        } else if read.peek().is_some() {
            let is_literal = !read.any(|leaf| has_jinja(&file, leaf.line, leaf.last_line));
            found.push((file.path.clone(), is_literal && routes.iter().all(is_by_id)));
        }
    }
    found
}
