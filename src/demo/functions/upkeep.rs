//! A minion's schedule, beacons, mine, config and clock, and the switches that freeze it.

use std::collections::BTreeSet;

use jiff::SignedDuration;

use super::invocation::{DemoFunction, Invocation, reply};
use crate::data;
use crate::demo::arguments::{argument, names, required, text_or};
use crate::demo::fleet::Switches;
use crate::demo::jobs::DemoAnswer;
use crate::demo::pack::Map;
use crate::demo::process::Work;
use crate::demo::scenario::Quirk;
use crate::salt::{Data, Grains};

const MINE_INTERVAL: u32 = 60;
const DISABLED_STATES: &str = "state_runs_disabled";

pub const FUNCTIONS: &[DemoFunction] = &[
    ("beacons.list", "The configured beacons.", beacons),
    ("beacons.disable", "Disable all beacons.", |it| switch_all(&mut it.minion().beacons, false)),
    ("beacons.enable", "Enable beacons again.", |it| switch_all(&mut it.minion().beacons, true)),
    ("beacons.disable_beacon", "Disable the beacon named.", |it| switch(name(it)?, &mut it.minion().beacons, false)),
    ("beacons.enable_beacon", "Enable the beacon named.", |it| switch(name(it)?, &mut it.minion().beacons, true)),
    ("config.get", "One setting, from the config, grains or pillar.", setting),
    ("config.merge", "One setting, merged from the config and pillar.", setting),
    ("mine.update", "Run the mine functions and send their results to the master.", |_| reply(&true)),
    ("schedule.list", "The scheduled jobs; show_all=True adds the hidden ones.", schedule),
    ("schedule.disable", "Disable the whole schedule.", |it| switch_all(&mut it.minion().schedule, false)),
    ("schedule.enable", "Enable the schedule again.", |it| switch_all(&mut it.minion().schedule, true)),
    ("schedule.disable_job", "Disable the job named.", |it| switch(name(it)?, &mut it.minion().schedule, false)),
    ("schedule.enable_job", "Enable the job named.", |it| switch(name(it)?, &mut it.minion().schedule, true)),
    ("state.disable", "Refuse the SLS names given, or the highstate.", |it| switch_states(it, false)),
    ("state.enable", "Allow the SLS names given, or the highstate, again.", |it| switch_states(it, true)),
    ("state.list_disabled", "What state.disable has been given.", |it| reply(&disabled_states(it))),
    ("status.time", "The minion's time, in the strftime format given.", time),
];

fn name(it: &Invocation) -> Result<String, DemoAnswer> {
    Ok(required(it.call, "name", 0)?.text().into_owned())
}

fn done(on: bool, what: &str) -> Result<Work, DemoAnswer> {
    let verb = if on { "Enabled" } else { "Disabled" };
    Ok(data!({"result": true, "comment": format!("{verb} {what} on minion.")}).into())
}

fn switch_all(switches: &mut Switches, on: bool) -> Result<Work, DemoAnswer> {
    switches.all_off = !on;
    done(on, "them all")
}

fn switch(name: String, switches: &mut Switches, on: bool) -> Result<Work, DemoAnswer> {
    let answer = done(on, &name);
    switches.off.retain(|off| *off != name);
    if !on {
        switches.off.insert(name);
    }
    answer
}

fn listing(mut members: Map, switches: &Switches) -> Result<Work, DemoAnswer> {
    if switches.all_off {
        members.put("enabled", false);
    }
    Ok(members.data().into())
}

fn beacons(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let switches = &it.minion().beacons;
    let mut all = Map::new();
    for (name, own) in [("diskusage", data!({"/": "90%"})), ("load", data!({"averages": {"1m": [0.0, 4.0]}}))] {
        let off = switches.off.contains(name).then(|| data!({"enabled": false}));
        all.put(name, [own, data!({"interval": 120})].into_iter().chain(off).collect::<Vec<_>>());
    }
    listing(all, switches)
}

fn schedule(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let show_all = argument(it.call, "show_all", 0).is_truthy();
    let switches = &it.minion().schedule;
    let mut all = Map::new();
    let jobs =
        [("__mine_interval", "mine.update", "minutes", MINE_INTERVAL), ("sync", "saltutil.sync_all", "hours", 6)];
    for (name, function, unit, count) in jobs.into_iter().filter(|(name, ..)| show_all || !name.starts_with("__")) {
        let mut job = Map::new();
        job.text("function", function).put(unit, count).put("jid_include", true).put("maxrunning", 2);
        all.map(name, job.put("enabled", !switches.off.contains(name)).text("name", name));
    }
    listing(all, switches)
}

fn setting(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let key = required(it.call, "key", 0)?.text();
    let minion = it.minion();
    if key == "mine_interval" {
        return reply(&MINE_INTERVAL);
    }
    if key == "saltenv" {
        return reply("base");
    }
    if key == "log_file" {
        return reply(super::logs::LOG_FILE);
    }
    let found = minion.grains.at(&key).or(minion.pillar.at(&key));
    Ok(found.map_or_else(|| Data::of(""), |value| value.to_data()).into())
}

pub fn disabled_states(it: &mut Invocation) -> BTreeSet<String> {
    it.minion().grains.all().get(DISABLED_STATES).strings().map(String::from).collect()
}

/// As in Salt, they are kept in a grain.
fn switch_states(it: &mut Invocation, on: bool) -> Result<Work, DemoAnswer> {
    let names = names(required(it.call, "states", 0)?);
    let mut disabled = disabled_states(it);
    disabled.retain(|name| !names.contains(name));
    if !on {
        disabled.extend(names.iter().cloned());
    }
    let disabled = Data::of(&disabled);
    let minion = it.minion();
    let others = minion.grains.all().entries().map(|(key, value)| (key.text(), value));
    let grains = others.filter(|(key, _)| key != DISABLED_STATES).chain([(DISABLED_STATES.into(), disabled.value())]);
    minion.grains = Grains::new(Data::map(grains).value());
    let said = names.iter().map(|name| format!("Info: {name} state {}.", if on { "enabled" } else { "disabled" }));
    Ok(data!({"res": true, "msg": said.collect::<Vec<_>>().join("\n")}).into())
}

fn time(it: &mut Invocation) -> Result<Work, DemoAnswer> {
    let ahead = SignedDuration::from_mins(if it.minion().has(Quirk::FastClock) { 7 } else { 0 });
    let format = text_or(it.call, "format", 0, "%A, %d. %B %Y %I:%M%p");
    reply(&(it.world.outbox.now() + ahead).strftime(&format).to_string())
}
