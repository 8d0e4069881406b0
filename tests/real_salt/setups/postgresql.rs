//! PostgreSQL as the job cache. It keeps no list of a job's minions, and each return overwrites the job's own entry.

use std::process::Stdio;

use serde_json::Value;

use super::statuses;
use crate::lab::{Lab, Postgresql};
use crate::rollouts::scene::Scene;
use crate::stages::stages;
use crate::support::{Operator, Terminal};

stages! {
    mod with_postgresql {
        let mut server = Postgresql::start();
        let lab = Lab::builder().minions(2).master_config(&server.settings()).start();
        let site = &mut Site { lab: &lab, server: &mut server, operator: Operator::on(lab.config_dir()) };
    }
    #[ignore = "needs postgresql; .ci/run installs it and runs this test"]
    a_failure_that_returns_after_the_first_reading_is_still_read: a_late_failure_is_read(site);
    #[ignore = "needs postgresql"]
    a_minion_that_may_have_missed_a_run_is_not_current_until_it_answers: a_missed_run_is_not_current(site);
    #[ignore = "needs postgresql"]
    a_run_that_a_minion_began_is_whole: a_salt_call_is_whole(site);
    #[ignore = "needs postgresql"]
    a_resume_sends_to_nobody_twice: a_resume_sends_to_nobody_twice(site);
    #[ignore = "needs postgresql"]
    undo_finds_the_call_in_the_returns: undo_finds_the_call(site);
    #[ignore = "needs postgresql"]
    a_listing_over_max_event_size_arrives_whole: a_large_cache_is_listed(site);
    #[ignore = "needs postgresql"]
    with_the_server_down_the_status_is_not_current: without_the_server(site);
}

struct Site<'a> {
    lab: &'a Lab,
    server: &'a mut Postgresql,
    operator: Operator,
}

impl Site<'_> {
    /// Sends a job with Salt's own command, and gives its id.
    fn send(&self, arguments: &[&str]) -> String {
        let started = self.lab.salt(&[&["--async"], arguments].concat());
        started.split_whitespace().last().unwrap().to_owned()
    }

    fn await_returns(&self, jid: &str, count: usize) {
        let stored = format!("SELECT count(*) FROM salt_returns WHERE jid = '{jid}'");
        self.lab.wait_until("the returns are stored", || self.server.execute(&stored) == count.to_string());
    }

    fn status(&self, code: i32) -> Value {
        self.operator.run(&["status", "--json"]).exits(code).json()
    }
}

fn a_late_failure_is_read(site: &Site) {
    let scene = Scene::new(site.lab, "late");
    scene.set("web02", "held");
    scene.set("web02", "broken");
    let jid = site.send(&["*", "state.apply", "late"]);
    site.await_returns(&jid, 1);
    assert_eq!(statuses(&site.status(1)), "web01=ok web02=stale");
    let report = site.operator.run(&["report", &jid]).exits(1).stdout;
    assert!(
        report.contains("does not say which minions") && report.lines().next().unwrap().contains("late"),
        "{report}"
    );

    scene.unset("web02", "held");
    site.await_returns(&jid, 2);
    assert_eq!(statuses(&site.status(1)), "web01=ok web02=failed");
    let history = site.operator.run(&["history", "web02"]).stdout;
    assert!(history.contains("check") && !history.contains("unknown)"), "{history}");

    // We know whom our own job went to, so it raises no doubt about the other minion.
    scene.unset("web02", "broken");
    let repaired = site.operator.run(&["apply", "web02", "late", "--yes", "--json"]).exits(0).json();
    site.await_returns(repaired["jid"].as_str().unwrap(), 1);
    assert_eq!(site.status(0)["current"], true);
}

fn a_missed_run_is_not_current(site: &Site) {
    site.await_returns(&site.send(&["web01", "state.apply", "ok"]), 1);
    let status = site.status(2);
    assert_eq!(status["current"], false);
    assert!(
        status["minions"]["web02"]["note"].as_str().unwrap().contains("whom a later state run was for"),
        "{status}"
    );
    assert!(status["minions"]["web01"]["note"].is_null(), "{status}");
    site.await_returns(&site.send(&["web02", "test.ping"]), 1);
    site.status(0);
}

fn a_salt_call_is_whole(site: &Site) {
    site.lab.salt_call("web01", &["state.apply", "ok"]);
    let jid = site.server.execute("SELECT max(jid) FROM salt_returns WHERE fun = 'state.apply'");
    assert_eq!(statuses(&site.operator.run(&["report", &jid, "--json"]).exits(0).json()), "web01=ok");
    site.status(0);
}

fn a_resume_sends_to_nobody_twice(site: &Site) {
    let scene = Scene::new(site.lab, "resumed");
    scene.set("web01", "held");
    let mut command = site.operator.command(&["apply", "*", "resumed", "--batch", "1", "--yes"]);
    let mut first = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    scene.await_waiting("web01");
    first.kill().and_then(|()| first.wait()).unwrap();
    scene.unset("web01", "held");
    let resumed = site.operator.run(&["resume", "--yes", "--json"]).exits(0).json();
    assert_eq!(statuses(&resumed), "web01=changed web02=changed");
    assert_eq!(scene.runs(), [0, 1, 1]);
}

fn undo_finds_the_call(site: &Site) {
    let write = |text: &str| {
        let state =
            "conf:\n  file.managed:\n    - name: {{ grains.workdir }}/conf\n    - makedirs: True\n    - contents: ";
        site.lab.write_state("conf.sls", &format!("{state}{text}\n"));
    };
    write("before");
    site.await_returns(&site.send(&["web01", "state.apply", "conf"]), 1);
    write("after");
    let jid = site.send(&["web01", "state.apply", "conf"]);
    site.await_returns(&jid, 1);
    write("before");
    let undone = site.operator.run(&["undo", &jid, "--yes", "--json"]).exits(0).json();
    assert_eq!(undone["undo"]["reversed"][0]["state"], "conf", "{undone}");
    assert_eq!(std::fs::read_to_string(site.lab.workdir("web01").join("conf")).unwrap(), "before\n");
}

/// The bus trims only large values, and a listing has none.
fn a_large_cache_is_listed(site: &Site) {
    site.server.execute(
        r#"INSERT INTO jids
           SELECT to_char(now() AT TIME ZONE 'UTC' - interval '7 hours' - n * interval '1 second', 'YYYYMMDDHH24MISSUS'),
               '{"fun": "saltutil.find_job", "tgt": "*", "tgt_type": "glob", "arg": [], "user": "monitoring"}'
           FROM generate_series(1, 10000) AS n"#,
    );
    site.lab.write_state("doomed.sls", "doomed: test.fail_without_changes");
    site.await_returns(&site.send(&["*", "state.apply", "doomed"]), 2);
    assert_eq!(statuses(&site.status(1)), "web01=failed web02=failed");
    let mut console = Terminal::sized(&site.operator, &[], 160, 35);
    console.sees("bus:live").press(":jobs\r").sees("state.apply").sees_no("highstate");
}

fn without_the_server(site: &mut Site) {
    site.server.stop();
    let status = site.status(1);
    assert_eq!(status["current"], false);
    assert!(status["notes"].to_string().contains("the latest jobs are missing"), "{}", status["notes"]);
}
