//! No secret that we could know of is in any output, on any screen, or in any file that we write.

mod changed;
mod forgetting;
mod ordinary;
mod suspects;

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

use crate::lab::Lab;
use crate::stages::stages;
use crate::support::{Operator, Outcome, Terminal};

/// Every secret here holds this word, and so does `db_password` in the lab's pillar.
const CANARY: &str = "canary-";
const OLD_DEFAULTS: &str = "secret_words: [password, passwd, token, key, secret]";

/// The first secret in `text`, with what surrounds it.
fn leak(text: &str) -> Option<&str> {
    let at = text.find(CANARY)?;
    Some(&text[text.floor_char_boundary(at.saturating_sub(200))..text.floor_char_boundary(at + 100)])
}

#[track_caller]
fn assert_clean(what: &str, text: &str) {
    assert_eq!(leak(text), None, "in {what}");
}

/// Every file with its text. A journal's arguments are in base64.
fn files_under(dir: &Path) -> Vec<(PathBuf, String)> {
    let read = |path: PathBuf| {
        let text = String::from_utf8_lossy(&fs::read(&path).unwrap()).into_owned();
        let header: Value = serde_json::from_str(text.lines().next().unwrap_or_default()).unwrap_or_default();
        let arguments = BASE64.decode(header["arguments"].as_str().unwrap_or_default()).unwrap();
        vec![(path, text + &String::from_utf8_lossy(&arguments))]
    };
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    // A collector's socket is neither.
    let paths = paths.filter(|path| path.is_dir() || path.is_file());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { read(path) }).collect()
}

/// Gives how many files it read.
#[track_caller]
fn assert_files_clean(dir: &Path) -> usize {
    let files = files_under(dir);
    let leaks: Vec<_> = files.iter().filter_map(|(path, text)| Some((path, leak(text)?))).collect();
    assert!(leaks.is_empty(), "{leaks:#?}");
    files.len()
}

#[track_caller]
fn run_clean(operator: &Operator, arguments: &[&str]) -> Outcome {
    let outcome = operator.run(&[&["--log-file", "debug.log"], arguments].concat());
    assert_clean(&format!("{:.200}", arguments.join(" ")), &format!("{}{}", outcome.stdout, outcome.stderr));
    outcome
}

/// Every way to print a job, and the history.
fn printed_forms(operator: &Operator, jid: &str) -> Vec<String> {
    let commands: [&[&str]; 8] = [
        &["report", jid],
        &["report", jid, "--json"],
        &["report", jid, "--markdown"],
        &["report", jid, "--csv"],
        &["history"],
        &["history", "--json"],
        &["status"],
        &["status", "--json"],
    ];
    commands.iter().map(|words| run_clean(operator, words).stdout).collect()
}

/// Runs a job with `salt`, so that saltdeck sees none of it, and gives its id once the minion's return is cached.
fn apply_unseen(lab: &Lab, minion: &str, words: &[&str]) -> String {
    let printed = lab.salt(&[&[minion, "state.apply", "--async"], words].concat());
    let jid = printed.split_whitespace().last().unwrap();
    lab.wait_until_cached(jid, minion);
    jid.to_owned()
}

/// Echoes inline and cached pillar in a state's id, a diff, a command's output and two failures.
fn write_echoes(lab: &Lab) {
    let states = r#"
{% set word, long = pillar.get('word', 'none'), pillar.get('long', 'none') %}
echoes-file:
  file.managed:
    - name: DIR/echoes.conf
    - contents: |
        listen {{ pillar.get('port', 80) }}
        login {{ word }} {{ pillar['db_password'] }}
echo {{ pillar['db_password'] }} {{ word }}:
  cmd.run: []
echoes-command:
  cmd.run:
    - name: "true mysql -pcanary-typed1 --password=canary-typed2 ann:canary-typed3@host; mkdir -p DIR; echo bypass passed"
echoes-short:
  test.configurable_test_state:
    - result: False
    - changes: False
    - comment: refused {{ word }} and {{ pillar['db_password'] }}
echoes-long:
  test.configurable_test_state:
    - result: False
    - changes: False
    - comment: too long {{ long }}
"#;
    lab.write_state("echoes.sls", &states.replace("DIR", lab.dir().to_str().unwrap()));
    fs::write(lab.dir().join("echoes.conf"), "listen 80\n").unwrap();
    lab.salt_run(&["fileserver.clear_file_list_cache"]);
}

fn inline_pillar() -> String {
    let long: String = (0..400).map(|number| format!("{CANARY}{number}x")).collect();
    format!("pillar={}", json!({"word": "in-web01-canary-inline", "long": long, "port": 9999}))
}

stages! {
    mod with_a_minion_that_echoes_secrets {
        let lab = Lab::shared();
        write_echoes(&lab);
        let operator = Operator::on(lab.config_dir()).with_config(OLD_DEFAULTS);
        let listeners = ["*", "salt/job/*/prog/*"].map(|glob| listen(&operator, glob));
    }
    no_report_holds_one: no_report_holds_one(&lab, &operator);
    no_answer_to_a_call_holds_one: no_answer_to_a_call_holds_one(&lab, &operator);
    no_event_or_stored_file_holds_one: no_event_or_stored_file_holds_one(&lab, &operator, listeners);
}

#[test]
fn the_progress_of_a_job_that_began_before_events_did_holds_none() {
    let lab = Lab::shared();
    let [begun, go] = ["late.begun", "late.go"].map(|name| lab.dir().join(name));
    let wait = format!("touch {}; until test -e {}; do sleep 0.1; done", begun.display(), go.display());
    let echo = "late-echo: {cmd.run: [name: 'echo said {{ pillar.word }}']}";
    lab.write_state("late.sls", &format!("late-wait: {{cmd.run: [name: '{wait}']}}\n{echo}"));
    lab.salt_run(&["fileserver.clear_file_list_cache"]);
    for (is_cached, shown) in [(true, "said ********"), (false, r#""stdout":"********""#)] {
        let printed = lab.salt(&["web01", "state.apply", "late", &inline_pillar(), "state_events=True", "--async"]);
        let jid = printed.split_whitespace().last().unwrap();
        lab.wait_until("the job has begun", || begun.exists());
        if !is_cached {
            fs::remove_dir_all(lab.job_folder(jid)).unwrap();
        }
        let operator = Operator::on(lab.config_dir());
        let (mut events, path) = listen(&operator, "salt/job/*/prog/*");
        fs::write(&go, "").unwrap();
        lab.wait_until("both states are printed", || fs::read_to_string(&path).unwrap().matches('\n').count() == 2);
        events.kill().and_then(|()| events.wait()).unwrap();
        let printed = fs::read_to_string(&path).unwrap();
        assert_clean("the events", &printed);
        assert!(printed.contains(shown) && printed.contains(r#""id":"web01""#), "{printed}");
        lab.wait_until("the job has ended", || !lab.salt(&["web01", "saltutil.running"]).contains(jid));
        fs::remove_file(&begun).and_then(|()| fs::remove_file(&go)).unwrap();
    }
}

/// A running `saltdeck events`, and the file that it prints to.
fn listen(operator: &Operator, glob: &str) -> (Child, PathBuf) {
    let path = operator.home().join(format!("events{}", glob.len()));
    let file = fs::File::create(&path).unwrap();
    let mut events = operator.command(&["events", glob]).stdout(file).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(events.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    (events, path)
}

fn no_report_holds_one(lab: &Lab, operator: &Operator) {
    let target = "web01 and I@db_password:lab-canary-7f3a";
    let applied = run_clean(operator, &["apply", "-C", target, "echoes", &inline_pillar(), "--yes", "--json"]);
    let applied = applied.exits(1).json();
    let jid = applied["jid"].as_str().unwrap();
    // The second operator has no journal of the run.
    for reader in [operator, &Operator::on(lab.config_dir())] {
        lab.wait_until("the job cache has it", || run_clean(reader, &["report", jid]).stdout.contains("refused"));
        for form in ["--json", "--markdown", "--csv"] {
            run_clean(reader, &["report", jid, form]).exits(1);
        }
        let report = run_clean(reader, &["report", jid]).stdout;
        for shown in ["+listen 9999", "+login ******** ********", "mkdir -p /", "bypass passed", "too long ********"] {
            assert!(report.contains(shown), "{shown} is not in {report}");
        }
    }
    assert!(fs::read_to_string(lab.dir().join("echoes.conf")).unwrap().contains("in-web01-canary-inline lab-canary"));
}

fn no_answer_to_a_call_holds_one(lab: &Lab, operator: &Operator) {
    let conf = lab.dir().join("echoes.conf").display().to_string();
    fs::write(&conf, "lab-canary-7f3a").unwrap();
    let calls: [&[&str]; 5] = [
        &["web01", "file.read", &conf],
        &["web01", "cmd.run", "echo canary-word", "password=canary-word"],
        &["web01", "cmd.run", "echo --password=canary-1 -pcanary-2 https://ann:canary-3@host/"],
        &[
            "web01",
            "test.arg",
            "pass=canary-1",
            "pw=canary-2",
            "pwd=canary-3",
            "passphrase=canary-4",
            "a_pass=canary-5",
        ],
        &["-I", "db_password:lab-canary-7f3a", "pillar.items"],
    ];
    for call in calls {
        assert!(run_clean(operator, &[&["run", "--yes"], call].concat()).exits(0).stdout.contains("********"));
    }
    run_clean(operator, &["run", "-I", "db_password:canary-wrong", "test.ping"]).exits(2);
}

fn no_event_or_stored_file_holds_one(lab: &Lab, operator: &Operator, listeners: [(Child, PathBuf); 2]) {
    // Only `salt` is sure to ask for progress events.
    lab.salt(&["web01", "state.apply", "echoes", &inline_pillar(), "state_events=True"]);

    for (mut events, path) in listeners {
        let last = if path.ends_with("events1") { "\"state_events\":true" } else { "too long ********" };
        lab.wait_until("the events are printed", || fs::read_to_string(&path).unwrap().contains(last));
        events.kill().unwrap();
        events.wait().unwrap();
    }
    // The config, two lists of events, the debug log, the audit log, a summary and the journals.
    assert!(assert_files_clean(operator.home()) >= 7);
}

#[test]
fn no_screen_or_recording_holds_a_secret_until_it_is_revealed() {
    let lab = Lab::shared();
    write_echoes(&lab);
    let operator = Operator::on(lab.config_dir());
    let mut console = Terminal::sized(&operator, &["--record", "session.jsonl", "watch"], 160, 50);
    console.sees("bus:live");
    lab.salt(&["web01", "cmd.run", "echo canary-word", "password=canary-word"]);
    let target = "web01 and I@db_password:lab-canary-7f3a";
    lab.salt(&["-C", target, "state.apply", "echoes", &inline_pillar(), "state_events=True"]);
    console.sees("refused ******** and ********").sees("I@db_password:********");
    for (screen, shown) in [("events", "cmd.run  "), ("jobs", "I@db_pass"), ("triage", "too long"), ("run", "APPLY")] {
        console.press(&format!(":{screen}\r")).sees(shown);
        assert_clean(screen, &console.text());
    }
    assert_clean("the terminal", &String::from_utf8_lossy(&console.written()));
    console.press(":fleet\r").press("/I@db_password:canary-typed\r").press(":save-target mine\r").sees("Not saved");
    console.press(":triage\r").press("R").sees("lab-canary-7f3a").press("q");
    assert_eq!(console.exit_code(), 0);

    let replayed = run_clean(&operator, &["report", "session.jsonl", "--json"]).exits(1).json();
    assert_eq!(replayed["minions"]["web01"]["failed"], 2);
    assert!(assert_files_clean(operator.home()) >= 2);
}
