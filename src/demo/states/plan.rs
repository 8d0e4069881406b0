//! Decides which states a call runs on a minion, or why it renders none.

use super::catalog::Catalog;
use super::files::FileServer;
use super::tree::{BY_ROLE, FOR_ALL};
use crate::demo::arguments::{argument, names};
use crate::demo::fleet::DemoMinion;
use crate::demo::jobs::DemoAnswer;
use crate::demo::scenario::Quirk;
use crate::salt::target::Glob;
use crate::salt::{Call, Value};

/// The numbers of the states to run, in order.
pub fn plan(call: &Call, minion: &DemoMinion, catalog: &Catalog, files: &FileServer) -> Result<Vec<usize>, DemoAnswer> {
    let saltenv = saltenv(call);
    let known_env = FileServer::ENVIRONMENTS.contains(&saltenv.as_str());
    if call.get("pillar").is_some_and(|pillar| !pillar.is_map() && !pillar.is_null()) {
        let complaint = "Pillar data must be formatted as a dictionary, unless pillar_enc is specified.";
        return Err(DemoAnswer::failed(&format!("ERROR executing '{}': {complaint}", call.function)));
    }
    let only_id = (call.function == "state.sls_id").then(|| argument(call, "id_", 0).text());
    let mods = argument(call, "mods", usize::from(only_id.is_some()));
    if call.is_highstate() && !known_env {
        return Err(no_top_match());
    }
    if !call.is_highstate() && mods.is_null() {
        return Err(DemoAnswer::missing_argument(&call.function, "mods"));
    }
    let names = if call.is_highstate() { top(minion).map(String::from).collect() } else { names(mods) };

    let mut states = Vec::new();
    let mut errors = Vec::new();
    for name in &names {
        let glob = Glob::new(name);
        let mut matching = catalog.sls.iter().filter(|(sls, _)| known_env && glob.matches(sls)).peekable();
        if matching.peek().is_none() {
            errors.push(format!("No matching sls found for '{name}' in env '{saltenv}'"));
        }
        for (sls, range) in matching {
            if *sls == "redis" && minion.has(Quirk::MissingPillar) && inline_pillar(call, "redis:maxmemory").is_none() {
                errors.push(render_error(&saltenv, files.read(&saltenv, "redis/init.sls").unwrap_or_default()));
            } else if !states.contains(&range.start) {
                states.extend(range.clone());
            }
        }
    }
    if !errors.is_empty() {
        return Err(DemoAnswer::failed(&errors));
    }
    if let Some(id) = only_id {
        let Some(&wanted) = states.iter().find(|&&number| catalog.entries[number].state.id == id) else {
            let complaint =
                format!("No matches for ID '{id}' found in SLS '{}' within saltenv '{saltenv}'", mods.text());
            return Err(DemoAnswer::failed(&format!("ERROR executing 'state.sls_id': {complaint}")));
        };
        states.retain(|&number| leads_to(number, wanted, catalog));
    }
    if let Some(excluded) = call.get("exclude") {
        exclude(&mut states, excluded, catalog);
    }
    Ok(states)
}

/// The SLS names that the top file gives a minion.
pub fn top(minion: &DemoMinion) -> impl Iterator<Item = &'static str> + use<> {
    let own = BY_ROLE.into_iter().find(|(role, _)| *role == minion.host.role).map(|(_, sls)| sls);
    FOR_ALL.into_iter().chain(own)
}

pub fn saltenv(call: &Call) -> String {
    call.get("saltenv").and_then(Value::as_str).map_or_else(|| "base".into(), String::from)
}

pub fn inline_pillar<'a>(call: &'a Call, path: &str) -> Option<Value<'a>> {
    path.split(':').try_fold(call.get("pillar")?, Value::find)
}

fn leads_to(number: usize, wanted: usize, catalog: &Catalog) -> bool {
    number == wanted || catalog.entries[wanted].needs.iter().any(|&needed| leads_to(number, needed, catalog))
}

/// Salt takes a bare name for an SLS, and otherwise `{id: …}` or `{sls: …}`.
fn exclude(states: &mut Vec<usize>, excluded: Value, catalog: &Catalog) {
    let (maps, bare): (Vec<Value>, Vec<Value>) =
        if excluded.is_list() { excluded.items().partition(|item| item.is_map()) } else { (vec![], vec![excluded]) };
    let sls = bare.into_iter().chain(maps.iter().filter_map(|map| map.find("sls")));
    let globs: Vec<Glob> = sls.flat_map(names).map(|name| Glob::new(&name)).collect();
    states.retain(|&number| {
        let entry = &catalog.entries[number];
        let is_named = |map: &Value| map.get("id").as_str().is_some_and(|id| id == entry.state.id);
        !globs.iter().any(|glob| glob.matches(entry.sls)) && !maps.iter().any(is_named)
    });
}

fn no_top_match() -> DemoAnswer {
    let comment = "No Top file or master_tops data matches found. Please see master log for details.";
    let result =
        serde_json::json!({"result": false, "comment": comment, "name": "No States", "changes": {}, "__run_num__": 0});
    DemoAnswer { value: crate::data!({"no_|-states_|-states_|-None": result}), retcode: 2 }
}

/// Salt shows five lines on each side of the one that failed.
fn render_error(saltenv: &str, source: &str) -> String {
    let mut lines: Vec<String> = source.lines().map(String::from).collect();
    let at = lines.iter().position(|line| line.contains("['maxmemory']")).unwrap_or_default();
    if let Some(line) = lines.get_mut(at) {
        line.push_str("    <======================");
    }
    let context = lines[at.saturating_sub(5)..lines.len().min(at + 6)].join("\n");
    let problem = "Jinja variable 'dict object' has no attribute 'maxmemory'";
    format!("Rendering SLS '{saltenv}:redis' failed: {problem}; line {}\n\n---\n[...]\n{context}\n[...]\n---", at + 1)
}
