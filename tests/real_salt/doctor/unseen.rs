//! What happens, or fails to, with no job on the master to show it: a minion's own runs, and the fetches of git remotes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use saltdeck::document::Link;
use saltdeck::questions::sls::Sls;
use saltdeck::questions::top::Top;
use saltdeck::salt::MinionId;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::desk::{Desk, line};
use crate::lab::Lab;
use crate::stages::stages;
use crate::support::Operator;

const MINION: &str = "
startup_states: highstate
state_queue: true
schedule: {converge: {function: state.apply, days: 9, return_job: false}}
";

stages! {
    mod in_one_lab {
        let folder = TempDir::new().unwrap();
        let lab = start(folder.path());
        let operator = Operator::on(lab.config_dir());
    }
    a_startup_run_is_a_job: a_startup_run_is_a_job_and_states_render_beside_it(&lab, &operator, folder.path());
    a_schedule_in_pillar_that_does_not_report_makes_a_result_old:
        a_schedule_in_pillar_that_does_not_report_makes_a_result_old(&lab, &operator, folder.path());
    doctor_finds_a_schedule_that_does_not_report:
        doctor_finds_a_schedule_that_does_not_report(&lab, &operator, folder.path());
    doctor_finds_remotes_that_are_not_fetched: doctor_finds_remotes_that_are_not_fetched(&lab, &operator, folder.path());
}

/// The highstate notes each of its runs in `runs`, and does not end until `go` is there.
fn start(folder: &Path) -> crate::lab::Turn {
    let dir = folder.display();
    for name in ["locked", "gone", "sound", "secrets"] {
        let script = "git init -q -b master $0 && cd $0 && touch $0.txt && git add . && git commit -qm first";
        let mut git = Command::new("sh");
        git.args(["-c", script, name]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), "ops").env(format!("GIT_{role}_EMAIL"), "ops@example.com");
        }
        assert!(git.status().unwrap().success());
    }
    fs::write(folder.join("top.sls"), "base: {'*': [held]}\n").unwrap();
    let command = format!("echo >> {dir}/runs; until [ -e {dir}/go ]; do sleep 0.1; done");
    fs::write(folder.join("held.sls"), format!("held: {{cmd.run: [name: '{command}']}}\n")).unwrap();
    let master = format!(
        "fileserver_backend: [roots, gitfs]\nfile_roots: {{base: [{dir}]}}\nstate_top_saltenv: base
gitfs_provider: gitpython\ngit_pillar_provider: gitpython\ngitfs_update_interval: 3600
gitfs_remotes: [{{'file://{dir}/locked': [name: locked]}}, 'file://{dir}/gone', 'file://{dir}/sound']
ext_pillar: [git: ['master file://{dir}/secrets']]"
    );
    Lab::builder().minions(1).master_config(&master).minion_config(MINION).start()
}

fn runs(folder: &Path) -> usize {
    fs::read(folder.join("runs")).unwrap_or_default().len()
}

fn doing(operator: &Operator) -> Value {
    operator.run(&["why", "web01", "--doing", "--json"]).exits(0).json()
}

fn a_startup_run_is_a_job_and_states_render_beside_it(lab: &Lab, operator: &Operator, folder: &Path) {
    lab.wait_until("the startup run has begun", || runs(folder) == 1);
    let found = doing(operator);
    let said = "It has been running highstate since salt-minion started, as its startup_states.";
    assert_eq!((&found["evidence"][0], &found["jids"][0]), (&json!(said), &json!("req")), "{found:#}");
    let why = operator.run(&["why", "web01"]).exits(0).stdout;
    assert!(why.contains("busy with a job") && why.contains("startup_states"), "{why}");

    let web = MinionId::new("web01");
    let pages = [Link::to(Sls::of("held", "base", &web)), Link::to(Top(web))];
    let [sls, top] = Desk::on(&lab.config_dir()).pages(pages);
    line(&sls, &["Rendered", "held  cmd.run"]);
    line(&top, &["base", "held"]);
    fs::write(folder.join("go"), "").unwrap();
    lab.wait_until("the startup run has ended", || doing(operator)["jids"][0] != "req");
}

fn status(operator: &Operator) -> Value {
    operator.run(&["status", "--json"]).json()["minions"]["web01"].take()
}

fn is_good_until_the_schedule_runs(lab: &Lab, operator: &Operator, folder: &Path, schedule: &str) {
    fs::write(folder.join("go"), "").unwrap();
    lab.salt(&["web01", "state.apply"]);
    lab.wait_until("the highstate has made it good", || status(operator)["status"] == "ok");
    let before = runs(folder);
    lab.salt(&["web01", "schedule.run_job", schedule]);
    lab.wait_until("the schedule has run", || runs(folder) > before);
    let found = status(operator);
    assert!(found["status"] == "stale" && found["note"].to_string().contains("return_job"), "{found:#}");
}

fn a_schedule_in_pillar_that_does_not_report_makes_a_result_old(lab: &Lab, operator: &Operator, folder: &Path) {
    lab.write_pillar("top.sls", "base: {'*': [quiet]}\n");
    lab.write_pillar("quiet.sls", "schedule: {nightly: {function: state.highstate, days: 9, return_job: False}}\n");
    let is_scheduled = || lab.salt(&["web01", "schedule.is_enabled", "nightly"]).contains("state.highstate");
    lab.salt(&["web01", "saltutil.refresh_pillar", "wait=True"]);
    lab.wait_until("the minion has the schedule", is_scheduled);
    is_good_until_the_schedule_runs(lab, operator, folder, "nightly");

    lab.write_pillar("quiet.sls", "{}\n");
    lab.salt(&["web01", "saltutil.refresh_pillar", "wait=True"]);
    assert!(!status(operator)["note"].to_string().contains("return_job"));
}

fn findings(operator: &Operator, check: &str) -> Vec<Value> {
    let report = operator.run(&["--read-only", "doctor", "--json"]).exits(1).json();
    assert_eq!(report["unchecked"], json!([]));
    report["findings"].as_array().unwrap().iter().filter(|it| it["check"] == check).cloned().collect()
}

/// This one is in the minion's config, which only the minion can tell of.
fn doctor_finds_a_schedule_that_does_not_report(lab: &Lab, operator: &Operator, folder: &Path) {
    let found = findings(operator, "unreported-schedule");
    assert_eq!(found[0]["evidence"], json!(["web01: the schedule converge"]));
    is_good_until_the_schedule_runs(lab, operator, folder, "converge");
}

fn doctor_finds_remotes_that_are_not_fetched(lab: &Lab, operator: &Operator, folder: &Path) {
    let lock: PathBuf = lab.config_dir().join("root/var/cache/salt/master/gitfs/work/locked/_/update.lk");
    let update = || {
        lab.salt_run(&["fileserver.update"]);
        lab.salt_run(&["git_pillar.update"]);
    };
    fs::write(&lock, "").unwrap();
    for name in ["gone", "secrets"] {
        fs::rename(folder.join(name), folder.join(format!("{name}.away"))).unwrap();
    }
    update();
    let found = findings(operator, "gitfs-stalled");
    let evidence = Vec::from_iter(found.iter().flat_map(|it| it["evidence"].as_array().unwrap()).map(Value::to_string));
    let wanted = [
        ["gitfs remote", "/locked: ", "locked/_/update.lk has been there"],
        ["gitfs remote", "/gone: ", "does not appear to be a git repository"],
        ["git_pillar remote", "/secrets: ", "does not appear to be a git repository"],
    ];
    assert_eq!(evidence.len(), wanted.len(), "{found:#?}");
    for (line, parts) in evidence.iter().zip(wanted) {
        assert!(parts.iter().all(|part| line.contains(part)), "{line}");
    }

    fs::remove_file(&lock).unwrap();
    for name in ["gone", "secrets"] {
        fs::rename(folder.join(format!("{name}.away")), folder.join(name)).unwrap();
    }
    update();
    assert_eq!(findings(operator, "gitfs-stalled"), [] as [Value; 0]);
}
