//! Taking a run back, on a tree in git.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use super::guide_command;
use crate::lab::Lab;
use crate::setups::statuses;
use crate::stages::stages;
use crate::states_repository::git;
use crate::support::{Operator, Terminal};

const MARKER: &str = "JID";
const CONF: &str = "app-conf:
  file.managed:
    - name: {{ grains.workdir }}/app.conf
    - makedirs: True
    - contents: ['listen 80', 'workers WORKERS']
";
const MORE: &str = "
{% for folder in ['tuning', 'shared', 'moved'] %}
{{ folder }}-folder:
  file.directory:
    - name: {{ grains.workdir }}/{{ folder }}
{{ folder }}-conf:
  file.managed:
    - name: {{ grains.workdir }}/{{ folder }}/tuning.conf
    - contents: fast
{% endfor %}
adopted:
  file.managed:
    - name: {{ grains.workdir }}/adopted.conf
    - contents: kept
migrate:
  cmd.run:
    - name: 'true'
";
const OTHER: &str = "other:\n  file.managed:\n    - name: {{ grains.workdir }}/adopted.conf\n    - contents: kept\n";
const WEBS: [&str; 2] = ["web01", "web02"];

stages! {
    mod in_one_lab {
        let lab = Lab::builder().start();
        let operator = Operator::on(lab.config_dir());
        let (jid, commit) = roll_out_a_change(&lab, &operator);
    }
    with_the_tree_as_it_was_nothing_is_applied: with_the_tree_as_it_was_nothing_is_applied(&lab, &operator, &jid, &commit);
    a_preview_says_what_is_reversed_and_what_stays: a_preview_says_what_is_reversed_and_what_stays(&lab, &operator, &jid);
    only_untouched_files_that_no_state_manages_are_removed: only_untouched_files_that_no_state_manages_are_removed(&lab, &operator, &jid);
    the_console_undoes_a_run_that_only_the_history_has: the_console_undoes_a_run_that_only_the_history_has(&lab, &operator);
}

fn commit(lab: &Lab, text: &str) -> String {
    lab.write_state("app.sls", text);
    git(lab, &["add", "."]);
    git(lab, &["commit", "-m", "Tune the app"]);
    git(lab, &["rev-parse", "HEAD"])
}

fn path(lab: &Lab, minion: &str, name: &str) -> PathBuf {
    lab.workdir(minion).join(name)
}

fn workers(lab: &Lab) -> String {
    let of =
        |id| fs::read_to_string(path(lab, id, "app.conf")).unwrap().trim_end().rsplit(' ').next().unwrap().to_owned();
    ["db03", "web01", "web02"].map(of).join(" ")
}

fn listed(report: &Value, part: &str) -> Vec<String> {
    let line = |item: &Value| {
        let minions: Vec<&str> = item["minions"].as_array().unwrap().iter().filter_map(Value::as_str).collect();
        minions.into_iter().map(|id| format!("{} {id}", item["state"].as_str().unwrap())).collect::<Vec<_>>()
    };
    let mut lines: Vec<String> = report["undo"][part].as_array().unwrap().iter().flat_map(line).collect();
    lines.sort();
    lines
}

fn as_typed(operator: &Operator, containing: &str, jid: &str) -> crate::support::Outcome {
    let typed = guide_command("Take a change back", containing);
    let words = typed.iter().map(|word| if word == MARKER { jid } else { word });
    operator.run(&Vec::from_iter(words.chain(["--yes", "--json"])))
}

/// Gives the job of its last wave, and the commit.
fn roll_out_a_change(lab: &Lab, operator: &Operator) -> (String, String) {
    git(lab, &["init"]);
    lab.write_state("top.sls", "base: {'*': [app]}\n");
    commit(lab, &CONF.replace("WORKERS", "4"));
    operator.run(&["apply", "*", "app", "--yes"]).exits(0);
    lab.salt(&["db03", "schedule.add", "converge", "function=state.apply", "hours=12"]);
    lab.salt(&["db03", "schedule.run_job", "converge"]);
    lab.wait_until("the schedule has run", || lab.salt_run(&["jobs.list_jobs"]).matches("state.apply").count() > 1);
    // A commit's time counts whole seconds.
    std::thread::sleep(std::time::Duration::from_secs(1));
    let commit = commit(lab, &(CONF.replace("WORKERS", "8") + MORE));
    let health = format!(
        "cmd.run 'ls {}/*/tuning >> {}/seen 2>/dev/null; true'",
        lab.workdir("web01").parent().unwrap().display(),
        lab.dir().display()
    );
    let report = operator
        .run(&["apply", "web*", "app", "--batch", "1,rest", "--health", &health, "--yes", "--json"])
        .exits(0)
        .json();
    (report["jids"].as_array().unwrap().last().unwrap().as_str().unwrap().to_owned(), commit)
}

fn with_the_tree_as_it_was_nothing_is_applied(lab: &Lab, operator: &Operator, jid: &str, commit: &str) {
    let report = operator.run(&["undo", jid, "--remove-created", "--yes", "--json"]).exits(1).json();
    assert_eq!(listed(&report, "reversed"), [""; 0]);
    let notes = report["notes"].to_string();
    assert!(notes.contains(&format!("git revert {}", &commit[..12])), "{report:#}");
    assert!(notes.contains("A schedule can bring the change to db03."), "{report:#}");
    assert_eq!(workers(lab), "4 8 8");
    assert!(path(lab, "web01", "tuning/tuning.conf").exists());
}

fn a_preview_says_what_is_reversed_and_what_stays(lab: &Lab, operator: &Operator, jid: &str) {
    git(lab, &["revert", "--no-edit", "HEAD"]);
    let report = as_typed(operator, "--test", jid).exits(0).json();
    assert_eq!(listed(&report, "reversed"), ["app-conf web01", "app-conf web02"]);
    let left = listed(&report, "left");
    assert!(
        left.len() == 16 && ["migrate web01", "tuning-conf web02"].iter().all(|it| left.contains(&it.to_string())),
        "{left:?}"
    );
    assert_eq!(workers(lab), "4 8 8");
}

fn only_untouched_files_that_no_state_manages_are_removed(lab: &Lab, operator: &Operator, jid: &str) {
    lab.write_state("other.sls", OTHER);
    lab.write_state("top.sls", "base: {'*': [app], web01: [other]}\n");
    fs::write(path(lab, "web02", "tuning/tuning.conf"), "slow\n").unwrap();
    for minion in WEBS {
        fs::write(path(lab, minion, "shared/mine"), "").unwrap();
        fs::rename(path(lab, minion, "moved"), path(lab, minion, "elsewhere")).unwrap();
        std::os::unix::fs::symlink("elsewhere", path(lab, minion, "moved")).unwrap();
    }
    let report = as_typed(operator, "--remove-created", jid).exits(0).json();
    assert_eq!(
        (statuses(&report), report["jids"].as_array().unwrap().len()),
        ("web01=changed web02=changed".into(), 2)
    );
    assert_eq!(workers(lab), "4 4 4");
    let left_on = |minion: &str| {
        let names =
            ["tuning", "tuning/tuning.conf", "shared/mine", "shared/tuning.conf", "moved/tuning.conf", "adopted.conf"];
        names.into_iter().filter(|name| path(lab, minion, name).exists()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(left_on("web01"), "shared/mine moved/tuning.conf adopted.conf");
    assert_eq!(left_on("web02"), "tuning tuning/tuning.conf shared/mine moved/tuning.conf");
    let reversed = "adopted web02, app-conf web01, app-conf web02, shared-conf web01, shared-conf web02, \
        tuning-conf web01, tuning-folder web01";
    assert_eq!(listed(&report, "reversed").join(", "), reversed);
}

fn the_console_undoes_a_run_that_only_the_history_has(lab: &Lab, operator: &Operator) {
    commit(lab, &CONF.replace("WORKERS", "16"));
    let send = |words: &[&str]| {
        let said = lab.salt(&[&["--async", "web01", "state.apply", "app"], words].concat());
        let jid = said.split_whitespace().last().unwrap().to_owned();
        lab.wait_until("it has returned", || operator.run(&["report", &jid]).code == Some(0));
        jid
    };
    let plain = send(&[]);
    fs::write(path(lab, "web01", "app.conf"), "listen 80\nworkers 4\n").unwrap();
    let with_pillar = send(&["pillar={a: 1}"]);
    operator.run(&["collect"]).exits(0);
    fs::remove_dir_all(lab.job_cache()).unwrap();
    fs::create_dir(lab.job_cache()).unwrap();
    let refused = operator.run(&["undo", &with_pillar, "--yes"]).exits(2);
    assert!(refused.stderr.contains("arguments"), "{refused:?}");

    git(lab, &["revert", "--no-edit", "HEAD"]);
    let mut terminal = Terminal::sized(operator, &[], 80, 24);
    terminal.sees("web01").press(&format!(":undo {plain}\r")).sees("1 change would be reversed").sees("app-conf");
    terminal.press("a").sees("Apply").sees("web01").sees("y ");
    lab.wait_until("it is confirmed", || terminal.press("y").text().contains("1 change reversed"));
    assert_eq!(workers(lab), "4 4 4");
}
