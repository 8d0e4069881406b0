//! The entries of the top files that match a minion, in the order that Salt takes them.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use indexmap::IndexMap;

use super::place::{Doubt, TreePlace};
use super::sls::{RenderedSls, SlsReader};
use crate::salt::Value;
use crate::salt::target::Verdict;
use crate::tree::environments::served_environments;
use crate::tree::files::{TreeFile, TreeFiles};
use crate::tree::jinja::MinionFacts;
use crate::tree::roots::TreeKind;
use crate::tree::structure::matcher_of;
use crate::tree::text::{UNKNOWN, YamlNode, shown_unknowns};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TopEntry {
    pub target: String,
    /// Salt's name for the matcher, such as `grain`. It is `compound` where the entry names none.
    pub matcher: String,
    /// The line that lists the SLS. It is not certain where the target could not be evaluated.
    pub place: TreePlace,
}

pub struct Assignment {
    pub environment: String,
    pub sls: String,
    pub entry: TopEntry,
    /// No other entry lists the SLS for this minion.
    pub is_sole: bool,
}

/// One environment's part of one top file.
struct Section<'a> {
    top: &'a RenderedSls,
    environment: &'a str,
    node: &'a YamlNode,
}

/// A target with its list, which `merge_all` joins from several files.
type TargetParts<'a> = Vec<(&'a RenderedSls, &'a YamlNode)>;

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
    let all = if fetched.is_empty() { served_environments(config) } else { fetched.keys().cloned().collect() };
    let mut reader = SlsReader::with_opener(config, facts, Box::new(open));
    let mut found = assignments(&mut reader, TreeKind::States, &all, None);
    for saltenv in saltenvs {
        // It is the minion's own `saltenv`.
        if found.iter().all(|known| known.environment != *saltenv) {
            found.extend(assignments(&mut reader, TreeKind::States, &[], Some(saltenv)));
        }
    }
    found
}

/// `chosen` is the minion's `saltenv` or `pillarenv`. Without one, the top files of `all` count.
pub fn assignments(reader: &mut SlsReader, kind: TreeKind, all: &[String], chosen: Option<&str>) -> Vec<Assignment> {
    let mut order: Vec<String> = reader.config.get("env_order").strings().map(String::from).collect();
    let homes = match (chosen, kind, reader.setting("state_top_saltenv")) {
        (Some(only), ..) => vec![only.to_owned()],
        (None, TreeKind::States, Some(only)) => vec![only],
        (None, TreeKind::States, None) if !order.is_empty() => {
            order.iter().filter(|it| all.contains(it)).cloned().collect()
        }
        _ => all.to_vec(),
    };
    let tops = Vec::from_iter(homes.iter().flat_map(|home| top_files(reader, home)));
    let mut sections = Vec::new();
    for top in &tops {
        for node in &top.root.children {
            match node.key.as_deref().filter(|key| !key.contains(UNKNOWN)) {
                Some("include") => {}
                Some(_) if node.children.is_empty() && node.value != "{}" => {
                    reader.doubt(Doubt::Invalid(top.place(node.line)))
                }
                Some(environment) => sections.push(Section { top, environment, node }),
                None => reader.doubt(Doubt::UnknownName(top.place(node.line))),
            }
        }
    }
    let strategy = reader.setting("top_file_merging_strategy").unwrap_or_default();
    let joins_lists = kind == TreeKind::States && strategy == "merge_all";
    if kind == TreeKind::States && !joins_lists {
        drop_overruled(reader, &strategy, &homes, &mut sections);
    }
    sections.retain(|section| chosen.is_none_or(|chosen| chosen == section.environment));
    let is_foreign = |section: &Section| section.top.files.environment != sections[0].top.files.environment;
    if kind == TreeKind::Pillar && order.is_empty() && sections.iter().any(is_foreign) {
        reader.doubt(Doubt::UnorderedEnvironments);
    }
    order.extend(sections.iter().map(|section| section.environment.to_owned()));

    // Salt reads the pillar's top files in no fixed order, so of those that speak for one environment any may win.
    let is_contested = |section: &Section| {
        let rivals = |other: &Section| {
            other.environment == section.environment && other.top.files.environment != section.top.files.environment
        };
        kind == TreeKind::Pillar && sections.iter().any(rivals)
    };
    let contested = HashSet::<&str>::from_iter(sections.iter().filter(|it| is_contested(it)).map(|it| it.environment));
    // A target that comes again replaces its first list, and keeps that list's place in the order.
    let mut targets: IndexMap<_, TargetParts> = IndexMap::new();
    for Section { top, environment, node } in sections {
        for target in &node.children {
            let is_open = !top.is_certain(target) || contested.contains(environment);
            let may_not_apply = is_open.then_some((&top.files.environment, target.line));
            let parts = targets.entry((environment, &target.key, may_not_apply)).or_default();
            if !joins_lists && may_not_apply.is_none() {
                parts.clear();
            }
            parts.push((top, target));
        }
    }
    targets.sort_by_cached_key(|(environment, ..), parts| {
        let rank = parts[0].1.named("order").find_map(|order| order.value.parse::<i64>().ok());
        (
            order.iter().position(|name| name == environment),
            if kind == TreeKind::Pillar { rank.unwrap_or(0) } else { 0 },
        )
    });
    let mut found = IndexMap::new();
    for ((environment, ..), parts) in targets {
        assign(reader, environment, &parts, &mut found);
    }
    for it in found.values_mut().filter(|it| contested.contains(it.environment.as_str())) {
        it.entry.place.is_certain = false;
        reader.doubt(Doubt::UnorderedEnvironments);
    }
    found.into_values().collect()
}

/// An environment's top file, and those that it includes.
fn top_files(reader: &mut SlsReader, environment: &str) -> Vec<Rc<RenderedSls>> {
    let name = reader.setting("state_top").unwrap_or("top.sls".into());
    let Some(files) = reader.files(environment) else { return Vec::new() };
    let Some(file) = files.read(name.trim_start_matches("salt://")) else { return Vec::new() };
    let first = reader.render(&files, file, Value::NULL);
    let mut tops = vec![first.clone()];
    for item in first.root.named("include").flat_map(|list| &list.children) {
        let names = reader.names(environment, &item.value);
        if names.is_empty() {
            reader.doubt_name(&item.value, first.place(item.line));
        }
        for file in names.iter().filter_map(|name| files.sls(name)) {
            tops.push(reader.render(&files, file, Value::NULL));
        }
    }
    tops
}

/// Which top file speaks for an environment depends on `top_file_merging_strategy`.
fn drop_overruled(reader: &SlsReader, strategy: &str, homes: &[String], sections: &mut Vec<Section>) {
    let home_of = |section: &Section| section.top.files.environment.clone();
    if strategy == "same" {
        let fallback = reader.setting("default_top").unwrap_or("base".into());
        let with_a_top: HashSet<String> = sections.iter().map(home_of).collect();
        let lacks_a_top = |name: &str| homes.iter().any(|home| home == name) && !with_a_top.contains(name);
        sections.retain(|it| home_of(it) == it.environment || home_of(it) == fallback && lacks_a_top(it.environment));
    } else {
        let mut spoken_for: HashSet<&str> = HashSet::new();
        let has_targets = |section: &&Section| !section.node.children.is_empty();
        spoken_for
            .extend(sections.iter().filter(has_targets).filter(|it| home_of(it) == "base").map(|it| it.environment));
        sections.retain(|it| {
            let is_own = home_of(it) == it.environment && has_targets(&it);
            home_of(it) == "base" || is_own && (!it.top.is_exact || spoken_for.insert(it.environment))
        });
    }
}

fn assign(
    reader: &mut SlsReader,
    environment: &str,
    parts: &TargetParts,
    found: &mut IndexMap<(String, String, String), Assignment>,
) {
    let (top, target) = parts[0];
    let Some(expression) = &target.key else { return reader.doubt(Doubt::UnknownName(top.place(target.line))) };
    let matcher = matcher_of(parts.iter().map(|(_, target)| *target));
    let verdict =
        if expression.contains(UNKNOWN) { Verdict::Unknown } else { reader.facts.matches(expression, matcher) };
    if target.children.is_empty() && target.value != "[]" {
        reader.doubt(Doubt::Invalid(top.place(target.line)));
    }
    match verdict {
        Verdict::No => return,
        Verdict::Unknown => reader.doubt(Doubt::Unevaluated(top.place(target.line))),
        Verdict::Yes => {}
    }
    let is_of_pillar = top.files.kind == TreeKind::Pillar;
    let mut flags = parts.iter().flat_map(|(_, target)| target.named("ignore_missing"));
    let may_be_missing = is_of_pillar && flags.any(|flag| flag.value.eq_ignore_ascii_case("true"));
    for (top, item) in parts.iter().flat_map(|(top, target)| target.members().map(move |item| (top, item))) {
        let environment = match item.key.as_deref() {
            Some("match" | "order" | "ignore_missing") => continue,
            Some(key) if key == "subfilter" || is_of_pillar || parts.len() > 1 => {
                reader.doubt(Doubt::UnknownName(top.place(item.line)));
                continue;
            }
            other => other.unwrap_or(environment),
        };
        let place = top.place(item.line).certain_if(verdict == Verdict::Yes && !item.value.contains(UNKNOWN));
        let names = reader.names(environment, &item.value);
        if names.is_empty() && (!may_be_missing || item.value.contains(UNKNOWN)) {
            reader.doubt_name(&item.value, place.clone());
        }
        for sls in names {
            let target = shown_unknowns(expression);
            let matcher = matcher.to_owned();
            let entry = TopEntry { target, matcher, place: place.clone() };
            // A pillar file is merged again for each way in which its name is written.
            let key =
                (environment.to_owned(), sls.clone(), if is_of_pillar { item.value.clone() } else { String::new() });
            match found.get_mut(&key) {
                Some(known) if entry.place.is_certain && !known.entry.place.is_certain => known.entry = entry,
                Some(known) => known.is_sole = false,
                None => drop(
                    found.insert(key, Assignment { environment: environment.to_owned(), sls, entry, is_sole: true }),
                ),
            }
        }
    }
}
