//! A job goes only to the confirmed minions, and only once.

use std::fs;
use std::process::Stdio;

use saltdeck::engine::{Intent, SendRequest, SendWarning};

use super::Marker;
use crate::headless::files_under;
use crate::lab::{Lab, version};
use crate::rollouts::driver::{Driver, apply, ids, plan, statuses};
use crate::rollouts::operator;
use crate::rollouts::scene::{Scene, reported};
use crate::support::{Operator, Terminal};

#[test]
fn a_resume_takes_only_its_own_arguments_and_its_health_secret_again() {
    let lab = Lab::shared();
    let (scene, operator) = (Scene::new(&lab, "resumed"), operator(&lab));
    scene.set("web01", "held");
    let health = "test.arg password=S3cret-4711";
    let arguments = ["apply", "web*", "resumed", "--batch", "1", "--health", health, "--yes"];
    let mut first = operator.command(&arguments).stdout(Stdio::null()).spawn().unwrap();
    scene.await_waiting("web01");
    assert!(operator.run(&["resume", "--yes"]).exits(2).stderr.contains("another saltdeck"));
    first.kill().and_then(|()| first.wait()).unwrap();
    scene.unset("web01", "held");

    let refused: [(&[&str], &str); 4] = [
        (&["resumed", "test=True", "--health", health], "not this rollout's arguments"),
        (&["other", "--health", health], "not this rollout's arguments"),
        (&[], "give --health again"),
        (&["--health", "test.ping"], "give --health again"),
    ];
    for (arguments, said) in refused {
        let outcome = operator.run(&[&["resume", "--yes"], arguments].concat()).exits(2);
        assert!(outcome.stderr.contains(said), "{outcome:?}");
    }
    assert_eq!(scene.runs(), [0, 1, 0]);

    let sls = lab.dir().join("states/resumed.sls");
    fs::write(&sls, fs::read_to_string(&sls).unwrap() + "later: test.nop\n").unwrap();
    let outcome = operator.run(&["resume", "resumed", "--health", health, "--yes"]).exits(0);
    assert!(outcome.stderr.contains("It began") && outcome.stderr.contains("resumed.sls"), "{outcome:?}");
    assert_eq!(scene.runs(), [0, 1, 1]);
    let found = std::process::Command::new("grep").args(["-r", "S3cret-4711"]).arg(operator.home()).output().unwrap();
    assert_eq!(found.status.code(), Some(1), "{found:?}");
}

#[test]
fn a_job_to_a_frozen_minion_is_said_to_run_when_it_wakes_and_does() {
    let lab = Lab::shared();
    let (marker, mut driver, web) = (Marker::with_sls(&lab, "thawed"), Driver::on(&lab.config_dir()), ids(&["web02"]));
    lab.freeze_minion("web02");
    let id = driver.launch(plan(apply("thawed"), &web));
    let silent = statuses(driver.finish(id));
    let retry = driver.session.view().propose(SendRequest::new(Intent::Retry(id)).to(web.clone()));
    let report = saltdeck::export::text(driver.run(id), &driver.session.engine().fleet, &Default::default());
    lab.thaw_minion("web02");
    assert_eq!((&*silent, retry.unwrap().warnings()), ("no_response", &[SendWarning::MayRunTwice(web)][..]));
    assert!(report.contains("when it wakes"), "{report}");
    driver.until("the late return comes", |driver| driver.run(id).is_success());
    assert!(marker.take());
}

#[test]
fn two_machines_with_one_id_are_both_shown_and_the_slower_one_can_fail_the_run() {
    let lab = Lab::shared();
    lab.start_twin_of("web02", "");
    let is_twin = "{% if grains.get('twin') %}sleep 2; false{% else %}true{% endif %}";
    lab.write_state("doubled.sls", &format!("x:\n  cmd.run:\n    - name: \"{is_twin}\"\n"));
    let outcome = operator(&lab).run(&["apply", "web02", "doubled", "--yes", "--json"]);
    lab.stop("twin");
    lab.salt(&["web02", "pillar.items"]);
    let report = outcome.exits(1).json();
    let second = &report["minions"]["web02 (second machine)"];
    assert_eq!(
        (&*reported(&report), &report["minions"]["web02"]["failed"], &second["failed"]),
        ("failed failed", &0.into(), &1.into())
    );
}

#[test]
fn a_state_run_on_a_resource_spares_the_minion_that_manages_it() {
    let lab = Lab::builder().minions(1).start();
    lab.write_pillar("top.sls", "base: {web01: [managed]}");
    lab.write_pillar("managed.sls", "resources: {dummy: {resource_ids: [dummy-01, dummy-02]}}");
    lab.stop_minion("web01");
    lab.start_minion("web01");
    let operator = operator(&lab);
    if !version().starts_with("3008") {
        // Earlier versions have no resources, so the id names nobody.
        operator.run(&["apply", "dummy-01", "ok", "--yes"]).exits(2);
        return;
    }
    lab.wait_until("the resources answer", || operator.run(&["run", "dummy-01", "test.ping"]).code == Some(0));
    let scene = Scene::new(&lab, "aimed");
    // Salt's own dummy resource cannot run states, and answers with an error.
    let table = [
        ("-L", "dummy-01", "failed", 0),
        ("-L", "dummy-01,dummy-02", "failed failed", 0),
        ("-L", "dummy-01,dummy-02,web01", "failed failed changed", 1),
    ];
    for (kind, target, statuses, runs) in table {
        let options = ["--batch", "2", "--max-failures", "0", "--yes", "--json"];
        let report = operator.run(&[&["apply", kind, target, "aimed"], &options[..]].concat()).exits(1).json();
        assert_eq!((&*reported(&report), scene.runs()), (statuses, [0, runs, 0]));
    }
    Terminal::start(&operator, &[]).sees("dummy-01").sees("resource");
}

#[test]
fn a_job_that_the_old_keep_jobs_setting_may_have_expired_is_not_sent_again() {
    let lab = Lab::shared();
    let (scene, operator) = (Scene::new(&lab, "expired"), Operator::on(lab.config_dir()));
    scene.set("web01", "held");
    let arguments = ["apply", "web*", "expired", "--batch", "1", "--max-failures", "0", "--yes"];
    let mut first = operator.command(&arguments).stdout(Stdio::null()).spawn().unwrap();
    scene.await_waiting("web01");
    first.kill().and_then(|()| first.wait()).unwrap();
    scene.unset("web01", "held");
    lab.wait_until("the job has ended", || !lab.salt(&["web01", "saltutil.running"]).contains("expired"));

    // The journal is made two hours old, so that its one job is unknown to the master, as after it has expired.
    let journal = files_under(&operator.state_dir())
        .into_iter()
        .find(|path| path.extension().is_some_and(|end| end == "open"))
        .unwrap();
    let old = saltdeck::salt::Jid::at(jiff::Timestamp::now() - std::time::Duration::from_secs(7200));
    let aged =
        regex::Regex::new(r"\d{20}").unwrap().replace_all(&fs::read_to_string(&journal).unwrap(), &*old).into_owned();
    fs::write(&journal, aged).unwrap();
    let setting = lab.config_dir().join("master.d/keep.conf");
    fs::create_dir_all(setting.parent().unwrap()).and_then(|()| fs::write(&setting, "keep_jobs: 1\n")).unwrap();
    let outcome = operator.run(&["resume", "--yes", "--json"]);
    fs::remove_file(setting).unwrap();
    assert_eq!((&*reported(&outcome.exits(1).json()), scene.runs()), ("no_response changed", [0, 1, 1]));
}
