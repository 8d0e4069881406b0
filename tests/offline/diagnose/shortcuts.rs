//! The operator's own keys, in the real console.

use saltdeck::demo::Options;

use super::start;
use crate::support::{Operator, Terminal};

#[test]
fn a_salt_call_is_asked_about_and_a_command_gets_the_minion_under_the_cursor() {
    let (demo, dir) = start(Options::quiet(3));
    let marker = dir.path().join("marker");
    let config = format!(
        "shortcuts:\n  uptime: {{key: U, salt: cmd.run uptime}}\n  note:\n    key: T\n    \
        command: sh -c 'echo \"$1 $ROLE $SALTDECK_MINION\" > {}' - {{id}}\n    environment: {{ROLE: '{{grain:role}}'}}\n  \
        missing: {{key: M, command: no-such-program, read_only: true}}\n",
        marker.display()
    );
    let operator = Operator::on(demo.dir()).with_config(&config);
    let runs = || demo.publishes().iter().filter(|publish| publish.call.function == "cmd.run").count();

    let mut guarded = Terminal::start(&operator, &["--read-only"]);
    guarded.sees("db001").press("/db001\rT").sees("Read-only mode: note is off").press("U").sees("Not sent");
    guarded.press("M").sees("Cannot start no-such-program");
    assert!(!marker.exists() && runs() == 0);

    let mut terminal = Terminal::start(&operator, &[]);
    terminal.sees("db001").press("/db001\rU").sees("yes, on 1 minion");
    assert_eq!(runs(), 0);
    terminal.press("y").sees("load average").press("1T");
    crate::support::wait_until("the command has run", || std::fs::read(&marker).is_ok_and(|it| !it.is_empty()));
    assert_eq!((std::fs::read_to_string(&marker).unwrap().as_str(), runs()), ("db001 db db001\n", 1));
}

#[test]
fn a_shortcut_that_is_unsafe_or_takes_a_bound_key_is_refused_with_its_line() {
    let (demo, _dir) = start(Options::quiet(1));
    for (shortcut, said) in [
        ("{key: T, command: \"sudo bash -lc 'ping {id}'\"}", "placeholder in a shell script"),
        ("{key: T, command: '{grain:shell} x'}", "no placeholder in its name"),
        ("{key: T, salt: test.ping, command: ls}", "either `salt` or `command`"),
        ("{key: A, command: ls}\nkeys: {apply: A}", "bound to both apply and mine"),
    ] {
        let operator = Operator::on(demo.dir()).with_config(&format!("shortcuts:\n  mine: {shortcut}\n"));
        let mut terminal = Terminal::sized(&operator, &[], 250, 24);
        assert_eq!(terminal.sees(said).sees("2: ").exit_code(), 2);
    }
}

#[test]
fn a_key_that_the_config_already_uses_wins_over_a_default() {
    let (demo, _dir) = start(Options::quiet(1));
    let operator = Operator::on(demo.dir()).with_config("keys: {quit: [W]}");
    let mut terminal = Terminal::start(&operator, &[]);
    assert_eq!(terminal.sees("web001").press("W").exit_code(), 0);
}
