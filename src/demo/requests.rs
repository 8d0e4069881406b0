//! Answers the request channel's commands: `publish`, `runner` and `wheel`.

use std::sync::Arc;

use super::audience::{Audience, audience};
use super::jobs::{DemoJob, Publish};
use super::pack::Map;
use super::serve::ClientRequest;
use super::world::World;
use super::{runners, wheel};
use crate::data;
use crate::salt::{Call, Data, Jid, Value};

/// How many minions the record of publishes may name before its oldest entries go.
const MOST_RECORDED: usize = 2_000_000;

pub fn receive(world: &mut World, request: ClientRequest) {
    if let Some(waiting) = &mut world.frozen {
        waiting.push(request);
    } else if world.network.is_some()
        && let Some(reply) = answer(world, request.message.value())
    {
        (request.reply)(reply);
    }
}

/// None where a fault loses the answer.
fn answer(world: &mut World, message: Value) -> Option<Data> {
    let load = message.get("load");
    if !load.is_map() || message.get("version").is_null() || message.get("enc").text() != "clear" {
        return Some(Data::of("bad load"));
    }
    let command = load.get("cmd").text();
    match &*command {
        "publish" | "runner" | "wheel" if load.get("key").text() != world.root_key => {
            world.folder.log(
                world.outbox.now(),
                "salt.auth",
                "WARNING",
                "Authentication failure of type \"user\" occurred.",
            );
            let message = match &*command {
                "publish" => "Authentication error occurred.",
                _ => "Authentication failure of type \"user\" occurred.",
            };
            Some(data!({"error": {"name": "AuthenticationError", "message": message}}))
        }
        "publish" => {
            if world.faults.lose_publish.strikes(&mut world.rng) {
                return None;
            }
            let is_lost = world.faults.lose_answer.strikes(&mut world.rng);
            let answer = publish(world, load);
            if is_lost { None } else { Some(answer) }
        }
        "runner" => Some(runners::start(world, &master_call(load.get("fun"), load.get("kwarg")))),
        "wheel" => Some(wheel::call(world, &master_call(load.get("fun"), load))),
        "ping" => Some(load.to_data()),
        // As Salt answers a command that it lacks, and a login that fails.
        "mk_token" => Some(Data::of("")),
        _ => Some(data!({})),
    }
}

/// Salt's "low" data has `arg` and `kwarg`, or its keywords loose.
fn master_call(function: Value, low: Value) -> Call {
    let mut call = Call::from_wire(&function.text(), low.get("arg"));
    let is_ours = |name: &str| !["cmd", "fun", "arg", "kwarg", "key", "user", "__kwarg__"].contains(&name);
    for (name, value) in low.entries().chain(low.get("kwarg").entries()).filter(|(name, _)| is_ours(&name.text())) {
        call.set(&name.text(), value.to_data());
    }
    call
}

fn publish(world: &mut World, load: Value) -> Data {
    let [jid, fun, arg, target, target_type, user] = load.pick(["jid", "fun", "arg", "tgt", "tgt_type", "user"]);
    let job = Arc::new(DemoJob {
        jid: Jid::parse(&jid.text()).unwrap_or_else(|| world.new_jid()),
        call: Call::from_wire(&fun.text(), arg),
        arg: Data::list(arg.items()),
        target: target.to_data(),
        target_type: target_type.as_str().map_or_else(|| "glob".into(), String::from),
        user: user.as_str().map_or_else(|| world.folder.user.clone(), String::from),
    });
    let Audience { expected, mut matched, missing } = audience(world, target, &job.target_type);
    matched.retain(|&minion| world.fleet[minion].up);
    let minions = world.fleet.ids(&expected);
    let mut reply = Map::new();
    if expected.is_empty() {
        let error = format!("Master could not resolve minions for target {}", target.text());
        reply.put("jid", ()).put("minions", &minions).text("error", &error);
    } else {
        world.announce(&job, &expected, &missing);
        world.send(&job, &matched);
        reply.text("jid", &job.jid).put("minions", &minions).put("missing", &missing);
    }
    if world.publishes.len() * world.options.minions.max(20) >= MOST_RECORDED {
        world.publishes.pop_front();
    }
    let ran = world.fleet.ids(&matched);
    world.publishes.push_back(Publish { jid: job.jid.clone(), call: job.call.clone(), minions, ran });
    Map::new().text("enc", "clear").map("load", &reply).data()
}
