use std::time::Duration;

use saltdeck::data;
use saltdeck::engine::{Aim, Effect, Force, Link, Notice, Phase, Sent};
use saltdeck::salt::{Call, Jid, Job, JobRecord, MinionId, Return};
use serde_json::json;

use super::bench::{Bench, apply, ids, pace, plan, states, stop};

const FIND_JOB: &str = "saltutil.find_job";

fn running() -> (Bench, Jid) {
    let bench = Bench::rolling(1, pace("all", 0));
    let jid = bench.run().jids[0].clone();
    (bench, jid)
}

#[test]
fn only_a_well_formed_answer_about_that_job_is_a_sign_of_life() {
    let jid = running().1;
    let table = [
        (json!({"jid": jid, "pid": 7}), true),
        (json!({"jid": jid, "pid": 0, "queued": true}), true),
        (json!({"jid": "20200101000000000000", "pid": 7}), false),
        (json!({"jid": jid}), false),
        (json!({}), false),
        (json!("Traceback (most recent call last)"), false),
    ];
    for (answer, alive) in table {
        let mut bench = running().0;
        bench.wait(9);
        bench.reply("a", FIND_JOB, answer.clone());
        bench.wait(if alive { 7 } else { 10 });
        assert_eq!((bench.run().is_active(), bench.run().is_success()), (alive, false), "{answer}");
    }
}

#[test]
fn a_job_that_find_job_misses_is_waited_for_only_behind_another_state_run() {
    let table = [
        ("state.apply", "20250101000000000000", true),
        ("state.apply", "20270101000000000000", true),
        ("cmd.run", "20250101000000000000", false),
    ];
    for (function, other, waits) in table {
        let mut bench = running().0;
        bench.wait(5);
        bench.reply("a", FIND_JOB, json!({}));
        bench.wait(5);
        bench.reply("a", "saltutil.is_running", json!([{"fun": function, "jid": other, "pid": 7}]));
        bench.wait(9);
        assert_eq!((bench.run().is_active(), bench.run().is_success()), (waits, false), "{function} {other}");
    }
}

#[test]
fn a_ping_does_not_wait_for_an_id_that_has_no_key() {
    let mut bench = Bench::new();
    let ping = bench.engine.resolve(&Aim::Minions(ids(&["a", "typo"]))).unwrap();
    let Some(Effect::Publish(order)) = bench.engine.take_effects().pop() else { panic!("no ping") };
    let sent = Sent::Accepted { jid: Some(order.jid.clone()), minions: ids(&["a"]), missing: ids(&["typo"]) };
    bench.engine.on_published(&order.jid, sent);
    bench.orders.push(order);
    bench.reply("a", "test.ping", json!(true));
    let ping = bench.engine.take_query(ping).unwrap();
    assert_eq!((ping.is_done(), ping.alive(), ping.silent()), (true, ids(&["a"]), ids(&["typo"])));
}

#[test]
fn one_lost_answer_does_not_make_a_slow_minion_dead() {
    let (mut bench, jid) = running();
    bench.wait(14);
    assert_eq!(bench.sent(FIND_JOB), "a a");
    bench.reply("a", FIND_JOB, json!({"jid": jid, "pid": 7}));
    bench.wait(4);
    assert!(bench.run().is_active());
}

#[test]
fn a_return_that_missed_the_bus_is_found_before_the_minion_is_called_silent() {
    let mut bench = running().0;
    bench.store("a", "state.apply", states(true));
    bench.play(".");
    assert_eq!(bench.statuses(), "ok");
}

#[test]
fn nobody_is_called_silent_and_nothing_is_sent_while_the_master_is_away() {
    let mut bench = Bench::rolling(2, pace("1", 1));
    bench.act(|engine, _| engine.set_link(Link::Lost { since: engine.now(), why: "gone".into() }));
    bench.play("..");
    assert_eq!((bench.run().phase("a"), bench.orders.len()), (Some(Phase::Running), 1));
    bench.store("a", "state.apply", states(true));
    bench.act(|engine, _| engine.set_link(Link::Live));
    assert_eq!(bench.waves(), "a b");
    assert!(bench.run().notes[0].to_string().contains("gap"));
}

#[test]
fn with_no_event_stream_a_sign_of_life_comes_from_the_job_cache() {
    let (mut bench, jid) = running();
    bench.act(|engine, _| engine.set_link(Link::Polling("a proxy".into())));
    bench.wait(6);
    let (asking, call) = (bench.order("a", FIND_JOB).jid.clone(), bench.order("a", FIND_JOB).call.clone());
    bench.engine.set_time(bench.engine.now() + Duration::from_secs(2));
    bench.engine.tick();
    bench.store("a", FIND_JOB, json!({"jid": jid, "pid": 7}));
    assert!(format!("{:?}", bench.engine.take_effects()).contains(&*asking));
    let (job, returns) = (Job { call: Some((*call).clone()), ..Job::default() }, vec![bench.cache.remove(0).1]);
    bench.engine.on_cached(&asking, Ok(Some(JobRecord { job, returns })));
    assert_eq!(bench.run().slots()["a"].heard, bench.engine.now());
}

#[test]
fn a_trimmed_return_is_never_good_unless_the_cache_gives_it_whole() {
    for (cached, status) in [(true, "ok"), (false, "incomplete")] {
        let mut bench = running().0;
        if cached {
            bench.store("a", "state.apply", states(true));
        }
        bench.reply("a", "state.apply", json!("VALUE_TRIMMED"));
        assert_eq!(bench.statuses(), status);
    }
}

#[test]
fn a_return_fired_under_another_minions_tag_is_dropped_and_counted() {
    let (mut bench, jid) = running();
    bench.fire(format!("salt/job/{jid}/ret/a"), json!({"id": "b", "return": states(true)}));
    assert_eq!((bench.run().phase("a"), bench.run().phase("b")), (Some(Phase::Running), None));
    assert_eq!(bench.engine.events.dropped, 1);
}

#[test]
fn a_return_is_incomplete_after_a_stop_that_may_have_been_sent() {
    let table = [
        (None, "incomplete"),
        (Some(Sent::Unknown("?".into())), "incomplete"),
        (Some(Sent::Refused("no".into())), "ok"),
    ];
    for (answer, status) in table {
        let mut bench = running().0;
        bench.answer = answer;
        bench.act(|engine, id| stop(engine, id, &ids(&["a"]), Force::Gently));
        bench.play("a");
        assert_eq!(bench.statuses(), status);
    }
}

#[test]
fn a_stop_in_the_job_cache_marks_only_a_run_that_it_came_in_time_for() {
    // The minion is three hours east, and its one state ran from one to two seconds after the job was sent.
    for (stop, status) in [("20260101000001500000", "incomplete"), ("20260101000009000000", "ok")] {
        let (mut sender, jid) = running();
        sender.store("a", "state.apply", states(true));
        let mut bench = Bench { cache: sender.cache, ..Bench::new() };
        let call = Some(Call::new("state.soft_kill").arg(&jid));
        bench.engine.on_listing(vec![Job { jid: Some(Jid::new(stop)), call, minions: ids(&["a"]), ..Job::default() }]);
        bench.act(|engine, _| engine.open_job(&jid));
        bench.id = bench.engine.runs.by_jid(&jid).unwrap().id;
        assert_eq!(bench.statuses(), status);
    }
}

#[test]
fn after_a_long_gap_the_next_wave_waits_for_the_operator() {
    let mut bench = Bench::rolling(2, pace("1", 1));
    bench.act(|engine, _| engine.set_link(Link::Lost { since: engine.now(), why: "slept".into() }));
    bench.play("......");
    bench.store("a", "state.apply", states(true));
    bench.act(|engine, _| engine.set_link(Link::Live));
    assert_eq!(bench.waves(), "a");
    bench.act(|engine, id| engine.set_held(id, false));
    assert_eq!(bench.waves(), "a b");
}

#[test]
fn minions_whose_answers_repeat_a_long_list_are_asked_after_a_few_at_a_time_and_all_in_the_end() {
    let minions: Vec<_> = (0..2_000).map(|number| MinionId::new(format!("web{number:04}.example.net"))).collect();
    let list_bytes: usize = minions.iter().map(|minion| minion.len()).sum();
    let mut bench = Bench::new();
    bench.id = plan(apply("web"), &minions).send(&mut bench.engine);
    bench.settle();
    let (first, last) = (&minions[0], &minions[1_999]);

    bench.wait(9);
    let rounds: Vec<usize> = bench.orders[1..].iter().map(|order| order.target.target.value().items().len()).collect();
    assert!(rounds.len() == 5 && rounds.iter().all(|asked| asked * list_bytes <= 4 << 20), "{rounds:?}");
    // One that has answered goes behind those that have yet to be asked.
    bench.reply(first, FIND_JOB, json!({"jid": bench.run().jids[0], "pid": 7}));
    let answered = bench.order(first, FIND_JOB).jid.clone();
    bench.wait(10);
    assert_eq!(bench.order(first, FIND_JOB).jid, answered);
    assert_eq!(bench.run().phase(last), Some(Phase::Running), "it was given up on without being asked");

    bench.wait(60);
    bench.order(last, FIND_JOB);
    assert!(!bench.run().is_active());
}

#[test]
fn a_return_that_was_fired_before_we_listened_and_cached_after_we_read_is_still_found() {
    let (mut bench, jid) = (Bench::new(), Jid::new("20251231235959000000"));
    let job = Job { jid: Some(jid.clone()), call: Some(apply("web")), minions: ids(&["a"]), ..Job::default() };
    bench.engine.open_job(&jid);
    bench.engine.take_effects();
    bench.act(|engine, _| engine.on_cached(&jid, Ok(Some(JobRecord { job, returns: Vec::new() }))));
    bench.id = bench.engine.runs.by_jid(&jid).unwrap().id;
    assert_eq!(bench.run().phase("a"), Some(Phase::Running));

    bench.cache.push((jid, Return::new(MinionId::new("a"), data!(states(false)))));
    bench.reply("a", FIND_JOB, json!({}));
    bench.wait(11);
    assert_eq!((&*bench.statuses(), bench.run().is_active()), ("failed", false));
}

#[test]
fn a_job_that_names_no_minions_does_not_end_between_two_parts_of_its_cached_returns() {
    let (mut bench, jid) = (Bench::new(), Jid::new("20260101000000000000"));
    let answer = |minion: &str, result: bool| vec![Return::new(MinionId::new(minion), data!(states(result)))];
    let job = Job { jid: Some(jid.clone()), call: Some(apply("web")), ..Job::default() };
    bench.engine.open_job(&jid);
    bench.engine.on_cached_start(&jid, &JobRecord { job, returns: answer("a", true) });
    bench.engine.settle();
    assert_eq!(bench.engine.take_notices(), []);

    bench.engine.on_cached_returns(&jid, &answer("b", false));
    bench.engine.on_cached(&jid, Ok(None));
    bench.engine.settle();
    bench.id = bench.engine.runs.by_jid(&jid).unwrap().id;
    assert_eq!(bench.engine.take_notices(), [Notice::Opened(jid, Ok(bench.id)), Notice::RunEnded(bench.id)]);
    assert_eq!(bench.statuses(), "ok failed");
}

#[test]
fn a_signal_that_finds_no_process_does_not_make_a_queued_job_stopped() {
    let (mut bench, _) = running();
    bench.act(|engine, id| stop(engine, id, &ids(&["a"]), Force::Kill));
    bench.reply("a", "saltutil.kill_job", json!(""));
    bench.play("a");
    assert_eq!(bench.statuses(), "ok");
}

#[test]
fn a_second_return_is_another_machines_only_if_it_differs() {
    for (script, statuses) in [("aa", "ok"), ("aA", "failed failed"), ("Aa", "failed ok"), ("aAA", "failed failed")] {
        let (mut bench, _) = running();
        bench.play(script);
        assert_eq!(bench.statuses(), statuses, "{script}");
    }
}

#[test]
fn after_two_answers_to_the_ping_the_next_wave_waits_for_the_second_machine() {
    for (script, waves, statuses) in
        [("a", "a", "ok no_response not_sent"), ("aA", "a", "failed failed not_sent"), ("a.", "a b", "ok no_response")]
    {
        let mut bench = Bench::new();
        bench.act(|engine, _| drop(engine.resolve(&saltdeck::engine::Aim::Minions(ids(&["a"])))));
        (0..2).for_each(|_| bench.reply("a", "test.ping", json!(true)));
        bench.launch(2, pace("1", 1));
        bench.play(script);
        assert_eq!((&*bench.waves(), &*bench.statuses()), (waves, statuses), "{script}");
    }
}
