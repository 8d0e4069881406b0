//! Answers saltdeck's own templates, which digest the inputs of a run and look for a state. A demo minion renders no other.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::FixedState;

use super::invocation::{DemoFunction, Invocation, reply};
use crate::demo::fleet::DemoMinion;
use crate::demo::jobs::DemoAnswer;
use crate::demo::process::Work;
use crate::demo::states::{Catalog, plan, saltenv, top};
use crate::salt::inputs::{ListedState, Listing};
use crate::salt::masters::MasterList;
use crate::salt::restarts::Start;
use crate::salt::{Value, inputs};

pub const FUNCTIONS: &[DemoFunction] =
    &[(inputs::FUNCTION, "Render a template. The demo knows only saltdeck's own.", digest_inputs)];

struct Rows<'a> {
    minion: &'a str,
    inputs: Vec<[&'a str; 6]>,
    digests: Vec<String>,
}

impl<'a> Rows<'a> {
    fn add(&mut self, input: [&'a str; 6], value: impl Hash) {
        let [kind, module, id, _, _, path] = input;
        let digest = FixedState::default().hash_one((self.minion, kind, module, id, path, value));
        self.inputs.push(input);
        self.digests.push(format!("{digest:016x}"));
    }
}

fn digest_inputs(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    if Start::is_asked_by(it.call) {
        return super::restarts::start(it);
    }
    if MasterList::is_asked_by(it.call) {
        return reply(&[(); 0]);
    }
    let mut run = it.call.digested_rendering().ok_or_else(|| DemoAnswer::failed("The demo renders no templates."))?;
    run.function = "state.apply".to_owned();
    if let Some(mods) = it.call.get("mods") {
        run.set("mods", mods.to_data());
    }
    let world = &*it.world;
    let minion = &it.world.fleet[it.index];
    let states = plan(&run, minion, &world.catalog, &world.files);
    if let Some(wanted) = it.call.get("wanted") {
        let listing = states.ok().map(|states| list_states(minion, &states, &world.catalog, &wanted.text()));
        return reply(&serde_json::to_string(&listing).unwrap_or_default());
    }
    let Ok(states) = states else { return reply("the states do not render") };
    let saltenv = saltenv(&run);
    let mut rows = Rows { minion: &minion.id, inputs: Vec::new(), digests: Vec::new() };
    let mut pillar = Vec::new();
    if !it.call.get("across_branches").is_some_and(Value::is_truthy) {
        pillar.extend(minion.pillar.all().entries().chain(run.get("pillar").into_iter().flat_map(Value::entries)));
    }
    let keys: Vec<_> = pillar.iter().map(|(key, _)| key.text()).collect();
    for (key, (_, value)) in keys.iter().zip(&pillar) {
        rows.add(["pillar", "", "", "", "", key], value.bytes());
    }
    for number in states {
        let entry = &world.catalog.entries[number];
        let (module, _) = entry.state.function.split_once('.').unwrap_or_default();
        rows.add(["arguments", module, &entry.state.id, entry.sls, &saltenv, ""], &entry.state.arguments);
        if let Some((path, text)) =
            entry.state.source().and_then(|path| Some((path, world.files.read(&saltenv, path)?)))
        {
            rows.add(["file", module, &entry.state.id, entry.sls, &saltenv, path], text);
        }
    }
    reply(&format!("{}\n{}", serde_json::to_string(&rows.inputs).unwrap_or_default(), rows.digests.join(" ")))
}

fn list_states(minion: &DemoMinion, states: &[usize], catalog: &Catalog, wanted: &str) -> Listing {
    let mut listing = Listing::default();
    for entry in states.iter().map(|number| &catalog.entries[*number]) {
        let id = entry.state.id.to_string();
        let sls = entry.sls.to_owned();
        listing.sls.push(sls.clone());
        let state = ListedState { id, sls, saltenv: Some("base".to_owned()), included_from: Vec::new() };
        if Listing::digest(&state.id) == wanted {
            listing.states.insert(0, state);
        } else if Listing::digest(&entry.state.name) == wanted {
            listing.states.push(state);
        }
    }
    listing.sls.dedup();
    listing.top.insert("base".to_owned(), top(minion).map(String::from).collect());
    listing
}
