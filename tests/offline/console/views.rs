//! The views of a run, and the screens around them, with no terminal.

use std::time::Duration;

use saltdeck::engine::Intent;
use saltdeck::session::{Command, PingTarget};
use serde_json::{Value, json};

use super::harness::Harness;

/// Ten seconds before the harness's clock starts, and five.
const EARLIER: &str = "20260310085950000000";
const JID: &str = "20260310085955000000";

/// A return in which `motd` changes to `text`, and `audit` has that result, if any.
fn states(text: &str, audit: Option<bool>) -> Value {
    let diff = format!("--- \n+++ \n@@ -1 +1 @@\n-welcome to hell\n+welcome to {text}\n");
    let state = |id: &str, number: u8, result: bool, changes: Value| {
        let comment = if result { "Fine" } else { "No space left on device" };
        json!({"__id__": id, "__run_num__": number, "result": result, "changes": changes, "comment": comment, "duration": 5})
    };
    json!({
        "file_|-issue_|-/etc/issue_|-managed": state("issue", 0, true, json!({"mode": "0644"})),
        "file_|-motd_|-/etc/motd_|-managed": state("motd", 1, true, json!({"diff": diff})),
        "pkg_|-curl_|-curl_|-installed": state("curl", 2, true, json!({})),
        "file_|-audit_|-/etc/audit_|-managed":
            state("audit", 3, audit != Some(false), if audit == Some(true) { json!({"mode": "0600"}) } else { json!({}) }),
    })
}

/// Most minions are alike. web007 gets another motd, web009 also changes `audit`, and that fails on web012.
fn mixed_run(minions: usize) -> Harness {
    let mut console = Harness::new(minions);
    console.job(JID, "ann", "state.apply", json!(["base"]));
    for minion in console.minions() {
        let (retcode, value) = match &*minion {
            "web007" => (0, states("paris", None)),
            "web009" => (0, states("rome", Some(true))),
            "web012" => (2, states("rome", Some(false))),
            _ => (0, states("rome", None)),
        };
        console.quietly_returns(JID, &minion, retcode, value);
    }
    console.redraw();
    console
}

#[test]
fn each_view_is_one_key_or_one_click_away() {
    let mut console = mixed_run(20);
    for (key, tab) in
        [("t", "Slowest"), ("d", "Groups"), ("M", "Map"), ("s", "States"), ("x", "Matrix"), ("c", "Outcomes")]
    {
        console.press("3").press(key).sees("[2 Run]").sees(&format!("[{tab}]"));
        console.press("m").sees("[Minions]").click_on(&format!("{key} {tab}")).sees(&format!("[{tab}]"));
    }
    console.press("mB").sees("[Slowest]").press("b").sees("[Minions]").press("e").sees("Only an orchestration");
}

#[test]
fn a_tab_shows_no_key_where_the_config_has_taken_its_default() {
    let mut console = Harness::with_config(3, "keys:\n  help: m\n  quit: Q\n");
    console.job(JID, "ann", "state.apply", json!([])).press("2d").sees(" Minions").sees_no("m Minions");
    console.press("m").sees("Run › Help");
}

#[test]
fn the_matrix_has_only_the_states_that_differ_at_any_fleet_size() {
    for (minions, largest) in [(20, "A:17"), (2000, "A:1997")] {
        let mut console = mixed_run(minions);
        let screen = console.press("2x").sees(largest).sees("1 more state alike in all").screen();
        let rows: Vec<String> =
            screen.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        assert!(rows.contains(&"│ ▸ ✗ audit · ✗ · ~ │".to_owned()), "{screen}");
        assert!(rows.contains(&"│ ▸ ~ motd ~1 ~1 ~2 ~1 │".to_owned()), "{screen}");
        console.sees_no("issue").sees_no("curl").press("j<enter>").sees("+welcome to rome").sees("+welcome to paris");
    }
}

#[test]
fn the_maps_cursor_finds_a_failure_and_opens_that_minion() {
    let mut console = mixed_run(100);
    console.press("2M").sees("█ failed  ■ changed").sees("map by name").sees("~ web001");
    console.press("llh").sees("~ web002").press("n").sees("✗ web012").press("n").sees("No failure below");
    console.press("<enter>").sees("Run › web012").sees("No space left on device");
    let commands = console.press("<esc>j!test.echo a<enter>").take_commands();
    assert!(
        matches!(commands.last(), Some(Command::Ping(_, PingTarget::Aim(aim))) if format!("{aim:?}").contains("web042")),
        "{commands:?}"
    );
}

#[test]
fn the_map_is_grouped_by_a_grain_of_the_operators_choice() {
    let mut console = mixed_run(12);
    for (number, minion) in console.minions().iter().enumerate() {
        let grains = json!({"role": if number < 9 { "shop" } else { "blog" }, "rack": format!("r{}", number % 2)});
        console.event(
            &format!("salt/job/{EARLIER}/ret/{minion}"),
            &json!({"id": minion, "jid": EARLIER, "fun": "grains.items", "retcode": 0, "return": grains}),
        );
    }
    console.press("2M").sees("map by role").sees("blog 3  ~ ■ █").sees("shop 9  ■ ■");
    console.press("+rack<enter>").sees("map by rack").sees("r0 6").sees("r1 6");
}

#[test]
fn a_group_keeps_its_letter_when_another_outgrows_it() {
    let mut console = Harness::new(4);
    console.job(JID, "ann", "state.apply", json!(["base", {"test": true, "__kwarg__": true}])).press("2");
    console.returns(JID, "web001", 0, states("paris", None)).sees("group A  1 minion");
    for minion in ["web002", "web003", "web004"] {
        console.returns(JID, minion, 0, states("rome", None));
    }
    console.sees("group B  3 minions").sees("web[002-004]").sees("group A  1 minion");
}

#[test]
fn the_detail_pane_opens_on_the_failure_and_the_list_does_not_repeat_it() {
    let mut console = mixed_run(20);
    let screen = console.resize(140, 24).press("2").screen();
    let below_title = screen.lines().skip_while(|row| !row.contains("┬─ web012 ")).nth(1).unwrap();
    assert!(below_title.contains("│ ✗ audit  file.managed"), "{screen}");
    assert_eq!(screen.matches("No space left on device").count(), 1, "{screen}");
    console.resize(80, 24).sees("No space left on device");
}

#[test]
fn the_age_of_a_run_counts_from_its_end() {
    let mut console = Harness::new(1);
    console.job(JID, "ann", "state.apply", json!([])).pass(Duration::from_secs(35));
    console.returns(JID, "web001", 0, states("rome", None)).press("2").pass(Duration::from_secs(2));
    console.sees("done in 0:35, 2s ago");
}

fn busy_run() -> Harness {
    let mut console = Harness::new(5);
    console.job(EARLIER, "ann", "state.apply", json!([])).job(JID, "ops", "state.apply", json!(["motd"]));
    for (number, minion) in console.minions().iter().enumerate().skip(1) {
        let said = format!(
            "The function \"state.apply\" is running as PID 41{number} and was started at 2026, Mar 10 08:59:50.000000 with jid {EARLIER}"
        );
        console.returns(JID, minion, 1, json!([said]));
    }
    console.returns(JID, "web001", 0, states("rome", None));
    console
}

#[test]
fn a_busy_minion_is_shown_as_busy_with_whose_job_it_runs() {
    let mut console = busy_run();
    for keys in ["2", "d", "c", "x", "3"] {
        console.press(keys).sees("◔ 4 busy").sees("4 with highstate by ann, started 10s ago").sees_no("✗");
    }
    console.sees("No state failed").press("1").sees("was busy (ann)").sees_no("failing").press("5").sees("4 busy");
}

#[test]
fn a_run_that_a_busy_minion_refused_is_no_failure_among_its_last_runs() {
    let mut console = busy_run();
    console.returns(EARLIER, "web002", 0, states("rome", None)).press("1/web002<enter><enter>");
    console.sees("ago  motd: was busy").sees("ago  highstate: 2 changed").sees_no("✗");
}

#[test]
fn a_run_that_waits_its_turn_is_not_said_to_have_begun() {
    let mut console = Harness::new(2);
    console.job(EARLIER, "ann", "state.apply", json!(["motd"])).returns(EARLIER, "web001", 0, states("rome", None));
    console.job(JID, "ops", "state.apply", json!(["motd", {"queue": true, "state_events": true, "__kwarg__": true}]));
    console.press("2]m");
    console.sees("web001  inferred: queued, rendering, or issue").sees("web002  queued or running");
}

#[test]
fn busy_minions_are_queued_on_or_retried_once_they_are_free() {
    let mut console = busy_run();
    console.press("3r").sees("They are still busy. Q queues");
    console.returns(EARLIER, "web003", 0, states("rome", None)).sees("1 free now");
    console.press("r").answer_ping().sees("1 minion: web003").sees("still busy: 3 minions").press("<esc>");

    let commands = console.press("Q").answer_ping().sees("4 minions: web[002-005]").press("y").take_commands();
    let Some(Command::Send(confirmed)) = commands.last() else { panic!("{commands:?}") };
    assert!(matches!(confirmed.proposal().intent(), Intent::Launch { .. }));
    assert_eq!(confirmed.proposal().masked_call().typed_line(), "state.apply motd queue=True");
}

#[test]
fn jobs_hides_our_own_reads_and_dates_what_is_not_of_today() {
    let mut console = Harness::new(2);
    let jobs = [
        ("20260309235900000000", "state.apply", json!("*"), "glob"),
        ("20260310080000000001", "sys.doc", json!(["web001"]), "list"),
        ("20260310080000000002", "saltutil.is_running", json!(["web001"]), "list"),
        ("20260310080000000003", "schedule.list", json!(["web001", "web002"]), "list"),
        ("20260310080000000004", "disk.usage", json!("web*"), "glob"),
        ("20260310080000000005", "cmd.run", json!(["web001"]), "list"),
        ("20260310080000000006", "test.version", json!("*"), "glob"),
    ];
    let job = |(jid, function, target, kind): (&str, &str, Value, &str)| {
        let load = json!({"fun": function, "arg": [], "tgt": target, "tgt_type": kind, "user": "ann"});
        saltdeck::salt::Job::from_load(saltdeck::salt::Jid::new(jid), saltdeck::salt::Data::of(&load).value())
    };
    let scheduled = saltdeck::salt::Data::of(&json!({"fun": "state.apply", "id": "web001", "schedule": "night"}));
    let scheduled = saltdeck::salt::Job::from_load(saltdeck::salt::Jid::new("20260310070000000000"), scheduled.value());
    console.engine.on_listing(jobs.into_iter().map(job).chain([scheduled]).collect());
    console.press("5").sees("Mar 09 23:59").sees("08:00:00").sees("disk.usage").sees("cmd.run").sees("schedule");
    console.sees_no("test.version");
    console.sees_no("sys.doc").sees_no("is_running").sees_no("schedule.list").press("/fun:*<enter>").sees("sys.doc");
}

#[test]
fn a_confirmation_draws_the_waves_and_differs_on_production_without_colour() {
    let mut console = Harness::new(77);
    console.press("amotd<enter>").answer_ping().sees("╭─ Apply motd on salt1").sees("77 minions: web[001-077]");
    console.sees("█ canary web001 → ").sees("█ 7 → ").sees("█ 69").sees("y yes, on 77 minions");

    console.label.production = true;
    console.press("<esc>a<enter>").answer_ping().sees("╔═  Apply motd on PROD salt1").sees("Type the number");
}

#[test]
fn read_only_mode_offers_and_sends_only_the_functions_that_read() {
    let mut console = Harness::new(3);
    console.label.read_only = true;
    let functions = ["service.restart", "service.status"].map(String::from);
    console
        .press("!")
        .send(saltdeck::tui::Msg::Names(saltdeck::questions::completions::Names::Functions(functions.into())))
        .press("serv")
        .sees("service.status")
        .sees_no("restart");
    console.press("<ctrl-u>service.restart nginx<enter>").sees("read-only mode does not allow");
    let commands = console.press("!service.status nginx<enter>").answer_ping().take_commands();
    assert!(matches!(commands.last(), Some(Command::Send(_))), "{commands:?}");
}

#[test]
fn an_inventory_is_capped_never_stops_and_asks_only_if_it_refreshes() {
    for (keys, answer) in [("!pkg.version openssl<enter>", ""), ("!pkg.list_upgrades<enter>", "y")] {
        let mut console = Harness::with_config(30, "limits: {at_once: 8}");
        let mut commands = console.press(keys).answer_ping().take_commands();
        assert_eq!(matches!(commands.last(), Some(Command::Send(_))), answer.is_empty(), "{keys}");
        commands.extend(console.press(answer).take_commands());
        let Some(Command::Send(confirmed)) = commands.last() else { panic!("{commands:?}") };
        assert_eq!(*confirmed.proposal().pace(), saltdeck::engine::pace::Pace::capped(8), "{keys}");
    }
}

#[test]
fn every_view_and_dialog_fits_every_window() {
    for mut console in [mixed_run(30), busy_run()] {
        for (columns, rows) in [(30, 6), (31, 9), (79, 7), (119, 12), (120, 6), (250, 70)] {
            console.resize(columns, rows);
            for keys in ["2mE", "dG", "sj", "c", "xll", "Mjln", "t", "3<tab>G<esc>", "w?<esc><esc>"] {
                let screen = console.press(keys).screen();
                assert!(
                    screen.lines().nth(1).is_some_and(|row| row.starts_with('╭') && row.ends_with('╮')),
                    "{screen}"
                );
            }
            console
                .press("1a<enter>")
                .answer_ping()
                .sees("y yes")
                .press("<up>")
                .sees("After")
                .sees("enter done")
                .press("<esc>");
        }
    }
}
