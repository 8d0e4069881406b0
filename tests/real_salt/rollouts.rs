//! Waves, resuming, stopping, retrying and a master that goes away, on real Salt.

#[path = "../offline/faults/driver.rs"]
pub mod driver;
mod restarts;
pub mod scene;
mod undo;

use std::process::Stdio;
use std::time::Duration;

use saltdeck::engine::event_log::{Body, LoggedEvent};
use saltdeck::engine::pace::Pace;
use saltdeck::engine::rollout::reasons::GaveUp;
use saltdeck::engine::{Force, Link, Phase, SlotNote};
use saltdeck::history::Trend;

use self::driver::{Driver, Launch, apply, ids, plan, retry, statuses, stop};
use self::scene::{ALL, Scene, reported};
use crate::lab::Lab;
use crate::support::Operator;

/// A loaded machine must not make a live minion look silent at the ping.
pub fn operator(lab: &Lab) -> Operator {
    Operator::new(["-c", lab.config_dir().to_str().unwrap(), "--timeout", "60"])
}

#[test]
fn a_failing_canary_or_an_unhealthy_one_touches_no_second_minion() {
    let lab = Lab::shared();
    let (scene, operator) = (Scene::new(&lab, "canary"), operator(&lab));
    scene.set("db03", "broken");
    let report = operator.run(&["apply", "*", "canary", "--batch", "1,rest", "--yes", "--json"]).exits(1).json();
    assert_eq!((&*reported(&report), scene.runs()), ("failed not_sent not_sent", [1, 0, 0]));

    scene.unset("db03", "broken");
    let gate = ["apply", "*", "canary", "--batch", "1", "--health", "match.glob db03", "--yes", "--json"];
    let report = operator.run(&gate).exits(1).json();
    assert_eq!((&*reported(&report), scene.runs()), ("changed failed not_sent", [2, 1, 0]));
    assert!(report["notes"].to_string().contains("did not pass on web01"));
}

#[test]
fn a_rollout_reaches_each_minion_once_across_a_kill_and_a_resume() {
    let lab = Lab::shared();
    let (scene, operator) = (Scene::new(&lab, "resumed"), operator(&lab));
    scene.set("web01", "held");
    let arguments = ["apply", "-G", "role:*", "resumed", "--batch", "1", "--yes"];
    let mut child = operator.command(&arguments).stdout(Stdio::null()).spawn().unwrap();
    scene.await_waiting("web01");
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(scene.runs(), [1, 1, 0]);

    scene.unset("web01", "held");
    let report = operator.run(&["resume", "--yes", "--json"]).exits(0).json();
    assert_eq!((&*reported(&report), scene.runs()), ("changed changed changed", [1, 1, 1]));
    assert_eq!(report["jids"].as_array().unwrap().len(), 3);
    ALL.iter().for_each(|minion| lab.wait_until_cached(report["minions"][minion]["jid"].as_str().unwrap(), minion));
    let wave = report["minions"]["web01"]["jid"].as_str().unwrap();
    assert_eq!(operator.run(&["report", wave, "--json"]).exits(0).json()["minions"], report["minions"]);

    let stranger = self::operator(&lab).run(&["report", wave, "--json"]).exits(0).json();
    assert_eq!(reported(&stranger), "changed");
    assert!(stranger["notes"].to_string().contains("one part of a batched run"));
}

#[test]
fn a_stopped_minion_is_incomplete_however_it_was_stopped_and_whoever_reports_it() {
    let lab = Lab::shared();
    let (scene, mut driver) = (Scene::new(&lab, "stopped"), Driver::on(&lab.config_dir()));
    ALL.iter().for_each(|minion| scene.set(minion, "held"));
    let id = driver.launch(Launch { progress: Some(false), ..plan(apply("stopped"), &ids(&ALL)) });
    driver.until("all are at work", |_| ALL.iter().all(|minion| scene.is_waiting(minion)));
    for (minion, force) in ALL.into_iter().zip(Force::ALL) {
        driver.act(|session| stop(session.engine_for_tests(), id, &ids(&[minion]), force));
    }
    let told = |line: &LoggedEvent| match &line.body {
        Body::Event(event) => event.tag().ends_with("/ret/db03") && event.data.get("fun").text() == "state.soft_kill",
        _ => false,
    };
    driver.until("the gentle one has been told", |driver| driver.session.engine().events.lines().iter().any(told));
    scene.unset("db03", "held");
    driver.until("the gentle one returns", |driver| driver.run(id).slots()["db03"].returned);
    let run = driver.finish(id);
    assert_eq!(statuses(run), "incomplete incomplete incomplete");
    assert_eq!(run.results.states("db03").len(), 2);

    lab.wait_until_cached(&run.jids[0], "db03");
    let report = operator(&lab).run(&["report", &run.jids[0], "--json"]).exits(1).json();
    assert_eq!(reported(&report), "incomplete no_response no_response");
}

#[test]
fn a_regression_is_named_by_the_comparison_and_retried_on_its_minion_alone() {
    let lab = Lab::shared();
    let (scene, mut driver) = (Scene::new(&lab, "regressed"), Driver::on(&lab.config_dir()));
    let (webs, recording) = (ids(&["web01", "web02"]), driver.home.path().join("recording"));
    let first = driver.launch(plan(apply("regressed"), &webs));
    assert!(driver.finish(first).is_success());

    scene.set("web02", "broken");
    driver.act(|session| session.start_recording(&recording)).unwrap();
    let second = driver.launch(plan(apply("regressed").kwarg("pillar", &saltdeck::data!({"pin": "s3cr3t-9"})), &webs));
    assert_eq!(statuses(driver.finish(second)), "changed failed");
    driver.act(|session| session.stop_recording());
    driver.act(|session| {
        session.load_history();
        session.execute(saltdeck::session::Command::Watch(second));
    });
    driver.until("the run is compared with the first", |driver| {
        driver.session.history.answers.comparison_of(second).is_some_and(|it| !it.findings.is_empty())
    });
    let findings = driver.session.history.answers.comparison_of(second).unwrap().findings.clone();
    assert_eq!((findings[0].change, &*findings[0].state), (Trend::NewlyFailing, "check"));
    assert_eq!(findings[0].minions, ids(&["web02"]));

    let replayed = Operator::new([""; 0]).run(&["report", recording.to_str().unwrap(), "--json"]).exits(1).json();
    assert_eq!((&*reported(&replayed), &replayed["causes"][0]["states"][0]), ("changed failed", &"check".into()));
    assert!(!String::from_utf8_lossy(&std::fs::read(&recording).unwrap()).contains("s3cr3t-9"));

    scene.unset("web02", "broken");
    driver.act(|session| retry(session.engine_for_tests(), second, &webs));
    assert!(driver.finish(second).is_success());
    assert_eq!((scene.runs(), driver.run(second).slots()["web02"].attempts()), ([0, 2, 3], 2));
}

#[test]
fn applying_a_preview_flags_the_minion_that_changed_meanwhile() {
    let lab = Lab::shared();
    let file = |minion: &str| lab.dir().join(format!("drifted-{minion}"));
    let state =
        format!("conf:\n  file.managed:\n    - name: {}\n    - contents: new\n", file("{{ grains.id }}").display());
    lab.write_state("drifted.sls", &state);
    let (mut driver, webs) = (Driver::on(&lab.config_dir()), ids(&["web01", "web02"]));
    webs.iter().for_each(|minion| std::fs::write(file(minion), "old\n").unwrap());
    let preview = driver.launch(plan(apply("drifted").previewing(), &webs));
    let call = driver.finish(preview).call.clone().unwrap().applying();

    std::fs::write(file("web02"), "edited by hand\n").unwrap();
    let id = driver.launch(Launch { preview: Some(preview), ..plan(call, &webs) });
    assert_eq!(driver.finish(id).preview_drift.keys().cloned().collect::<Vec<_>>(), ids(&["web02"]));
}

#[test]
fn a_slow_or_queued_minion_is_waited_for_and_one_given_up_on_still_lands_late() {
    let lab = Lab::shared();
    let (scene, mut driver) = (Scene::new(&lab, "patient"), Driver::on(&lab.config_dir()));
    let web = ids(&["web01"]);
    driver.session.engine_for_tests().settings.timeout = Duration::from_millis(500);
    driver.session.engine_for_tests().settings.gather_timeout = Duration::from_secs(10);
    scene.set("web01", "held");
    let slow = driver.launch(Launch { progress: Some(false), ..plan(apply("patient"), &web) });
    driver.until("it is at work", |_| scene.is_waiting("web01"));
    let queued = driver.launch(plan(apply("patient").kwarg("queue", &true), &web));
    let since = driver.session.engine().now();
    driver.until("both have shown a sign of life", |driver| {
        let slot = |id| &driver.run(id).slots()["web01"];
        slot(slow).heard > since && slot(queued).note == Some(SlotNote::InMinionQueue)
    });
    assert_eq!([slow, queued].map(|id| driver.run(id).phase("web01")), [Some(Phase::Running); 2]);

    driver.act(|session| session.engine_for_tests().give_up(slow, GaveUp::MasterLost));
    assert_eq!(statuses(driver.run(slow)), "no_response");
    scene.unset("web01", "held");
    assert!(driver.finish(queued).is_success());
    driver.until("the late return lands", |driver| driver.run(slow).is_success());
    assert_eq!(scene.runs(), [0, 2, 0]);
}

#[test]
fn a_rollout_outlasts_a_frozen_master_and_a_restarted_one() {
    let lab = Lab::shared();
    let (scene, mut driver) = (Scene::new(&lab, "outlasting"), Driver::on(&lab.config_dir()));
    let is_lost = |driver: &Driver| matches!(driver.session.engine().link(), Link::Lost { .. });
    driver.session.engine_for_tests().settings.timeout = Duration::from_secs(60);
    scene.set("db03", "held");
    let pace = Pace { shape: "1,rest".parse().unwrap(), ..Pace::default() };
    let id = driver.launch(Launch { pace, progress: Some(false), ..plan(apply("outlasting"), &ids(&ALL)) });
    driver.until("the canary is at work", |_| scene.is_waiting("db03"));

    lab.freeze_master();
    driver.until("the freeze is noticed", is_lost);
    lab.thaw_master();
    driver.until("the master answers again", |driver| !is_lost(driver));

    // salt-api goes too, so that later tests get one that is on the new bus.
    ["master", "api"].iter().for_each(|daemon| lab.stop(daemon));
    driver.until("the stop is noticed", is_lost);
    lab.start_stopped();
    // The session is not stepped meanwhile, so this return passes while it has no bus.
    scene.unset("db03", "held");
    let (jid, reporter) = (driver.run(id).jids[0].clone(), operator(&lab));
    lab.wait_until("the canary's return is cached", || reporter.run(&["report", &jid]).code == Some(0));
    let run = driver.finish(id);
    assert_eq!((&*statuses(run), scene.runs()), ("changed changed changed", [1, 1, 1]));
    assert!(run.notes.iter().any(|note| note.to_string().contains("gap")));
}

/// The words after `saltdeck` of the first command in that section of the manual that holds `part`.
fn guide_command(heading: &str, part: &str) -> Vec<String> {
    let pages = [include_str!("../../docs/changes.md"), include_str!("../../docs/going-back.md")];
    let guide = pages.concat().replace("\\\n", " ");
    let section = guide.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let mut commands = section.lines().filter_map(|line| line.strip_prefix("saltdeck "));
    saltdeck::salt::args::split(commands.find(|command| command.contains(part)).unwrap()).unwrap()
}
