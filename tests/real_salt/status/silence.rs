use super::{MINION, Scene, note};
use crate::lab::Lab;

#[test]
fn a_run_that_never_returned_is_not_made_good_by_a_ping() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "lost");
    scene.apply(false);
    let jid = scene.hold(|| scene.start(&["state.apply", "lost"]));
    scene.run(&["saltutil.kill_job", &jid]);
    scene.set("wait", false);
    scene.run(&["test.ping"]);
    assert!(note(&scene.is("stale", 1)).contains("has not returned"));
    scene.apply(false);
    scene.is("ok", 0);
}

#[test]
fn a_master_that_is_frozen_or_down_leaves_the_status_not_current() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "down");
    scene.apply(false);
    lab.freeze_master();
    let frozen = scene.status();
    lab.thaw_master();
    assert_eq!(frozen.exits(2).json()["current"], false);
    lab.stop("master");
    assert!(scene.is("ok", 2)["notes"].to_string().contains("no minion can report"));
}

#[test]
fn a_minion_that_failed_its_health_check_is_failing_until_a_later_check_or_apply_passes() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "gated");
    let sick = scene.file("sick");
    let check = format!("cmd.run 'if [ -e {} ]; then echo Error: HTTP 503 from /healthz; exit 1; fi'", sick.display());
    let apply_with_check = |is_sick: bool| {
        scene.set("sick", is_sick);
        let words = ["apply", MINION, "gated", "--yes", "--batch", "1", "--health", &check, "--health-timeout", "1s"];
        scene.operator.run(&words).exits(i32::from(is_sick));
    };
    apply_with_check(true);
    let status = scene.is("failed", 1);
    assert!(status["minions"][MINION]["unhealthy"].as_str().unwrap().contains("HTTP 503"), "{status:#}");
    assert!(status["causes"][0]["summary"].as_str().unwrap().contains("HTTP 503 from /healthz"), "{status:#}");
    scene.run(&["state.apply", "ok"]);
    scene.is("failed", 1);
    apply_with_check(false);
    scene.is("ok", 0);
    apply_with_check(true);
    scene.apply(false);
    scene.is("ok", 0);
}
