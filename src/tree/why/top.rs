//! The entries of the top files that match a minion, in the order that Salt takes them.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::place::{Doubt, TreePlace};
use super::sls::{RenderedSls, SlsReader};
use crate::salt::Value;
use crate::salt::target::Verdict;
use crate::tree::files::{TreeFile, TreeFiles};
use crate::tree::jinja::MinionFacts;
use crate::tree::roots::{TreeKind, named_environments};
use crate::tree::text::{UNKNOWN, YamlNode};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TopEntry {
    pub target: String,
    /// Salt's name for the matcher, such as `grain`. It is `compound` where the entry names none.
    pub matcher: String,
    /// The line that lists the SLS.
    pub place: TreePlace,
    /// False where the target, or a condition around the line, could not be evaluated.
    pub is_certain: bool,
}

/// How a minion comes to have an SLS.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Route {
    pub top: TopEntry,
    /// Each line that includes the next SLS, from the top file's onwards.
    pub includes: Vec<TreePlace>,
    /// False where a target or a condition on the way could not be evaluated.
    pub is_certain: bool,
}

impl Route {
    pub(super) fn through(&self, sls: &RenderedSls, item: &YamlNode) -> Self {
        let includes = self.includes.iter().cloned().chain([sls.place(item.line)]).collect();
        Self { top: self.top.clone(), includes, is_certain: self.is_certain && sls.is_certain(item) }
    }
}

pub struct Assignment {
    pub environment: String,
    pub sls: String,
    pub route: Route,
}

/// One environment's part of one top file.
struct TopSection {
    top: Rc<RenderedSls>,
    environment: String,
    node: YamlNode,
}

/// The entries for a minion that Salt says gets states in `saltenvs`. Where the tree is out of reach, `fetched` holds
/// the text of each environment's `top.sls`.
pub fn top_entries(
    config: Value,
    facts: &MinionFacts,
    saltenvs: &[String],
    fetched: &BTreeMap<String, String>,
) -> Vec<Assignment> {
    let open = |environment: &str| match fetched.get(environment) {
        Some(text) => {
            let top = TreeFile { path: "top.sls".to_owned(), on_disk: None, text: text.clone() };
            Ok(TreeFiles::of_fetched(environment, top))
        }
        None => TreeFiles::open(config, TreeKind::States, environment),
    };
    let all = if fetched.is_empty() {
        named_environments(config, TreeKind::States)
    } else {
        fetched.keys().cloned().collect()
    };
    let mut reader = SlsReader::with_opener(config, facts, Box::new(open));
    let mut found = assignments(&mut reader, TreeKind::States, &all, None);
    for saltenv in saltenvs {
        // It is a branch of gitfs, or the minion's own `saltenv`.
        if found.iter().all(|known| known.environment != *saltenv) {
            found.extend(assignments(&mut reader, TreeKind::States, &[], Some(saltenv)));
        }
    }
    found
}

/// `chosen` is the minion's `saltenv` or `pillarenv`. Without one, every environment's top file counts.
pub fn assignments(reader: &mut SlsReader, kind: TreeKind, all: &[String], chosen: Option<&str>) -> Vec<Assignment> {
    let mut only = chosen.map(String::from);
    if only.is_none() && kind == TreeKind::States {
        only = reader.setting("state_top_saltenv");
    }
    let environments = only.map_or(all.to_vec(), |only| vec![only]);
    let mut sections: Vec<TopSection> = environments.iter().flat_map(|name| sections(reader, name)).collect();
    sections.retain(|section| chosen.is_none_or(|chosen| chosen == section.environment));
    if kind == TreeKind::States && chosen.is_none() {
        drop_overruled(reader, &mut sections);
    }
    let mut order: Vec<String> = reader.config.get("env_order").strings().map(String::from).collect();
    let is_foreign = |section: &TopSection| section.top.files.environment != sections[0].top.files.environment;
    if kind == TreeKind::Pillar && order.is_empty() && sections.iter().any(is_foreign) {
        reader.doubt(Doubt::UnorderedEnvironments);
    }
    order.extend(sections.iter().map(|section| section.environment.clone()));

    // A target that comes again replaces its first list, and keeps that list's place in the order.
    let mut targets: Vec<(&TopSection, &YamlNode)> = Vec::new();
    for (section, target) in sections.iter().flat_map(|it| it.node.children.iter().map(move |target| (it, target))) {
        let is_same = |(other, known): &&mut (&TopSection, &YamlNode)| {
            other.environment == section.environment && known.key == target.key && section.top.is_certain(target)
        };
        match targets.iter_mut().find(is_same) {
            Some(known) => *known = (section, target),
            None => targets.push((section, target)),
        }
    }
    targets.sort_by_key(|(section, target)| {
        let rank = target.named("order").find_map(|order| order.value.parse::<i64>().ok());
        (
            order.iter().position(|name| *name == section.environment),
            if kind == TreeKind::Pillar { rank.unwrap_or(0) } else { 0 },
        )
    });
    let mut found = Vec::new();
    for (section, target) in targets {
        assign(reader, section, target, true, &mut found);
    }
    found
}

fn sections(reader: &mut SlsReader, environment: &str) -> Vec<TopSection> {
    let name = reader.setting("state_top").unwrap_or("top.sls".into());
    let Some(files) = reader.files(environment) else { return Vec::new() };
    let first =
        files.read(name.trim_start_matches("salt://")).and_then(|file| reader.render(&files, file, Value::NULL));
    let mut tops = Vec::from_iter(first.clone());
    for (top, item) in
        first.iter().flat_map(|top| top.root.named("include").flat_map(|it| &it.children).map(move |it| (top, it)))
    {
        for name in reader.names(environment, &item.value, || Some(top.place(item.line))) {
            tops.extend(reader.sls(environment, &name, Value::NULL));
        }
    }
    let mut sections = Vec::new();
    for (top, node) in tops.iter().flat_map(|top| top.root.children.iter().map(move |node| (top, node))) {
        match node.key.clone().filter(|key| !key.contains(UNKNOWN)) {
            Some(key) if key == "include" => {}
            Some(environment) => sections.push(TopSection { top: top.clone(), environment, node: node.clone() }),
            None => reader.doubt(Doubt::UnknownName(top.place(node.line))),
        }
    }
    sections
}

/// Which top file speaks for an environment depends on `top_file_merging_strategy`.
fn drop_overruled(reader: &SlsReader, sections: &mut Vec<TopSection>) {
    let homes: Vec<(String, String)> =
        sections.iter().map(|it| (it.top.files.environment.clone(), it.environment.clone())).collect();
    let fallback = reader.setting("default_top").unwrap_or("base".into());
    let strategy = reader.setting("top_file_merging_strategy").unwrap_or_default();
    sections.retain(|TopSection { top, environment, .. }| {
        let home = &top.files.environment;
        match strategy.as_str() {
            _ if homes.iter().all(|(other, _)| other == home) && reader.setting("state_top_saltenv").is_some() => true,
            "merge_all" => true,
            "same" => home == environment || *home == fallback && !homes.iter().any(|(home, _)| home == environment),
            _ => home == "base" || home == environment && !homes.contains(&("base".into(), environment.clone())),
        }
    });
}

fn assign(
    reader: &mut SlsReader,
    section: &TopSection,
    target: &YamlNode,
    is_certain: bool,
    found: &mut Vec<Assignment>,
) {
    let top = &section.top;
    let Some(expression) = &target.key else { return reader.doubt(Doubt::UnknownName(top.place(target.line))) };
    let matcher = target.named("match").last().map_or("compound", |named| &named.value);
    let verdict =
        if expression.contains(UNKNOWN) { Verdict::Unknown } else { reader.facts.matches(expression, matcher) };
    if verdict == Verdict::No {
        return;
    }
    let is_certain = is_certain && verdict == Verdict::Yes && top.is_certain(target);
    let may_be_missing = target.named("ignore_missing").any(|flag| flag.value.eq_ignore_ascii_case("true"));
    // A lone SLS may stand in place of the list.
    for item in target.members().chain(Some(target).filter(|target| !["", "[]"].contains(&&*target.value))) {
        let key = if std::ptr::eq(item, target) { None } else { item.key.as_deref() };
        let environment = match key {
            Some("match" | "order" | "ignore_missing") => continue,
            Some("subfilter") => {
                for inner in &item.children {
                    assign(reader, section, inner, is_certain, found);
                }
                continue;
            }
            other => other.unwrap_or(&section.environment),
        };
        let is_certain = is_certain && top.is_certain(item);
        let is_reported = is_certain && !may_be_missing || item.value.contains(UNKNOWN);
        for sls in reader.names(environment, &item.value, || is_reported.then(|| top.place(item.line))) {
            let entry = TopEntry {
                target: expression.replace(UNKNOWN, "{{ … }}"),
                matcher: matcher.to_owned(),
                place: top.place(item.line),
                is_certain,
            };
            let route = Route { top: entry, includes: Vec::new(), is_certain };
            match found.iter_mut().find(|known| known.environment == environment && known.sls == sls) {
                Some(known) if is_certain && !known.route.is_certain => known.route = route,
                Some(_) => {}
                None => found.push(Assignment { environment: environment.to_owned(), sls, route }),
            }
        }
    }
}
