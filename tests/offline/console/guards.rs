//! What keeps a slip from reaching the fleet, and a minion's text from reaching the terminal.

use super::{ENTER, ESC, Stage, ask_to_apply};
use crate::support::{Operator, Terminal};

#[test]
fn a_paste_never_acts_as_keys() {
    let stage = Stage::quiet(3);
    let mut terminal = stage.console(&[]);
    terminal.press("\x1b[200~amotd\ryq\x1b[201~").sees("A paste is not taken as keys");
    terminal.press("/\x1b[200~web*\ra\ry\x1b[201~").sees("/ web* a y").press(ESC).sees("every minion");
    assert!(stage.demo.publishes().is_empty());
    ask_to_apply(&mut terminal, "motd").press("\x1b[200~y\r\x1b[201~").press(ESC).sees("Cancelled");
    assert!(stage.applies().is_empty());
}

#[test]
fn a_yes_typed_before_the_minions_are_named_is_no_yes() {
    let stage = Stage::quiet(3);
    let mut terminal = stage.console(&[]);
    stage.command("delay 1500");
    terminal.press("amotd\ry\r").sees("yes, on 3 minions").press(ENTER).press(ESC).sees("Cancelled");
    assert!(stage.applies().is_empty());
}

#[test]
fn production_wants_the_count_typed() {
    let stage = Stage::quiet(3);
    let config = format!("profiles:\n  prod: {{config_dir: {}, production: true}}\n", stage.demo.dir().display());
    let operator = Operator::new(["--profile", "prod"]).with_config(&config);
    let mut terminal = Terminal::start(&operator, &[]);
    ask_to_apply(terminal.sees("PROD"), "motd").sees("Apply motd on PROD").sees("Type the number");
    terminal.press("y\x1b[200~3\x1b[201~4\r").sees("That is not the number");
    assert!(stage.applies().is_empty());
    terminal.press("3\r").sees("3 changed");
    assert_eq!(stage.applies(), [stage.demo.minions()]);
}

#[test]
fn read_only_mode_removes_the_keys_that_change_things_and_still_previews() {
    let stage = Stage::quiet(3);
    let mut terminal = stage.console(&["--read-only"]);
    terminal.sees("READ-ONLY").sees("p preview").sees_no("a apply").press("a").sees("Read-only mode");
    terminal
        .press("p")
        .sees("States")
        .press("motd test=False\r")
        .sees("3 would change")
        .sees("done")
        .press("a")
        .sees("Read-only mode");
    terminal.press(":runner fileserver.update\r").sees("read-only mode does not allow");
    assert!(stage.applies().is_empty());
}

#[test]
fn inline_pillar_is_masked_once_typed_and_reaches_no_file() {
    let stage = Stage::quiet(3);
    let mut terminal = stage.console(&[]);
    terminal
        .press("p")
        .sees("States")
        .press("motd\x1b[B\x1b[B\x1b[B{word: opensesame}\x1b[B")
        .sees("Pillar      ********");
    terminal
        .sees_no("opensesame")
        .press(ENTER)
        .sees("3 would change")
        .press("4/ salt/job/*/new motd\r")
        .sees("(3 minions)")
        .press("w");
    terminal
        .sees("word: ********")
        .sees_no("opensesame")
        .press(ESC)
        .sees("(3 minions)")
        .press("Rw")
        .sees("word: opensesame");
    assert_eq!(terminal.press("q").exit_code(), 0);
    let found =
        std::process::Command::new("grep").arg("-rl").arg("opensesame").arg(stage.operator.home()).output().unwrap();
    assert_eq!((found.status.code(), String::from_utf8_lossy(&found.stdout)), (Some(1), "".into()));
}

#[test]
fn no_control_sequence_from_a_minion_reaches_the_terminal_on_any_screen() {
    let evil = "\\u001b]0;owned\\u0007\\u001b[41;5m\\u009b5m\\u202e\\r\\b";
    let state = format!(
        r#"{{"result": false, "comment": "c{evil}", "name": "n{evil}", "__id__": "i{evil}", "__sls__": "s{evil}", "duration": 5, "changes": {{"k{evil}": "v{evil}"}}}}"#
    );
    let operator = Operator::new::<&str>([]);
    std::fs::write(
        operator.home().join("evil.json"),
        format!(r#"{{"m{evil}": {{"cmd_|-i{evil}_|-n_|-run": {state}}}, "other": ["e{evil}"]}}"#),
    )
    .unwrap();
    let mut terminal = Terminal::sized(&operator, &["open", "evil.json"], 140, 30);
    terminal.sees("2 causes").press("Ew").sees("esc back").press(ESC).sees("2 causes").press("2");
    for grouping in ["by minion", "2 answers", "by state", "by outcome", "matrix", "map by", "slowest"] {
        terminal.sees_that(grouping, |screen| screen.contains(grouping)).press("Ejb");
    }
    terminal.press("1").sees("LAST STATE RUN").press(ENTER).sees("No grains");
    assert_eq!(terminal.press("q").exit_code(), 0);
    let written = String::from_utf8(terminal.written()).unwrap();
    for sequence in ["\x1b]", "\x07", "[41;5m", "\u{9b}", "\u{202e}", "\x08"] {
        assert!(!written.contains(sequence), "{sequence:?}");
    }
}
