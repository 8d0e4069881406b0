//! The commands that break the demo master on purpose, and ask it what it saw. `docs/demo.md` lists them.

use std::str::FromStr;
use std::time::Duration;

use serde_json::json;

use super::connections::write_connections;
use super::faults::{Chance, Faults, NotAChance};
use super::jobs::{DemoAnswer, DemoJob, progress_event, return_event};
use super::pack::Map;
use super::requests;
use super::states::{StateRun, plan};
use super::world::{Task, World};
use crate::data;
use crate::salt::{Call, Data};

const USAGE: &str = "the commands are freeze, thaw, restart, stop, cut, lose-answer, lose-publish, drop, duplicate, \
    delay, reorder, heal, unknown-return, garbage, oversized, flood, big-return, down, up, stall, resume, connections, \
    subscribers, publishes and idle";
const MIB: usize = 1 << 20;
const MOST_MIB: usize = 1024;
const LARGEST_FLOOD: usize = 1_000_000;

#[derive(Debug, thiserror::Error)]
pub enum CommandError {
    #[error("cannot read {0:?}; {USAGE}")]
    Unknown(String),
    #[error("{word:?} is not a number up to {most}")]
    NotANumber { word: String, most: String },
    #[error(transparent)]
    NotAChance(#[from] NotAChance),
    #[error("no minion of the demo matches {0:?}")]
    NoMatch(String),
    #[error("the demo has no minion {0:?}")]
    NoMinion(String),
    #[error("a flood needs a minion that is up")]
    NobodyUp,
    #[error("the demo could not listen again: {0}")]
    Restart(std::io::Error),
    #[error("the demo has stopped")]
    Stopped,
}

pub fn command(world: &mut World, line: &str) -> Result<String, CommandError> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let answer = match words[..] {
        ["connections"] => world.connections().to_string(),
        ["subscribers"] => world.network.as_ref().map_or(0, |network| network.subscribers()).to_string(),
        ["idle"] => world.is_idle().to_string(),
        ["publishes"] => publishes(world),
        ["unknown-return"] => unknown_return(world),
        ["flood", count] => flood(world, number(count, LARGEST_FLOOD)?)?,
        ["big-return", size] => big_return(world, number(size, MOST_MIB)? * MIB, "web001")?,
        ["big-return", size, id] => big_return(world, number(size, MOST_MIB)? * MIB, id)?,
        _ => switch(world, &words).map(|()| "ok".to_owned())?,
    };
    world.flush();
    Ok(answer)
}

fn switch(world: &mut World, words: &[&str]) -> Result<(), CommandError> {
    match *words {
        ["freeze"] => world.frozen = world.frozen.take().or_else(|| Some(Vec::new())),
        ["thaw"] => {
            for request in world.frozen.take().into_iter().flatten() {
                requests::receive(world, request);
            }
        }
        ["restart"] => world.restart().map_err(CommandError::Restart)?,
        ["stop"] => world.stop(),
        ["cut"] => {
            if let Some(network) = &world.network {
                network.cut_bus();
            }
        }
        ["heal"] => world.faults = Faults::default(),
        ["lose-answer", ref chance @ ..] => world.faults.lose_answer = Chance::parse(chance)?,
        ["lose-publish", ref chance @ ..] => world.faults.lose_publish = Chance::parse(chance)?,
        ["drop", ref chance @ ..] => world.faults.drop = Chance::parse(chance)?,
        ["duplicate", ref chance @ ..] => world.faults.duplicate = Chance::parse(chance)?,
        ["reorder", ref chance @ ..] => world.faults.reorder = Chance::parse(chance)?,
        ["delay", millis, ref chance @ ..] => {
            world.faults.delay = (Chance::parse(chance)?, Duration::from_millis(number(millis, 3_600_000)?));
        }
        ["garbage"] => {
            // 0xc1 is never valid msgpack, so the noise cannot pass for the start of a frame.
            let noise = (0..world.rng.usize(1..200)).map(|_| world.rng.u8(..));
            world.outbox.frames.extend([0xc1].into_iter().chain(noise));
        }
        ["oversized", size] => oversized(world, number(size, MOST_MIB)? * MIB),
        [verb @ ("down" | "up" | "stall" | "resume"), pattern] => {
            let glob = crate::salt::target::Glob::new(pattern);
            let minions = world.fleet.indexes(|minion| glob.matches(&minion.id));
            if minions.is_empty() {
                return Err(CommandError::NoMatch(pattern.to_owned()));
            }
            for index in minions {
                switch_minion(world, index, verb);
            }
            world.log_failure(write_connections(&world.folder, &world.fleet));
        }
        _ => return Err(CommandError::Unknown(words.join(" "))),
    }
    Ok(())
}

fn number<T: FromStr + PartialOrd + std::fmt::Display>(word: &str, most: T) -> Result<T, CommandError> {
    let number = word.parse().ok().filter(|number| *number <= most);
    number.ok_or_else(|| CommandError::NotANumber { word: word.to_owned(), most: most.to_string() })
}

fn switch_minion(world: &mut World, index: usize, verb: &str) {
    let minion = &mut world.fleet[index];
    let processes = &mut world.processes[index];
    match verb {
        "down" => world.take_down(index),
        "up" => world.bring_up(index),
        "stall" => minion.stalled = true,
        "resume" => {
            minion.stalled = false;
            let parked = processes.iter_mut().filter_map(|it| std::mem::take(&mut it.parked).then_some(it.pid));
            for pid in parked.collect::<Vec<_>>() {
                world.after(0.0, Task::Wake { minion: index, pid });
            }
        }
        _ => {}
    }
}

fn publishes(world: &World) -> String {
    let records = world.publishes.iter().map(|publish| {
        let call = &publish.call;
        let minions = &publish.minions;
        let ran = &publish.ran;
        json!({"jid": publish.jid, "fun": call.function, "arg": call.to_wire(), "minions": minions, "ran": ran})
    });
    json!(records.collect::<Vec<_>>()).to_string()
}

/// A return with no `new` event before it and nothing in the job cache.
fn unknown_return(world: &mut World) -> String {
    let job = DemoJob::for_all(world.new_jid(), Call::new("test.ping"), "root");
    let (tag, mut event) = return_event(&job, "web001", &DemoAnswer::of(&true));
    world.outbox.fire(&tag, &mut event);
    job.jid.to_string()
}

fn oversized(world: &mut World, size: usize) {
    let event = Map::new().text("blob", &"x".repeat(size)).data();
    world.outbox.fire_untrimmed("demo/oversized", &event);
}

/// One `new` event, then `count` progress events of a previewed highstate, all encoded before the first is sent.
fn flood(world: &mut World, count: usize) -> Result<String, CommandError> {
    let call = Call::new("state.apply").kwarg("test", &true).kwarg("state_events", &true);
    let job = DemoJob::for_all(world.new_jid(), call, "flood");
    let renders = |index: &usize| plan(&job.call, &world.fleet[*index], &world.catalog, &world.files).is_ok();
    let mut minions = world.fleet.indexes(|minion| minion.accepted && minion.up);
    minions.retain(renders);
    if minions.is_empty() {
        return Err(CommandError::NobodyUp);
    }
    minions.truncate(count.div_ceil(world.options.states).max(1));
    let tag = format!("salt/job/{}/new", job.jid);
    let mut load = job.load();
    world.outbox.fire(&tag, load.put("minions", world.fleet.ids(&minions)).put("missing", [(); 0]));
    let mut left = count;
    // A small fleet goes round again, with run numbers that it has sent before.
    for &index in minions.iter().cycle() {
        let minion = &mut world.fleet[index];
        let states = plan(&job.call, minion, &world.catalog, &world.files).unwrap_or_default();
        let mut run = StateRun::new(states, world.outbox.now(), 0);
        while left > 0
            && run.advance(minion, &job.call, &world.catalog).is_some()
            && let Some((number, data)) = run.progress(minion, &world.catalog)
        {
            let (tag, mut event) = progress_event(&job.jid, &minion.id, number, &data);
            world.outbox.fire(&tag, &mut event);
            left -= 1;
        }
        if left == 0 {
            break;
        }
    }
    Ok(job.jid.to_string())
}

/// Somebody else's job, whose one state has a diff of at least `size` bytes.
fn big_return(world: &mut World, size: usize, id: &str) -> Result<String, CommandError> {
    let index = world.fleet.find(id).ok_or_else(|| CommandError::NoMinion(id.to_owned()))?;
    let job = DemoJob::for_all(world.new_jid(), Call::new("state.apply").arg("geoip"), "ops");
    let job = DemoJob { target: Data::of(id), ..job };
    let mut diff = String::from("--- \n+++ \n@@ -0,0 +1 @@\n");
    while diff.len() < size {
        let line = world.rng.u32(..);
        diff.push_str(&format!("+{}/32,AS{},region-{}\n", std::net::Ipv4Addr::from(line), line % 64_000, line % 97));
    }
    let path = "/usr/share/geoip/networks.csv";
    let result = json!({
        "name": path, "changes": {"diff": diff}, "result": true, "comment": format!("File {path} updated"),
        "__sls__": "geoip", "__run_num__": 0, "start_time": world.outbox.now().strftime("%H:%M:%S%.6f").to_string(),
        "duration": 2841.5, "__id__": "networks",
    });
    world.announce(&job, &[index], &[]);
    world.send_return(index, &job, &data!({format!("file_|-networks_|-{path}_|-managed"): result}).into());
    Ok(job.jid.to_string())
}
