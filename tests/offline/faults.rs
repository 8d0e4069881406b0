//! Seeded schedules of faults, struck at a real session while it rolls out on the demo master.
//!
//! `SALTDECK_TEST_SCHEDULES` sets how many. A seed fixes the rollout and the faults, but not how they interleave.

pub mod driver;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use fastrand::Rng;
use saltdeck::demo::{Demo, Options, Quirk, Transport};
use saltdeck::engine::pace::{Pace, Size};
use saltdeck::engine::results::Status;
use saltdeck::engine::{Link, Phase, Run, RunId};
use saltdeck::salt::{Call, Jid, MinionId};
use tempfile::TempDir;

use self::driver::{Driver, Launch, apply, plan, start_runner, statuses};

/// A schedule mostly waits for a timeout, so many share a core.
const AT_ONCE: usize = 8;
const FAULTS: &[&str] = &[
    "freeze",
    "restart",
    "stop",
    "cut",
    "lose-answer",
    "lose-publish",
    "drop 3",
    "drop 30%",
    "duplicate 50%",
    "delay 300 30%",
    "reorder 50%",
    "unknown-return",
    "garbage",
    "oversized 2",
    "down web002",
    "down api*",
];

#[test]
fn no_fault_sends_a_job_twice_loses_a_cached_return_or_makes_a_minion_look_good() {
    let schedules = std::env::var("SALTDECK_TEST_SCHEDULES").map_or(64, |count| count.parse().unwrap());
    let (next, returns, unknown) = (AtomicU64::new(0), AtomicU64::new(0), AtomicU64::new(0));
    std::thread::scope(|scope| {
        for _ in 0..AT_ONCE {
            scope.spawn(|| {
                for seed in
                    std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|n| *n < schedules)
                {
                    let (landed, unconfirmed) = play(seed);
                    returns.fetch_add(landed, Ordering::Relaxed);
                    unknown.fetch_add(unconfirmed.into(), Ordering::Relaxed);
                }
            });
        }
    });
    println!("{schedules} schedules: {returns:?} returns, {unknown:?} runs with a publish left unknown");
    assert!(returns.into_inner() >= schedules, "the faults left almost nothing to check");
}

/// Gives how many returns landed, and whether a publish stayed unknown.
fn play(seed: u64) -> (u64, bool) {
    let (mut rng, dir) = (Rng::with_seed(seed), TempDir::new().unwrap());
    let transport = if rng.bool() { Transport::ZeroMq } else { Transport::Tcp };
    let options = Options { seed, transport, failures: true, states: 16, speed: 400.0, ..Options::quiet(15) };
    let demo = Demo::start(dir.path(), options).unwrap();
    let mut driver = Driver::within(Duration::from_millis(700), demo.dir());
    let settings = &mut driver.session.engine_for_tests().settings;
    (settings.timeout, settings.gather_timeout) = (Duration::from_millis(150), Duration::from_millis(250));
    let shape = rng.choice(["all", "5", "40%", "1,30%,rest"]).unwrap().parse().unwrap();
    let pace = Pace { shape, max_failures: Size::Count(rng.choice([0, 0, 4]).unwrap()), ..Pace::default() };
    let launch = Launch { pace, progress: Some(rng.bool()), ..plan(Call::new("state.apply"), &demo.minions()) };
    let faults: Vec<&str> = (0..rng.usize(2..6)).map(|_| *rng.choice(FAULTS).unwrap()).collect();
    let story = format!("seed {seed}, {faults:?}");

    let strike = |fault: &str| demo.command(fault).unwrap_or_else(|why| panic!("{story}: {why}"));
    // Whatever lasts is struck first, so that the first wave meets it too.
    let (first, later) = faults.split_at(usize::from(faults[0].starts_with(['l', 'd'])));
    first.iter().for_each(|fault| drop(strike(fault)));
    let id = driver.launch(launch);
    for fault in later {
        work(&mut driver, id, &demo, rng.u64(..60), &story);
        strike(fault);
        if let Some(cure) = [("freeze", "thaw"), ("stop", "restart")].iter().find(|(of, _)| of == fault) {
            work(&mut driver, id, &demo, rng.u64(..1000), &story);
            strike(cure.1);
        }
    }
    while driver.run(id).is_active() {
        let waits = |run: &Run| run.rollout.as_ref().unwrap().held.is_some() && run.tally().of(Phase::Running) == 0;
        driver.until(&story, |driver| !driver.run(id).is_active() || waits(driver.run(id)));
        driver.act(|session| session.engine_for_tests().set_held(id, false));
    }
    driver.until(&story, |driver| demo.is_idle() && *driver.session.engine().link() == Link::Live);

    let sent = sent_to(&demo, &story);
    let mut witness = Driver::on(demo.dir());
    let mut cached = BTreeMap::new();
    for jid in sent.values() {
        let job = witness.open(jid);
        let returned = witness.run(job).slots().iter().filter(|(_, slot)| slot.returned);
        cached.extend(returned.map(|(minion, slot)| (minion.clone(), slot.phase.status())));
    }
    driver.until(&format!("every cached return has landed: {story}"), |driver| {
        cached.iter().all(|(minion, status)| driver.run(id).phase(minion) == Some(Phase::Done(*status)))
    });
    let run = driver.run(id);
    for (minion, status) in run.statuses() {
        assert!(!status.is_good() || cached.get(minion) == Some(&status), "{story}: {minion} has no good return");
        assert!(status != Status::NotSent || !sent.contains_key(minion), "{story}: {minion} was sent to");
    }
    (cached.len() as u64, run.jids.iter().any(|jid| driver.session.engine().runs.is_unconfirmed(jid)))
}

/// Lets the session work for a while. The doomed minions must look good at no point.
fn work(driver: &mut Driver, id: RunId, demo: &Demo, milliseconds: u64, story: &str) {
    let doomed = [Quirk::NewKernel, Quirk::LockedOut, Quirk::MissingPillar].map(|quirk| demo.minions_with(quirk));
    let started = Instant::now();
    while started.elapsed() < Duration::from_millis(milliseconds) {
        driver.step();
        let good = |minion: &MinionId| driver.run(id).phase(minion).unwrap().status().is_good();
        assert!(!doomed.iter().flatten().any(good), "{story}");
    }
}

fn sent_to(demo: &Demo, story: &str) -> BTreeMap<MinionId, Jid> {
    let mut sent = BTreeMap::new();
    for publish in demo.publishes().into_iter().filter(|publish| publish.call.runs_states()) {
        for minion in publish.minions {
            assert_eq!(sent.insert(minion.clone(), publish.jid.clone()), None, "{story}: {minion} was sent to twice");
        }
    }
    sent
}

#[test]
fn a_job_too_large_for_one_read_opens_whole_from_the_cache() {
    let dir = TempDir::new().unwrap();
    let demo = Demo::start(dir.path(), Options::quiet(700)).unwrap();
    let mut sender = Driver::on(demo.dir());
    let id = sender.launch(plan(apply("motd"), &demo.minions()));
    let jid = sender.finish(id).jids[0].clone();

    let mut reader = Driver::on(demo.dir());
    reader.act(|session| session.list_jobs());
    reader.until("the cache is listed", |reader| reader.session.history.listed.is_some());
    reader.act(|session| session.survey([jid.clone()]));
    reader.until("the job is surveyed", |reader| reader.session.engine().listed[&jid].tally.is_some());
    let opened = reader.open(&jid);
    assert_eq!(reader.session.engine().listed[&jid].tally.unwrap().good(), 700);
    assert_eq!(statuses(reader.run(opened)), ["changed"; 700].join(" "));
    assert!(demo.publishes().iter().filter(|publish| publish.call.runs_states()).count() == 1);
}

#[test]
fn a_runner_that_returns_before_the_master_names_its_job_still_becomes_a_run() {
    let dir = TempDir::new().unwrap();
    let demo = Demo::start(dir.path(), Options::quiet(3)).unwrap();
    let mut driver = Driver::on(demo.dir());
    driver.act(|session| start_runner(session.engine_for_tests(), Call::new("fileserver.envs")));
    driver.until("it has returned", |driver| driver.session.engine().runs.iter().any(Run::is_success));
    let run = driver.session.engine().runs.iter().next().unwrap();
    assert!(run.is_runner());
    assert!(run.results.value("master").unwrap().strings().any(|name| name == "staging"));
}
