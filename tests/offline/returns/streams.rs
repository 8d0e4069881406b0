//! Several files, and pipes that are still being written.

use std::fs::{self, File};
use std::io::Write;

use nix::sys::stat::Mode;

use super::logs::runs;
use crate::support::{Operator, Terminal};

#[test]
fn each_file_s_local_is_called_by_the_file_s_name() {
    let operator = Operator::new([""; 0]);
    let ([good, _, yaml], [_, bad, _]) = (runs("local", true), runs("local", false));
    for (path, text) in [("web01.log", &good), ("db.example.net", &bad), ("a/run.txt", &yaml), ("b/run.txt", &good)] {
        let path = operator.home().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let statuses = |files: &[&str], code| {
        let report = operator.run(&[&["report", "--json"], files].concat()).exits(code).json();
        let minions = report["minions"].as_object().unwrap().iter();
        minions.map(|(id, minion)| format!("{id} {}", minion["status"].as_str().unwrap())).collect::<Vec<_>>()
    };
    assert_eq!(statuses(&["web01.log"], 0), ["local ok"]);
    assert_eq!(statuses(&["web01.log", "db.example.net"], 1), ["db.example.net failed", "web01 ok"]);
    assert_eq!(statuses(&["a/run.txt", "b/run.txt"], 0), ["a/run.txt ok", "b/run.txt ok"]);
    Terminal::start(&operator, &["open", "web01.log", "db.example.net"]).sees("db.example.net");

    fs::write(operator.home().join("web02.log"), "sudo: a password is required\n").unwrap();
    let refused = operator.run(&["report", "web01.log", "web02.log"]).exits(2);
    assert!(refused.stderr.contains("web02.log: "), "{}", refused.stderr);
}

#[test]
fn the_console_fills_in_while_the_pipe_is_open() {
    for (first, second) in runs("web01", false).into_iter().zip(runs("web02", false)) {
        let operator = Operator::new([""; 0]);
        let path = operator.home().join("pipe");
        nix::unistd::mkfifo(&path, Mode::S_IRWXU).unwrap();
        let mut terminal = Terminal::sized(&operator, &["open", "pipe"], 120, 30);
        let mut pipe = File::options().write(true).open(&path).unwrap();
        pipe.write_all(first.as_bytes()).unwrap();
        terminal.sees("web01").sees("1 of 1 minion").sees("still open");
        pipe.write_all(second.as_bytes()).unwrap();
        terminal.sees("2 of 2 minions");
        drop(pipe);
        terminal.sees_no("still open").sees("2 of 2 minions");
        assert_eq!(terminal.press("q").exit_code(), 0);
    }
}

#[test]
fn a_colour_code_inside_a_json_string_is_dropped_however_much_has_arrived() {
    let ([_, pretty, _], operator) = (runs("web01", false), Operator::new([""; 0]));
    assert!(pretty.contains("\"result\""));
    let reports = [pretty.clone(), pretty.replace("\"result\"", "\"res\x1b[31mult\"")].map(|text| {
        fs::write(operator.home().join("run.json"), text).unwrap();
        operator.run(&["report", "run.json", "--json"]).exits(1).json()
    });
    assert_eq!(reports[0], reports[1]);
}
