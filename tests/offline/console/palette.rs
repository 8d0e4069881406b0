//! The `:` palette, the help, and keys that are pressed where they have no use.

use saltdeck::engine::Aim;
use saltdeck::history::MuteChange;
use saltdeck::session::{Command, FileChange, News, PingTarget};
use serde_json::json;

use super::harness::Harness;

const JID: &str = "20260310085900000000";

/// On Run, after an apply that failed on web001 and web002 in two ways.
fn after_a_failure(config: &str) -> Harness {
    let mut console = Harness::with_config(3, config);
    console.job(JID, "ann", "state.apply", json!(["nginx"]));
    for (minion, comment) in [("web001", "No space left on device"), ("web002", "User www is not available")] {
        let state = json!({"file_|-conf_|-/etc/a_|-managed": {"result": false, "comment": comment, "changes": {}}});
        console.returns(JID, minion, 2, state);
    }
    let state = json!({"file_|-conf_|-/etc/a_|-managed": {"result": true, "comment": "", "changes": {}}});
    console.returns(JID, "web003", 0, state).press("2").take_commands();
    console
}

fn on_its_run(console: &mut Harness) -> &mut Harness {
    let run = console.engine.runs.by_jid(JID).unwrap().id;
    console.news(News::Launched(run))
}

fn pinged(console: &mut Harness) -> String {
    match &console.take_commands()[..] {
        [.., Command::Ping(_, PingTarget::Aim(Aim::Minions(ids)))] => ids.iter().map(|id| format!("{id} ")).collect(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_action_is_found_by_its_name_a_few_letters_or_what_it_does() {
    for typed in ["retry", "retr", "rtry", "failed minions", "RETRY"] {
        after_a_failure("").press(&format!(":{typed}<enter>")).answer_ping().sees("Retry nginx").sees("yes, on 2");
    }
    for typed in ["view-matrix", "view_matrix", "matrix"] {
        after_a_failure("").press(&format!(":{typed}<enter>")).sees("[Matrix]");
    }
    Harness::new(3).press(":hist<enter>").sees("[6 History]");
    let screen = after_a_failure("keys: {retry: f5}").press(":retr").screen();
    assert!(screen.lines().any(|row| row.contains("retry failed and silent") && row.contains(" f5 │")), "{screen}");
}

#[test]
fn what_cannot_be_used_says_why_and_nothing_else_runs_in_its_place() {
    for (keys, why) in [
        (":queue", "No minion here was busy"),
        (":hol", "no waves still to send"),
        (":app", "This run was no preview"),
        (":pause", "This steers a recording"),
        ("1:retr", ":retry works only in :run, :triage, :overview"),
    ] {
        let mut console = after_a_failure("");
        console.press(keys).sees(why).press("<enter>").sees(why);
        let mut commands = console.take_commands();
        // The harness has no session to note which run is watched, so Fleet asks for that again.
        commands.retain(|command| !matches!(command, Command::Watch(_)));
        assert!(commands.is_empty(), "{keys}: {commands:?}");
    }
    after_a_failure("").press("1r").sees(":retry works only in");
}

#[test]
fn with_nothing_typed_it_lists_what_fits_the_row_and_the_help_leads_with_the_same() {
    let mut console = after_a_failure("");
    let screen = console.press("3:").sees("For web00").sees_no("queue this run").screen();
    let names = |screen: &str| ["retry", "source", "mute", "preview"].map(|name| screen.find(&format!("{name}  ")));
    assert!(names(&screen).is_sorted() && names(&screen)[0].is_some(), "{screen}");
    let help = console.press("<esc>?").sees("For this row").sees_no("a page down").screen();
    assert!(names(&help).is_sorted() && names(&help)[0].is_some(), "{help}");
    console.press("G").sees("a page down").press("gj<enter>").answer_ping().sees("Retry nginx").sees_no("Help");
}

#[test]
fn a_guess_never_runs_what_would_act_without_a_question() {
    let config = "shortcuts: {wipe: {key: f6, command: 'rm -r /tmp/none'}}";
    for (typed, name) in
        [("prevw", "preview"), ("wip", "wipe"), ("unmut", "unmute"), ("qit", "quit"), ("susp", "suspend")]
    {
        let mut console = after_a_failure(config);
        console.press(&format!(":{typed}<enter>")).sees(&format!(":{name}"));
        assert!(console.take_commands().is_empty(), "{typed}");
        assert_eq!(console.press("<enter>").take_commands().len(), 1, "{typed}");
    }
    let mut console = after_a_failure("");
    assert!(console.press(":mut 2h disk<enter>").sees(":mute 2h disk").take_commands().is_empty());
}

#[test]
fn no_two_letters_and_enter_send_or_change_anything() {
    for first in 'a'..='z' {
        let mut console = after_a_failure("");
        for second in "aeioulrtp".chars() {
            for command in console.press(&format!(":{first}{second}<enter>")).take_commands() {
                let acts = matches!(command, Command::Send(_) | Command::Hold { .. } | Command::Save(_));
                let previews = matches!(command, Command::Ping(..)) && console.screen().contains("Preview nginx");
                assert!(!acts && !previews, ":{first}{second} gave {command:?}");
            }
            console.press("<esc><esc>2");
        }
    }
}

#[test]
fn missing_arguments_are_asked_for_and_any_command_can_have_a_key() {
    for keys in [":mute<enter>", ":silence<enter>", "<ctrl-t>"] {
        let mut console = after_a_failure("keys: {mute: ctrl-t}");
        console.press(keys).sees("type TIME REASON").press("2h<enter>").sees("type REASON").press("Bob's disk<enter>");
        let commands = console.take_commands();
        let [Command::Save(FileChange::Mutes(MuteChange::MuteMinions { minions, reason, .. }))] = &commands[..] else {
            panic!("{commands:?}")
        };
        assert_eq!((minions.len(), &*minions[0], &**reason), (1, "web001", "Bob's disk"));
    }
}

#[test]
fn the_row_stays_under_the_palette_while_worse_ones_arrive() {
    let mut console = Harness::new(3);
    console.job(JID, "ann", "cmd.run", json!(["uptime"])).returns(JID, "web003", 1, json!("down"));
    on_its_run(&mut console)
        .press("m")
        .press(":mute 1h disk")
        .sees("For web003")
        .returns(JID, "web001", 1, json!("down"))
        .press("<enter>");
    let commands = console.take_commands();
    let [.., Command::Save(FileChange::Mutes(MuteChange::MuteMinions { minions, .. }))] = &commands[..] else {
        panic!("{commands:?}")
    };
    assert_eq!((minions.len(), &*minions[0]), (1, "web003"));
}

#[test]
fn a_function_is_typed_into_its_dialog_on_every_screen() {
    for screen in ["0", "1", "2", "3", "4", "5", "6", "?", "3w"] {
        for mut console in [Harness::new(3), after_a_failure("")] {
            console.press(screen).press("!cmd.run 'apt upgrade -y'").sees("Run a function on").sees("apt upgrade -y");
        }
    }
}

#[test]
fn a_preview_is_of_the_row_under_the_cursor_also_from_its_page() {
    for (keys, minions) in [("p", "web001 "), ("np", "web002 "), ("Gp", "web003 "), ("nwp", "web002 ")] {
        assert_eq!(pinged(after_a_failure("").press("C").press(keys)), minions, "{keys}");
    }
    assert_eq!(pinged(after_a_failure("").press("*p")), "web001 web002 web003 ");
    // A minion's page is about that minion, whatever Fleet's target is.
    Harness::new(3).press("j<enter>a").sees("Apply on web002");
}

#[test]
fn marks_count_only_on_their_own_screen_and_a_page_of_its_own_has_no_row() {
    after_a_failure("").press("*4G!").sees("Run a function on web003");
    after_a_failure("").press(":keys<enter>:mute 1h x<enter>").sees("This row names no minion");
}

#[test]
fn a_function_has_only_the_views_that_fit_and_a_search_goes_to_the_line() {
    let mut console = Harness::new(7);
    console.job(JID, "ann", "pkg.list_pkgs", json!([]));
    for minion in console.minions() {
        let mut packages: serde_json::Map<_, _> = (0..900).map(|at| (format!("lib{at:03}"), json!("1.0"))).collect();
        packages.insert("openssl".into(), json!(if &*minion == "web007" { "1.1.1w" } else { "3.0.15" }));
        console.quietly_returns(JID, &minion, 0, packages.into());
    }
    on_its_run(&mut console).sees("[Answers]").sees_no("Matrix").sees_no("Slowest").sees_no("States");
    console.sees("Differs from the answer of web[001-006]:").sees("+openssl: \"1.1.1w\"");
    console.press("x").sees("This job ran no states");
    console.press("/openssl<enter>").sees("openssl: 3.0.15").sees("openssl: 1.1.1w").sees_no("lib001");

    let mut console = Harness::new(6);
    console.job(JID, "ann", "cmd.run", json!(["hostname"]));
    for minion in console.minions() {
        console.quietly_returns(JID, &minion, 0, json!(format!("I am {minion}")));
    }
    on_its_run(&mut console).sees("I am web001").sees("I am web006");
}

#[test]
fn the_health_check_is_in_sight_and_one_key_away() {
    let mut console = Harness::new(3);
    console.press("amotd<enter>").answer_ping().sees("Health").sees("h health");
    console.press("hservice.status nginx<enter>").sees("service.status nginx").press("y");
    assert!(matches!(console.take_commands()[..], [.., Command::Send(_)]));
}

#[test]
fn every_screen_has_a_tab_beside_the_profile_and_doctor_waits_to_be_asked() {
    for columns in [80, 100] {
        let mut console = Harness::new(3);
        console.label.name = "https://10.20.30.40:8000".to_owned();
        console.label.profile = Some("eu-west".to_owned());
        console.label.production = true;
        console.resize(columns, 24).sees("PROD eu-west").sees_no("10.20").sees("7 Doctor: not run yet");
        console.click_on("History").sees("[6 History]").click_on("Overview").sees("[0 Overview]").take_commands();
        assert!(console.press("7").sees("Check the master and the 3 minions").take_commands().is_empty());
        assert!(matches!(console.press("<enter>").take_commands()[..], [Command::Ask(_)]));
    }
}

#[test]
fn every_entry_can_be_reached_in_a_window_of_any_size() {
    for (columns, rows) in [(30, 6), (40, 8), (80, 24)] {
        let mut console = after_a_failure("");
        console.resize(columns, rows).press(":").press(&"<down>".repeat(120)).sees("other-pane");
    }
}

#[test]
fn a_grain_and_its_count_share_a_line() {
    let mut console = Harness::new(2000);
    for minion in console.minions() {
        let grains = saltdeck::salt::Data::of(&json!({"os": "Debian"}));
        console.engine.fleet.set_data(&minion, Some(saltdeck::salt::Grains::new(grains.value())), None);
    }
    for columns in [80, 100] {
        let screen = console.resize(columns, 24).press("1<enter>").screen();
        assert!(screen.lines().any(|row| row.contains("Debian") && row.contains("2000 of 2000 the same")), "{screen}");
    }
}
