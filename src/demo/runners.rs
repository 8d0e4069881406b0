//! The demo master's runners. To add one, add a row to the table.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use super::arguments::{argument, required, text_or};
use super::audience::audience;
use super::fleet::DemoMinion;
use super::jobs::{DemoAnswer, start_time};
use super::pack::Map;
use super::states::FileServer;
use super::world::World;
use super::{grains, orchestrate};
use crate::data;
use crate::salt::{Call, Data, Jid, Value};

/// A function of the master. An error is the answer too.
pub type MasterFunction = fn(&mut World, &Call) -> Result<Data, DemoAnswer>;

const RUNNERS: &[(&str, MasterFunction)] = &[
    ("cache.grains", |world, call| cached(world, call, |minion| minion.grains.all().to_data())),
    ("cache.mine", |world, call| cached(world, call, |minion| grains::mine(&minion.host))),
    ("cache.pillar", |world, call| cached(world, call, |minion| minion.pillar.all().to_data())),
    ("fileserver.envs", |_, _| Ok(Data::of(&FileServer::ENVIRONMENTS))),
    ("fileserver.file_list", |world, call| Ok(Data::of(&world.files.paths(&text_or(call, "saltenv", 0, "base"))))),
    ("fileserver.update", |_, _| Ok(Data::of(&true))),
    ("jobs.active", active),
    ("jobs.list_job", list_job),
    ("jobs.list_jobs", list_jobs),
    ("jobs.list_jobs_filter", list_jobs_filter),
    ("jobs.lookup_jid", lookup_jid),
    ("jobs.print_job", |world, call| Ok(Data::map([(jid(call)?, list_job(world, call)?.value())]))),
    ("manage.versions", versions),
];

/// The request's answer names the job; the result follows as an event.
pub fn start(world: &mut World, call: &Call) -> Data {
    let jid = if orchestrate::FUNCTIONS.contains(&&*call.function) {
        orchestrate::start(world, call)
    } else {
        run_on_master(world, call, ("run", "runner"), RUNNERS).1
    };
    data!({"tag": format!("salt/run/{jid}"), "jid": jid})
}

/// Runs a function of `table` between its `new` and `ret` events. Gives their tag's stem, the jid and the second's data.
pub fn run_on_master(
    world: &mut World,
    call: &Call,
    (family, client): (&str, &str),
    table: &[(&str, MasterFunction)],
) -> (String, Jid, Map) {
    let jid = world.new_jid();
    let tag = format!("salt/{family}/{jid}");
    let mut event = Map::new();
    event.text("fun", &format!("{client}.{}", call.function)).text("jid", &jid).text("user", &world.folder.user);
    event.value("fun_args", call.to_wire().value());
    world.outbox.fire(&format!("{tag}/new"), &mut event.clone());
    let result = match table.iter().find(|(name, _)| *name == call.function) {
        Some((_, body)) => body(world, call),
        None => Err(DemoAnswer::failed(&format!("'{}' is not available.", call.function))),
    };
    event.put("success", result.is_ok()).value("return", result.unwrap_or_else(|error| error.value).value());
    world.outbox.fire(&format!("{tag}/ret"), &mut event.clone());
    (tag, jid, event)
}

fn cached(world: &World, call: &Call, part: fn(&DemoMinion) -> Data) -> Result<Data, DemoAnswer> {
    let matched = audience(world, required(call, "tgt", 0)?, &text_or(call, "tgt_type", 1, "glob")).matched;
    let mut found = Map::new();
    for minion in matched.into_iter().map(|index| &world.fleet[index]).filter(|minion| minion.cached) {
        found.value(&minion.id, part(minion).value());
    }
    Ok(found.data())
}

fn versions(world: &mut World, _: &Call) -> Result<Data, DemoAnswer> {
    let mut groups: BTreeMap<&str, Map> = BTreeMap::new();
    for minion in world.fleet.iter().filter(|minion| minion.accepted) {
        let version = minion.grains.all().get("saltversion");
        // Every version in the demo has four digits before its dot.
        let group = match (*version.text()).cmp(grains::MASTER_VERSION) {
            _ if !minion.up => "Minion offline",
            Ordering::Less => "Minion requires update",
            Ordering::Equal => "Up to date",
            Ordering::Greater => "Minion newer than master",
        };
        groups
            .entry(group)
            .or_insert_with(Map::new)
            .put(&minion.id, if minion.up { version.to_data() } else { data!(false) });
    }
    let mut all = Map::new();
    for (group, minions) in groups.iter() {
        all.map(group, minions);
    }
    Ok(all.text("Master", grains::MASTER_VERSION).data())
}

fn jid(call: &Call) -> Result<String, DemoAnswer> {
    Ok(required(call, "jid", 0)?.text().into_owned())
}

/// A job as the `jobs` runner describes it.
fn summary(jid: &Jid, load: Value) -> Map {
    let mut summary = Map::new();
    let names =
        [("Function", "fun"), ("Arguments", "arg"), ("Target", "tgt"), ("Target-type", "tgt_type"), ("User", "user")];
    for (shown, stored) in names {
        summary.value(shown, load.get(stored));
    }
    summary.text("StartTime", &start_time(jid));
    summary
}

fn list_job(world: &mut World, call: &Call) -> Result<Data, DemoAnswer> {
    let jid = Jid::new(jid(call)?);
    let unknown =
        || data!({"fun": "unknown-function", "arg": [], "tgt": "unknown-target", "tgt_type": "list", "user": "root"});
    let load = world.job_cache.load(&jid);
    let mut job = summary(&jid, load.clone().unwrap_or_else(unknown).value());
    if load.is_some() {
        job.value("Minions", world.job_cache.minions(&jid).value());
    }
    let returns = world.job_cache.returns(&jid);
    let results = Data::map(returns.iter().map(|(id, envelope)| (id, envelope.value())));
    Ok(job.text("jid", &jid).value("Result", results.value()).data())
}

fn lookup_jid(world: &mut World, call: &Call) -> Result<Data, DemoAnswer> {
    Ok(Data::map(world.job_cache.returns(&jid(call)?).iter().map(|(id, envelope)| (id, envelope.get("return")))))
}

/// Oldest first.
fn loads(world: &World) -> impl DoubleEndedIterator<Item = (&Jid, Data)> {
    world.job_cache.jids.iter().filter_map(|jid| Some((jid, world.job_cache.load(jid)?)))
}

fn list_jobs(world: &mut World, _: &Call) -> Result<Data, DemoAnswer> {
    let mut jobs = Map::new();
    for (jid, load) in loads(world) {
        jobs.map(jid, &summary(jid, load.value()));
    }
    Ok(jobs.data())
}

fn list_jobs_filter(world: &mut World, call: &Call) -> Result<Data, DemoAnswer> {
    let count = required(call, "count", 0)?.as_i64().and_then(|count| count.try_into().ok()).unwrap_or(0);
    let keep_noise = argument(call, "filter_find_job", 1).as_bool() == Some(false);
    let newest = loads(world).rev().filter(|(_, load)| keep_noise || load.get("fun").text() != "saltutil.find_job");
    let jobs: Vec<Data> =
        newest.take(count).map(|(jid, load)| summary(jid, load.value()).text("JID", jid).data()).collect();
    Ok(Data::list(jobs.iter().rev().map(Data::value)))
}

fn active(world: &mut World, _: &Call) -> Result<Data, DemoAnswer> {
    let mut running = BTreeMap::new();
    for (minion, processes) in world.fleet.iter().zip(&world.processes) {
        for process in processes {
            let (_, minions) = running.entry(&process.job.jid).or_insert_with(|| (&process.job, Vec::new()));
            minions.push(BTreeMap::from([(&minion.id, process.pid)]));
        }
    }
    let mut jobs = Map::new();
    for (jid, (job, minions)) in running {
        let returned: Vec<String> = world.job_cache.returns(jid).into_iter().map(|(id, _)| id).collect();
        jobs.map(jid, summary(jid, job.load().data().value()).put("Running", minions).put("Returned", returned));
    }
    Ok(jobs.data())
}
