//! The demo has an example of each question, and the console reaches each with one key.

use std::os::unix::fs::PermissionsExt;

use crate::support::{Operator, Terminal};

#[test]
fn the_demo_explains_a_pillar_value_a_state_and_its_faults() {
    let operator = Operator::new(["--demo"]);
    let workers = operator.run(&["why", "web001", "--pillar", "nginx:worker_connections"]).exits(0).stdout;
    assert!(
        workers.contains("overridden") && workers.contains("nginx/init.sls:5") && !workers.contains("1024"),
        "{workers}"
    );
    let state = operator.run(&["why", "web001", "--state", "nginx-config", "--json"]).exits(0).json();
    assert_eq!(
        [&state["sources"][0]["file"], &state["sources"][1]["file"]],
        ["salt://top.sls", "salt://nginx/init.sls"]
    );
    assert_eq!(state["also_declared"], serde_json::json!([]));
    assert!(operator.run(&["why", "nobody", "--state", "nginx"]).exits(2).stderr.contains("no accepted key"));

    let report = operator.run(&["apply", "--test", "--json", "cache*"]).exits(1).json();
    assert_eq!(report["causes"][0]["location"]["file"], "salt://redis/init.sls");
    let status = operator.run(&["status", "--json"]).exits(1).json();
    let places: Vec<String> =
        status["causes"].as_array().unwrap().iter().map(|cause| cause["location"].to_string()).collect();
    for place in [r#"{"file":"salt://nginx/init.sls","line":16}"#, r#"{"file":"salt://redis/init.sls","line":22}"#] {
        assert!(places.iter().any(|found| found == place), "{places:?}");
    }
}

#[test]
fn an_editor_that_fails_or_changes_nothing_starts_no_preview() {
    let folder = tempfile::tempdir().unwrap();
    let (editor, marker) = (folder.path().join("editor"), folder.path().join("ran"));
    // The first time it sends Ctrl-C to its process group, as emacs does for Ctrl-G, and then fails.
    let script = format!(
        "#!/bin/sh\n[ -e {0} ] && exit 0\ntouch {0}\ntrap '' INT\nkill -INT 0\nread -r line\nexit 3\n",
        marker.display()
    );
    std::fs::write(&editor, script.replace("read -r", "echo waiting\nread -r")).unwrap();
    std::fs::set_permissions(&editor, std::fs::Permissions::from_mode(0o755)).unwrap();
    let operator = Operator::new(["--demo"]).with_variable("VISUAL", editor);
    let mut terminal = Terminal::start(&operator, &[]);
    terminal
        .sees("Fleet")
        .press("1")
        .sees("minions")
        .press("/cache*\r")
        .press("p")
        .sees("States")
        .press("\r")
        .sees("would fail");
    terminal.press("3").sees("maxmemory").press("o").sees("Where it failed on").sees("redis/init.sls:22");
    terminal.press("\r").sees("waiting").press("\r");
    terminal.sees("nothing is previewed").press("\r").sees("The file is unchanged.");
}
