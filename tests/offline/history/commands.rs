use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use jiff::Timestamp;
use saltdeck::demo::{Demo, Options};
use saltdeck::history::{Database, FILE, StatusQuery};
use saltdeck::salt::Jid;
use serde_json::Value;

use crate::quiet_demo::demo;
use crate::support::{Operator, Outcome, wait_until};

pub fn database(operator: &Operator) -> PathBuf {
    fs::read_dir(operator.state_dir().join("masters")).unwrap().next().unwrap().unwrap().path().join(FILE)
}

/// Somebody else, so that the run is not stored in the operator's own history.
fn apply(demo: &Demo, words: &[&str]) {
    Operator::on(demo.dir()).run(&[&["apply", "--yes"], words].concat()).exits(0);
    wait_until("the job cache is written", || demo.is_idle());
}

fn forget_jobs(demo: &Demo) {
    fs::read_dir(demo.dir().join("cache/jobs")).unwrap().for_each(|it| fs::remove_dir_all(it.unwrap().path()).unwrap());
}

fn entries(operator: &Operator, name: &str) -> Vec<Value> {
    operator.run(&["history", "--name", name, "--json"]).exits(0).json()["entries"].as_array().unwrap().clone()
}

#[test]
fn status_reads_the_job_cache_publishes_nothing_and_has_the_contract_s_exit_codes() {
    let (demo, operator, _dir) = demo(6);
    let of_web = |code: i32, more: &[&str]| {
        let published = demo.publishes().len();
        let found = operator.run(&[&["status", "web001", "--json"], more].concat()).exits(code).json();
        assert_eq!((demo.publishes().len(), found["minions"].as_object().unwrap().len()), (published, 1));
        found["minions"]["web001"].clone()
    };
    assert_eq!(of_web(1, &[])["status"], "stale");
    apply(&demo, &["*"]);
    assert_eq!(of_web(0, &["--detailed-exit-code"])["status"], "ok");
    apply(&demo, &["*", "motd", "--test"]);
    assert_eq!(of_web(0, &[])["status"], "drifting");
    assert!(!of_web(3, &["--detailed-exit-code"])["changes"].as_array().unwrap().is_empty());
    assert!(operator.run(&["status", "-G", "role:web"]).exits(0).stdout.contains("Would change"));
    assert!(operator.run(&["status", "nobody"]).exits(2).stderr.contains("nobody"));
    assert!(operator.run(&["history", "--since", "lately"]).exits(2).stderr.contains("2h"));
}

#[test]
fn what_was_collected_outlives_the_job_cache_and_the_master() {
    let (demo, operator, _dir) = demo(4);
    apply(&demo, &["*", "motd"]);
    assert_eq!(
        [4, 0],
        [(); 2].map(|()| operator.run(&["collect", "--json"]).exits(0).json()["returns"].as_u64().unwrap())
    );
    forget_jobs(&demo);
    apply(&demo, &["*", "logrotate"]);
    drop(demo);
    let found = entries(&operator, "/etc/motd");
    assert!(found.len() == 4 && found[0]["diff"].as_str().unwrap().contains("\n+"), "{found:#?}");
    let status = operator.run(&["status", "--json"]).exits(2).json();
    assert_eq!(status["current"], false);
    assert_eq!(status["gaps"].as_array().unwrap().len(), 1);
    let notes = status["notes"].to_string();
    assert!(notes.contains("were not seen") && notes.contains("no minion can report"), "{notes}");
    assert!(operator.run(&["history", "--since", "2999-01-01"]).exits(0).stdout.is_empty());
}

#[test]
fn a_collector_follows_the_bus_and_may_be_killed() {
    let (demo, operator, _dir) = demo(4);
    apply(&demo, &["*", "motd"]);
    let mut collector = operator.command(&["collect", "--follow"]).stdout(Stdio::null()).spawn().unwrap();
    let is_in_step = || {
        operator.state_dir().join("masters").exists()
            && fs::read_dir(operator.state_dir().join("masters"))
                .unwrap()
                .flatten()
                .any(|it| it.path().join("collector.lock").exists())
    };
    wait_until("it has caught up", is_in_step);
    demo.command("restart").unwrap();
    wait_until("the master is back", || Operator::on(demo.dir()).run(&["run", "*", "test.ping"]).code == Some(0));
    apply(&demo, &["*", "logrotate"]);
    let stored = || {
        let mut history = Database::open(database(&operator).parent().unwrap()).unwrap();
        let query = saltdeck::history::EntryQuery { names: vec!["logrotate".into()], limit: 99, ..Default::default() };
        history.entries(&query).unwrap().entries.len()
    };
    wait_until("the run is stored", || stored() >= 4);
    collector.kill().unwrap();
    collector.wait().unwrap();
    assert_eq!(operator.run(&["collect", "--json"]).exits(0).json()["returns"], 0);
    assert_eq!(operator.run(&["status", "--json"]).exits(0).json()["gaps"], serde_json::json!([]));
}

#[test]
fn a_run_that_we_sent_outlives_the_job_cache() {
    let (demo, operator, _dir) = demo(4);
    operator.run(&["apply", "*", "motd", "--yes"]).exits(0);
    wait_until("the job cache is written", || demo.is_idle());
    forget_jobs(&demo);
    assert_eq!(entries(&operator, "motd").len(), 4);
}

#[test]
fn a_damaged_history_is_reported_and_stops_no_other_command() {
    let (demo, operator, _dir) = demo(2);
    operator.run(&["collect"]).exits(0);
    let rubbish = "not a database ".repeat(99);
    fs::write(database(&operator), &rubbish).unwrap();
    for command in [&["collect"][..], &["collect", "--follow"], &["status"], &["history"]] {
        let outcome = operator.run(command).exits(2);
        assert!(outcome.stderr.contains("history.sqlite is damaged") && outcome.stdout.is_empty(), "{outcome:?}");
    }
    operator.run(&["apply", "*", "motd", "--yes"]).exits(0);
    assert_eq!(fs::read_to_string(database(&operator)).unwrap(), rubbish);
    drop(demo);
}

#[test]
fn a_full_disk_loses_nothing_that_was_stored() {
    let (demo, operator, _dir) = demo(30);
    apply(&demo, &["*", "motd"]);
    operator.run(&["collect"]).exits(0);
    apply(&demo, &["*"]);
    let with_no_room = |words: &[&str]| {
        let (plain, mut command) = (operator.command(words), Command::new("/bin/bash"));
        command.args(["-c", "trap '' XFSZ; ulimit -f 40; exec \"$@\"", "bash"]).arg(plain.get_program());
        command.args(plain.get_args()).env_clear().envs(plain.get_envs().map(|(name, value)| (name, value.unwrap())));
        Outcome::from(command.output().unwrap()).exits(2)
    };
    assert!(with_no_room(&["collect"]).stderr.contains("free some disk space"));
    let answer = with_no_room(&["history", "--name", "/etc/motd", "--json"]).json();
    assert_eq!(answer["entries"].as_array().unwrap().len(), 30);
    assert!(answer["notes"][0].as_str().unwrap().contains("the latest jobs are missing"));
    assert_eq!(operator.run(&["collect", "--json"]).exits(0).json()["returns"], 30);
}

#[test]
fn a_report_on_a_large_job_dates_its_causes_and_leaves_the_rest_to_be_collected() {
    let dir = tempfile::TempDir::new().unwrap();
    let demo = Demo::start(dir.path(), Options { failures: true, ..Options::quiet(600) }).unwrap();
    let operator = Operator::on(demo.dir());
    let [_, second] = [(); 2].map(|()| {
        let sent = Operator::on(demo.dir()).run(&["apply", "*", "--yes", "--json"]).exits(1).json();
        wait_until("the job cache is written", || demo.is_idle());
        sent["jid"].as_str().unwrap().to_owned()
    });
    let report = operator.run(&["report", &second, "--json"]).exits(1).json();
    let causes = report["causes"].as_array().unwrap();
    assert!(causes.len() == 2 && causes.iter().all(|it| it["since"].is_string() && it["runs"] == 2), "{causes:#?}");
    let failing = report["minions"].as_object().unwrap().values().filter(|it| it["status"] == "failed").count();
    assert!((failing..200).contains(&minions_that_ran(&operator)));

    let status = operator.run(&["status", "--json"]).exits(1).json();
    let last_runs = status["minions"].as_object().unwrap().values().map(|it| it["last_run"].as_str().unwrap().parse());
    let last_runs = Vec::from_iter(last_runs.map(|time| Timestamp::as_millisecond(time.unwrap())));
    assert_eq!(last_runs, [Jid::new(&second).time().unwrap().as_millisecond(); 600]);
}

/// As stored, without a look at the job cache.
pub fn minions_that_ran(operator: &Operator) -> usize {
    let mut history = Database::open(database(operator).parent().unwrap()).unwrap();
    let (minions, stale_after) = (history.minions().unwrap(), Duration::from_hours(24));
    let query = StatusQuery { minions: &minions, now: Timestamp::now(), stale_after, ..Default::default() };
    history.status(query).unwrap().minions.values().filter(|minion| minion.last_run.is_some()).count()
}
