//! The headless commands on the demo master, where real Salt cannot be made to misbehave on cue.

use saltdeck::demo::{Demo, Options};
use tempfile::TempDir;

use crate::quiet_demo::demo;
use crate::support::{Operator, Terminal, wait_until};

fn applies(demo: &Demo) -> usize {
    demo.publishes().iter().filter(|publish| publish.call.runs_states()).count()
}

#[test]
fn a_command_that_makes_no_sense_exits_2_and_publishes_nothing() {
    let (demo, operator, _dir) = demo(3);
    let table: [(&[&str], &str); 9] = [
        (&["apply", "", "motd", "--yes"], "target is empty"),
        (&["apply", "*", "", "--yes"], "SLS name is empty"),
        (&["apply", "*", "--batch", "0", "--yes"], "at least one"),
        (&["apply", "*", "motd"], "--yes"),
        (&["run", "*", "ping"], "test.ping"),
        (&["run", "*", "state.template_str", "x", "test=True"], "--yes"),
        (&["run", "*", "state.single", "cmd.run", "true", "test=True"], "--yes"),
        (&["run", "-N", "absent", "test.ping"], "absent"),
        (&["report", "20200101000000000000"], "not in the master's job cache"),
    ];
    for (arguments, said) in table {
        let outcome = operator.run(arguments).exits(2);
        assert!(outcome.stderr.contains(said) && outcome.stdout.is_empty(), "{arguments:?}: {outcome:?}");
    }
    assert!(demo.publishes().is_empty());
}

#[test]
fn nothing_is_sent_where_the_audit_log_cannot_be_written() {
    let (demo, operator, _dir) = demo(3);
    std::fs::create_dir_all(operator.state_dir().join("audit.jsonl")).unwrap();
    assert!(operator.run(&["apply", "*", "motd", "--yes"]).exits(2).stderr.contains("audit log"));
    assert!(demo.publishes().is_empty());
}

#[test]
fn on_a_terminal_an_apply_goes_only_after_a_yes() {
    let (demo, operator, _dir) = demo(3);
    for (answer, code, sent) in [("\r", 2, 0), ("y\r", 0, 1)] {
        let mut terminal = Terminal::start(&operator, &["apply", "*", "motd", "--timeout", "60"]);
        terminal.sees("3 minions").sees("Go on?").press(answer);
        assert_eq!((terminal.exit_code(), applies(&demo)), (code, sent));
    }
}

#[test]
fn a_signal_mid_rollout_says_what_runs_and_who_was_never_sent_to() {
    let dir = TempDir::new().unwrap();
    let demo = Demo::start(dir.path(), Options { speed: 0.2, ..Options::quiet(3) }).unwrap();
    let operator = Operator::on(demo.dir());
    let mut terminal =
        Terminal::start(&operator, &["apply", "*", "backup", "--batch", "1", "--yes", "--timeout", "60"]);
    wait_until("the first is sent to", || applies(&demo) == 1);
    terminal.signal(nix::sys::signal::Signal::SIGTERM).sees("Reattach").sees("Never sent to 2 minions");
    assert_eq!((terminal.exit_code(), applies(&demo)), (143, 1));
}

#[test]
fn one_minions_nested_results_do_not_answer_for_a_silent_one() {
    let fine =
        serde_json::json!({"test_|-a_|-a_|-nop": {"result": true, "changes": {}, "comment": "", "__run_num__": 0}});
    let changes = serde_json::json!({"out": "highstate", "ret": {"db03": fine}});
    let step = serde_json::json!({"salt_|-s_|-s_|-state": {"result": true, "changes": changes, "comment": "", "__run_num__": 0}});
    let job = serde_json::json!({"jid": "20261225083844039185", "Function": "state.apply", "Arguments": [], "Minions": ["db03", "web01"], "Result": {"web01": {"return": step}}});
    let operator = Operator::new::<&str>([]);
    std::fs::write(operator.home().join("job.json"), job.to_string()).unwrap();
    let report = operator.run(&["report", "job.json", "--json"]).exits(1).json();
    assert_eq!(
        (&report["minions"]["db03"]["status"], &report["minions"]["web01"]["status"]),
        (&"no_response".into(), &"changed".into())
    );
}
