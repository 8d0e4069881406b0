use std::fs;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{MINION, Scene, is, note};
use crate::lab::Lab;

#[test]
fn a_job_whose_files_are_damaged_or_late_leaves_the_status_not_current() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "damaged");
    for (file, is_emptied) in
        [(".load.p", true), (".load.p", false), ("web01/return.p", true), ("web01/return.p", false)]
    {
        scene.apply(false);
        scene.is("ok", 0);
        let path = scene.folder(&scene.apply(true)).join(file);
        let aside = scene.file("aside");
        fs::rename(&path, &aside).unwrap();
        if is_emptied {
            fs::write(&path, "").unwrap();
        }
        assert!(note(&scene.is("ok", 2)).contains("later"), "{file}");
        fs::rename(&aside, &path).unwrap();
        assert_eq!(scene.is("failed", 1)["current"], true);
    }
}

#[test]
fn a_wiped_job_cache_leaves_the_status_not_current_until_the_next_run() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "wiped");
    let remote = scene.through_salt_api();
    scene.apply(false);
    for operator in [&scene.operator, &remote] {
        is(operator, "ok", 0);
    }
    scene.apply(true);
    scene.wipe_job_cache();
    scene.run(&["test.ping"]);
    for operator in [&scene.operator, &remote, &scene.operator] {
        is(operator, "ok", 2);
    }
    scene.apply(false);
    for operator in [&scene.operator, &remote] {
        is(operator, "ok", 0);
    }
}

#[test]
fn a_state_run_counts_also_as_one_of_several_functions() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "several");
    scene.apply(false);
    scene.set("broken", true);
    scene.run(&["test.ping,state.apply", ",", "several"]);
    assert_eq!(scene.is("failed", 1)["causes"][0]["states"][0], "check");
    is(&scene.through_salt_api(), "failed", 1);
    scene.set("broken", false);
    scene.run(&["state.apply,test.ping", "several", "test=True", ","]);
    scene.is("failed", 1);
    scene.run(&["state.apply,test.ping", "several", ","]);
    scene.is("ok", 0);
}

#[test]
fn a_schedule_with_a_returner_is_read_or_leaves_the_status_not_current() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "returner");
    scene.apply(false);
    scene.set("broken", true);
    let schedule = ["function=state.apply", "job_args=[returner]", "days=9", "returner=local", "persist=False"];
    scene.run(&[&["schedule.add", "returner"], &schedule[..]].concat());
    scene.run(&["schedule.run_job", "returner"]);
    lab.wait_until("the scheduled run is read", || scene.status().code == Some(1));
    scene.run(&["schedule.delete", "returner", "persist=False"]);
    scene.is("failed", 1);
    let found = scene.through_salt_api().run(&["status", MINION, "--json"]).json();
    assert!(found["minions"][MINION]["status"] == "failed" || found["current"] == false, "{found:#}");
}

#[test]
fn a_collector_that_is_behind_is_not_trusted() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "behind");
    for operator in [Scene::new(&lab, "behind").operator, scene.through_salt_api()] {
        scene.apply(false);
        let mut collector = operator.command(&["collect", "--follow"]).stdout(Stdio::null()).spawn().unwrap();
        lab.wait_until("the collector is in step", || {
            let masters = fs::read_dir(operator.state_dir().join("masters")).into_iter().flatten().flatten();
            masters.map(|master| master.path().join("collector.sock")).any(|socket| socket.exists())
        });
        let before = operator.run(&["status", MINION]);
        kill(Pid::from_raw(collector.id().cast_signed()), Signal::SIGSTOP).unwrap();
        scene.apply(true);
        let after = operator.run(&["status", MINION]);
        collector.kill().unwrap();
        collector.wait().unwrap();
        before.exits(0);
        assert!(after.exits(1).stdout.contains("1 failing"));
    }
}
