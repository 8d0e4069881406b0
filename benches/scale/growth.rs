//! Inputs of which a master can have any amount: answers, one-off jobs, SLS files, lines of Jinja and commits.

use std::fmt::Write;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use saltdeck::data;
use saltdeck::salt::Data;

use crate::demo::Demo;
use crate::jobs::{state, states};
use crate::process::{Finished, cpu_of, measure};
use crate::support::{Collector, Operator, Webhook, git, git_at, wait_until};
use crate::table::{growth, row, size, time};

const ANSWERS: usize = 3_000;
/// They make an answer of 40 KB.
const LINES_OF_AN_ANSWER: usize = 1_000;
const FOLLOWED_RUNS: usize = 100;

fn hours_ago(hours: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_hours(hours)
}

fn cost(finished: &Finished) -> (Duration, u64) {
    (finished.cost.cpu, finished.cost.peak_bytes)
}

pub fn distinct_answers() {
    let demo = Demo::start(1, "instant");
    let operator = demo.operator();
    let line = |number| format!("package-{number:04} {:026x}\n", fastrand::u64(..));
    let answer = |minion| (format!("web{minion}"), Data::of(&String::from_iter((0..LINES_OF_AN_ANSWER).map(line))));
    let answers: Vec<(String, Data)> = (0..ANSWERS).map(answer).collect();
    let returns: Vec<(&str, &Data)> = answers.iter().map(|(minion, answer)| (minion.as_str(), answer)).collect();
    let input: u64 = answers.iter().map(|(_, answer)| answer.bytes().len() as u64).sum();

    let jid = demo.cache_job(hours_ago(1), &["cmd.run", "dpkg-query -W"], &returns);
    let envelopes = answers.iter().map(|(minion, answer)| (minion, serde_json::json!({"return": answer})));
    let result: serde_json::Value = envelopes.collect();
    let listing = serde_json::json!({"jid": jid, "Function": "cmd.run", "Target": "*", "Result": result});
    fs::write(operator.home().join("job.json"), format!("{listing:#}")).unwrap();
    for (source, subject) in [("a file", "job.json"), ("the job cache", &jid)] {
        for format in [&[][..], &["--markdown"], &["--json"], &["--csv"]] {
            let finished = measure(&operator.command(&[&["report", subject], format].concat())).exits(0);
            assert!(finished.stdout.len() as u64 > input || finished.stdout.contains("did not fit a comment"));
            let (cpu, peak) = cost(&finished);
            let work = format!("report {} on {} of distinct answers in {source}", format.concat(), size(input));
            row(&work, &format!("{}, CPU {}", size(peak), time(cpu)), "twice the input", peak < 2 * input);
        }
    }
}

/// All go to one minion that runs no highstate, so nothing clears their states. One in a hundred fails.
pub fn one_off_jobs() {
    let [small, large] = [1_500, 15_000].map(|jobs: i64| {
        let demo = Demo::start(1, "instant");
        let changes = data!({"diff": "New file"});
        for number in 0..jobs {
            let id = format!("one-off-{number}");
            let error = if number % 100 == 0 { Some("Parent directory not present") } else { None };
            let call = ["state.single", "file.managed", &format!("name=/etc/{id}")];
            let sent = hours_ago(12) + SignedDuration::from_secs(number);
            demo.cache_job(sent, &call, &[("web001", &states(&[state("", &id, &changes, error)]))]);
        }
        let finished = measure(&demo.operator().command(&["collect", "--json"])).exits(0);
        let collected: serde_json::Value = serde_json::from_str(&finished.stdout).unwrap();
        assert!(collected["returns"].as_i64().unwrap() >= jobs, "{collected}");
        cost(&finished)
    });
    growth("collect, 1,500 to 15,000 one-off jobs with distinct states", small, large);
}

pub fn trees() {
    for (kind, is_in_git) in [("a fresh checkout", true), ("a copy without git", false)] {
        let [small, large] = [300, 3_000].map(|count| status_after_checkout(count, is_in_git));
        growth(&format!("status after {kind}, 300 to 3,000 SLS"), small, large);
    }
    long_templates();
    let [without, with] = [0, 5_000].map(follow_beside);
    let work = format!("collect --follow with alerts, CPU for {FOLLOWED_RUNS} runs beside 5,000 commits");
    let figures = format!("{}, and {} without a repository", time(with), time(without));
    row(&work, &figures, "the same, and a fifth more for noise", with <= without * 6 / 5);
}

fn write(root: &Path, path: &str, text: &str) {
    let path = root.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn commit_all(tree: &Path) {
    git(tree, &["add", "."]);
    git_at(Some(hours_ago(24)), tree, &["commit", "-qm", "Add the states"]);
}

/// Every file is written between a run that passed and one in which three states failed.
fn status_after_checkout(count: usize, is_in_git: bool) -> (Duration, u64) {
    let demo = Demo::start(1, "instant");
    let tree = demo.dir().join("srv/base");
    fs::remove_dir_all(&tree).unwrap();
    let mut top = "base:\n  '*':\n".to_owned();
    for number in 0..count {
        writeln!(top, "    - app{number}").unwrap();
        let include = if number > 0 { format!("include: [app{}]\n", number / 2) } else { String::new() };
        let source = format!("app{number}/app.conf");
        let sls = format!("{include}conf{number}:\n  file.managed:\n    - source: salt://{source}\n");
        write(&tree, &format!("app{number}/init.sls"), &sls);
        write(&tree, &source, &format!("port = {{{{ pillar['port{number}'] }}}}\n"));
    }
    write(&tree, "top.sls", &top);
    if is_in_git {
        git(&tree, &["init", "-q"]);
        commit_all(&tree);
    }
    for (sent, failing) in [(hours_ago(1), &[][..]), (Timestamp::now(), &[7, 47, 87])] {
        let result = |number| {
            let error = format!("Unable to manage file: Jinja variable 'port{number}' is undefined");
            let error = failing.contains(&number).then_some(error.as_str());
            state(&format!("app{number}"), &format!("conf{number}"), &Data::EMPTY_MAP, error)
        };
        demo.cache_job(sent, &["state.apply"], &[("web001", &states(&Vec::from_iter((0..count).map(result))))]);
    }
    let operator = demo.operator();
    operator.run(&["collect"]).exits(0);
    let finished = measure(&operator.command(&["status"])).exits(1);
    assert!(finished.stdout.contains("salt://app47/init.sls"), "{}", finished.stdout);
    cost(&finished)
}

/// With an environment named, `why` answers from the files and asks no minion.
fn long_templates() {
    type Template = fn(usize) -> String;
    let templates: [(&str, Template); 3] = [
        ("a loop", |count| format!("{{% for i in range({count}) %}}\ns{{{{ i }}}}: test.nop\n{{% endfor %}}\n")),
        ("a loop of one id", |count| format!("{{% for i in range({count}) %}}\ns1: test.nop\n{{% endfor %}}\n")),
        ("conditions", |count| "{% if salt['cmd.run']('true') %}\ns1: test.nop\n{% endif %}\n".repeat(count)),
    ];
    let demo = Demo::start(1, "instant");
    let operator = demo.operator();
    for (name, template) in templates {
        for (tree, question) in [("base", ["--state", "--saltenv"]), ("pillar", ["--pillar", "--pillarenv"])] {
            let tree = demo.dir().join("srv").join(tree);
            write(&tree, "top.sls", "base:\n  '*':\n    - long\n");
            let [small, large] = [2_000, 20_000].map(|count| {
                write(&tree, "long.sls", &template(count));
                let finished = measure(&operator.command(&["why", "web001", question[0], "s1", question[1], "base"]));
                assert!(finished.stdout.contains("s1"), "{}", finished.stderr);
                cost(&finished)
            });
            growth(&format!("why {} with {name}, 2,000 to 20,000", question[0]), small, large);
        }
    }
}

/// The CPU time of a collector for runs that come one at a time, as a schedule's do. Some of them fail.
fn follow_beside(commits: usize) -> Duration {
    let demo = Demo::start(FOLLOWED_RUNS, "instant");
    let webhook = Webhook::start();
    let operator = demo.operator().with_config(&format!("alerts: {{webhook: '{}'}}", webhook.url()));
    let tree = demo.dir().join("srv/base");
    let _ = fs::remove_dir_all(tree.join(".git"));
    if commits > 0 {
        add_commits(&tree, commits, &operator);
    }
    let listed = operator.run(&["minions", "--json"]).exits(0).json();
    let collector = Collector::start(&operator);
    collector.has_series(&["saltdeck_current", "} 1"]);
    let before = cpu_of(collector.process.id());
    let other = demo.operator();
    for minion in listed.as_object().unwrap().keys() {
        other.run(&["apply", minion, "--yes"]);
    }
    wait_until("every run is stored", || {
        std::thread::sleep(Duration::from_millis(250));
        collector.metrics().matches("\nsaltdeck_minion_last_run_timestamp_seconds{").count() == FOLLOWED_RUNS
    });
    cpu_of(collector.process.id()) - before
}

fn add_commits(tree: &Path, commits: usize, operator: &Operator) {
    let mut stream = String::new();
    for number in 0..commits {
        let second = hours_ago(48).as_second() + number as i64;
        writeln!(stream, "commit refs/heads/main\ncommitter ops <ops@example.net> {second} +0000").unwrap();
        writeln!(stream, "data 4\nEdit\nM 644 inline notes\ndata 8\n{number:08}").unwrap();
    }
    write(operator.home(), "commits", &stream);
    git(tree, &["init", "-q", "--initial-branch=main"]);
    let mut import = Command::new("git");
    import
        .current_dir(tree)
        .args(["fast-import", "--quiet"])
        .stdin(File::open(operator.home().join("commits")).unwrap());
    assert!(import.status().unwrap().success());
    commit_all(tree);
}
