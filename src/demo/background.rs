//! What was going on before anybody looked: past jobs, a highstate under way, and the chatter of a live fleet.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::commits::write_repository;
use super::folder::{DENIED, PENDING};
use super::jobs::{DemoAnswer, DemoJob};
use super::pack::Map;
use super::process::Work;
use super::scenario::Quirk;
use super::states::{StateRun, plan};
use super::world::{Task, World};
use crate::data;
use crate::salt::{Call, Data, Jid};

const PAST_HIGHSTATES: u32 = 4;
const HOURS_APART: i64 = 2;
/// A larger fleet has history for a part of it only, so that it still starts quickly.
const MOST_PAST_RESULTS: usize = 9_000;
/// These have returned from the highstate under way, and so its causes show at once.
const ALREADY_DONE: usize = 16;
/// An operator would not ask more minions than this for progress events.
const MOST_WITH_PROGRESS: usize = 1_000;
const AMBIENT_EVERY: Duration = Duration::from_secs(5);

pub fn set_the_scene(world: &mut World) -> io::Result<()> {
    let log =
        |seconds, module, level, message: &str| world.folder.log(world.outbox.ago(seconds), module, level, message);
    log(36_000, "salt.master", "INFO", "Setting up the master communication server");
    if world.options.oncall {
        // A second machine claims the first minion's id.
        let first = world.fleet.iter().find(|minion| minion.host.place == 0).map_or("", |minion| &minion.id);
        world.folder.write_key(DENIED, first, world.options.seed)?;
        let denied = format!(
            "Authentication attempt from {first} failed, the public keys did not match. \
            This may be an attempt to compromise the Salt cluster."
        );
        log(5_400, "salt.channel.server", "ERROR", &denied);
        let missing = format!("Can not render SLS  for tag salt/beacon/{first}/diskusage/. File missing or not found.");
        log(1_260, "salt.utils.reactor", "ERROR", &missing);
        hang_a_job(world)?;
        edit_by_hand(world)?;
        lose_a_module(world)?;
    }
    if world.options.background {
        write_repository(&world.folder.root().join("srv/base"), &world.files, world.outbox.now())?;
        write_history(world)?;
        start_highstate(world)?;
        world.after_real(AMBIENT_EVERY, Task::Ambient);
    }
    Ok(())
}

/// A job of one minion that began so long ago.
fn past_job(world: &mut World, index: usize, seconds_ago: i64, call: Call) -> io::Result<DemoJob> {
    let id = world.fleet[index].id.clone();
    let job =
        DemoJob { target: Data::of(&id), ..DemoJob::for_all(Jid::at(world.outbox.ago(seconds_ago)), call, "ops") };
    world.job_cache.save_job(&job, &[id]).map(|()| job)
}

fn hang_a_job(world: &mut World) -> io::Result<()> {
    for index in world.fleet.indexes(|minion| minion.has(Quirk::HungJob)) {
        let job = past_job(world, index, 11_000, Call::new("cmd.run").arg("apt-get dist-upgrade"))?;
        world.fleet[index].hung = Some((48_113, Arc::new(job)));
    }
    Ok(())
}

/// Salt 3008 moved many modules out to extensions.
fn lose_a_module(world: &mut World) -> io::Result<()> {
    for index in world.fleet.indexes(|minion| minion.has(Quirk::NewerThanMaster)) {
        let job = past_job(world, index, 32_000, Call::new("state.apply").arg("monitoring"))?;
        let comment = "State 'zabbix_host.present' was not found in SLS 'monitoring'\n\
            Reason: 'zabbix_host.present' is not available.\n";
        let value = data!({"zabbix_host_|-monitored_|-monitored_|-present": {
            "result": false, "name": "monitored", "changes": {}, "comment": comment, "__run_num__": 0,
        }});
        world.job_cache.save_return(&job.jid, &world.fleet[index].id, &DemoAnswer { value, retcode: 2 })?;
        world.job_cache.backdate_return(&job.jid, &world.fleet[index].id)?;
    }
    Ok(())
}

/// Whoever left the hung job also changed a file, which gives the history a change that no state made.
fn edit_by_hand(world: &mut World) -> io::Result<()> {
    for index in world.fleet.indexes(|minion| minion.has(Quirk::HungJob)) {
        let call = Call::new("file.replace").arg("/etc/logrotate.conf").arg("rotate 4").arg("rotate 52");
        let job = past_job(world, index, 2_700, call)?;
        let diff = "--- \n+++ \n@@ -1,2 +1,2 @@\n daily\n-rotate 4\n+rotate 52\n";
        world.job_cache.save_return(&job.jid, &world.fleet[index].id, &DemoAnswer::of(diff))?;
        world.job_cache.backdate_return(&job.jid, &world.fleet[index].id)?;
    }
    Ok(())
}

fn write_history(world: &mut World) -> io::Result<()> {
    let most = (MOST_PAST_RESULTS / world.options.states).max(1);
    let minions = world.fleet.indexes(|minion| minion.accepted && minion.host.place < most);
    let ids = world.fleet.ids(&minions);
    for runs_ago in (1..=PAST_HIGHSTATES).rev() {
        let start = world.outbox.ago(i64::from(runs_ago) * HOURS_APART * 3600);
        let mut job = DemoJob::for_all(Jid::at(start), Call::new("state.apply"), "cron");
        if most < world.options.minions {
            job.target = Data::of(&ids);
            job.target_type = "list".into();
        }
        world.job_cache.save_job(&job, &ids)?;
        for &minion in &minions {
            if world.fleet[minion].up {
                run_at_once(world, minion, &job, start, runs_ago)?;
            }
        }
    }
    Ok(())
}

fn run_at_once(world: &mut World, index: usize, job: &DemoJob, start: Timestamp, runs_ago: u32) -> io::Result<()> {
    let minion = &mut world.fleet[index];
    let start = start + SignedDuration::from_millis(minion.rng.i64(600..1800));
    let planned = plan(&job.call, minion, &world.catalog, &world.files);
    let finish = |states| {
        let mut run = StateRun::new(states, start, runs_ago);
        while run.advance(minion, &job.call, &world.catalog).is_some() {}
        run.answer(minion, &world.catalog)
    };
    let answer = planned.map_or_else(|refusal| refusal, finish);
    minion.log_job(job, &answer);
    world.job_cache.save_return(&job.jid, &minion.id, &answer)?;
    world.job_cache.backdate_return(&job.jid, &minion.id)
}

fn start_highstate(world: &mut World) -> io::Result<()> {
    let start = world.outbox.ago(12);
    let mut call = Call::new("state.apply");
    if world.options.minions <= MOST_WITH_PROGRESS {
        call = call.kwarg("state_events", &true);
    }
    let job = Arc::new(DemoJob::for_all(Jid::at(start), call, "ops"));
    let minions = world.fleet.indexes(|minion| minion.accepted);
    world.job_cache.save_job(&job, &world.fleet.ids(&minions))?;
    let done = ALREADY_DONE.min(world.options.minions / 2);
    for index in minions {
        let minion = &mut world.fleet[index];
        if minion.host.place < done {
            run_at_once(world, index, &job, start, 0)?;
        } else if minion.up {
            // They wait their turn at the master's file server.
            let wait = 0.2 + 14.0 * minion.rng.f64();
            let work = match plan(&job.call, minion, &world.catalog, &world.files) {
                Ok(states) => Work::States(wait, StateRun::new(states, world.outbox.now(), 0)),
                Err(refusal) => Work::Answer(wait, refusal),
            };
            world.spawn(index, job.clone(), work);
        }
    }
    Ok(())
}

/// A beacon, and every other time a waiting key, which tries again every ten seconds.
pub fn ambient_event(world: &mut World) {
    world.after_real(AMBIENT_EVERY, Task::Ambient);
    let up = world.fleet.indexes(|minion| minion.accepted && minion.up);
    if let Some(index) = world.rng.choice(up) {
        let id = &world.fleet[index].id;
        let mut event = Map::new();
        let load = [40..400, 40..250, 40..150].map(|range| f64::from(world.rng.u16(range)) / 100.0);
        event.put("1m", load[0]).put("5m", load[1]).put("15m", load[2]).text("id", id);
        world.outbox.fire(&format!("salt/beacon/{id}/load/"), &mut event);
    }
    if (world.outbox.now().as_second() / 5) % 2 == 0 {
        for minion in world.fleet.iter().filter(|minion| minion.has(Quirk::Pending)).take(1) {
            if let Ok(key) = std::fs::read_to_string(world.folder.keys(PENDING).join(&*minion.id)) {
                let mut event = Map::new();
                event.put("result", true).text("act", "pend").text("id", &minion.id).text("pub", &key);
                world.outbox.fire("salt/auth", &mut event);
            }
        }
    }
}
