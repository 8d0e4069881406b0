//! How a minion comes to have a state: the top file, the includes, the declaration, and what is tied to it.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::highstate::{Highstate, ReachedSls, Route, Start, follow, highstate, starts};
use super::links::{Declaration, Links, StateLink};
use super::place::{Doubt, TreePlace};
use super::sls::{RenderedSls, SlsReader, all_names, source_names};
use crate::salt::Value;
use crate::salt::inputs::{ListedState, Listing};
use crate::salt::target::Glob;
use crate::tree::declaration::{Likeness, likeness};
use crate::tree::environments::{possible_saltenvs, served_environments, unfollowed_sources};
use crate::tree::error::TreeError;
use crate::tree::files::TreeFiles;
use crate::tree::jinja::MinionFacts;
use crate::tree::roots::{TreeKind, is_open_ended, named_environments, roots};
use crate::tree::structure::{id_of, names, states};
use crate::tree::text::YamlNode;

#[derive(Debug, Clone, Default)]
pub struct StateExplanation {
    /// `None` where we find no way from the top files to the state's SLS.
    pub route: Option<Route>,
    pub declaration: Option<TreePlace>,
    /// Other declarations in the highstate: a conflict, one in another branch, or another state of that name.
    pub others: Vec<TreePlace>,
    pub extends: Vec<TreePlace>,
    /// The lines that take it, or its SLS, out of the highstate.
    pub excludes: Vec<TreePlace>,
    /// The requisites that it names.
    pub requisites: Vec<StateLink>,
    /// The requisites of other states that name it.
    pub named_by: Vec<StateLink>,
    pub doubts: Vec<Doubt>,
    /// The files that went into our reading, and whether those import others that we could not name.
    pub paths_read: BTreeSet<String>,
    pub has_unread_imports: bool,
}

/// Our own reading. With no `saltenv` in the facts, it has a doubt unless it is the same whichever the minion has.
pub fn explain_state(config: Value, facts: &MinionFacts, wanted: &str) -> Result<StateExplanation, TreeError> {
    roots(config, TreeKind::States, "base")?;
    let mut facts = facts.clone();
    // A run renders the pillar anew, and may do so in the environment that it names.
    let has_pillarenvs =
        is_open_ended(config, TreeKind::Pillar) || named_environments(config, TreeKind::Pillar).len() > 1;
    let has_pillar_errors = facts.pillar.as_ref().is_some_and(|pillar| pillar.find("_errors").is_some());
    let is_outdated = facts.cached_at.is_some_and(|time| !changed_files(config, TreeKind::Pillar, time).is_empty());
    if is_outdated || has_pillarenvs && facts.saltenv.is_some() {
        facts.pillar = None;
    }
    let mut reader = SlsReader::new(config, TreeKind::States, &facts);
    if has_pillar_errors {
        reader.doubt(Doubt::Gap("the minion's pillar, which Salt failed to render".to_owned()));
    }
    let mut explanation = read(&mut reader, wanted);
    if facts.saltenv.is_none() {
        let outcome =
            |it: &StateExplanation| (it.declaration.as_ref().map(|place| place.path.clone()), it.excludes.is_empty());
        let possible = possible_saltenvs(config);
        let mut is_same = possible.is_some();
        for saltenv in possible.into_iter().flatten() {
            reader.facts.saltenv = Some(saltenv);
            is_same &= outcome(&read(&mut reader, wanted)) == outcome(&explanation);
        }
        if !is_same {
            reader.doubt(Doubt::EnvironmentAssumed("saltenv"));
        }
    }
    let tops = source_names(config.get("master_tops")).into_iter().map(|name| format!("master_tops source {name}"));
    reader.doubts.extend(tops.chain(unfollowed_sources(config)).map(Doubt::Setting));
    explanation.doubts = reader.doubts.into_iter().collect();
    explanation.paths_read = reader.paths_read;
    explanation.has_unread_imports = reader.has_unread_imports;
    Ok(explanation)
}

fn read(reader: &mut SlsReader, wanted: &str) -> StateExplanation {
    let reached = highstate(reader);
    let links = Links::of(&reached);
    if reader.doubts.is_empty() {
        reader.doubts.extend(links.doubt());
    }
    // An id beats a name, which beats a templated id. One that is unknown from end to end could be any.
    let rank = |(home, state): &Declaration| {
        let by_name = names(state).contains(&wanted);
        let by_id = likeness(state, wanted).filter(|it| *it > Likeness::Templated(0));
        let is_spelled_out = by_name || by_id == Some(Likeness::Same);
        let is_kept = is_spelled_out && links.excludes(&home.name, id_of(state)).is_empty();
        (by_name || by_id.is_some()).then_some((is_kept, is_spelled_out, by_id))
    };
    let best = links.declarations.iter().filter_map(rank).max();
    let mut found = Vec::from_iter(links.declarations.iter().filter(|it| best.is_some() && rank(it) == best));
    found.sort_by_cached_key(|(home, state)| !home.place(state).is_certain);
    let Some((&&(home, state), others)) = found.split_first() else { return StateExplanation::default() };
    StateExplanation {
        route: Some(home.route.clone()),
        declaration: Some(home.place(state).certain_if(best.is_some_and(|(_, is_spelled_out, _)| is_spelled_out))),
        others: others.iter().map(|(home, state)| home.place(state)).collect(),
        ..tied_to(&links, (home, state), id_of(state))
    }
}

fn tied_to<'a>(links: &Links<'a>, declaration: Declaration<'a>, id: &str) -> StateExplanation {
    StateExplanation {
        extends: links.extends(id).map(|(home, node)| home.place(node)).collect(),
        excludes: links.excludes(&declaration.0.name, id),
        requisites: links.requisites(declaration),
        named_by: links.named_by(declaration),
        ..StateExplanation::default()
    }
}

/// The lines that fit what Salt has said of a state. The history says less than a minion: it has no environments, no
/// top file and no includes.
pub fn locate_state(config: Value, facts: &MinionFacts, listing: &Listing) -> Result<StateExplanation, TreeError> {
    roots(config, TreeKind::States, "base")?;
    let Some((state, others)) = listing.states.split_first() else { return Ok(StateExplanation::default()) };
    let mut reader = SlsReader::new(config, TreeKind::States, facts);
    let named = listing.top.values().flatten().chain(&listing.sls).chain(&state.included_from);
    reader.salts_names = BTreeSet::from_iter(named.map(|name| name.replace('/', "."))).into_iter().collect();
    let name = state.sls.replace('/', ".");

    let mut environments = Vec::new();
    if listing.top.is_empty() {
        environments = environments_of(&mut reader, &name);
        if !highstate(&mut reader).keys().any(|(_, reached)| *reached == name) {
            reader.facts.saltenv = environments.first().cloned();
        }
    }
    let starts = starts_that_fit(&mut reader, listing);
    let reached = follow(&mut reader, starts.clone(), None);
    if environments.is_empty() {
        // An argument of the state can replace the environment that Salt names.
        environments.extend(reached.keys().filter(|(_, it)| *it == name).map(|(environment, _)| environment.clone()));
        if let Some(named) =
            state.saltenv.clone().filter(|named| environments.is_empty() || environments.contains(named))
        {
            environments = vec![named];
        }
    }
    let Some(environment) = environments.first() else { return Ok(StateExplanation::default()) };
    let key = (environment.clone(), name.clone());
    let route = route_that_fits(&mut reader, starts, &reached, &key, state);
    let mut explanation = StateExplanation::default();
    if let Some(sls) = reader.sls(environment, &name) {
        let mut places = declarations_in(&sls, &state.id).into_iter();
        let first = places.next();
        let home = ReachedSls { name, sls, route: Route::default() };
        let is_first = |node: &&YamlNode| first.as_ref().is_some_and(|it| it.line == home.sls.place(node.line).line);
        let own = states(&home.sls.root).filter(|node| likeness(node, &state.id).is_some()).find(is_first);
        let unwritten = YamlNode { key: Some(state.id.clone()), ..YamlNode::default() };
        explanation = tied_to(&Links::of(&reached), (&home, own.unwrap_or(&unwritten)), &state.id);
        explanation.declaration = first.map(|place| place.certain_if(environments.len() == 1));
        explanation.others = places.collect();
    }
    for other in others {
        let sls = reader.sls(other.saltenv.as_ref().unwrap_or(environment), &other.sls);
        explanation.others.extend(sls.and_then(|sls| declarations_in(&sls, &other.id).into_iter().next()));
    }
    if !listing.is_excluded {
        explanation.excludes.clear();
    }
    explanation.route = route;
    explanation.doubts = reader.doubts.into_iter().filter(|doubt| matches!(doubt, Doubt::Gap(_))).collect();
    Ok(explanation)
}

/// The environments from which the minion may have an SLS, the one that its top files lead to first.
pub fn environments_of(reader: &mut SlsReader, sls: &str) -> Vec<String> {
    let mut all = reader.facts.saltenv.clone().map_or(served_environments(reader.config), |only| vec![only]);
    all.retain(|name| reader.files(name).is_some_and(|files| files.sls(sls).is_some()));
    if all.len() > 1 {
        let reached = highstate(reader);
        all.sort_by_key(|name| !reached.contains_key(&(name.clone(), sls.to_owned())));
    }
    all
}

/// Our entries for the SLS names that Salt's top files give, and the rest of those names without an entry.
fn starts_that_fit(reader: &mut SlsReader, listing: &Listing) -> Vec<Start> {
    let own = starts(reader);
    if listing.top.is_empty() {
        return own.into_iter().map(|(start, _)| start).collect();
    }
    let mut routes = std::collections::HashMap::new();
    for ((environment, name, mut route), is_sole) in own {
        if let Some(entry) = &mut route.top {
            entry.place.is_certain |= is_sole && !is_templated(&entry.place, &name);
        }
        routes.insert((environment, name), route);
    }
    let mut fitting = Vec::new();
    for (environment, written) in &listing.top {
        for name in written.iter().flat_map(|written| reader.names(environment, written)) {
            let route = routes.get(&(environment.clone(), name.clone())).cloned().unwrap_or_default();
            fitting.push((environment.clone(), name, route));
        }
    }
    fitting
}

/// Whether a line could list another SLS than this one, which its text then does not spell out.
fn is_templated(place: &TreePlace, name: &str) -> bool {
    let written = place.text.trim_start_matches(['-', ' ']).trim_matches(['\'', '"']);
    !place.text.contains(name) && !Glob::new(written).matches(name)
}

/// From 3007, Salt says through which SLS files it came to a state.
fn route_that_fits(
    reader: &mut SlsReader,
    mut starts: Vec<Start>,
    reached: &Highstate,
    key: &(String, String),
    state: &ListedState,
) -> Option<Route> {
    if state.included_from.is_empty() {
        let direct = starts.iter().find(|(environment, name, _)| (environment, name) == (&key.0, &key.1));
        match (reached.get(key), direct) {
            (Some(known), Some((.., route))) if !known.route.is_certain() => return Some(route.clone()),
            (Some(known), _) => return Some(known.route.clone()),
            (None, _) => {}
        }
        return follow(reader, starts, Some(&|_, _| true)).swap_remove(key).map(|found| found.route);
    }
    let chain = Vec::from_iter(state.included_from.iter().rev().chain([&state.sls]).map(|name| name.replace('/', ".")));
    starts.retain(|(_, name, _)| *name == chain[0]);
    let is_link =
        |includer: &str, included: &str| chain.windows(2).any(|link| link[0] == includer && link[1] == included);
    let mut route = follow(reader, starts, Some(&is_link)).swap_remove(key)?.route;
    for (place, name) in route.includes.iter_mut().zip(&chain[1..]) {
        place.is_certain |= !is_templated(place, name.rsplit('.').next().unwrap_or_default());
    }
    Some(route)
}

/// The lines of an SLS that best answer to an id which Salt says it has. There are several where we cannot tell.
fn declarations_in(sls: &RenderedSls, id: &str) -> Vec<TreePlace> {
    let mut found = Vec::from_iter(fitting(sls, id));
    if !found.iter().any(|(likeness, place)| *likeness == Likeness::Same && place.is_certain) {
        let imported = sls.rendering.templates.iter().filter_map(|path| sls.files.read(path));
        for file in [sls.file.clone()].into_iter().chain(imported) {
            let written = RenderedSls::of_every_branch(&sls.files, file);
            // In a file that is only imported, a key that is unknown from end to end is likelier data than an id.
            let is_own = written.file.path == sls.file.path;
            found.extend(fitting(&written, id).filter(|(likeness, _)| is_own || *likeness > Likeness::Templated(0)));
        }
    }
    let is_partly_spelled = found.iter().any(|(likeness, _)| *likeness > Likeness::Templated(0));
    let mut places = best_of(found);
    if places.is_empty() {
        // Another renderer may still spell the id out.
        let lines = sls.file.text.lines().zip(1..).filter(|(text, _)| text.contains(id));
        return lines.take(1).map(|(_, line)| TreePlace::new(&sls.files, &sls.file, line).certain_if(false)).collect();
    }
    let is_sole = places.len() == 1;
    places[0].is_certain |= is_sole && (is_partly_spelled || states(&sls.root).count() == 1);
    places
}

fn fitting<'a>(sls: &'a RenderedSls, id: &'a str) -> impl Iterator<Item = (Likeness, TreePlace)> + 'a {
    states(&sls.root).filter_map(move |state| {
        let likeness = likeness(state, id)?;
        Some((likeness, sls.place(state.line).certain_if(likeness == Likeness::Same)))
    })
}

/// Each line once, and the certain ones first.
fn best_of(found: Vec<(Likeness, TreePlace)>) -> Vec<TreePlace> {
    let best = found.iter().map(|(likeness, _)| *likeness).max();
    let mut places = Vec::from_iter(found.into_iter().filter(|it| Some(it.0) == best).map(|(_, place)| place));
    places.sort_by_key(|place| !place.is_certain);
    let mut seen = BTreeSet::new();
    places.retain(|place| seen.insert((place.environment.clone(), place.path.clone(), place.line)));
    places
}

/// The declarations that best fit an id anywhere in the tree, in any branch of their templates.
pub fn declarations_anywhere(config: Value, saltenv: Option<String>, id: &str) -> Vec<TreePlace> {
    let mut reader = SlsReader::new(config, TreeKind::States, &MinionFacts::default());
    let mut found = Vec::new();
    for name in saltenv.map_or(named_environments(config, TreeKind::States), |only| vec![only]) {
        let Some(files) = reader.files(&name) else { continue };
        for file in all_names(&files).iter().filter_map(|name| files.sls(name)) {
            // A templated id must spell out half of this one, or too many would fit.
            let written = RenderedSls::of_every_branch(&files, file);
            found.extend(fitting(&written, id).filter(|it| it.0 >= Likeness::Templated(id.len().div_ceil(2))));
        }
    }
    best_of(found)
}

/// Whether a highstate that named no environment and ran these SLS files is one that `saltenv` alone would give.
pub fn is_only_source(config: Value, facts: &MinionFacts, saltenv: &str, ran: &[String]) -> bool {
    let Some(possible) = possible_saltenvs(config) else { return false };
    if possible.is_empty() {
        return saltenv == "base";
    }
    let mut reader = SlsReader::new(config, TreeKind::States, facts);
    let mut reached_in = |saltenv: Option<String>| {
        reader.facts.saltenv = saltenv;
        let reached = BTreeSet::from_iter(highstate(&mut reader).into_keys());
        let names = BTreeSet::from_iter(reached.iter().map(|(_, name)| name.clone()));
        ran.iter().all(|name| names.contains(name)).then_some(reached)
    };
    let Some(own) = reached_in(Some(saltenv.to_owned())) else { return false };
    possible.into_iter().map(Some).chain([None]).all(|other| reached_in(other).is_none_or(|reached| reached == own))
}

/// The paths in any environment of one tree that have changed since then.
pub fn changed_files(config: Value, kind: TreeKind, since: Timestamp) -> Vec<String> {
    let environments =
        if kind == TreeKind::States { served_environments(config) } else { named_environments(config, kind) };
    let trees = environments.iter().filter_map(|name| TreeFiles::open(config, kind, name).ok());
    trees.flat_map(|files| files.changed_since(since)).collect()
}
