//! `--only`, judged by which minions really run the job.

use std::fs;

use serde_json::json;

use super::Scene;
use crate::lab::Lab;

/// The state `mark` leaves a file for each minion that runs it, and `check` fails on those that have a `broken` file.
fn scene<'a>(lab: &'a Lab, sls: &'static str) -> Scene<'a> {
    let scene = Scene::new(lab, sls);
    let [ran, broken] = ["ran", "broken"].map(|name| scene.file(name).display().to_string());
    let text = format!(
        "mark: {{cmd.run: [name: 'touch {ran}.{{{{ grains.id }}}}']}}
check: {{cmd.run: [name: 'test ! -e {broken}.{{{{ grains.id }}}}']}}
"
    );
    lab.write_state(&format!("{sls}.sls"), &text);
    scene
}

/// The minions that have run it since the last look.
fn ran(scene: &Scene) -> Vec<String> {
    let has_run = |id: &&String| fs::remove_file(scene.file(&format!("ran.{id}"))).is_ok();
    scene.lab.minions().iter().filter(has_run).cloned().collect()
}

fn apply_with_salt(scene: &Scene, target: &str, returning: &[&str]) -> String {
    let said = scene.lab.salt(&[target, "--async", "state.apply", scene.sls]);
    let jid = said.split_whitespace().last().unwrap().to_owned();
    for minion in returning {
        scene.lab.wait_until_cached(&jid, minion);
    }
    ran(scene);
    jid
}

#[test]
fn only_the_minions_of_that_status_get_the_job_and_none_while_the_history_is_not_current() {
    let lab = Lab::shared();
    let scene = scene(&lab, "picked");
    let run = |line: &str| scene.operator.run(&Vec::from_iter(line.split(' ')));
    scene.set("broken.web02", true);
    apply_with_salt(&scene, "web*", &["web01", "web02"]);
    assert_eq!(run("minions --only failing,stale --columns role --csv").exits(0).stdout.lines().count(), 3);
    assert_eq!(run("status --only stale --json").exits(1).json()["counts"]["failing"], 0);

    assert_eq!(run("apply db* picked --only failing --yes --json").exits(0).json()["minions"], json!({}));
    run("plan * picked --only failing --out picked.plan").exits(0);
    let refused = run("apply --plan picked.plan --only stale --yes").exits(2).stderr;
    assert!(refused.contains("cannot be used with"), "{refused}");
    run("apply -G role:web picked --only failing,stale --yes").exits(1);
    assert_eq!(ran(&scene), ["web02"]);
    run("apply * picked --only stale --yes").exits(0);
    assert_eq!(ran(&scene), ["db03"]);

    // web01 has failed since, and its return cannot be read.
    scene.set("broken.web01", true);
    let jid = apply_with_salt(&scene, "web01", &["web01"]);
    fs::write(scene.folder(&jid).join("web01/return.p"), "").unwrap();
    let refused = run("apply * picked --only failing --yes").exits(2).stderr;
    assert!(refused.contains("may or may not be failing: web01") && ran(&scene).is_empty(), "{refused}");
    assert!(run("minions --only failing").exits(2).stdout.contains("web02"));
    assert_eq!(run("status web01 --only failing --json").exits(2).json()["current"], false);
    run("apply web02 picked --only failing --yes").exits(1);
    assert_eq!(ran(&scene), ["web02"]);
}

#[test]
fn a_minion_that_was_away_for_a_run_catches_up_as_soon_as_it_is_back() {
    let lab = Lab::shared();
    let scene = scene(&lab, "missed");
    let catch_up = || scene.operator.run(&["apply", "*", "missed", "--only", "stale", "--yes"]).exits(0).stderr;
    lab.stop_minion("web01");
    apply_with_salt(&scene, "*", &["web02", "db03"]);
    // A ping is overdue much sooner than a state run.
    scene.start(&["test.ping"]);
    lab.wait_until("it counts as silent", || scene.status().json()["minions"]["web01"]["status"] == "no_response");
    // `start_minion` pings it, and that would end its silence.
    lab.start_daemon(
        "web01",
        lab.program("salt-minion")
            .arg("-c")
            .arg(lab.minion_config_dir("web01"))
            .args(["-l", "info", "--pid-file"])
            .arg(scene.file("pid")),
    );
    lab.wait_until("it is back", || lab.log("web01").contains("Minion is ready to receive requests"));
    let mut said = String::new();
    lab.wait_until("it has caught up", || {
        said = catch_up();
        said.contains("stale: 1 of 3 minions")
    });
    assert_eq!(ran(&scene), ["web01"], "{said}");
}
