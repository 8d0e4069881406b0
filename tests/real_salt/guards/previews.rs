use serde_json::json;

use super::{Marker, on_production};
use crate::lab::Lab;
use crate::rollouts::operator;
use crate::rollouts::scene::reported;
use crate::support::Terminal;

#[test]
fn a_function_that_ignores_test_is_asked_about_and_is_not_reported_as_a_preview() {
    let lab = Lab::shared();
    let (marker, operator) = (Marker::with_sls(&lab, "requested"), operator(&lab));
    let request = ["run", "web01", "state.request", "requested", "test=True"];
    operator.run(&request).exits(2);
    let pending = operator.run(&["run", "web01", "state.check_request", "--yes", "--json"]).exits(0).json();
    assert_eq!(pending["minions"]["web01"]["return"], json!({}));

    operator.run(&[&request[..4], &["--yes"]].concat());
    let command = format!("name={}", marker.touch());
    let calls: [&[&str]; 2] = [&["state.run_request"], &["state.orchestrate_single", "cmd.run", &command]];
    for call in calls {
        let arguments = [&["run", "web01"], call, &["test=True", "--json"]].concat();
        assert!(operator.run(&arguments).exits(2).stderr.contains("not known to honour test=True"));
        operator.run(&[&arguments[..], &["--yes", "--read-only"]].concat()).exits(2);
        assert!(!marker.take());
    }
    let report = operator.run(&["run", "web01", "state.run_request", "test=True", "--yes", "--json"]).json();
    assert_eq!((&report["test"], marker.take()), (&json!(false), true));
}

#[test]
fn a_mocked_run_is_no_apply() {
    let lab = Lab::shared();
    let (marker, operator) = (Marker::with_sls(&lab, "mocked"), operator(&lab));
    let report = operator.run(&["apply", "web01", "mocked", "mock=True", "--yes", "--json"]).exits(1).json();
    assert_eq!((&*reported(&report), marker.take()), ("previewed", false));
    assert!(report["minions"]["web01"]["note"].as_str().unwrap().contains("mock=True"));
}

#[test]
fn a_preview_calls_no_state_but_still_runs_jinja_conditions_checks_and_slots() {
    let lab = Lab::shared();
    let markers = ["state", "jinja", "unless", "onlyif", "check", "slot"].map(|name| Marker::new(&lab, name));
    let [state, jinja, unless, onlyif, check, slot] = markers.each_ref().map(Marker::touch);
    let sls = format!(
        "{{% do salt['cmd.run']('{jinja}') %}}
guarded:
  cmd.run:
    - name: {state}
    - onlyif: {onlyif}
    - unless: {unless}; false
checked:
  test.succeed_without_changes:
    - check_cmd: [{check}]
slotted:
  test.nop:
    - comment: __slot__:salt:cmd.run('{slot}')
"
    );
    lab.write_state("previewed.sls", &sls);
    operator(&lab).run(&["apply", "web01", "previewed", "test=1", "--read-only"]).exits(0);
    assert_eq!(markers.map(|marker| marker.take()), [false, true, true, true, true, true]);
}

#[test]
fn a_preview_of_states_that_the_caller_supplies_is_asked_about_by_both_front_ends() {
    let lab = Lab::shared();
    let (marker, operator) = (Marker::new(&lab, "supplied"), on_production(&lab));
    let unless = format!("unless={}", marker.touch());
    operator.run(&["run", "web01", "state.single", "test.nop", "name=x", &unless, "test=True"]).exits(2);

    let mut terminal = Terminal::start(&operator, &[]);
    terminal.sees("3 minions").press("/web01\r!").sees("Run a function");
    terminal.press(&format!("state.single test.nop name=x '{unless}' test=1\r")).sees("yes, on 1 minion");
    assert!(!marker.take());
    terminal.press("y").sees("PREVIEW").sees("done");
    assert!(marker.take());
}

#[test]
fn a_preview_with_a_health_call_that_may_change_things_needs_a_yes() {
    let lab = Lab::shared();
    let marker = Marker::new(&lab, "health");
    let health = format!("cmd.run '{}'", marker.touch());
    let arguments = ["apply", "web*", "ok", "--test", "--batch", "1", "--health", &health];
    let operator = operator(&lab);
    operator.run(&arguments).exits(2);
    operator.run(&[&arguments[..], &["--yes", "--read-only"]].concat()).exits(2);
    assert!(!marker.take() && !operator.state_dir().join("audit.jsonl").exists());
}

#[test]
fn a_previewed_orchestration_with_a_real_step_is_asked_about_as_a_real_run() {
    let lab = Lab::shared();
    let marker = Marker::with_sls(&lab, "ordered");
    let step = "deploy:\n  salt.state:\n    - tgt: web01\n    - sls: [ordered]\n";
    lab.write_state("honest.sls", step);
    lab.write_state("forced.sls", &format!("{step}    - test: {{{{ pillar.get('really', True) }}}}\n"));
    lab.write_state("parallel.sls", "both:\n  salt.parallel_runners:\n    - runners: {one: {name: fileserver.envs}}\n");
    let operator = on_production(&lab);
    let mut terminal = Terminal::sized(&operator, &[], 120, 30);
    terminal.sees("3 minions");

    terminal.press(":orchestrate parallel test=True\r").sees("Salt runs both for real").sees("Type the number");
    terminal.press("n").sees("Cancelled");
    terminal.press(":orchestrate honest test=True\r").sees("y yes").press("y").sees("PREVIEW").sees("done");
    assert!(!marker.take());

    terminal.press(":orchestrate forced test=True 'pillar={really: false}'\r").sees("Salt runs deploy for real");
    terminal.sees("Type the number").press("y\r").sees("That is not the number");
    assert!(!marker.take());
    terminal.press("3\r").sees("RUNNER").sees("done").sees_no("PREVIEW");
    assert!(marker.take());
}
