use std::time::Duration;

use saltdeck::data;
use saltdeck::engine::journal::Account;
use saltdeck::engine::pace::{Pace, Shape, Size};
use saltdeck::engine::rollout::reasons::StopReason;
use saltdeck::engine::{Intent, Mute, MuteTerms, SendRequest, Sent};
use saltdeck::salt::{Call, Grains, Jid, MinionId};
use serde_json::{Value, json};

use super::bench::{Bench, Launch, apply, health_call, ids, letters, pace, plan, retry, send, states};

fn resume(bench: &mut Bench, account: Account, withdrawn: Option<Jid>) {
    let remaining = account.never_sent();
    let intent = Intent::Resume { call: apply("web"), account: Box::new(account), withdrawn };
    bench.id = send(&mut bench.engine, SendRequest::new(intent).to(remaining)).unwrap().unwrap();
}

#[test]
fn each_shape_and_budget_sends_exactly_these_jobs() {
    // Minions, shape, budget, what they answer, the jobs sent, and whether the run has ended.
    let table = [
        (4, "all", 1, "", "abcd", false),
        (6, "1,50%,rest", 1, "", "a", false),
        (6, "1,50%,rest", 1, "abc", "a bcd", false),
        (6, "1,50%,rest", 1, "abcdef", "a bcd ef", true),
        (6, "1,2", 1, "abcdef", "a bc de f", true),
        (4, "2", 1, "b", "ab c", false),
        (4, "2", 1, "bcda", "ab c d", true),
        (4, "1%", 1, "a", "a b", false),
        (4, "2", 1, "Ab", "ab", true),
        (5, "2", 2, "AbCd", "ab c d", true),
        (3, "1", 0, "ABC", "a b c", true),
        (4, "1,rest", 3, "A", "a", true),
        (4, "1,rest", 0, "A", "a bcd", false),
        (4, "1,rest", 1, ".", "a", true),
        (4, "1", 2, ".", "a b", true),
        (3, "1", 1, "aaA", "a b", false),
    ];
    for (minions, shape, budget, script, waves, ended) in table {
        let mut bench = Bench::rolling(minions, pace(shape, budget));
        bench.play(script);
        assert_eq!((&*bench.waves(), !bench.run().is_active()), (waves, ended), "{shape}, {budget}, {script}");
    }
}

#[test]
fn a_shape_that_would_send_nothing_or_makes_no_sense_is_refused() {
    for text in ["0", "0%", "101%", "-1", "rest,1", "1,,2", "nan%", "many"] {
        assert!(text.parse::<Shape>().is_err(), "{text}");
    }
}

#[test]
fn a_stopped_rollout_names_those_it_never_reached() {
    let mut bench = Bench::rolling(4, Pace { max_failures: Size::Percent(50.0), ..pace("1", 0) });
    bench.play("AbC");
    assert_eq!(bench.statuses(), "failed ok failed not_sent");
    assert!(bench.run().notes[0].to_string().contains("the limit is 2"));
}

#[test]
fn a_canary_that_only_previewed_does_not_pass() {
    let mut bench = Bench::rolling(2, pace("1,rest", 1));
    bench.reply("a", "state.apply", states(Value::Null));
    assert_eq!(bench.statuses(), "previewed not_sent");
}

#[test]
fn a_minion_silent_at_the_ping_spends_no_budget_and_if_muted_raises_no_alarm() {
    let mut bench = Bench::new();
    let until = bench.engine.now() + Duration::from_secs(30);
    bench.engine.fleet.set_mutes(vec![Mute {
        minion: MinionId::new("z"),
        terms: MuteTerms { by: None, reason: "moving".into(), until },
    }]);
    bench.id = Launch { silent: ids(&["y", "z"]), pace: pace("1", 1), ..plan(apply("web"), &letters(2)) }
        .send(&mut bench.engine);
    bench.settle();
    bench.play("ab");
    assert_eq!((&*bench.waves(), &*bench.statuses()), ("a b", "ok ok no_response no_response"));
    assert_eq!(bench.engine.alarms(bench.run()), 1);
    bench.wait(31);
    assert_eq!(bench.engine.alarms(bench.run()), 2);
}

#[test]
fn a_spread_never_has_two_of_one_rack_at_work() {
    let mut bench = Bench::new();
    for (minion, rack) in [("a", 1), ("b", 1), ("c", 2), ("d", 2)] {
        bench.engine.fleet.set_data(minion, Some(Grains::new(data!({"rack": rack}).value())), None);
    }
    bench.launch(6, Pace { spread: Some("rack".into()), ..pace("all", 0) });
    bench.play("cea");
    assert_eq!(bench.waves(), "ace d f b");
}

#[test]
fn the_wait_between_waves_starts_when_a_wave_ends() {
    for shape in ["1", "1,1"] {
        let mut bench = Bench::rolling(2, Pace { wait: Duration::from_secs(30), ..pace(shape, 1) });
        bench.wait(3);
        bench.play("a");
        bench.wait(29);
        assert_eq!(bench.waves(), "a");
        bench.wait(1);
        assert_eq!(bench.waves(), "a b");
    }
}

#[test]
fn a_pause_or_a_hold_sends_nothing_until_it_is_released_and_an_abort_never_does() {
    let mut bench = Bench::rolling(4, Pace { pause_after_canary: true, ..pace("1,1", 1) });
    bench.play("a.");
    assert_eq!(bench.waves(), "a");
    bench.act(|engine, id| engine.set_held(id, false));
    bench.act(|engine, id| engine.set_held(id, true));
    bench.play("b.");
    assert_eq!(bench.waves(), "a b");
    bench.act(|engine, id| engine.set_held(id, false));
    bench.act(|engine, id| engine.abort(id, StopReason::Aborted));
    bench.act(|engine, id| engine.set_held(id, false));
    bench.play("c.");
    assert_eq!((&*bench.waves(), &*bench.statuses()), ("a b c", "ok ok ok not_sent"));
}

#[test]
fn only_a_healthy_wave_lets_the_next_go() {
    let table =
        [(Some(json!(true)), "a b"), (Some(json!(false)), "a"), (Some(json!({"nginx": false})), "a"), (None, "a")];
    for (answer, waves) in table {
        let mut bench = Bench::rolling(2, Pace { steps: health_call(&["service.status"]), ..pace("1", 0) });
        bench.play("a");
        assert_eq!(bench.waves(), "a");
        answer.into_iter().for_each(|answer| bench.reply("a", "service.status", answer));
        bench.play(".");
        assert_eq!((&*bench.waves(), bench.run().is_active()), (waves, false));
    }
}

#[test]
fn a_late_good_return_lands_and_gives_its_budget_back() {
    let mut bench = Bench::rolling(4, pace("1", 2));
    bench.wait(16);
    assert_eq!(bench.waves(), "a b");
    bench.play("aBc");
    assert_eq!((&*bench.waves(), &*bench.statuses()), ("a b c d", "ok failed ok no_response"));
}

#[test]
fn a_publish_whose_answer_is_lost_holds_the_rollout_until_the_job_shows_itself() {
    let mut bench = Bench::new();
    bench.answer = Some(Sent::Unknown("no answer".into()));
    bench.launch(2, pace("1", 0));
    bench.play("..");
    assert_eq!((&*bench.waves(), &*bench.statuses()), ("a", "no_response not_sent"));
    assert!(bench.run().notes[0].to_string().contains("unknown whether it was sent"));
    bench.play("ab");
    assert_eq!((&*bench.waves(), bench.run().is_success(), &bench.run().error), ("a b", true, &None));
}

#[test]
fn a_refused_publish_ends_the_rollout_with_nobody_sent_to() {
    let mut bench = Bench::new();
    bench.answer = Some(Sent::Refused("not permitted".into()));
    bench.launch(2, pace("1", 0));
    assert_eq!((&*bench.statuses(), bench.run().jids.len()), ("not_sent not_sent", 0));
    assert_eq!(Account::read(bench.journal).unwrap().never_sent(), letters(2));
}

#[test]
fn a_retry_goes_only_to_those_still_bad_and_ignores_the_attempt_that_it_replaced() {
    let mut bench = Bench::rolling(4, pace("all", 0));
    bench.play("aB.");
    let old = bench.order("c", "state.apply").jid.clone();
    let asking = bench.engine.resolve_retry(bench.id, &ids(&["b", "c", "d"]));
    bench.settle();
    bench.store("d", "state.apply", states(true));
    bench.reply("b", "test.ping", json!(true));
    ["c", "d"].iter().for_each(|minion| bench.reply(minion, "saltutil.find_job", json!({})));
    assert_eq!(bench.engine.take_query(asking).unwrap().alive(), ids(&["b", "c"]));
    bench.act(|engine, id| retry(engine, id, &letters(4)));
    bench.fire(format!("salt/job/{old}/ret/c"), json!({"id": "c", "return": states(true)}));
    bench.play("bC");
    assert_eq!((&*bench.waves(), &*bench.statuses()), ("abcd bc", "ok ok failed ok"));
    assert_eq!(bench.run().slots()["b"].attempts(), 2);
}

#[test]
fn a_resume_judges_what_was_sent_before_it_sends_more() {
    for (canary_passed, waves) in [(true, "bc"), (false, "")] {
        let mut before = Bench::rolling(3, pace("1,rest", 1));
        before.store("a", "state.apply", states(canary_passed));
        let mut after = Bench { cache: before.cache, ..Bench::new() };
        after.wait(1);
        resume(&mut after, Account::read(before.journal).unwrap(), None);
        after.settle();
        assert_eq!(after.waves(), waves);
    }
}

#[test]
fn progress_events_are_asked_for_only_while_few_are_in_flight() {
    let mut bench = Bench::rolling(4, pace("1,rest", 1));
    bench.play("a");
    assert_eq!(
        bench.orders.iter().map(|order| order.call.get("state_events").is_some()).collect::<Vec<_>>(),
        [true, false]
    );
}

#[test]
fn a_function_that_ignores_the_test_flag_is_no_preview() {
    for (function, previews) in [("state.single", true), ("state.low", false), ("state.template_str", false)] {
        assert_eq!(Call::new(function).previewing().is_preview(), previews, "{function}");
    }
}

#[test]
fn a_job_that_the_master_never_showed_is_resumed_under_its_own_id() {
    let before = Bench::rolling(3, pace("1,rest", 1));
    let mut account = Account::read(before.journal).unwrap();
    let (jid, _) = account.sends.pop().unwrap();
    let mut after = Bench::new();
    after.wait(1);
    resume(&mut after, account, Some(jid.clone()));
    after.settle();
    after.play("a");
    assert_eq!(after.waves(), "a bc");
    assert_eq!(after.orders.iter().map(|order| order.jid == jid).collect::<Vec<_>>(), [true, false]);
}
