//! Why a minion is silent, what it is doing, what its log says, and which modules it lacks.

use std::fs;

use serde_json::{Value, json};

use crate::lab::{self, Api, EAUTH, Lab, PASSWORD};
use crate::stages::stages;
use crate::support::{Operator, Terminal};

stages! {
    mod in_one_lab {
        let lab = Lab::builder().api(Api::CherryPy).master_config("timeout: 3");
        let lab = lab.minion_config("log_level_logfile: info").start();
        let operator = Operator::on(lab.config_dir());
    }
    a_slow_run_is_explained: a_slow_run_names_its_state_and_its_error_is_in_the_log(&lab, &operator);
    a_module_that_3008_lacks_is_found: a_module_that_3008_lacks_is_found(&lab, &operator);
    the_top_file_is_read_over_salt_api: the_entries_of_the_top_file_are_found_over_salt_api(&lab);
    a_pillar_target_finds_its_minions:
        a_pillar_target_finds_its_minions_and_passes_over_none_that_is_down(&lab, &operator);
    a_killed_and_a_frozen_minion_are_told_apart: a_killed_and_a_frozen_minion_are_told_apart(&lab, &operator);
}

#[test]
fn the_questions_of_the_table_answer_in_the_shell() {
    let lab = Lab::shared();
    let operator = Operator::on(lab.config_dir());
    let ask = |name| operator.run(&["--read-only", name, "--json"]).exits(0).json();
    let version: Value = serde_json::from_str(&lab.salt_run(&["salt.cmd", "test.version", "--out=json"])).unwrap();
    assert_eq!(ask("versions")["versions"][0]["salt"], version);
    let on_minion: Value =
        serde_json::from_str(&lab.salt_call("web01", &["--local", "key.finger", "--out=json"])).unwrap();
    assert_eq!(ask("keys")["accepted"]["web01"], on_minion["local"]);
    assert_eq!(through_api(&lab).run(&["keys", "--json"]).exits(0).json()["accepted"]["web01"], on_minion["local"]);
    assert_eq!(ask("files")["environments"]["base"], json!(["roots"]));
    assert!(operator.run(&["reactors"]).exits(0).stdout.contains("; 0 missing"));
}

fn through_api(lab: &Lab) -> Operator {
    Operator::new(["--api", &lab.api_url()])
        .with_variable("SALTAPI_USER", "ops")
        .with_variable("SALTAPI_EAUTH", EAUTH)
        .with_variable("SALTAPI_PASS", PASSWORD)
}

fn the_entries_of_the_top_file_are_found_over_salt_api(lab: &Lab) {
    let mut terminal = Terminal::sized(&through_api(lab), &[], 100, 30);
    terminal.sees("db03").press("/db03\r\r").sees("Pillar, mine").press("\r").sees("Top file entries");
    terminal.press("j\r").sees("database  from 'role:db'");
}

/// It leaves web02 stopped.
fn a_pillar_target_finds_its_minions_and_passes_over_none_that_is_down(lab: &Lab, operator: &Operator) {
    lab.write_pillar("top.sls", "base:\n  '*': [common]\n  web02: [tier]\n");
    lab.write_pillar("tier.sls", "tier: gold\n");
    lab.salt(&["*", "saltutil.refresh_pillar", "wait=True"]);
    let groups = |flag: &str, target: &str, code| {
        let report = operator.run(&["why", flag, target, "--json"]).exits(code).json();
        Value::from_iter(report["groups"].as_array().unwrap().iter().map(|it| json!([it["verdict"], it["minions"]])))
    };
    assert_eq!(groups("-I", "tier:gold", 0), json!([["up", ["web02"]]]));
    assert_eq!(groups("-C", "db* or I@tier:gold", 0), json!([["up", ["db03", "web02"]]]));

    // The master has never cached a pillar of this one, so it could be meant too.
    let accepted = lab.config_dir().join("root/etc/salt/pki/master/minions");
    fs::copy(accepted.join("db03"), accepted.join("ghost")).unwrap();
    assert_eq!(groups("-C", "db* or I@tier:gold", 1)[0][1], json!(["ghost"]));
    fs::remove_file(accepted.join("ghost")).unwrap();

    lab.stop_minion("web02");
    assert_eq!(groups("-C", "db* or I@tier:gold", 1), json!([["disconnected", ["web02"]], ["up", ["db03"]]]));
    let remote = through_api(lab).run(&["why", "-C", "db* or I@tier:gold"]).exits(1);
    assert!(remote.stdout.contains("web02  unknown") && remote.stderr.contains("took in 2 minions"), "{remote:#?}");
}

fn a_slow_run_names_its_state_and_its_error_is_in_the_log(lab: &Lab, operator: &Operator) {
    let gate = lab.dir().join("gate");
    // The requisite makes `held` run before `waiting`, which is declared first.
    let states = format!(
        "{{% do salt['test.sleep'](1) %}}\nfirst:\n  test.succeed_without_changes\n\
        waiting:\n  test.fail_without_changes:\n    - comment: planted failure\n    - require: [{{cmd: held}}]\n\
        held:\n  cmd.run:\n    - name: until rm {} 2>/dev/null; do sleep 0.1; done\n",
        gate.display()
    );
    lab.write_state("held.sls", &states);
    let mut terminal = Terminal::sized(operator, &[], 120, 30);
    terminal.sees("web01").press("/web01\ra").sees("States").press("\x15held\r").sees("yes, on 1 minion").press("y");
    terminal
        .sees("last finished: first")
        .press("D")
        .sees("its low state: held has been running for")
        .sees("Rendering took");
    assert_eq!(
        terminal.text().contains("It said that it began"),
        lab::version().starts_with("3008"),
        "{}",
        terminal.text()
    );
    let busy = operator.run(&["why", "web01", "--json"]).exits(0).json();
    assert!(busy["verdict"] == "up" && busy["evidence"].to_string().contains("running state.apply"), "{busy:#}");
    fs::write(&gate, "").unwrap();
    terminal.press("2").sees("1 failed").press("1a").sees("States").press("\r").sees("yes, on 1 minion").press("y");
    terminal.sees("inferred: held for").sees(", usually ");
    fs::write(&gate, "").unwrap();
    terminal.sees("1 failed");

    let last = operator.run(&["why", "web01", "--doing", "--json"]).exits(0).json()["last_run"].take();
    assert!(last["render_seconds"].as_f64().unwrap() >= 1.0, "{last}");
    let logs = operator
        .run(&["--read-only", "why", "web01", "--logs", last["jid"].as_str().unwrap(), "--json"])
        .exits(0)
        .json();
    let is_planted = |entry: &&Value| entry["of_job"] == true && entry["message"] == "planted failure";
    assert_eq!(logs["logs"][0]["entries"].as_array().unwrap().iter().filter(is_planted).count(), 1, "{logs:#}");
}

fn a_module_that_3008_lacks_is_found(lab: &Lab, operator: &Operator) {
    lab.write_state("top.sls", "base:\n  'role:db':\n    - match: grain\n    - database\n");
    lab.write_state("database.sls", "shop:\n  mysql_user.present: []\n");
    let report = operator.run(&["doctor", "db03", "--json"]).exits(1).json();
    let mut findings = report["findings"].as_array().unwrap().iter();
    let finding = findings.find(|it| it["summary"].as_str().unwrap().contains("mysql_user")).unwrap();
    let severity = if lab::version().starts_with("3008") { "critical" } else { "info" };
    assert_eq!((&finding["severity"], &finding["evidence"]), (&json!(severity), &json!(["db03: called in database"])));
}

fn a_killed_and_a_frozen_minion_are_told_apart(lab: &Lab, operator: &Operator) {
    let why = |id: &str| operator.run(&["--read-only", "why", id, "--json"]).exits(1).json();
    // All three connect from one address, so the answers of the others have to account for its connections.
    let killed = why("web02");
    assert!(
        killed["verdict"] == "disconnected" && killed["evidence"].to_string().contains("last return"),
        "{killed:#}"
    );

    // To the master, this is a minion behind a NAT gateway at the address of the other two.
    let hidden = "grains: {role: web, ipv4: [192.168.7.2], ipv6: []}\n";
    fs::write(lab.minion_config_dir("web02").join("minion.d/address.conf"), hidden).unwrap();
    lab.start_minion("web02");
    lab.freeze_minion("web02");
    let frozen = why("web02");
    assert!(frozen["verdict"] == "unknown" && frozen["evidence"].to_string().contains("behind NAT"), "{frozen:#}");
    lab.stop_minion("web02");
    assert_eq!(why("web02")["verdict"], "disconnected");

    let own_address = "source_address: 127.0.1.2\ngrains: {role: web, ipv4: [127.0.1.2], ipv6: []}\n";
    fs::write(lab.minion_config_dir("web02").join("minion.d/address.conf"), own_address).unwrap();
    lab.start_minion("web02");
    lab.freeze_minion("web02");
    lab.stop_minion("web01");
    let both = why("*");
    let groups = both["groups"].as_array().unwrap().iter().map(|group| json!([group["verdict"], group["minions"]]));
    let wanted = json!([["disconnected", ["web01"]], ["unresponsive", ["web02"]], ["up", ["db03"]]]);
    assert_eq!(Value::from_iter(groups), wanted, "{both:#}");
    assert!(both["groups"][1]["evidence"].to_string().contains("from 127.0.1.2"), "{both:#}");

    let remote = through_api(lab).run(&["why", "web02", "--json"]).exits(1).json();
    assert!(remote["verdict"] == "unknown" && remote["out_of_reach"].to_string().contains("connections"), "{remote:#}");

    let keys = lab.config_dir().join("root/etc/salt/pki/master");
    for (folder, id, verdict) in [
        ("minions_pre", "new1", "key_pending"),
        ("minions_rejected", "new2", "key_rejected"),
        ("minions_denied", "web01", "key_denied"),
    ] {
        fs::copy(keys.join("minions/db03"), keys.join(folder).join(id)).unwrap();
        assert_eq!(why(id)["verdict"], verdict);
    }
}
