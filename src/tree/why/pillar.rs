//! Which pillar files set a key for a minion, in the order that Salt merges them.

use super::place::{Doubt, TreePlace};
use super::sls::{RenderedSls, SlsReader, source_names};
use super::top::{Route, assignments};
use crate::salt::{Data, MAX_DEPTH, Value, yaml};
use crate::tree::error::TreeError;
use crate::tree::files::TreeFiles;
use crate::tree::jinja::MinionFacts;
use crate::tree::references::included_name;
use crate::tree::roots::{Root, TreeKind, named_environments, roots};
use crate::tree::text::{UNKNOWN, YamlNode, fits};

/// Includes can fan out, and Salt merges a file again each time that it is included.
const MOST_FILES: usize = 5_000;

#[derive(Debug, Clone)]
pub struct PillarExplanation {
    /// In merge order, so the last wins.
    pub settings: Vec<PillarSetting>,
    pub verdict: PillarVerdict,
    /// The one environment that was read, where the minion or the master has a `pillarenv`.
    pub pillarenv: Option<String>,
    /// Set by whoever has asked the minion.
    pub minion_copy: Option<MinionCopy>,
    pub doubts: Vec<Doubt>,
}

#[derive(Debug, Clone)]
pub struct PillarSetting {
    pub place: TreePlace,
    pub route: Route,
    /// False where the route, or a condition around the line, could not be evaluated.
    pub is_certain: bool,
    pub effect: PillarEffect,
    shape: SettingShape,
    /// Whether the cached pillar holds the value that the line gives. `None` where either is unknown.
    agrees: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PillarEffect {
    Wins,
    Overridden,
    /// It gives a map or a list, into which the later ones are merged.
    Merged,
    /// It replaces something above the key, and so takes the key away.
    Removes,
    /// A later line would win, but may not apply.
    MayWin,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum SettingShape {
    Scalar,
    List,
    Map,
    Removal,
    /// The output of an expression that we cannot evaluate, which may or may not hold the key.
    Opaque,
}

/// How the files compare with the pillar that the master last rendered for the minion.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PillarVerdict {
    /// The last line gives the cached value.
    Confirmed,
    /// Files set the key, but the last line's value or the cached one is unknown.
    Unconfirmed,
    /// The cache has another value or none: the files have changed since, or an external pillar overrides them.
    Differs,
    /// The cache has the key, and no file sets it.
    Elsewhere,
    Unset,
}

/// How the value that a minion holds in memory compares with the one in the master's cache.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MinionCopy {
    Same,
    Differs,
    /// The master has no cached pillar to compare it with.
    NothingCached,
    /// With the reason.
    NotGiven(String),
}

pub fn explain_pillar(config: Value, facts: &MinionFacts, key: &str) -> Result<PillarExplanation, TreeError> {
    let steps: Vec<&str> = key.split(':').collect();
    let cached = facts.pillar.as_ref().map(|pillar| pillar.at(key));
    let chosen = facts.pillarenv.clone().or(config.get("pillarenv").as_str().map(String::from));
    let environments = chosen.clone().map_or(named_environments(config, TreeKind::Pillar), |only| vec![only]);
    // While the pillar is being rendered, its templates and targets cannot see it.
    let facts = MinionFacts { pillar: None, ..facts.clone() };

    // The folders are one pillar. Each git_pillar remote is another, with a top file of its own.
    let part = |environment: &str, remote: Option<usize>| {
        let (mut folders, mut remotes): (Vec<_>, Vec<_>) =
            roots(config, TreeKind::Pillar, environment)?.into_iter().partition(|root| matches!(root, Root::Folder(_)));
        if let Some(at) = remote.filter(|at| *at < remotes.len()) {
            remotes[..=at].rotate_right(1);
            folders = remotes;
        }
        TreeFiles::of_roots(TreeKind::Pillar, environment, &folders)
    };
    let mut parts = vec![(environments.clone(), chosen.clone(), None)];
    for name in &environments {
        let remotes = roots(config, TreeKind::Pillar, name)?.into_iter().filter(|root| matches!(root, Root::Remote(_)));
        parts.extend((0..remotes.count()).map(|at| (vec![name.clone()], Some(name.clone()), Some(at))));
    }
    if config.get("ext_pillar_first").is_truthy() {
        parts.rotate_left(1);
    }
    let (mut settings, mut doubts) = (Vec::new(), Vec::new());
    for (environments, chosen, remote) in parts {
        let mut reader = SlsReader::with_opener(config, &facts, Box::new(move |environment| part(environment, remote)));
        reader.doubts = std::mem::take(&mut doubts);
        let assigned = assignments(&mut reader, TreeKind::Pillar, &environments, chosen.as_deref());
        let mut search = PillarSearch { reader, cached, settings, chain: Vec::new(), files_read: 0 };
        for it in assigned {
            search.visit(&it.environment, &it.sls, &it.route, &steps, Value::NULL);
        }
        settings = search.settings;
        doubts = search.reader.doubts;
    }
    let verdict = decide(&mut settings, cached, config.get("pillar_merge_lists").is_truthy());
    let homes: Vec<_> = settings.iter().map(|setting| &setting.route.top.place.environment).collect();
    doubts.retain(|doubt| *doubt != Doubt::UnorderedEnvironments || homes.windows(2).any(|pair| pair[0] != pair[1]));
    doubts.extend(facts.grains.is_none().then_some(Doubt::NoGrains));
    let mut external = source_names(config.get("ext_pillar"));
    external.retain(|name| name != "git");
    doubts.extend(
        (!external.is_empty() && verdict != PillarVerdict::Confirmed).then_some(Doubt::ExternalPillars(external)),
    );
    Ok(PillarExplanation { settings, verdict, pillarenv: chosen, minion_copy: None, doubts })
}

struct PillarSearch<'a> {
    reader: SlsReader<'a>,
    /// The outer `None` is a pillar that is not cached, and the inner one a key that it lacks.
    cached: Option<Option<Value<'a>>>,
    settings: Vec<PillarSetting>,
    chain: Vec<String>,
    files_read: usize,
}

impl PillarSearch<'_> {
    fn visit(&mut self, environment: &str, name: &str, route: &Route, steps: &[&str], defaults: Value) {
        self.files_read += 1;
        if self.chain.iter().any(|outer| outer == name) || self.files_read > MOST_FILES {
            return;
        }
        let Some(sls) = self.reader.sls(environment, name, defaults) else { return };
        let includes_win = self.reader.setting("pillar_includes_override_sls").is_some();
        if includes_win {
            self.find(&sls, &sls.root, route, steps, 0);
        }
        self.chain.push(name.to_owned());
        for item in sls.root.named("include").flat_map(YamlNode::members) {
            // An include can place its file under a key, and give it variables.
            let under: Vec<&str> = item.named("key").flat_map(|key| key.value.split(':')).collect();
            if !under.iter().zip(steps).all(|(written, step)| fits(written, step)) {
                continue;
            }
            let lines = |node: &YamlNode| {
                sls.rendering.text.lines().take(node.last_line).skip(node.line - 1).collect::<Vec<_>>()
            };
            let defaults = item.named("defaults").find_map(|node| yaml::parse(&lines(node).join("\n"), MAX_DEPTH).ok());
            let written = included_name(&sls.file.path, item.key.as_ref().unwrap_or(&item.value));
            let route = route.through(&sls, item);
            for name in self.reader.names(environment, &written, || route.is_certain.then(|| sls.place(item.line))) {
                let defaults = defaults.as_ref().map_or(Value::NULL, |all: &Data| all.get("defaults"));
                self.visit(environment, &name, &route, steps.get(under.len()..).unwrap_or_default(), defaults);
            }
        }
        self.chain.pop();
        if !includes_win {
            self.find(&sls, &sls.root, route, steps, 0);
        }
    }

    /// `node` is where the first `depth` steps of the key lead.
    fn find(&mut self, sls: &RenderedSls, node: &YamlNode, route: &Route, steps: &[&str], depth: usize) {
        let is_list = node.children.iter().any(|child| child.is_item);
        let Some(step) = steps.get(depth) else {
            let shape = if is_list {
                SettingShape::List
            } else if node.children.is_empty() && node.value != "{}" {
                SettingShape::Scalar
            } else {
                SettingShape::Map
            };
            return self.note(sls, node, route, shape);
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
                    self.note(sls, child, route, SettingShape::Opaque)
                }
                Some(key) if key.contains(UNKNOWN) => {
                    let before = self.settings.len();
                    self.find(sls, child, route, steps, depth + 1);
                    for setting in &mut self.settings[before..] {
                        setting.is_certain = false;
                    }
                }
                _ => self.find(sls, child, route, steps, depth + 1),
            }
        }
        let is_hole = |child: &&YamlNode| child.key.is_none() && !child.is_item && child.value.contains(UNKNOWN);
        let overwrites =
            depth == 1 && self.reader.setting("pillar_source_merging_strategy").as_deref() == Some("overwrite");
        if let Some(hole) =
            node.children.iter().find(is_hole).or(Some(node).filter(|node| node.value.contains(UNKNOWN)))
        {
            self.note(sls, hole, route, SettingShape::Opaque);
        } else if depth > 0
            && children.is_empty()
            && (overwrites || is_list || node.children.is_empty() && node.value != "{}")
        {
            self.note(sls, node, route, SettingShape::Removal);
        }
    }

    fn note(&mut self, sls: &RenderedSls, node: &YamlNode, route: &Route, shape: SettingShape) {
        let is_encrypted =
            sls.file.text.lines().next().is_some_and(|line| line.starts_with("#!") && line.contains("gpg"));
        let agrees = self.cached.and_then(|cached| match (shape, cached) {
            (SettingShape::Removal, _) => Some(cached.is_none()),
            (_, None) => Some(false),
            (SettingShape::Opaque, _) => None,
            (_, Some(cached)) => agrees(node, cached).filter(|agrees| *agrees || !is_encrypted),
        });
        let place = sls.place(node.line.max(1));
        let is_certain = route.is_certain && sls.is_certain(node) && shape != SettingShape::Opaque;
        // A file that is included twice is merged twice, and only the later time matters.
        let is_same = |known: &PillarSetting| known.place == place && (is_certain || !known.is_certain);
        self.settings.retain(|known| !is_same(known));
        let effect = PillarEffect::Overridden;
        self.settings.push(PillarSetting { place, route: route.clone(), is_certain, effect, shape, agrees });
    }
}

/// Whether all that a node says is in the cached value, which may hold more from other files.
fn agrees(node: &YamlNode, cached: Value) -> Option<bool> {
    if node.children.is_empty() {
        if node.value.contains(UNKNOWN) || node.value.starts_with(['|', '>', '!', '*']) || node.last_line > node.line {
            return None;
        }
        let typed = yaml::parse(&node.value, MAX_DEPTH).ok();
        let is_same_typed = typed.is_some_and(|typed| typed.value().text() == cached.text());
        return Some(cached.text() == node.value || is_same_typed || node.value == "{}" && cached.is_map());
    }
    let child_agrees = |child: &YamlNode| match &child.key {
        Some(key) if key.contains(UNKNOWN) => None,
        Some(key) => {
            let found = cached.entries().find(|(name, _)| name.text() == *key);
            found.map_or(Some(false), |(_, value)| agrees(child, value))
        }
        None => {
            let each: Vec<_> = cached.items().map(|item| agrees(child, item)).collect();
            if each.contains(&Some(true)) {
                Some(true)
            } else {
                (child.is_item && !each.contains(&None)).then_some(false)
            }
        }
    };
    let each: Vec<_> = node.children.iter().map(child_agrees).collect();
    if each.contains(&Some(false)) { Some(false) } else { each.iter().all(Option::is_some).then_some(true) }
}

/// Uses the cached value to rule out the lines that may not apply, and says what became of each of the rest.
fn decide(settings: &mut Vec<PillarSetting>, cached: Option<Option<Value>>, merges_lists: bool) -> PillarVerdict {
    let is_ruled_out = |it: &PillarSetting| !it.is_certain && it.agrees == Some(false) && it.shape != SettingShape::Map;
    let is_opaque = |it: &PillarSetting| it.shape == SettingShape::Opaque;
    let spelled = settings.iter().rfind(|it| !is_opaque(it) && !is_ruled_out(it));
    // The output of an unknown expression is a candidate only where no line that spells out the key explains the value.
    if spelled.is_some_and(|it| it.agrees != Some(false)) || matches!(cached, Some(None)) {
        settings.retain(|it| !is_opaque(it));
    }
    while settings.pop_if(|last| is_ruled_out(last)).is_some() {}
    let first = settings.iter().position(|it| it.shape != SettingShape::Removal);
    settings.drain(..first.unwrap_or(settings.len()));
    let Some(last) = settings.last().cloned() else {
        return if matches!(cached, Some(Some(_))) { PillarVerdict::Elsewhere } else { PillarVerdict::Unset };
    };
    let merges =
        |shape| shape == last.shape && (shape == SettingShape::Map || shape == SettingShape::List && merges_lists);
    let (mut is_merging, mut is_decided) = (true, false);
    for (behind, setting) in settings.iter_mut().rev().enumerate() {
        is_merging &= merges(setting.shape);
        let is_settled = setting.is_certain || setting.agrees == Some(true);
        setting.effect = if setting.shape == SettingShape::Removal {
            PillarEffect::Removes
        } else if is_merging && behind > 0 {
            PillarEffect::Merged
        } else if is_decided {
            PillarEffect::Overridden
        } else if behind == 0 && is_settled {
            PillarEffect::Wins
        } else {
            PillarEffect::MayWin
        };
        is_decided |= is_settled;
    }
    match last.agrees {
        Some(true) if last.shape == SettingShape::Removal => PillarVerdict::Unset,
        Some(true) => PillarVerdict::Confirmed,
        Some(false) if last.is_certain => PillarVerdict::Differs,
        _ => PillarVerdict::Unconfirmed,
    }
}
