use saltdeck::engine::event_log::Body;
use serde_json::json;

use super::bench::{Bench, pace, states};

#[test]
fn old_runs_leave_memory_but_not_the_watched_one_or_one_under_way() {
    let mut bench = Bench::rolling(1, pace("all", 0));
    bench.engine.settings.history_bytes = 50_000;
    let jid = |number: usize| format!("2026010101{number:010}");
    for number in 0..200 {
        let data = json!({"id": "b", "fun": "state.apply", "schedule": "hourly", "return": states(true)});
        bench.fire(format!("salt/job/{}/ret/b", jid(number)), data);
        bench.engine.runs.watched = bench.engine.runs.by_jid(&jid(0)).map(|run| run.id);
    }
    let held = |number| bench.engine.runs.by_jid(&jid(number)).is_some();
    assert_eq!([held(0), held(1), held(100), held(199)], [true, false, false, true]);
    assert!(bench.run().is_active());
}

#[test]
fn background_runs_leave_memory_before_an_older_published_one() {
    let mut bench = Bench::new();
    bench.engine.settings.history_bytes = 50_000;
    let published = "20260101000000000000";
    let data = json!({"fun": "state.apply", "arg": [], "tgt": "*", "minions": ["a"]});
    bench.fire(format!("salt/job/{published}/new"), data);
    bench.fire(format!("salt/job/{published}/ret/a"), json!({"id": "a", "fun": "state.apply", "return": states(true)}));
    for number in 0..200 {
        let data = json!({"id": "b", "fun": "state.apply", "schedule": "hourly", "return": states(true)});
        bench.fire(format!("salt/job/2026010101{number:010}/ret/b"), data);
    }
    assert!(bench.engine.runs.by_jid(published).is_some() && bench.engine.runs.iter().count() < 200);
}

#[test]
fn the_event_log_folds_repeats_and_counts_what_leaves_it() {
    let mut bench = Bench::new();
    (0..50).for_each(|number| bench.fire("custom/same".into(), json!({"_stamp": number})));
    assert_eq!(bench.engine.events.lines().iter().map(|line| line.count).collect::<Vec<_>>(), [50]);
    (0..2000).for_each(|number| bench.fire(format!("custom/{number}"), json!({"text": "x".repeat(100)})));
    bench.fire("custom/huge".into(), json!("x".repeat(1 << 20)));
    let log = &bench.engine.events;
    assert!(log.lines().len() < (1 << 16) / 100);
    assert_eq!((log.received, log.expired + log.lines().len() as u64), (2051, 2002));
    assert!(matches!(&log.lines().back().unwrap().body, Body::Mark(text) if text.contains("too large")));
}
