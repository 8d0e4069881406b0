//! A day's work in the console.

use std::collections::BTreeSet;

use base64::Engine;
use saltdeck::demo::{MIGRATION_LOCK, NEW_KERNEL, ODD_ONE_OUT_SLS, Options, PLANTED_CAUSES, Quirk};

use super::{ENTER, ESC, Stage, ask_to_apply, unframed};
use crate::support::{Operator, Terminal, wait_until};

#[test]
fn a_red_run_of_1000_reduces_to_its_planted_causes_and_one_key_retries_just_one_of_them() {
    let stage = Stage::red(1000);
    let mut terminal = stage.console(&["watch"]);
    terminal.sees("done").press("3").sees("3 causes").sees(&format!("have kernelrelease {NEW_KERNEL}"));
    terminal.sees("r retry these");
    let screen = terminal.text().split_whitespace().collect::<Vec<_>>().join(" ");
    for cause in PLANTED_CAUSES {
        let row = format!(
            "✗ {} minions {}",
            stage.demo.minions_with(cause.quirk).len(),
            cause.state.unwrap_or("no state ran")
        );
        assert!(screen.contains(&row), "{row} in {screen}");
    }

    let locked = stage.demo.minions_with(MIGRATION_LOCK.quirk);
    let failed: usize = PLANTED_CAUSES.iter().map(|cause| stage.demo.minions_with(cause.quirk).len()).sum();
    assert!(screen.contains(&format!("on {failed} of 1000")), "{screen}");
    terminal.press("n").press("r").sees(&format!("yes, on {} minions", locked.len())).press("y");
    terminal.sees(&format!("2 causes on {} of 1000", failed - locked.len())).sees("done");
    wait_until("all are retried", || stage.applies()[1..].concat().len() == locked.len());
    assert_eq!(stage.applies()[1..].concat(), locked);
    terminal.sees_no("running").press(&format!("2/{}\r", locked[0])).sees("attempt 2, after failed");
}

#[test]
fn applying_one_group_of_a_preview_leaves_out_the_odd_one_and_a_minion_that_has_since_died() {
    let stage = Stage::new(Options { timeout: 3, ..Options::quiet(40) });
    let odd = stage.demo.minions_with(Quirk::HandEdited);
    let mut terminal = stage.console(&[]);
    terminal.press("p").sees("States").press("logrot").sees("tab logrotate").press("\t");
    terminal.sees(&format!("salt '*' state.apply {ODD_ONE_OUT_SLS} test=True")).press(ENTER);
    terminal.sees("group A  39 minions").sees("group B  1 minion").sees("+rotate 14").sees("apply this preview");
    assert!(stage.applies().is_empty());

    let dead = stage.demo.minions().into_iter().find(|minion| !odd.contains(minion)).unwrap();
    stage.command(&format!("down {dead}"));
    terminal
        .press("a")
        .sees("yes, on 38 minions")
        .sees(&format!("Silent, and sent nothing: {dead}"))
        .sees("Left out: 1 other");
    terminal.press("y").sees("38 changed").sees("1 no reply");
    let expected: BTreeSet<_> =
        stage.demo.minions().into_iter().filter(|minion| *minion != dead && !odd.contains(minion)).collect();
    assert_eq!(stage.applies().concat().into_iter().collect::<BTreeSet<_>>(), expected);
    assert_eq!(stage.applies().iter().map(Vec::len).collect::<Vec<_>>(), [1, 3, 34]);
}

#[test]
fn the_filter_counts_as_it_is_typed_and_marks_override_it() {
    let stage = Stage::quiet(40);
    let webs: Vec<_> = stage.demo.minions().into_iter().filter(|id| id.starts_with("web")).collect();
    let mut terminal = stage.console(&[]);
    terminal.sees("Debian").press("/G@ro").sees("not a target").sees("tab G@role:").press("\tweb");
    terminal
        .sees(&format!("{} of 40 match", webs.len()))
        .press(" and not web001")
        .sees(&format!("{} of 40 match", webs.len() - 1));
    terminal
        .press(ENTER)
        .press(ESC)
        .sees("every minion")
        .press("/!web*\r")
        .sees(&format!("{} of 40 match", 40 - webs.len()));
    terminal.press("~wb03").sees("web003").sees_no("web001").press(ENTER).press(" ").sees("1 marked");
    assert!(stage.demo.publishes().is_empty(), "looking publishes nothing");

    terminal.press(ESC).sees("web002");
    ask_to_apply(&mut terminal, "motd").sees("1 minion: web003").press("y").sees("1 changed");
    assert_eq!(stage.applies(), [[webs[2].clone()]]);
}

#[test]
fn a_grain_becomes_a_sortable_column_and_a_minion_opens_to_its_grains() {
    let stage = Stage::quiet(40);
    let mut terminal = stage.console(&[]);
    terminal.sees("Debian").press("+num_cp").sees("tab num_cpus").press("\t\r").sees("NUM").press("sss").sees("^NUM");
    let column = |terminal: &Terminal| -> Vec<u32> {
        unframed(&terminal.text())
            .skip(3)
            .take(19)
            .map(|row| row[45..].split_whitespace().next().unwrap().parse().unwrap())
            .collect()
    };
    // A frame may arrive in pieces, and the row of hints is its last.
    terminal.press("gS").sees("vNUM").press("N").sees("No failure above");
    assert!(column(&terminal).is_sorted_by(|a, b| a >= b), "{}", terminal.text());
    terminal.press(ENTER).sees("of 40 the same").press("/saltvers\r").sees("saltversion").sees_no("osfinger");
}

#[test]
fn waves_can_be_held_released_and_dropped() {
    let stage = Stage::quiet(30);
    let minions = stage.demo.minions();
    stage.command("stall *");
    let mut terminal = stage.console(&[]);
    ask_to_apply(&mut terminal, "motd").press("y").sees("29 queued").press("H").sees("HELD");
    stage.command(&format!("resume {}", minions[0]));
    terminal.sees("~ 1 changed").sees("29 queued").press("H").sees("26 queued").sees("wave 2/3");
    terminal.press("X").sees("26 minions will not be sent to").press("y").sees("26 not sent");
    terminal
        .press("K")
        .sees("yes, on 3 minions")
        .press("\x1b[C\x1b[C")
        .sees("by SIGKILL")
        .sees("yes, on 3 minions")
        .press("y")
        .sees("3 incomplete");
    assert_eq!(stage.applies().concat(), minions[..4]);
}

#[test]
fn any_function_runs_with_completion_and_its_doc_and_equal_answers_fold() {
    let stage = Stage::quiet(12);
    let mut terminal = stage.console(&[]);
    terminal.press("!test.ech").sees("tab test.echo").press("\t").sees("CLI Example").press(" hello\r");
    terminal.sees("12 ok").sees("1 answer").sees("hello");
}

#[test]
fn a_report_is_copied_and_saved_and_never_over_a_file() {
    let stage = Stage::red(30);
    let mut terminal = stage.console(&["watch"]);
    terminal.sees("done").press("3").sees("3 causes").press("y").sees("Copied the report");
    let written = String::from_utf8(terminal.written()).unwrap();
    let encoded = written.split("\x1b]52;c;").nth(1).unwrap().split(['\x1b', '\x07']).next().unwrap();
    let copied = String::from_utf8(base64::engine::general_purpose::STANDARD.decode(encoded).unwrap()).unwrap();
    assert!(copied.contains("migration lock"), "{copied}");

    terminal.press("\x13\x15red.csv\r").sees("Saved red.csv").press("\x13\x15red.csv\r").sees("Cannot save red.csv");
    assert!(std::fs::read_to_string(stage.operator.home().join("red.csv")).unwrap().contains("app-migrate"));
}

#[test]
fn jobs_filters_the_cache_and_opens_any_job() {
    let stage = Stage::red(30);
    stage.operator.run(&["apply", "web001", "motd", "--yes"]).exits(0);
    let mut terminal = stage.console(&[]);
    terminal.press("5").sees("highstate").sees("motd").press("/outcome:failed\r").sees_no("motd").sees("highstate");
    terminal
        .press(ESC)
        .sees("motd")
        .press("/minion:api001 since:1h\r")
        .sees_no("motd")
        .sees("highstate")
        .press(ENTER)
        .sees("APPLY highstate");
    terminal.press("]").sees("APPLY motd").press("[").sees("APPLY highstate");
}

#[test]
fn events_are_filtered_frozen_and_followed_to_their_job() {
    let stage = Stage::quiet(3);
    let mut terminal = stage.console(&[]);
    terminal.press("4z").sees("FROZEN, 0 newer");
    stage.operator.run(&["apply", "*", "motd", "--yes"]).exits(0);
    stage.command("garbage");
    terminal
        .sees_no("FROZEN, 0 newer")
        .sees("1 dropped")
        .sees_no("state.apply")
        .press("z")
        .sees("state.apply  1 changed");
    terminal
        .press("/ salt/job/*/new motd\r")
        .sees_no("1 changed")
        .sees("(3 minions)")
        .press("gw")
        .sees("tgt_type: list");
    terminal.press(ESC).sees("(3 minions)").press(ENTER).sees("APPLY motd");
}

#[test]
fn the_header_says_when_the_master_is_gone_or_frozen_and_when_it_is_back() {
    let stage = Stage::quiet(3);
    let mut terminal = stage.console(&[]);
    stage.command("stop");
    terminal.sees("bus:lost").sees("this is not current");
    stage.command("restart");
    terminal.sees("bus:live");
    stage.command("freeze");
    terminal.press("\x12").sees("bus:lost");
    stage.command("thaw");
    terminal.sees("bus:live");
}

#[test]
fn ctx_switches_master_and_closes_the_old_one() {
    let (one, two) = (Stage::quiet(3), Stage::quiet(7));
    let (first, second) = (one.demo.dir().display(), two.demo.dir().display());
    let config = format!(
        "profiles:\n  one: {{config_dir: {first}}}\n  two: {{config_dir: {second}, production: true}}\n  gone: {{config_dir: {second}/nowhere}}\n"
    );
    let operator = Operator::new(["--profile", "one"]).with_config(&config);
    let mut terminal = Terminal::start(&operator, &[]);
    terminal.sees("3 minions").press(":ctx gone\r").sees("nowhere").sees("3 minions").sees("bus:live");
    terminal.press(":ctx two\r").sees("7 minions").sees("PROD");
    one.wait_for_no_connections();
}

#[test]
fn a_recording_plays_back_with_seek_and_speed() {
    let stage = Stage::new(Options { failures: true, ..Options::quiet(30) });
    let mut terminal = stage.console(&["--record", "night.rec", "watch"]);
    stage.operator.run(&["apply", "*", "--yes"]).exits(1);
    assert_eq!(terminal.sees("REC").sees("done").press("q").exit_code(), 0);

    let mut replay = Terminal::start(&stage.operator, &["open", "night.rec"]);
    replay.sees("P pause").press(">>>").sees(" end").press("3").sees("3 causes");
    replay.press("P,,,,,,,,,").sees("paused").sees("No state run yet").press(".........").sees("3 causes");
    replay.press("r").sees("no master to send to");
}

#[test]
fn mutes_saved_targets_and_typed_history_outlast_the_console() {
    let stage = Stage::quiet(12);
    let mut terminal = stage.console(&[]);
    terminal.press("/web001\r:mute 2h new disk\r").sees("new disk").press(":save-target first\r").sees("Saved in");
    assert_eq!(terminal.press("q").exit_code(), 0);

    let mut again = stage.console(&[]);
    again.sees("1 muted").press(":target first\r").sees("1 of 12 match").press(ESC).sees("every minion");
    again.press("/\x1b[A").sees("1 of 12 match");
}

#[test]
fn an_orchestration_is_confirmed_and_shows_as_steps_with_their_minions() {
    let stage = Stage::new(Options { failures: true, timeout: 30, ..Options::quiet(40) });
    let mut terminal = stage.console(&[]);
    terminal.press(":orchestrate orch.deploy\r").sees("Start this orchestration?").sees("y yes");
    assert_eq!(stage.demo.executions().len(), 0);
    terminal.press("y").sees("RUNNER").sees("by step").sees("done").sees("nginx-tuning");
    terminal.press("3").sees("1 cause").sees("salt://nginx/tuning");
}

#[test]
fn a_key_is_accepted_from_its_page_after_a_confirmation() {
    let stage = Stage::new(Options { oncall: true, ..Options::quiet(40) });
    let mut terminal = stage.console(&[]);
    terminal.sees("40 minions").sees("2 keys waiting").press(":keys\r").sees("Accept this key [change]");
    terminal
        .press("jjjj\r")
        .sees("key.accept")
        .sees("y yes")
        .press("y")
        .sees("1 pending")
        .press(ESC)
        .sees("41 minions");
}

#[test]
fn a_failure_leads_to_what_the_file_server_has() {
    let stage = Stage::red(30);
    let mut terminal = stage.console(&["watch"]);
    // The file is named after the kernel, so the minions that passed were served another.
    terminal
        .sees("done")
        .press("3")
        .sees("3 causes")
        .sees("blocks")
        .sees_no("suspect")
        .press("o")
        .sees("staging has it");
}

#[test]
fn another_process_that_holds_a_lock_holds_up_only_the_save_and_is_named() {
    let stage = Stage::quiet(3);
    let operator = Operator::on(stage.demo.dir()).with_config("mouse: true\n");
    let folder = std::fs::File::open(operator.config_file().parent().unwrap()).unwrap();
    folder.lock().unwrap();
    let mut terminal = Terminal::sized(&operator, &[], 160, 24);
    terminal.sees("bus:live").press(":save-target all\r").sees("another process holds the lock");
    terminal.press("\x12").sees("3 answered");
    folder.unlock().unwrap();
    terminal.sees("Saved in").sees_no("holds the lock");
    assert!(std::fs::read_to_string(operator.config_file()).unwrap().contains("all"));
}
