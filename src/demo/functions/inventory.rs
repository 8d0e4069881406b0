//! What a minion knows: grains, pillar and the file server.

use super::invocation::{DemoFunction, Invocation, reply};
use crate::data;
use crate::demo::arguments::{argument, required, text_or};
use crate::demo::jobs::DemoAnswer;
use crate::demo::pack::Map;
use crate::demo::process::Work;
use crate::demo::states::{low_state, plan, top};
use crate::salt::{Call, Data, Grains};

pub const FUNCTIONS: &[DemoFunction] = &[
    ("grains.items", "All of the minion's grains.", |it| Ok(it.minion().grains.all().to_data().into())),
    ("grains.item", "The grains named.", |it| item(it.call, &it.minion().grains)),
    ("grains.get", "One grain, by a path such as ip4_interfaces:eth0.", |it| get(it.call, &it.minion().grains)),
    ("grains.ls", "The names of the minion's grains.", |it| keys(&it.minion().grains)),
    ("pillar.items", "All of the minion's pillar.", |it| Ok(it.minion().pillar.all().to_data().into())),
    ("pillar.item", "The pillar keys named.", |it| item(it.call, &it.minion().pillar)),
    ("pillar.get", "One pillar value, by a path such as app:release.", |it| get(it.call, &it.minion().pillar)),
    ("pillar.raw", "The pillar that the minion holds, or one key of it.", raw_pillar),
    ("pillar.ls", "The top-level keys of the minion's pillar.", |it| keys(&it.minion().pillar)),
    ("cp.list_states", "The SLS names of an environment.", list_states),
    ("cp.list_master", "The files of an environment.", list_files),
    ("cp.get_file_str", "The text of a salt:// file.", file_text),
    ("state.show_top", "The SLS names that the top file gives the minion.", show_top),
    ("state.show_low_sls", "The states of the SLS names given, as the minion renders them.", show_low_sls),
    ("state.show_lowstate", "The states of the highstate, as the minion renders them.", show_low_sls),
    ("saltutil.refresh_grains", "Collect the grains again.", refresh),
    ("saltutil.refresh_pillar", "Fetch the pillar again.", refresh_pillar),
    ("saltutil.refresh_modules", "Load the modules again.", |_| reply(&true)),
    ("saltutil.refresh_beacons", "Load the beacons again.", |_| reply(&true)),
    ("saltutil.refresh_matchers", "Load the matchers again.", |_| reply(&true)),
    ("saltutil.sync_all", "Fetch custom modules from the file server.", sync_all),
];

fn item(call: &Call, values: &Grains) -> Result<Work, DemoAnswer> {
    let empty = Data::of("");
    let paths = call.args.iter().map(|path| path.value().text());
    Ok(Data::map(paths.map(|path| (path.clone(), values.at(&path).unwrap_or(empty.value())))).into())
}

fn get(call: &Call, values: &Grains) -> Result<Work, DemoAnswer> {
    let default = Some(argument(call, "default", 1)).filter(|value| !value.is_null());
    let found = values.at(&required(call, "key", 0)?.text()).or(default);
    Ok(found.map_or_else(|| Data::of(""), |value| value.to_data()).into())
}

fn keys(values: &Grains) -> Result<Work, DemoAnswer> {
    let mut names: Vec<_> = values.all().entries().map(|(name, _)| name.text()).collect();
    names.sort();
    reply(&names)
}

fn list_states(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    reply(&it.world.files.states(&text_or(it.call, "saltenv", 0, "base")))
}

fn list_files(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    reply(&it.world.files.paths(&text_or(it.call, "saltenv", 0, "base")))
}

fn file_text(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let url = required(it.call, "path", 0)?.text();
    let saltenv = text_or(it.call, "saltenv", 1, "base");
    match url.strip_prefix("salt://").and_then(|path| it.world.files.read(&saltenv, path)) {
        Some(text) => reply(text),
        None => reply(&false),
    }
}

fn show_top(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    Ok(Map::new().put("base", top(it.minion()).collect::<Vec<_>>()).data().into())
}

fn show_low_sls(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let world = &*it.world;
    let minion = &it.world.fleet[it.index];
    let highstate = (it.call.function == "state.show_lowstate").then(|| Call::new("state.highstate"));
    let states = plan(highstate.as_ref().unwrap_or(it.call), minion, &world.catalog, &world.files)?;
    let saltenv = text_or(it.call, "saltenv", 3, "base");
    let chunks: Vec<Data> =
        states.into_iter().map(|number| low_state(number, minion, &world.catalog, &saltenv)).collect();
    reply(&chunks)
}

fn raw_pillar(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let key = argument(it.call, "key", 0).as_str();
    let pillar = &it.minion().pillar;
    let found = key.map_or(Some(pillar.all()), |key| pillar.find(&key));
    Ok(found.map_or_else(|| data!({}), |value| value.to_data()).into())
}

fn refresh_pillar(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let pillar = &mut it.minion().pillar;
    let entries = pillar.all().entries().map(|(key, value)| (key.text(), value));
    *pillar = Grains::new(Data::map(entries.filter(|(key, _)| key != "_errors")).value());
    refresh(it)
}

fn refresh(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    it.world.cache_minion(it.index);
    reply(&true)
}

fn sync_all(_: &mut Invocation) -> Result<Work, DemoAnswer> {
    let nothing_new = data!({"beacons": [], "grains": [], "modules": [], "renderers": [], "states": [], "utils": []});
    Ok(Work::Answer(0.6, nothing_new.into()))
}
