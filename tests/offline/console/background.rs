//! Runs that minions begin by themselves, in `watch` and in Jobs.

use saltdeck::tui::{Msg, Start};
use serde_json::{Value, json};

use super::harness::Harness;

fn states(result: bool) -> Value {
    json!({"test_|-a_|-a_|-nop": {"result": result, "comment": "said", "changes": {}, "__id__": "a", "__run_num__": 0}})
}

/// Without a schedule it is a `salt-call`.
fn minion_ran(console: &mut Harness, second: usize, minion: &str, schedule: Option<&str>, sls: &str, result: bool) {
    let jid = format!("202603100901{second:02}000000");
    let load = json!({"jid": jid, "id": minion, "tgt": minion, "fun": "state.apply", "fun_args": [sls],
        "schedule": schedule, "return": states(result)});
    console.event(&format!("salt/job/{jid}/ret/{minion}"), &load);
}

#[test]
fn watch_stays_on_a_published_run_also_after_its_end_and_however_small() {
    let mut console = Harness::new(1);
    console.send(Msg::Start(Start::Watch(None)));
    console.job("20260310090000000000", "ann", "state.apply", json!(["release"])).sees("release");
    minion_ran(&mut console, 1, "web001", Some("hourly"), "routine", true);
    console.sees("release").returns("20260310090000000000", "web001", 0, states(true));
    minion_ran(&mut console, 2, "web001", None, "routine", true);
    console.sees("release").sees_no("routine");
}

#[test]
fn a_background_run_fills_an_empty_screen_and_gives_way_only_to_its_minions_next_or_a_published_one() {
    let mut console = Harness::new(2);
    console.send(Msg::Start(Start::Watch(None)));
    minion_ran(&mut console, 1, "web001", Some("hourly"), "earliest", true);
    minion_ran(&mut console, 2, "web002", Some("hourly"), "elsewhere", true);
    console.sees("earliest");
    minion_ran(&mut console, 3, "web001", Some("hourly"), "again", false);
    console.sees("again").job("20260310090000000000", "ann", "state.apply", json!(["release"])).sees("release");
}

#[test]
fn jobs_has_one_row_for_each_schedule_with_each_minions_latest_outcome() {
    let mut console = Harness::new(3);
    console.job("20260310090000000000", "ann", "state.apply", json!(["release"]));
    for (second, (minion, result)) in
        [("web001", false), ("web002", false), ("web003", true), ("web001", true)].into_iter().enumerate()
    {
        minion_ran(&mut console, second, minion, Some("hourly"), "all", result);
    }
    minion_ran(&mut console, 10, "web001", None, "cron", true);
    minion_ran(&mut console, 11, "web002", None, "cron", true);
    minion_ran(&mut console, 12, "web002", None, "byhand", true);
    console.press("5").sees("1 of 4").sees("release").sees("byhand");
    let screen = console.screen();
    let row = |word| screen.lines().find(|line| line.contains(word)).unwrap();
    assert!(row("hourly").contains("3 minions") && row("hourly").contains("1 failed, 2 ok"), "{screen}");
    assert!(row("cron").contains("2 minions"), "{screen}");

    console.sees_no("web003").press("jj<enter>").sees("web003");
    console.press("/outcome:failed<enter>").sees("2 failed");
}

#[test]
fn a_schedule_whose_returns_are_unread_does_not_look_good() {
    let mut console = Harness::new(2);
    let load =
        saltdeck::salt::Data::of(&json!({"fun": "state.apply", "id": "web002", "tgt": "web002", "schedule": "hourly"}));
    console.engine.on_listing(vec![saltdeck::salt::Job::from_load(
        saltdeck::salt::Jid::new("20260310080000000000"),
        load.value(),
    )]);
    minion_ran(&mut console, 1, "web001", Some("hourly"), "all", true);
    console.press("5").sees("1 unread, 1 ok").sees_no("✓");
}
