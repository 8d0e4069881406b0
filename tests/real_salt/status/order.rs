use std::fs;

use saltdeck::salt::Jid;

use super::{MINION, Scene, is, note};
use crate::lab::Lab;

#[test]
fn a_queued_failure_outranks_the_pass_that_it_waited_for() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "queued");
    let broken = scene.file("broken");
    lab.write_state("queued_second.sls", "include: [queued]\n");
    // The first run breaks the second as it ends. A schedule's job id is made only then, so it is the higher one.
    let last = format!("include: [queued]\nlast: {{cmd.run: [name: 'touch {}']}}\n", broken.display());
    lab.write_state("queued_first.sls", &last);
    scene.run(&[
        "schedule.add",
        "queued",
        "function=state.apply",
        "job_args=[queued_first]",
        "days=9",
        "persist=False",
    ]);
    scene.hold(|| scene.run(&["schedule.run_job", "queued"]));
    let queued = scene.start(&["state.apply", "queued_second", "queue=True"]);
    scene.set("wait", false);
    lab.wait_until_cached(&queued, MINION);
    scene.run(&["schedule.delete", "queued", "persist=False"]);

    let entries = scene.operator.run(&["history", "--name", "last", "--json"]).exits(0).json();
    assert!(entries["entries"][0]["jid"].as_str().unwrap() > queued.as_str(), "{entries:#}");
    assert_eq!(scene.is("failed", 1)["causes"][0]["states"][0], "check");
    is(&scene.through_salt_api(), "failed", 1);
}

#[test]
fn a_pass_with_an_id_from_the_future_outranks_nothing_later() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "future");
    let jid = Jid::at(jiff::Timestamp::now() + jiff::SignedDuration::from_hours(2));
    let publish = format!(
        "import salt.client; salt.client.LocalClient('{}/master').cmd_async('{MINION}', 'state.apply', ['future'], jid='{jid}')",
        lab.config_dir().display()
    );
    lab.python(&publish, b"");
    lab.wait_until_cached(&jid, MINION);
    scene.is("ok", 0);
    scene.apply(true);
    scene.is("failed", 1);
    is(&scene.through_salt_api(), "failed", 1);
}

#[test]
fn a_run_that_was_stopped_clears_nothing_that_it_did_not_reach() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "stopped");
    let apply_and_stop = || {
        let jid = scene.hold(|| scene.start(&["state.apply", "stopped"]));
        scene.run(&["state.soft_kill", &jid]);
        scene.set("wait", false);
        lab.wait_until_cached(&jid, MINION);
    };
    scene.apply(true);
    apply_and_stop();
    scene.is("failed", 1);
    is(&scene.through_salt_api(), "failed", 1);
    scene.apply(false);
    scene.is("ok", 0);
    apply_and_stop();
    assert!(note(&scene.is("stale", 1)).contains("cut short"));

    // A state that was really taken out stops counting.
    scene.apply(true);
    let text = fs::read_to_string(lab.dir().join("states/stopped.sls")).unwrap();
    lab.write_state("stopped.sls", text.lines().next().unwrap());
    scene.apply(true);
    scene.is("ok", 0);
}
