//! The SLS files that the top files and the includes lead to.

use std::rc::Rc;

use indexmap::IndexMap;

use super::place::{Doubt, TreePlace};
use super::sls::{RenderedSls, SlsReader};
use super::top::{TopEntry, assignments};
use crate::tree::environments::served_environments;
use crate::tree::paths::included_name;
use crate::tree::roots::TreeKind;
use crate::tree::structure::{includes, is_glob};
use crate::tree::text::{UNKNOWN, YamlNode};

const DEEPEST_INCLUDE: usize = 100;

/// How a minion comes to have an SLS.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Route {
    /// `None` where Salt gives an SLS for which we find no entry, as `master_tops` can.
    pub top: Option<TopEntry>,
    /// Each line that includes the next SLS, from the top file's onwards.
    pub includes: Vec<TreePlace>,
}

impl Route {
    pub(super) fn of(entry: TopEntry) -> Self {
        Self { top: Some(entry), includes: Vec::new() }
    }

    pub(super) fn through(&self, include: TreePlace) -> Self {
        Self { top: self.top.clone(), includes: self.includes.iter().cloned().chain([include]).collect() }
    }

    pub fn is_certain(&self) -> bool {
        self.top.iter().map(|entry| &entry.place).chain(&self.includes).all(|place| place.is_certain)
    }
}

pub struct ReachedSls {
    pub name: String,
    pub sls: Rc<RenderedSls>,
    pub route: Route,
}

impl ReachedSls {
    pub fn place(&self, node: &YamlNode) -> TreePlace {
        self.sls.place(node.line).certain_if(self.route.is_certain())
    }
}

/// By environment and name, each with the first route that leads to it, or the first certain one.
pub type Highstate = IndexMap<(String, String), ReachedSls>;

/// An SLS of a top file, with its environment.
pub type Start = (String, String, Route);

pub fn starts(reader: &mut SlsReader) -> Vec<(Start, bool)> {
    let all = served_environments(reader.config);
    let chosen = reader.facts.saltenv.clone();
    let found = assignments(reader, TreeKind::States, &all, chosen.as_deref());
    found.into_iter().map(|it| ((it.environment, it.sls, Route::of(it.entry)), it.is_sole)).collect()
}

pub fn highstate(reader: &mut SlsReader) -> Highstate {
    let starts = starts(reader).into_iter().map(|(start, _)| start).collect();
    follow(reader, starts, None)
}

/// Says of an SLS and one that it may include whether to follow that line.
pub type IncludeFilter<'a> = &'a dyn Fn(&str, &str) -> bool;

/// With a filter, the includes in branches that our rendering did not take are tried too.
pub fn follow(reader: &mut SlsReader, starts: Vec<Start>, filter: Option<IncludeFilter>) -> Highstate {
    let mut reached = Highstate::new();
    for start in starts {
        visit(reader, start, filter, &mut reached);
    }
    reached
}

fn visit(reader: &mut SlsReader, start: Start, filter: Option<IncludeFilter>, reached: &mut Highstate) {
    let (environment, name, route) = start;
    let key = (environment.clone(), name.clone());
    if reached.get(&key).is_some_and(|known| known.route.is_certain() || !route.is_certain()) {
        return;
    }
    if route.includes.len() > DEEPEST_INCLUDE {
        return reader.doubt(Doubt::OverLimit(name));
    }
    // Salt knows only the environments of `env_order`, if that is set.
    let order = reader.config.get("env_order");
    if order.is_truthy() && environment != "base" && !order.strings().any(|listed| listed == environment) {
        reader.doubt(Doubt::Setting(format!("env_order, which lacks {environment}")));
    }
    let Some(sls) = reader.sls(&environment, &name) else {
        return reader.doubt(Doubt::Gap(format!("the SLS {name} has no file that Salt can find")));
    };
    reached.insert(key, ReachedSls { name: name.clone(), sls: sls.clone(), route: route.clone() });
    let written =
        (filter.is_some() && !sls.is_exact).then(|| RenderedSls::of_every_branch(&sls.files, sls.file.clone()));
    for sls in [&*sls].into_iter().chain(&written) {
        for item in includes(&sls.root) {
            let environment = item.key.as_ref().unwrap_or(&environment);
            let included = included_name(&sls.file.path, &item.value);
            let route = route.through(sls.place(item.line).certain_if(!included.contains(UNKNOWN)));
            let names = reader.names(environment, &included);
            // Salt looks for a glob in the includer's environment, whichever the line names.
            if item.key.is_some() && is_glob(&included) {
                reader.doubt(Doubt::UnknownName(sls.place(item.line)));
            } else if names.is_empty() {
                reader.doubt_name(&included, sls.place(item.line).certain_if(route.is_certain()));
            }
            for next in names.into_iter().filter(|next| filter.is_none_or(|allows| allows(&name, next))) {
                visit(reader, (environment.clone(), next, route.clone()), filter, reached);
            }
        }
    }
}
