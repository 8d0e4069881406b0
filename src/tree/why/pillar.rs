//! Which line gives a minion a pillar value. The cached pillar is Salt's answer, so a line wins only if it fits that.

use std::collections::{HashMap, HashSet};

use super::highstate::Route;
use super::pillar_search::{PillarEffect, PillarSearch, PillarSetting, Shape};
use super::place::Doubt;
use super::sls::{RenderedSls, SlsReader, all_names, source_names};
use super::top::assignments;
use crate::salt::Value;
use crate::tree::error::TreeError;
use crate::tree::files::TreeFiles;
use crate::tree::jinja::MinionFacts;
use crate::tree::roots::{Root, TreeKind, is_open_ended, named_environments, roots};

#[derive(Debug, Clone)]
pub struct PillarExplanation {
    /// In merge order, so the last wins. Where the verdict is `Differs`, they are all lines that set the key.
    pub settings: Vec<PillarSetting>,
    pub verdict: PillarVerdict,
    /// The one environment that was read, where the minion or the master has a `pillarenv`.
    pub pillarenv: Option<String>,
    pub is_cached: bool,
    /// Salt's last rendering failed, so the cached pillar is not whole.
    pub has_errors: bool,
    pub doubts: Vec<Doubt>,
}

/// How the files compare with the pillar that the master last rendered for the minion.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PillarVerdict {
    /// The last line gives the cached value, and no other could have in its place.
    Confirmed,
    /// The cache neither confirms nor contradicts our reading.
    Unconfirmed,
    /// The cache contradicts our reading.
    Differs,
    /// The cache has the key, and no file sets it.
    Elsewhere,
    Unset,
}

/// The folders are one pillar. Each git_pillar remote is another, with a top file of its own.
struct Source {
    environments: Vec<String>,
    only: Option<String>,
    remote: Option<usize>,
}

/// This is what `__env__` stands for. It stands for no other environment at the same time, not even for `base`.
fn own_environment<'a>(facts: &'a MinionFacts, chosen: Option<&'a String>) -> &'a str {
    chosen.or(facts.saltenv.as_ref()).map_or("base", String::as_str)
}

fn sources(config: Value, facts: &MinionFacts, chosen: Option<&String>) -> Result<Vec<Source>, TreeError> {
    let own = own_environment(facts, chosen);
    let mut environments = chosen.map_or(named_environments(config, TreeKind::Pillar), |only| vec![only.clone()]);
    if is_open_ended(config, TreeKind::Pillar) && !environments.iter().any(|name| name == own) {
        environments.push(own.to_owned());
    }
    let merges_none = config.get("pillar_source_merging_strategy").text() == "none";
    let with_folders = environments.iter().filter(|name| !merges_none || *name == own);
    let mut all = vec![Source { environments: with_folders.cloned().collect(), only: chosen.cloned(), remote: None }];
    for name in &environments {
        let remotes = roots(config, TreeKind::Pillar, name)?.into_iter().filter(|root| matches!(root, Root::Remote(_)));
        let counts = |root: &Root| name == own || matches!(root, Root::Remote(it) if !it.is_for_any_environment);
        for (at, _) in remotes.enumerate().filter(|(_, root)| counts(root)) {
            all.push(Source { environments: vec![name.clone()], only: Some(name.clone()), remote: Some(at) });
        }
    }
    if config.get("ext_pillar_first").is_truthy() {
        all.rotate_left(1);
    }
    Ok(all)
}

fn open(config: Value, environment: &str, own: &str, remote: Option<usize>) -> Result<TreeFiles, TreeError> {
    if remote.is_none() && environment != own && config.get("pillar_roots").find(environment).is_none() {
        return Err(TreeError::NoEnvironment(environment.to_owned()));
    }
    let (folders, mut remotes): (Vec<_>, Vec<_>) =
        roots(config, TreeKind::Pillar, environment)?.into_iter().partition(|root| matches!(root, Root::Folder(_)));
    let Some(at) = remote.filter(|at| *at < remotes.len()) else {
        return TreeFiles::of_roots(TreeKind::Pillar, environment, &folders);
    };
    remotes[..=at].rotate_right(1);
    TreeFiles::of_roots(TreeKind::Pillar, environment, &remotes)
}

pub fn explain_pillar(config: Value, facts: &MinionFacts, key: &str) -> Result<PillarExplanation, TreeError> {
    roots(config, TreeKind::Pillar, "base")?;
    let steps: Vec<&str> = key.split(':').collect();
    let cached = facts.pillar.as_ref().map(|pillar| cached_value(pillar.all(), &steps));
    let has_errors = facts.pillar.as_ref().is_some_and(|pillar| pillar.find("_errors").is_some());
    let from_saltenv = if config.get("pillarenv_from_saltenv").is_truthy() { facts.saltenv.clone() } else { None };
    let chosen = facts.pillarenv.clone().or(from_saltenv).or(config.get("pillarenv").as_str().map(String::from));
    // While the pillar is being rendered, its templates and targets cannot see it.
    let blind = MinionFacts { pillar: None, ..facts.clone() };

    let own = own_environment(facts, chosen.as_ref());
    let mut searches = Vec::new();
    let mut settings = Vec::new();
    let mut doubts = indexmap::IndexSet::new();
    for Source { environments, only, remote } in sources(config, facts, chosen.as_ref())? {
        let mut reader = SlsReader::with_opener(config, &blind, Box::new(move |name| open(config, name, own, remote)));
        let assigned = assignments(&mut reader, TreeKind::Pillar, &environments, only.as_deref());
        let mut search = PillarSearch { reader, cached, settings: Vec::new(), rendered: HashMap::new() };
        for it in assigned {
            search.visit(&it.environment, &it.sls, &Route::of(it.entry), Some(&steps), Value::NULL);
        }
        settings.append(&mut search.settings);
        doubts.append(&mut search.reader.doubts);
        searches.push((search, environments));
    }
    keep_last_of_each_line(&mut settings);
    let has_several = settings.windows(2).any(|pair| pair[0].place.environment != pair[1].place.environment);
    if !has_several && settings.iter().all(|setting| setting.place.is_certain) {
        doubts.shift_remove(&Doubt::UnorderedEnvironments);
    } else if doubts.contains(&Doubt::UnorderedEnvironments) {
        order_environments(&mut settings);
    }
    let mut verdict = decide(&mut settings, cached, config.get("pillar_merge_lists").is_truthy());
    if cached.is_none() && verdict == PillarVerdict::Unset && !doubts.is_empty() {
        verdict = PillarVerdict::Unconfirmed;
    }

    // A line in a file or a branch that we took not to apply may be the true one.
    let hides_files = doubts.iter().any(|doubt| matches!(doubt, Doubt::UnknownName(_)));
    if matches!(verdict, PillarVerdict::Differs | PillarVerdict::Elsewhere)
        || verdict == PillarVerdict::Confirmed && hides_files
    {
        let mut others = Vec::new();
        for (search, environments) in &mut searches {
            others.extend(lines_anywhere(search, environments, &steps));
        }
        let known: HashSet<_> = settings.iter().map(line_of).collect();
        others.retain(|other| !known.contains(&line_of(other)));
        if verdict == PillarVerdict::Confirmed {
            others.retain(|other| other.agrees != Some(false) && other.shape != Shape::Map);
        }
        if verdict == PillarVerdict::Differs || !others.is_empty() {
            verdict =
                if verdict == PillarVerdict::Confirmed { PillarVerdict::Unconfirmed } else { PillarVerdict::Differs };
            settings.append(&mut others);
            for setting in &mut settings {
                setting.effect = PillarEffect::MayWin;
            }
        } else if verdict == PillarVerdict::Elsewhere && doubts.iter().any(Doubt::hides_files) {
            verdict = PillarVerdict::Unconfirmed;
        }
    }
    let external = source_names(config.get("ext_pillar")).into_iter().filter(|name| name != "git");
    doubts.extend(external.map(|name| Doubt::Setting(format!("ext_pillar source {name}"))));
    drop(searches);
    let is_cached = cached.is_some();
    let doubts = doubts.into_iter().collect();
    Ok(PillarExplanation { settings, verdict, pillarenv: chosen, is_cached, has_errors, doubts })
}

/// As `pillar.get` finds it: a key may be a number, and the maps within a list are searched too.
fn cached_value<'a>(pillar: Value<'a>, steps: &[&str]) -> Option<Value<'a>> {
    let entry = |map: Value<'a>, step: &str| map.entries().find(|(key, _)| key.text() == step).map(|(_, value)| value);
    steps.iter().try_fold(pillar, |value, step| {
        let within_list = || value.items().find_map(|item| entry(item, step));
        entry(value, step).or_else(within_list).or_else(|| value.items().nth(step.parse().ok()?))
    })
}

fn line_of(setting: &PillarSetting) -> (String, String, usize) {
    (setting.place.environment.clone(), setting.place.path.clone(), setting.place.line)
}

/// A file that is merged twice counts the later time, and also the earlier if only that one is certain.
fn keep_last_of_each_line(settings: &mut Vec<PillarSetting>) {
    let mut later = HashMap::new();
    settings.reverse();
    settings.retain(|setting| {
        let is_kept =
            later.get(&line_of(setting)).is_none_or(|was_certain: &bool| setting.place.is_certain && !was_certain);
        *later.entry(line_of(setting)).or_default() |= setting.place.is_certain;
        is_kept
    });
    settings.reverse();
}

/// Salt took the environments in some order, and the last must be one whose value fits the cache.
fn order_environments(settings: &mut [PillarSetting]) {
    let mut may_be_last = HashMap::new();
    for setting in settings.iter() {
        let earlier = may_be_last.entry(setting.place.environment.clone()).or_insert(false);
        *earlier = setting.agrees != Some(false) || *earlier && !setting.place.is_certain;
    }
    settings.sort_by_key(|setting| may_be_last[&setting.place.environment]);
    if may_be_last.values().filter(|may| **may).count() > 1 {
        for setting in settings.iter_mut().filter(|setting| setting.shape != Shape::Map) {
            setting.place.is_certain = false;
        }
    }
}

/// Every line that spells out the key, in any file and any branch of its Jinja.
fn lines_anywhere(search: &mut PillarSearch, environments: &[String], steps: &[&str]) -> Vec<PillarSetting> {
    let last = steps.last().copied().unwrap_or_default();
    for name in environments {
        let Some(files) = search.reader.files(name) else { continue };
        for file in all_names(&files).iter().filter(|name| *name != "top").filter_map(|name| files.sls(name)) {
            if file.text.contains(last) || last.parse::<usize>().is_ok() {
                search.search(&RenderedSls::of_every_branch(&files, file), &Route::default(), Some(steps));
            }
        }
    }
    search.settings.drain(..).filter(|it| !matches!(it.shape, Shape::Opaque | Shape::Removal)).collect()
}

/// Uses the cached value to rule out the lines that may not apply, and says what became of each of the rest.
fn decide(settings: &mut Vec<PillarSetting>, cached: Option<Option<Value>>, merges_lists: bool) -> PillarVerdict {
    let is_absent = matches!(cached, Some(None));
    let is_ruled_out = |it: &PillarSetting| !it.place.is_certain && it.agrees == Some(false);
    let is_opaque = |it: &PillarSetting| it.shape == Shape::Opaque;
    let spelled = settings.iter().rfind(|it| !is_opaque(it) && !is_ruled_out(it));
    // The output of an unknown expression is a candidate only where no line that spells out the key explains the value.
    if spelled.is_some_and(|it| it.agrees == Some(true)) || is_absent {
        settings.retain(|it| !is_opaque(it));
    }
    while settings.pop_if(|last| is_ruled_out(last)).is_some() {}
    let first = settings.iter().position(|it| it.shape != Shape::Removal);
    settings.drain(..first.unwrap_or(settings.len()));
    let Some((last, earlier)) = settings.split_last() else {
        return if matches!(cached, Some(Some(_))) { PillarVerdict::Elsewhere } else { PillarVerdict::Unset };
    };
    // A line that may not apply has won only if none that would count in its place gives the same value.
    let last_certain = earlier.iter().rposition(|it| it.place.is_certain).unwrap_or(0);
    let has_rival = earlier[last_certain..].iter().any(|it| it.agrees != Some(false));
    let is_settled = last.place.is_certain || last.agrees == Some(true) && !has_rival;
    let verdict = match last.agrees {
        Some(true) if last.shape == Shape::Removal => PillarVerdict::Unset,
        Some(true) if is_settled => PillarVerdict::Confirmed,
        Some(false) => PillarVerdict::Differs,
        _ => PillarVerdict::Unconfirmed,
    };
    let last_shape = last.shape;
    let mut is_merging = last_shape == Shape::Map || last_shape == Shape::List && merges_lists;
    let mut is_decided = false;
    for (behind, setting) in settings.iter_mut().rev().enumerate() {
        is_merging &= setting.shape == last_shape;
        setting.effect = if setting.shape == Shape::Removal {
            PillarEffect::Removes
        } else if is_merging && behind > 0 {
            PillarEffect::Merged
        } else if is_decided || setting.agrees == Some(false) {
            PillarEffect::Overridden
        } else if verdict == PillarVerdict::Confirmed {
            PillarEffect::Wins
        } else {
            PillarEffect::MayWin
        };
        is_decided |= setting.place.is_certain || verdict == PillarVerdict::Confirmed;
    }
    verdict
}
