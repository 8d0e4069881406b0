//! A fleet that converges on a schedule, a commit that breaks a part of it, and a job cache that forgets.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};

use crate::lab::{Api, Lab};
use crate::setups::{logged_in, remote, statuses};
use crate::stages::stages;
use crate::states_repository::git;
use crate::support::Operator;

const SCHEDULE: &str = "schedule: {converge: {function: state.apply, seconds: 3}}";
const SECRET: &str = "pillar-secret-7f3a";
const APP: &str = "app-config:
  file.managed:
    - name: {{ grains.workdir }}/app.conf
    - source: salt://app/app.j2
    - template: jinja
    - makedirs: True
";

/// Killed when it is dropped, also by a test that fails.
struct Collector(std::process::Child);

impl Drop for Collector {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn commit(lab: &Lab, file: &str, text: &str, subject: &str) -> String {
    lab.write_state(file, text);
    git(lab, &["add", "."]);
    git(lab, &["commit", "-m", subject]);
    git(lab, &["rev-parse", "HEAD"])
}

fn status_becomes(lab: &Lab, operator: &Operator, wanted: impl Fn(&Value) -> bool) -> Value {
    let mut found = Value::Null;
    lab.wait_until("the status is as expected", || {
        std::thread::sleep(Duration::from_millis(300));
        found = operator.run(&["status", "--json"]).json();
        wanted(&found)
    });
    found
}

fn entries(operator: &Operator, words: &[&str]) -> Vec<Value> {
    operator.run(&[&["history", "--json"], words].concat()).exits(0).json()["entries"].as_array().unwrap().clone()
}

stages! {
    mod on_a_schedule {
        let lab = Lab::builder().minion_config(SCHEDULE).api(Api::CherryPy).start();
        let operator = Operator::on(lab.config_dir());
        let first = converge(&lab, &operator);
        let collector = Collector(operator.command(&["collect", "--follow"]).stdout(Stdio::null()).spawn().unwrap());
        edit_by_hand(&lab);
        let before = jiff::Timestamp::now();
        let culprit = break_the_web_servers(&lab, &operator);
    }
    a_report_names_the_commit: a_report_names_the_commit(&lab, &operator, &culprit, collector);
    salt_api_gives_the_status: through_salt_api(&lab);
    the_cause_outlasts_the_job_cache: the_cause_outlasts_the_job_cache(&lab, &operator, &culprit, before);
    the_history_has_the_edit_and_its_undoing: the_history_has_the_edit_and_its_undoing(&operator, &first);
    no_stored_file_holds_the_secret: no_stored_file_holds_the_secret(&operator);
}

/// Gives the first commit.
fn converge(lab: &Lab, operator: &Operator) -> String {
    lab.write_pillar("common.sls", &format!("app: {{password: {SECRET}}}\nports: {{db: 5432}}\n"));
    git(lab, &["init"]);
    lab.write_state("app/init.sls", APP);
    lab.write_state("app/app.j2", "workers = 4\nmotto = {{ pillar.app.password }}\n");
    let first = commit(lab, "top.sls", "base: {'*': [app]}\n", "Manage the app");
    lab.wait_until("every minion has the file", || {
        lab.minions().iter().all(|id| lab.workdir(id).join("app.conf").exists())
    });
    // With no collector, it uses what the job cache holds.
    status_becomes(lab, operator, |found| statuses(found) == "db03=ok web01=ok web02=ok");
    first
}

fn edit_by_hand(lab: &Lab) {
    let conf = lab.workdir("db03").join("app.conf");
    lab.salt(&["db03", "file.replace", conf.to_str().unwrap(), "workers = 4", "workers = 9"]);
    lab.wait_until("the schedule has undone the edit", || fs::read_to_string(&conf).unwrap().contains("workers = 4"));
}

/// Gives the guilty commit, which lies between two innocent ones.
fn break_the_web_servers(lab: &Lab, operator: &Operator) -> String {
    commit(lab, "ok.sls", "ok: test.succeed_without_changes\n", "Simplify ok");
    let template = "workers = 4\nport = {{ pillar.ports[grains.role] }}\n";
    let culprit = commit(lab, "app/app.j2", template, "Read the port from pillar");
    commit(lab, "README", "States.\n", "Add a README");
    let has_failed_twice = |found: &Value| found["causes"][0]["runs"].as_u64() >= Some(2);
    status_becomes(lab, operator, |found| {
        statuses(found) == "db03=ok web01=failed web02=failed" && has_failed_twice(found)
    });
    culprit
}

fn a_report_names_the_commit(lab: &Lab, operator: &Operator, culprit: &str, collector: Collector) {
    // A good apply of another SLS hides nothing.
    lab.salt(&["*", "schedule.disable"]);
    lab.salt(&["*", "state.apply", "ok", "queue=True"]);
    let failing = lab.salt(&["web01", "state.apply", "--async"]);
    let jid = failing.split_whitespace().last().unwrap();
    lab.wait_until("the last failure is stored", || entries(operator, &["web01"])[0]["jid"] == jid);
    let report = operator.run(&["report", jid, "--json"]).exits(1).json();
    assert_eq!(report["causes"][0]["suspects"][0]["commit"], culprit, "{report:#}");
    lab.salt(&["web01", "state.apply", "ok"]);
    drop(collector);
}

fn the_cause_outlasts_the_job_cache(lab: &Lab, operator: &Operator, culprit: &str, before: jiff::Timestamp) {
    fs::remove_dir_all(lab.job_cache()).unwrap();
    let status = operator.run(&["status", "--json"]).exits(1).json();
    assert_eq!(statuses(&status), "db03=ok web01=failed web02=failed");
    let [cause] = &status["causes"].as_array().unwrap()[..] else { panic!("{status:#}") };
    assert_eq!((&cause["minions"], &cause["states"]), (&json!(["web01", "web02"]), &json!(["app-config"])));
    assert!(cause["since"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() > before, "{cause:#}");
    let suspect = &cause["suspects"][0];
    assert_eq!((suspect["commit"].as_str(), &suspect["files"]), (Some(culprit), &json!(["app/app.j2"])), "{cause:#}");
}

fn the_history_has_the_edit_and_its_undoing(operator: &Operator, first: &str) {
    let found = entries(operator, &["db03", "--name", "app.conf"]);
    let by_hand = found.iter().position(|entry| entry["function"] == "file.replace").unwrap();
    assert!(found[by_hand]["diff"].as_str().unwrap().contains("+workers = 9"), "{found:#?}");
    let undone = &found[by_hand - 1];
    assert_eq!((undone["user"].as_str(), undone["commit"].as_str()), (Some("schedule"), Some(first)), "{found:#?}");
    assert!(found[0]["diff"].as_str().unwrap().contains("+port = 5432"), "{found:#?}");
}

fn no_stored_file_holds_the_secret(operator: &Operator) {
    for master in fs::read_dir(operator.state_dir().join("masters")).unwrap() {
        for file in fs::read_dir(master.unwrap().path()).unwrap().flatten().filter(|it| it.path().is_file()) {
            assert!(memchr::memmem::find(&fs::read(file.path()).unwrap(), SECRET.as_bytes()).is_none(), "{file:?}");
        }
    }
}

/// Each job costs the master a runner this way, so the job cache is first cut down to its newest.
fn through_salt_api(lab: &Lab) {
    let cache = lab.job_cache();
    let mut jobs: Vec<_> =
        (fs::read_dir(cache).unwrap().flat_map(|shard| fs::read_dir(shard.unwrap().path()).unwrap()))
            .filter_map(|job| job.ok().and_then(|job| Some((fs::read(job.path().join("jid")).ok()?, job.path()))))
            .collect();
    jobs.sort();
    for (_, folder) in jobs.iter().rev().skip(3) {
        fs::remove_dir_all(folder).unwrap();
    }
    let operator = logged_in(remote(lab), "ops");
    assert!(operator.run(&["collect", "--json"]).exits(0).json()["returns"].as_u64() >= Some(2));
    let status = operator.run(&["status", "web01", "--json"]).exits(1).json();
    assert_eq!(statuses(&status), "web01=failed");
    assert!(status["causes"][0]["suspects_notes"].to_string().contains("out of reach"), "{status:#}");
}
