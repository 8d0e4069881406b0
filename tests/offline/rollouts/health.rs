//! The health gate and the canary.

use std::time::Duration;

use saltdeck::engine::journal::Account;
use saltdeck::engine::pace::Pace;
use saltdeck::engine::rollout::reasons::GaveUp;
use saltdeck::export::notes;
use serde_json::json;

use super::bench::{Bench, Launch, apply, health_call, ids, letters, pace, plan, states};

pub const CHECK: &str = "service.status";

pub fn gated(shape: &str) -> Pace {
    Pace { steps: health_call(&[CHECK, "nginx"]), ..pace(shape, 1) }
}

pub fn notes_of(bench: &Bench) -> Vec<String> {
    notes::of_run(bench.run())
}

fn causes_of(bench: &Bench) -> Vec<&str> {
    bench.run().results.causes().into_iter().map(|cause| &*cause.summary).collect()
}

#[test]
fn the_last_wave_is_checked_too_and_each_unhealthy_answer_is_shown() {
    for shape in ["all", "2", "2,rest"] {
        let mut bench = Bench::rolling(2, gated(shape));
        bench.play("ab");
        assert!(bench.run().is_active());
        bench.reply("a", CHECK, json!(true));
        bench.reply("b", CHECK, json!({"nginx": false}));
        assert_eq!((bench.run().is_active(), bench.run().is_success()), (false, false));
        assert_eq!(bench.engine.alarms(bench.run()), 1);
        assert_eq!(notes_of(&bench), ["The health check did not pass on b."]);
        assert_eq!(causes_of(&bench), ["Health check failed: service.status answered with false for nginx"]);
        assert_eq!(Account::read(bench.journal).unwrap().unhealthy(), ids(&["b"]));
    }
}

#[test]
fn the_check_comes_after_the_wait() {
    let mut bench = Bench::rolling(2, Pace { wait: Duration::from_secs(30), ..gated("1") });
    bench.play("a");
    bench.wait(29);
    assert_eq!(bench.sent(CHECK), "");
    bench.wait(1);
    bench.reply("a", CHECK, json!(true));
    assert_eq!(bench.waves(), "a b");
}

#[test]
fn with_a_timeout_only_those_that_have_not_passed_are_asked_again() {
    let mut bench = Bench::rolling(3, Pace { health_timeout: Duration::from_secs(60), ..gated("2") });
    bench.play("ab");
    bench.reply("a", CHECK, json!(true));
    bench.reply("b", CHECK, json!(false));
    // As during a reboot, the second try gets no answer at all.
    bench.wait(20);
    assert_eq!((&*bench.sent(CHECK), &*bench.waves()), ("ab b b", "ab"));
    bench.reply("b", CHECK, json!(true));
    assert_eq!((&*bench.waves(), bench.run().unhealthy().len()), ("ab c", 0));
}

#[test]
fn a_minion_that_never_passes_stops_the_rollout_once_the_time_is_over() {
    let mut bench = Bench::rolling(2, Pace { health_timeout: Duration::from_secs(40), ..gated("1") });
    bench.play("a.");
    assert_eq!((&*bench.statuses(), bench.run().is_active()), ("failed not_sent", false));
    assert_eq!(causes_of(&bench), ["Health check failed: no answer"]);
}

#[test]
fn a_check_that_could_not_be_finished_is_no_success() {
    let mut bench = Bench::rolling(1, gated("1"));
    bench.play("a");
    bench.act(|engine, id| engine.give_up(id, GaveUp::MasterLost));
    assert_eq!((bench.run().is_active(), bench.run().is_success()), (false, false));
}

#[test]
fn the_canary_is_a_minion_that_the_preview_would_change() {
    let mut bench = Bench::new();
    let preview = plan(apply("web").previewing(), &letters(3)).send(&mut bench.engine);
    bench.settle();
    for (minion, result) in [("a", json!(true)), ("b", json!(true)), ("c", json!(null))] {
        bench.reply(minion, "state.apply", states(result));
    }
    bench.orders.clear();
    let launch = Launch { pace: pace("1,rest", 1), preview: Some(preview), ..plan(apply("web"), &letters(3)) };
    bench.id = launch.send(&mut bench.engine);
    bench.settle();
    assert_eq!(bench.waves(), "c");
}

#[test]
fn a_canary_that_changed_nothing_is_said_to_have_proved_nothing() {
    let mut changed = states(true);
    changed["test_|-x_|-x_|-nop"]["changes"] = json!({"diff": "new"});
    for (answer, notes) in [(states(true), 1), (changed, 0)] {
        let mut bench = Bench::rolling(2, pace("1,rest", 1));
        bench.reply("a", "state.apply", answer);
        assert_eq!(bench.waves(), "a b");
        assert_eq!(notes_of(&bench).iter().filter(|note| note.contains("canary a changed nothing")).count(), notes);
    }
}
