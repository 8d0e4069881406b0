//! `why` and the places of faults, on the tree in `tests/lab/tree`, with Salt's own answers as the judge.

mod asking;
mod conditions;
mod generated;
mod judge;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;

use crate::lab::{Api, EAUTH, Lab, PASSWORD, Turn};
use crate::stages::stages;
use crate::support::{Operator, Terminal};

const CONFIG: &str = "
file_roots: {base: [{dir}/tree/states/base], qa: [{dir}/tree/states/qa]}
pillar_roots: {base: [{dir}/tree/pillar/base], qa: [{dir}/tree/pillar/qa]}
ext_pillar: [{cmd_yaml: \"echo 'vault: {token: from-outside}'\"}]";

fn places(entries: &Value) -> String {
    let place =
        |entry: &Value| format!("{}:{}", entry["file"].as_str().unwrap().trim_start_matches("salt://"), entry["line"]);
    entries.as_array().unwrap().iter().map(place).collect::<Vec<_>>().join(" ")
}

stages! {
    mod on_the_tree {
        let lab = start_on_the_tree();
        let operator = Operator::on(lab.config_dir());
    }
    pillar_values_are_traced_to_their_lines: pillar_keys(&lab, &operator);
    states_are_traced_to_their_lines: states(&lab, &operator);
    faults_are_traced_to_their_lines: faults(&operator);
    a_fault_is_edited_and_previewed_in_the_console: a_fault_is_edited_and_previewed_in_the_console(&lab);
    a_pillar_error_is_read_from_the_log: a_pillar_error_is_read_from_the_log(&lab, &operator);
}

fn start_on_the_tree() -> Turn {
    let lab = Lab::builder().minions(3).api(Api::CherryPy).master_config(CONFIG).start();
    let tree = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/lab/tree");
    assert!(Command::new("cp").arg("-r").arg(tree).arg(lab.dir()).status().unwrap().success());
    lab.stop_minion("web02");
    fs::create_dir_all(lab.minion_config_dir("web02").join("minion.d")).unwrap();
    fs::write(lab.minion_config_dir("web02").join("minion.d/qa.conf"), "pillarenv: qa\n").unwrap();
    lab.start_minion("web02");
    lab.wait_for_ping(&["web02"]);
    lab.salt_run(&["fileserver.clear_file_list_cache"]);
    lab.salt(&["*", "saltutil.refresh_pillar", "wait=True"]);
    lab
}

fn pillar_keys(lab: &Lab, operator: &Operator) {
    let why = |minion, key, more: &[&str]| operator.run(&[&["why", minion, "--json", "--pillar", key], more].concat());
    for (minion, key, verdict, sources) in [
        ("db03", "app:workers", "confirmed", "defaults.sls:2 common.sls:9 db.sls:3"),
        ("web01", "app:workers", "confirmed", "early.sls:2 defaults.sls:2 common.sls:9 hosts/web01.sls:4"),
        ("web02", "app:workers", "confirmed", "qa.sls:3"),
        ("db03", "users:alice:shell", "confirmed", "accounts.sls:2"),
        ("db03", "app:password", "confirmed", "common.sls:10"),
        ("db03", "app:tier", "confirmed", "db.sls:6 db.sls:8"),
        ("db03", "app:token", "unconfirmed", "db.sls:10"),
        ("db03", "vault:token", "elsewhere", ""),
    ] {
        let answer = why(minion, key, &[]).exits(0).json();
        assert_eq!(
            (answer["verdict"].as_str().unwrap(), &*places(&answer["sources"])),
            (verdict, sources),
            "{answer:#}"
        );
        assert!(!["correct-horse", "bronze", "from-outside"].iter().any(|value| answer.to_string().contains(value)));
    }
    assert_eq!(why("db03", "app:log:level", &[]).exits(1).json()["verdict"], "unset");

    assert_eq!(why("db03", "app", &["--ask-minion"]).json()["minion_copy"], "same");
    let file = lab.dir().join("tree/pillar/base/db.sls");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("4 * 2", "4 * 3")).unwrap();
    assert_eq!(why("db03", "app:workers", &[]).json()["verdict"], "differs");
    // This renews the master's cache, and leaves the minion's copy as it was.
    lab.salt(&["db03", "pillar.items"]);
    let asked = why("db03", "app:workers", &["--ask-minion"]);
    assert!(asked.stderr.contains("job cache"));
    assert_eq!([&asked.json()["verdict"], &asked.json()["minion_copy"]], ["confirmed", "differs"]);
}

/// Every state that Salt compiles for a minion is found, in the SLS that Salt names.
fn states(lab: &Lab, operator: &Operator) {
    for minion in ["web01", "db03"] {
        let low: Value = serde_json::from_str(&lab.salt(&[minion, "state.show_lowstate", "--out=json"])).unwrap();
        assert!(low[minion].as_array().unwrap().len() >= 5, "{low:#}");
        for state in low[minion].as_array().unwrap() {
            let (id, sls) = (state["__id__"].as_str().unwrap(), state["__sls__"].as_str().unwrap());
            let answer = operator.run(&["why", minion, "--json", "--state", id]).exits(0).json();
            let file = if id == "users-done" { "macros.jinja".to_owned() } else { sls.replace('.', "/") + ".sls" };
            assert_eq!(answer["sources"].as_array().unwrap().last().unwrap()["file"], format!("salt://{file}"));
            assert_eq!((&answer["verdict"], &answer["checked"]), (&"declared".into(), &true.into()), "{answer:#}");
        }
    }
    let answer = operator.run(&["why", "web01", "--json", "--state", "nginx-service"]).json();
    assert_eq!(places(&answer["sources"]), "top.sls:7 roles/web.sls:2 nginx/init.sls:3 nginx/service.sls:1");
    assert_eq!(places(&answer["extends"]), "roles/web.sls:5");
    assert_eq!(operator.run(&["why", "db03", "--json", "--state", "banner"]).exits(1).json()["verdict"], "excluded");
    assert_eq!(
        operator.run(&["why", "web02", "--json", "--state", "canary"]).json()["sources"][1]["environment"],
        "qa"
    );
}

fn faults(operator: &Operator) {
    let place = |sls: &str| {
        let report = operator.run(&["apply", "--test", "--json", "web01", &format!("faults.{sls}")]).exits(1).json();
        let location = &report["causes"][0]["location"];
        assert!(location.is_object(), "{report:#}");
        places(&Value::Array(vec![location.clone()]))
    };
    let expected = [
        ("template", "faults/template/files/site.j2:3"),
        ("imported", "faults/imported/map.jinja:3"),
        ("syntax", "faults/syntax/map.jinja:2"),
        ("data", "faults/data/defaults.yaml:3"),
        ("yaml", "faults/yaml/init.sls:8"),
        ("source", "faults/source.sls:7"),
        ("plain", "faults/plain.sls:5"),
        ("conflict", "faults/conflict.sls:4"),
        ("twice", "faults/twice.sls:3"),
        ("include", "faults/include.sls:3"),
    ];
    assert_eq!(expected.map(|(sls, _)| (sls, place(sls))), expected.map(|(sls, at)| (sls, at.to_owned())));
}

fn a_fault_is_edited_and_previewed_in_the_console(lab: &Lab) {
    let editor = lab.dir().join("editor");
    fs::write(&editor, "#!/bin/sh\nsed -i \"${1#+}s/.*/  listen 80;/\" \"$2\"\n").unwrap();
    fs::set_permissions(&editor, fs::Permissions::from_mode(0o755)).unwrap();
    let operator = Operator::on(lab.config_dir()).with_variable("VISUAL", editor);
    let failed = operator.run(&["apply", "--test", "--json", "web01", "faults.template"]).exits(1).json();
    let mut terminal = Terminal::start(&operator, &["watch", failed["jid"].as_str().unwrap()]);
    terminal
        .sees("1 would fail")
        .press("3")
        .sees("Jinja variable")
        .press("o")
        .sees(">   3    listen {{ pillar['shop']['port'] }};");
    terminal.press("\r").sees("1 would change");
}

fn a_pillar_error_is_read_from_the_log(lab: &Lab, operator: &Operator) {
    let broken =
        "app:\n  password: correct-horse-battery\n{% for n in [1, 2] %}\n  k{{ n }}: 1\n{% endfor %}\n  a: b: c\n";
    fs::write(lab.dir().join("tree/pillar/base/db.sls"), broken).unwrap();
    let report = operator.run(&["apply", "--test", "--json", "db03"]).exits(1).json();
    let cause = &report["causes"][0];
    assert_eq!(places(&Value::Array(vec![cause["location"].clone()])), "db.sls:6", "{cause:#}");
    assert!(cause["detail"].to_string().contains("mapping values are not allowed"), "{cause:#}");
    let jid = report["jid"].as_str().unwrap();
    lab.wait_until_cached(jid, "db03");
    let text = operator.run(&["report", jid]).stdout;
    assert!(text.contains("mapping values are not allowed") && text.contains("db.sls:6"), "{text}");
    // The status, and so the console, finds the same line, though only the master's log names it.
    let status = operator.run(&["status", "db03", "--json"]).exits(1).json();
    assert_eq!(status["causes"][0]["location"]["line"], 6, "{status:#}");
    assert!(!format!("{text}{report}{status}").contains("correct-horse"));

    let remote = Operator::new(["--api", &lab.api_url(), "--eauth", EAUTH, "--user", "ops"])
        .with_variable("SALTAPI_PASS", PASSWORD);
    assert!(remote.run(&["report", jid]).stdout.contains("master's log, which is out of reach"));
    assert!(remote.run(&["why", "db03", "--pillar", "app"]).exits(1).stdout.contains("out of reach"));
}
