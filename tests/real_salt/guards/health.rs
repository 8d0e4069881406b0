use serde_json::Value;

use super::Marker;
use crate::lab::{Lab, free_ports};
use crate::rollouts::operator;
use crate::rollouts::scene::{Scene, reported};
use crate::support::Outcome;

fn gated(lab: &Lab, target: &str, sls: &str, health: &str, more: &[&str]) -> Outcome {
    operator(lab).run(&[&["apply", target, sls, "--yes", "--json", "--batch", "1", "--health", health], more].concat())
}

fn unhealthy(report: &Value, minion: &str) -> String {
    report["minions"][minion]["unhealthy"].as_str().unwrap_or_default().to_owned()
}

#[test]
fn an_answer_that_proves_nothing_stops_the_rollout_and_is_shown() {
    let lab = Lab::shared();
    let (scene, ports) = (Scene::new(&lab, "unproved"), free_ports());
    let nobody_listens = format!("http.query http://127.0.0.1:{}/", ports[0]);
    let table = [
        ("ps.pgrep no-such-daemon", "null"),
        (&*nobody_listens, "error"),
        ("cmd.run 'sleep 30' timeout=1", "Timed out"),
        ("cmd.retcode 'test 1 = 2'", "with 1"),
    ];
    for (round, (health, answer)) in table.into_iter().enumerate() {
        let report = gated(&lab, "web*", "unproved", health, &[]).exits(1).json();
        assert_eq!((&*reported(&report), scene.runs()), ("failed not_sent", [0, round + 1, 0]), "{health}");
        assert!(unhealthy(&report, "web01").contains(answer), "{report}");
    }
}

#[test]
fn a_command_passes_on_its_exit_status_whatever_it_prints() {
    let lab = Lab::shared();
    for health in ["cmd.run 'test 1 = 1'", "cmd.retcode 'test 1 = 1'", "cmd.run 'test 1 = 1' timeout=20"] {
        gated(&lab, "web01", "ok", health, &[]).exits(0);
    }
}

#[test]
fn the_last_wave_is_checked_after_the_wait_and_its_failure_is_kept() {
    let lab = Lab::shared();
    let died = Marker::new(&lab, "died");
    // The service dies a moment after its state has passed.
    let command = format!("(sleep 1; {}) >/dev/null 2>&1 &", died.touch());
    lab.write_state("dying.sls", &format!("start:\n  cmd.run:\n    - name: {command}\n"));
    let (operator, health) = (operator(&lab), format!("cmd.run 'test ! -e {}'", died.0.display()));
    let options = ["--batch", "1", "--batch-wait", "3s", "--health", &health, "--yes", "--json"];
    let report = operator.run(&[&["apply", "web01", "dying"], &options[..]].concat()).exits(1).json();
    assert!(unhealthy(&report, "web01").contains("health check"), "{report}");
    let later = operator.run(&["report", report["jid"].as_str().unwrap()]).exits(1);
    assert!(later.stdout.contains("The health check did not pass on web01."), "{later:?}");
}

#[test]
fn with_a_timeout_the_check_is_repeated_until_it_passes() {
    let lab = Lab::shared();
    let (scene, asked) = (Scene::new(&lab, "warming"), Marker::new(&lab, "asked"));
    let health = format!("cmd.shell 'test -e {} || {{ {}; false; }}'", asked.0.display(), asked.touch());
    gated(&lab, "web*", "warming", &health, &["--health-timeout", "60s"]).exits(0);
    assert_eq!(scene.runs(), [0, 1, 1]);
}

#[test]
fn the_chosen_canary_goes_first_and_the_config_sets_the_limit_of_failures() {
    let lab = Lab::shared();
    let scene = Scene::new(&lab, "fronted");
    scene.set("web02", "broken");
    let report = operator(&lab).run(&["apply", "*", "fronted", "--canary", "web02", "--yes", "--json"]).exits(1).json();
    assert_eq!((&*reported(&report), scene.runs()), ("not_sent not_sent failed", [0, 0, 1]));
    operator(&lab).run(&["apply", "web*", "fronted", "--canary", "db03", "--yes"]).exits(2);

    scene.set("db03", "broken");
    let lenient = operator(&lab).with_config("rollout: {max_failures: 3}");
    lenient.run(&["apply", "*", "fronted", "--batch", "1", "--yes"]).exits(1);
    assert_eq!(scene.runs(), [1, 1, 2]);
}
