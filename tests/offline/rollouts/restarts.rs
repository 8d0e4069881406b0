//! The steps around a wave's job, with the test as the minions.

use std::time::Duration;

use saltdeck::engine::journal::Account;
use saltdeck::engine::pace::{Pace, StepWords};
use saltdeck::engine::{Intent, SendRequest};
use saltdeck::export::notes;
use saltdeck::salt::restarts::WaitFor;
use serde_json::json;

use super::bench::{Bench, apply, ids, pace, retry, send};
use crate::support::Operator;

const PROBE: &str = "slsutil.renderer";

fn balanced(shape: &str, max_failures: usize) -> Pace {
    Pace {
        steps: StepWords { before: vec!["lb.out".into()], health: Vec::new(), after: vec!["lb.in".into()] },
        ..pace(shape, max_failures)
    }
}

fn rebooting(shape: &str) -> Pace {
    Pace { wait_for: WaitFor::Reboot, health_timeout: Duration::from_secs(60), ..pace(shape, 0) }
}

fn answer(bench: &mut Bench, minions: &str, function: &str, value: impl Into<serde_json::Value> + Copy) {
    for minion in minions.chars() {
        bench.reply(&minion.to_string(), function, value.into());
    }
}

/// For so many seconds, the minion gives this start to every question.
fn shows(bench: &mut Bench, minion: &str, start: &str, seconds: u64) {
    for _ in 0..seconds {
        bench.wait(1);
        bench.reply(minion, PROBE, json!(start));
    }
}

fn said(bench: &Bench) -> String {
    notes::of_run(bench.run()).join(" ")
}

/// As after a kill: a new engine has only the journal and the job cache.
fn resumed(bench: Bench) -> Bench {
    let account = Box::new(Account::read(bench.journal.clone()).unwrap());
    let mut next = Bench { orders: bench.orders, journal: bench.journal, cache: bench.cache, ..Bench::new() };
    next.engine.set_time(bench.engine.now() + Duration::from_secs(1));
    let request = SendRequest::new(Intent::Resume { call: apply("web"), account, withdrawn: None }).to(Vec::new());
    next.id = send(&mut next.engine, request).unwrap().unwrap();
    next.settle();
    next
}

#[test]
fn the_next_wave_waits_for_a_new_boot_that_answers_twice() {
    let mut bench = Bench::rolling(2, rebooting("1"));
    assert_eq!(bench.waves(), "");
    answer(&mut bench, "a", PROBE, "old/1");
    bench.play("a");
    shows(&mut bench, "a", "old/1", 5);
    shows(&mut bench, "a", "old/2", 5);
    // A job that outlives its minion gives a new start once, and nothing answers after it.
    bench.wait(3);
    answer(&mut bench, "a", PROBE, "new/1");
    bench.wait(20);
    assert!(!bench.sent(PROBE).contains('b'));
    shows(&mut bench, "a", "new/7", 8);
    answer(&mut bench, "b", PROBE, "old/1");
    assert_eq!(bench.waves(), "a b");
}

#[test]
fn a_minion_that_never_left_or_never_came_back_stops_the_rollout_whatever_the_limit() {
    for (is_up, reason) in [(true, "it never left"), (false, "it did not come back within 1m")] {
        let mut bench = Bench::rolling(2, rebooting("1"));
        answer(&mut bench, "a", PROBE, "old/1");
        bench.play("a");
        if is_up {
            shows(&mut bench, "a", "old/1", 90)
        } else {
            bench.wait(90)
        }
        assert_eq!(bench.statuses(), "failed not_sent");
        assert!(bench.run().results.causes()[0].summary.contains(reason), "{reason}");

        // A retry waits again, and does not reboot it a second time.
        bench.act(|engine, id| {
            retry(engine, id, &ids(&["a", "b"]));
        });
        shows(&mut bench, "a", "new/1", 5);
        answer(&mut bench, "b", PROBE, "old/1");
        assert_eq!(bench.waves(), "a b");
    }
}

#[test]
fn a_job_that_never_returns_passes_only_once_its_minion_is_back() {
    let mut bench = Bench::rolling(1, rebooting("1"));
    answer(&mut bench, "a", PROBE, "old/1");
    bench.wait(30);
    assert!(bench.run().is_active() && !bench.run().is_success());
    shows(&mut bench, "a", "new/1", 8);
    assert!(!bench.run().is_active() && bench.run().is_success(), "{}", bench.statuses());
}

#[test]
fn a_minion_that_cannot_show_its_boot_is_neither_taken_out_nor_sent_the_job() {
    let mut bench = Bench::rolling(
        1,
        Pace { steps: StepWords { before: vec!["lb.out".into()], ..StepWords::default() }, ..rebooting("1") },
    );
    answer(&mut bench, "a", PROBE, "/412");
    assert_eq!((bench.sent("lb.out"), bench.waves(), bench.statuses()), ("".into(), "".into(), "not_sent".into()));
    assert!(said(&bench).contains("--wait-for restart") && !bench.run().is_active(), "{}", said(&bench));
}

#[test]
fn a_wave_that_stops_the_rollout_still_puts_back_the_minions_that_passed() {
    let mut bench = Bench::rolling(5, balanced("4", 1));
    answer(&mut bench, "abc", "lb.out", true);
    answer(&mut bench, "d", "lb.out", false);
    bench.play("Abc");
    answer(&mut bench, "b", "lb.in", true);
    answer(&mut bench, "c", "lb.in", false);
    assert_eq!([bench.sent("lb.out"), bench.waves(), bench.sent("lb.in")], ["abcd", "abc", "bc"]);
    assert_eq!(bench.statuses(), "failed ok failed not_sent not_sent");
    assert!(said(&bench).contains("Left out: a, c, d.") && said(&bench).contains("not sent to d."), "{}", said(&bench));
}

#[test]
fn a_resume_sends_no_call_twice_wherever_the_rollout_was_cut_off() {
    let steps =
        [("a", "lb.out"), ("a", "state.apply"), ("a", "lb.in"), ("b", "lb.out"), ("b", "state.apply"), ("b", "lb.in")];
    for cut in 0..steps.len() {
        let mut bench = Bench::rolling(2, balanced("1", 1));
        for (number, (minion, function)) in steps.into_iter().enumerate() {
            let value = if function == "state.apply" { super::bench::states(true) } else { json!(true) };
            bench.store(minion, function, value.clone());
            if number == cut { bench = resumed(bench) } else { bench.reply(minion, function, value) }
        }
        assert_eq!([bench.sent("lb.out"), bench.waves(), bench.sent("lb.in")], ["a b"; 3], "cut at {cut}");
        assert!(bench.run().is_success() && !bench.run().is_active(), "cut at {cut}: {}", said(&bench));
    }
}

#[test]
fn a_call_that_may_never_have_gone_out_is_not_sent_again_and_fails() {
    let mut bench = resumed(Bench::rolling(2, balanced("1", 1)));
    bench.wait(60);
    assert_eq!((bench.sent("lb.out"), bench.statuses()), ("a".into(), "not_sent not_sent".into()));
    assert!(said(&bench).contains("may or may not have run"), "{}", said(&bench));
}

#[test]
fn a_reboot_is_waited_for_unasked_and_a_preview_takes_nothing_out_of_service() {
    let operator = Operator::new(["--demo", "--minions", "20"]).with_variable("SALTDECK_DEMO_SPEED", "10");
    operator.run(&["run", "web001", "system.reboot", "--yes"]).exits(0);
    let hasty = operator.run(&["run", "web001", "system.reboot", "5", "--health-timeout", "1s", "--yes"]).exits(1);
    assert!(hasty.stdout.contains("it never left"), "{hasty:?}");
    let unawaited = operator.run(&["run", "web001", "system.reboot", "--wait-for", "nothing", "--yes"]).exits(0);
    assert!(unawaited.stderr.contains("nothing waits"), "{unawaited:?}");
    operator.run(&["apply", "web001", "motd", "--test", "--before", "no.such", "--wait-for", "reboot"]).exits(0);
}
