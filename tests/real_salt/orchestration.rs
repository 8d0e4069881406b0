//! Orchestrations and other runners, as runs.

use saltdeck::engine::RunId;
use saltdeck::engine::results::Outcome::{self, Changed, Failed};
use saltdeck::salt::{Call, Jid};
use saltdeck::session::News;

use crate::lab::Lab;
use crate::rollouts::driver::{Driver, ids, start_runner, statuses};
use crate::rollouts::operator;
use crate::rollouts::scene::Scene;

fn write_orchestration(lab: &Lab, name: &str, sls: &str) {
    let steps = format!(
        "ping:\n  salt.function: [name: test.ping, tgt: web01]\ndeploy:\n  salt.state: [tgt: 'db*', sls: [{sls}]]\n"
    );
    lab.write_state(&format!("{name}.sls"), &steps);
}

fn start(driver: &mut Driver, call: Call) -> (Jid, RunId) {
    driver.news.clear();
    driver.act(|session| start_runner(session.engine_for_tests(), call));
    let started = |driver: &Driver| {
        driver.news.iter().find_map(|news| if let News::RunnerStarted(jid) = news { Some(jid.clone()) } else { None })
    };
    driver.until("the runner starts", |driver| started(driver).is_some());
    let jid = started(driver).unwrap();
    let id = driver.open(&jid);
    (jid, id)
}

/// Each step's outcome, and the statuses of its job's minions.
fn steps(driver: &Driver, id: RunId) -> Vec<(Option<Outcome>, String)> {
    let steps = driver.session.engine().orchestration_steps(id).into_iter();
    steps.map(|step| (step.outcome, step.run.map(|job| statuses(driver.run(job))).unwrap_or_default())).collect()
}

#[test]
fn an_orchestration_shows_its_steps_live_and_from_the_cache_and_names_the_nested_cause() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "stepped");
    write_orchestration(&lab, "site", "stepped");
    ["held", "broken"].iter().for_each(|mark| scene.set("db03", mark));
    let (mut driver, mut onlooker) = (Driver::on(&lab.config_dir()), Driver::on(&lab.config_dir()));
    let (jid, id) = start(&mut driver, Call::new("state.orchestrate").arg("site"));
    let midway = [(Some(Outcome::Unchanged), "ok".to_owned()), (None, "no_response".to_owned())];
    driver.until("the second step is under way", |driver| steps(driver, id) == midway);
    onlooker.until("somebody else sees the same", |onlooker| {
        onlooker.session.engine().runs.newest_state_run().is_some_and(|run| steps(onlooker, run.id) == midway)
    });

    scene.unset("db03", "held");
    let run = driver.finish(id);
    assert!(run.is_runner() && !run.is_success());
    assert_eq!(run.title(), "runner.state.orchestrate site");
    let ended = [(Some(Changed), "ok".to_owned()), (Some(Failed), "failed".to_owned())];
    assert_eq!(steps(&driver, id), ended);

    let deploy = driver.session.engine().orchestration_steps(id)[1].run.unwrap();
    lab.wait_until_cached(&driver.run(deploy).jids[0], "db03");
    let mut later = Driver::on(&lab.config_dir());
    let id = later.open(&jid);
    assert_eq!(steps(&later, id), ended);
    assert_eq!(later.run(id).results.causes()[0].minions.iter().cloned().collect::<Vec<_>>(), ids(&["db03"]));
    let report = operator(&lab).run(&["report", &jid, "--json"]).exits(1).json();
    assert_eq!((report["causes"].as_array().unwrap().len(), &report["causes"][0]["states"][0]), (1, &"check".into()));
    let text = operator(&lab).run(&["report", &jid]).exits(1).stdout;
    assert_eq!(text.lines().next(), Some("runner.state.orchestrate site, 1 minion: 1 failed, failed on the master"));
}

#[test]
fn a_previewed_orchestration_changes_nothing_and_a_plain_runner_gives_its_return() {
    let lab = Lab::shared();
    let (scene, mut driver) = (Scene::new(&lab, "rehearsed"), Driver::on(&lab.config_dir()));
    write_orchestration(&lab, "rehearsal", "rehearsed");
    let (_, preview) = start(&mut driver, Call::new("state.orchestrate").arg("rehearsal").previewing());
    let (_, envs) = start(&mut driver, Call::new("fileserver.envs"));
    let (_, wrong) = start(&mut driver, Call::new("state.orchestrate").arg("absent"));
    let run = driver.finish(preview);
    assert!(run.is_preview() && run.is_success(), "{}", statuses(run));
    assert_eq!((scene.runs(), &*steps(&driver, preview)[1].1), ([0, 0, 0], "changed"));
    assert_eq!(driver.finish(envs).results.value("master").unwrap().strings().collect::<Vec<_>>(), ["base"]);
    assert!(driver.finish(wrong).results.causes()[0].summary.contains("absent"));
}
