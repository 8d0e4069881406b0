//! A gate stays a gate, however the rest of a stopped rollout is sent, and its failures stay failures.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::rollouts::operator;
use crate::rollouts::scene::{Scene, reported};
use crate::support::{Operator, Terminal};

const REASON: &str = "error: HTTP 503 from /healthz (exit 7)";

/// Applies `sls` to all three minions, one at a time, until the gate stops it at `sick`.
fn stop_at(lab: &Lab, operator: &Operator, scene: &Scene, sls: &str, sick: &str) -> Value {
    scene.set(sick, "sick");
    let arguments = ["apply", "*", sls, "--batch", "1", "--health", &scene.health(), "--yes", "--json"];
    let report = operator.run(&arguments).exits(1).json();
    lab.wait_until_cached(report["minions"][sick]["jid"].as_str().or(report["jid"].as_str()).unwrap(), sick);
    report
}

fn row_of<'a>(screen: &'a str, word: &str) -> &'a str {
    screen.lines().find(|line| line.contains(word)).unwrap_or_default()
}

fn line(screen: &str, number: usize) -> &str {
    screen.lines().nth(number).unwrap_or_default()
}

/// By the run's title. The states' own text has the word too.
fn has_ended(screen: &str) -> bool {
    line(screen, 1).contains(" done")
}

#[test]
fn a_retry_of_a_reopened_run_checks_the_unhealthy_first_and_keeps_the_waves_and_the_gate() {
    let lab = Lab::shared();
    let (scene, operator) = (Scene::new(&lab, "regated"), operator(&lab));
    let report = stop_at(&lab, &operator, &scene, "regated", "db03");
    let jid = report["jid"].as_str().unwrap();

    let mut terminal = Terminal::start(&operator, &["watch", jid]);
    terminal.sees("1 failed").press("r").sees("First checks the health of db03").sees("yes, on 2 minions").press("y");
    lab.wait_until("it is checked again", || scene.checks() == [2, 0, 0]);
    terminal.sees("Stopped").sees("2 not sent").sees_that("its end", has_ended);
    assert_eq!(scene.runs(), [1, 0, 0]);

    scene.unset("db03", "sick");
    scene.set("web01", "sick");
    terminal.press("r").sees("yes, on 2 minions").press("y").sees("1 not sent").sees("did not pass on web01");
    assert_eq!((scene.runs(), scene.checks()), ([1, 1, 0], [3, 1, 0]));
    assert_eq!(terminal.press("q").exit_code(), 0);

    // The first job's id leads to the retry's journal too.
    scene.unset("web01", "sick");
    let mut terminal = Terminal::start(&operator, &["watch", jid]);
    terminal.sees("1 failed").press("r").sees("First checks the health of web01").sees("yes, on 1 minion").press("y");
    terminal.sees_that("3 changed", |screen| line(screen, 2).contains("3 changed")).sees_that("its end", has_ended);
    assert_eq!((scene.runs(), scene.checks()), ([1, 1, 1], [3, 2, 1]));
    assert_eq!(terminal.press("q").exit_code(), 0);
    let mut later = Value::Null;
    lab.wait_until("the last return is cached", || {
        later = operator.run(&["report", jid, "--json"]).json();
        reported(&later) == "changed changed changed"
    });
    assert_eq!((&later["causes"], &later["notes"]), (&json!([]), &Value::Null));
}

#[test]
fn a_failed_check_is_a_failure_and_a_cause_in_every_report_and_on_every_screen() {
    let lab = Lab::shared();
    let (scene, operator) = (Scene::new(&lab, "ailing"), operator(&lab));
    let mut open_before = Terminal::start(&operator, &[]);
    open_before.sees("bus:live");
    let report = stop_at(&lab, &operator, &scene, "ailing", "web01");
    let summary = format!("Health check failed: {REASON}");
    for jid in report["jids"].as_array().unwrap().iter().map(|jid| jid.as_str().unwrap()) {
        let later = operator.run(&["report", jid, "--json"]).exits(1).json();
        for report in [&report, &later] {
            assert_eq!(reported(report), "changed failed not_sent");
            assert_eq!(report["minions"]["web01"]["unhealthy"], format!("failed the health check: {REASON}"));
            let cause = &report["causes"][0];
            assert_eq!((&cause["summary"], &cause["minions"]), (&json!(summary), &json!(["web01"])));
        }
        assert_eq!(report["causes"], later["causes"]);
    }
    for format in [&[][..], &["--markdown"]] {
        let text = operator.run(&[&["report", report["jid"].as_str().unwrap()], format].concat()).exits(1).stdout;
        assert!(row_of(&text, "Cause 1").contains(REASON) && !text.contains(r#"{"pid""#), "{text}");
    }

    let csv = operator.run(&["report", report["jid"].as_str().unwrap(), "--csv"]).exits(1).stdout;
    assert!(row_of(&csv, "(health check)").contains(REASON), "{csv}");

    // A newer run keeps the second console from reading the rollout just because it is the latest.
    operator.run(&["apply", "db03", "ok", "--yes"]).exits(0);
    for mut terminal in [open_before, Terminal::start(&operator, &[])] {
        terminal.sees("bus:live").press("1").sees_that("web01 failing", |screen| row_of(screen, "web01").contains('✗'));
        terminal.press("5/ailing fun:state.apply outcome:failed\r");
        terminal.sees_that("its job failing", |screen| {
            screen.lines().any(|row| row.contains('✗') && row.contains("ailing"))
        });
        terminal.press("\r").sees("APPLY ailing").press("3").sees("1 cause on 1 of 3").sees(&summary);
    }
}

#[test]
fn dropping_the_gate_is_an_edit_that_is_warned_about() {
    let lab = Lab::shared();
    let (scene, operator) = (Scene::new(&lab, "ungated"), operator(&lab));
    let report = stop_at(&lab, &operator, &scene, "ungated", "db03");
    let again = operator.run(&["apply", "web01", "ungated", "--yes"]).exits(0);
    assert!(again.stderr.contains("drops the rollout's health check, which db03 failed"), "{again:?}");

    let mut terminal = Terminal::start(&operator, &["watch", report["jid"].as_str().unwrap()]);
    terminal.sees("1 failed").press("r").sees("yes, on 2 minions").sees_no("This drops");
    terminal.press("h").press("\x15\r").sees("This drops the rollout's health check");
    terminal
        .sees("yes, on 3 minions")
        .press("y")
        .sees_that("3 changed", |screen| line(screen, 2).contains("3 changed"))
        .sees_that("its end", has_ended);
    assert_eq!((scene.runs(), scene.checks()), ([2, 2, 1], [1, 0, 0]));
}

#[test]
fn a_new_apply_of_a_stopped_rollouts_states_starts_from_its_waves_and_its_gate() {
    let lab = Lab::shared();
    let (scene, operator) = (Scene::new(&lab, "reapplied"), operator(&lab));
    let report = stop_at(&lab, &operator, &scene, "reapplied", "db03");
    let mut terminal = Terminal::start(&operator, &["watch", report["jid"].as_str().unwrap()]);
    terminal
        .sees("1 failed")
        .press("*p")
        .sees("PREVIEW reapplied")
        .sees("3 would change")
        .sees_that("its end", has_ended);
    terminal.press("a").sees("gated on cmd.run").sees("yes, on 3 minions").press("y");
    terminal.sees("APPLY reapplied").sees("2 not sent").sees_that("its end", has_ended);
    assert_eq!(scene.runs(), [2, 0, 0]);

    terminal.press("1a").sees("States").press("reapplied\r").sees("gated on cmd.run").sees("yes, on 3 minions");
    terminal.press("y");
    lab.wait_until("it is checked again", || scene.checks() == [3, 0, 0]);
    terminal.sees("2 not sent").sees_that("its end", has_ended);
    assert_eq!(scene.runs(), [3, 0, 0]);
}

#[test]
fn a_saved_run_keeps_its_waves_and_its_gate_also_through_a_preview() {
    let lab = Lab::shared();
    let (scene, first) = (Scene::new(&lab, "stored"), operator(&lab));
    let report = stop_at(&lab, &first, &scene, "stored", "db03");
    let mut terminal = Terminal::start(&first, &["watch", report["jid"].as_str().unwrap()]);
    terminal.sees("1 failed").press(":save-run nightly\r").sees("Saved in");

    // Somebody with only the config, and no journal.
    let second = operator(&lab).with_config(&std::fs::read_to_string(first.config_file()).unwrap());
    let mut terminal = Terminal::start(&second, &[]);
    terminal.sees("bus:live").press(":load nightly\r").sees("Loaded nightly").press("p").sees("States").press("\r");
    terminal.sees("PREVIEW stored").sees("3 would change").sees_that("its end", has_ended);
    terminal
        .press("a")
        .sees("gated on cmd.run")
        .sees("yes, on 3 minions")
        .press("y")
        .sees("2 not sent")
        .sees_that("its end", has_ended);
    assert_eq!((scene.runs(), scene.checks()), ([2, 0, 0], [2, 0, 0]));
}

#[test]
fn a_last_wave_that_was_never_checked_is_no_success_and_a_resume_checks_it() {
    let lab = Lab::shared();
    let (scene, operator) = (Scene::new(&lab, "unchecked"), operator(&lab));
    scene.set("web01", "held");
    scene.set("web01", "sick");
    let arguments = ["apply", "web01", "unchecked", "--batch", "1", "--health", &scene.health(), "--yes"];
    let mut child = operator.command(&arguments).stdout(Stdio::null()).spawn().unwrap();
    scene.await_waiting("web01");
    child.kill().unwrap();
    child.wait().unwrap();
    scene.unset("web01", "held");

    let audit = std::fs::read_to_string(operator.state_dir().join("audit.jsonl")).unwrap();
    let sent: Value = serde_json::from_str(row_of(&audit, "state.apply")).unwrap();
    let jid = sent["jid"].as_str().unwrap();
    lab.wait_until_cached(jid, "web01");
    assert!(operator.run(&["report", jid]).exits(1).stdout.contains("no health check followed"));
    let resumed = operator.run(&["resume", "--yes", "--json"]).exits(1).json();
    assert_eq!((&*reported(&resumed), scene.runs(), scene.checks()), ("failed", [0, 1, 0], [0, 1, 0]));
}

#[test]
fn applying_a_gated_preview_keeps_its_waves_and_its_gate() {
    let lab = Lab::shared();
    let (scene, operator) = (Scene::new(&lab, "rehearsed"), operator(&lab));
    let options = ["--test", "--batch", "1,rest", "--health", &scene.health(), "--yes", "--json"];
    let preview = operator.run(&[&["apply", "*", "rehearsed"], &options[..]].concat()).exits(0).json();
    scene.set("db03", "sick");
    let mut terminal = Terminal::start(&operator, &["watch", preview["jids"][1].as_str().unwrap()]);
    terminal
        .sees("PREVIEW rehearsed")
        .sees_that("its end", |screen| has_ended(screen) && line(screen, 2).contains("3 would"));
    terminal.press("a").sees("gated on cmd.run").sees("yes, on 3 minions").press("y");
    terminal.sees("APPLY rehearsed").sees("2 not sent").sees_that("its end", has_ended);
    assert_eq!((scene.runs(), scene.checks()), ([1, 0, 0], [2, 1, 1]));
}

#[test]
fn a_retry_checks_the_wave_that_a_failed_state_left_unchecked() {
    let lab = Lab::shared();
    let (scene, operator) = (Scene::new(&lab, "halfway"), operator(&lab));
    scene.set("db03", "broken");
    scene.set("web01", "sick");
    let arguments = ["apply", "*", "halfway", "--batch", "2", "--health", &scene.health(), "--yes", "--json"];
    let report = operator.run(&arguments).exits(1).json();
    assert_eq!((&*reported(&report), scene.checks()), ("failed changed not_sent", [0, 0, 0]));

    scene.unset("db03", "broken");
    let mut terminal = Terminal::start(&operator, &["watch", report["jid"].as_str().unwrap()]);
    terminal.sees("no health check followed").press("r").sees("First checks the health of web01");
    terminal.sees("yes, on 2 minions").press("y").sees("did not pass on web01").sees_that("its end", has_ended);
    assert_eq!((scene.runs(), scene.checks()), ([1, 1, 0], [0, 1, 0]));
}

#[test]
fn a_rollout_that_another_saltdeck_is_sending_cannot_be_retried() {
    let lab = Lab::shared();
    let (scene, operator) = (Scene::new(&lab, "contested"), operator(&lab));
    scene.set("db03", "held");
    let arguments = ["apply", "*", "contested", "--batch", "1", "--health", &scene.health(), "--yes"];
    let mut child = operator.command(&arguments).stdout(Stdio::null()).spawn().unwrap();
    scene.await_waiting("db03");
    let mut terminal = Terminal::start(&operator, &["watch"]);
    terminal.sees("APPLY contested").sees("2 not sent").press("r").sees("another saltdeck is still sending");
    scene.unset("db03", "held");
    assert!(child.wait().unwrap().success());
    terminal.sees_that("the whole run", |screen| line(screen, 2).contains("3 changed"));
    assert_eq!((scene.runs(), scene.checks()), ([1, 1, 1], [1, 1, 1]));
}

#[test]
fn a_retry_from_the_overview_checks_again_and_its_pass_clears_the_status() {
    let lab = Lab::shared();
    let (scene, operator) = (Scene::new(&lab, "overseen"), operator(&lab));
    stop_at(&lab, &operator, &scene, "overseen", "web01");
    let status = || operator.run(&["status", "web01", "--json"]).json()["minions"]["web01"].clone();
    let sick = status();
    assert!(sick["status"] == "failed" && sick["unhealthy"].as_str().unwrap().contains(REASON), "{sick:#}");

    scene.unset("web01", "sick");
    let mut terminal = Terminal::start(&operator, &[]);
    terminal.sees("bus:live").press("2").sees("APPLY overseen").sees("1 failed");
    terminal.press("0/healthz\r").sees("Health check failed").press("r").sees("First checks the health of web01");
    terminal.sees("yes, on 1 minion").press("y");
    terminal.sees_that("its end", |screen| has_ended(screen) && line(screen, 2).contains("3 changed"));
    assert_eq!((scene.runs(), scene.checks()), ([1, 1, 1], [1, 2, 1]));
    assert_eq!(terminal.press("q").exit_code(), 0);
    assert_eq!(status()["unhealthy"], Value::Null);
}
