//! The headless commands keep their contract on real Salt.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use saltdeck::engine::Run;
use saltdeck::salt::{Call, Jid};
use saltdeck::store::journal;
use serde_json::{Value, json};

use crate::lab::Lab;
use crate::rollouts::driver::{Driver, ids, plan, statuses};
use crate::rollouts::operator;
use crate::rollouts::scene::{Scene, reported};
use crate::support::{Operator, Outcome};

fn audit(operator: &Operator) -> Vec<Value> {
    let log = fs::read_to_string(operator.state_dir().join("audit.jsonl")).unwrap_or_default();
    log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn files_under(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

#[test]
fn minions_lists_cached_grains_and_publishes_nothing() {
    let lab = Lab::shared();
    let operator = operator(&lab);
    let listed = operator.run(&["minions", "-G", "role:web", "--json"]).exits(0).json();
    assert_eq!(listed.as_object().unwrap().keys().collect::<Vec<_>>(), ["web01", "web02"]);
    assert_eq!(listed["web01"]["grains"]["role"], "web");
    assert!(audit(&operator).is_empty());
}

#[test]
fn every_command_says_alike_that_nothing_matches() {
    let lab = Lab::shared();
    let commands: [&[&str]; 4] = [
        &["minions", "no*"],
        &["run", "no*", "test.ping"],
        &["apply", "no*", "--yes"],
        &["apply", "-L", "no*", "--test"],
    ];
    for arguments in commands {
        let Outcome { stdout, stderr, .. } = operator(&lab).run(arguments).exits(2);
        assert_eq!((&*stdout, &*stderr), ("", "saltdeck: no minion matches 'no*'; `saltdeck minions` lists them\n"));
    }
}

#[test]
fn only_a_confirmed_real_apply_changes_a_minion_and_all_is_audited() {
    let lab = Lab::shared();
    let (scene, operator) = (Scene::new(&lab, "guarded"), operator(&lab));
    operator.run(&["apply", "web01", "guarded"]).exits(2);
    operator.run(&["run", "web01", "state.sls", "guarded"]).exits(2);
    operator.run(&["--read-only", "apply", "web01", "guarded", "--yes"]).exits(2);
    operator.run(&["--read-only", "apply", "web01", "guarded", "--test", "pillar={\"a\": 1}"]).exits(2);
    assert!(audit(&operator).is_empty());

    let preview = operator.run(&["apply", "web01", "guarded", "--test", "test=False", "--json", "--read-only"]);
    let preview = preview.exits(0).json();
    assert_eq!((&preview["test"], &*reported(&preview), scene.runs()), (&json!(true), "changed", [0, 0, 0]));

    let real = operator.run(&["apply", "web01", "guarded", "--yes", "--json"]).exits(0).json();
    assert_eq!((&real["function"], &real["test"], scene.runs()), (&json!("state.apply"), &json!(false), [0, 1, 0]));
    let changes = ["count", "wait", "check"];
    let counts = json!({"status": "changed", "succeeded": 3, "failed": 0, "changed": 3, "changes": changes});
    assert_eq!(real["minions"], json!({"web01": counts}));
    let line = audit(&operator).into_iter().find(|line| line["jid"] == real["jid"]).unwrap();
    assert_eq!((&line["function"], &line["minions"]), (&json!("state.apply"), &json!(["web01"])));
}

#[test]
fn a_failure_is_reported_with_its_cause_and_the_same_again_from_the_job_cache() {
    let lab = Lab::shared();
    let operator = operator(&lab);
    let outcome = operator.run(&["apply", "-L", "db03,web01,ghost", "mixed", "--test", "--json"]);
    let (stderr, report) = (outcome.stderr.clone(), outcome.exits(1).json());
    assert_eq!(
        (&report["minions"]["db03"]["failed"], &report["minions"]["ghost"]["status"]),
        (&json!(2), &json!("no_response"))
    );
    assert_eq!(
        (&report["causes"][0]["minions"], &report["causes"][0]["states"]),
        (&json!(["db03"]), &json!(["schema"]))
    );
    assert_eq!((report["causes"].as_array().unwrap().len(), &*stderr), (1, ""));
    for reporter in [operator, self::operator(&lab)] {
        let again = || reporter.run(&["report", report["jid"].as_str().unwrap(), "--json"]).exits(1).json();
        // The master fires a return before it caches it.
        lab.wait_until("the cache has the same", || {
            ["db03", "web01"].map(|id| again()["minions"][id] == report["minions"][id]) == [true; 2]
        });
        assert_eq!(again()["causes"], report["causes"]);
    }
}

#[test]
fn no_secret_reaches_the_output_or_a_file_of_ours_and_those_are_private() {
    let lab = Lab::shared();
    lab.write_state("leaky.sls", "leak:\n  test.fail_without_changes:\n    - comment: is {{ pillar.pin }}\n");
    let operator = operator(&lab);
    let applied =
        operator.run(&["apply", "web01", "leaky", "pillar={\"pin\": \"inline-4711\"}", "--yes", "--json"]).exits(1);
    let pillar = operator.run(&["run", "web01", "pillar.items"]).exits(0);
    assert!(pillar.stdout.contains("db_password"));
    let mut texts = vec![format!("{applied:?}{pillar:?}")];
    for file in files_under(&operator.state_dir()) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
        texts.push(String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned());
    }
    assert!(texts.len() >= 4, "the audit log, the journal and the summary");
    assert!(!texts.iter().any(|text| text.contains("inline-4711") || text.contains("lab-canary")), "{texts:#?}");
    let stored = journal::containing(
        files_under(&operator.state_dir())
            .iter()
            .find_map(|file| file.parent().filter(|dir| dir.ends_with("rollouts")))
            .unwrap(),
        &Jid::new(applied.json()["jid"].as_str().unwrap()),
    );
    assert!(!stored.unwrap().call.typed_line().contains("inline-4711"));
}

#[test]
fn run_gives_each_return_and_events_shows_it_go_by() {
    let lab = Lab::shared();
    let operator = operator(&lab);
    let mut events = operator.command(&["events", "salt/job/*/ret/web02", "--count", "1"]);
    let mut events = events.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    BufReader::new(events.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    let report = operator.run(&["run", "web02", "test.arg", "1", "on=[a, 2]", "--json"]).exits(0).json();
    let returned = &report["minions"]["web02"]["return"];
    assert_eq!((&returned["args"], &returned["kwargs"]["on"]), (&json!([1]), &json!(["a", 2])));
    let event = Outcome::from(events.wait_with_output().unwrap()).exits(0).json();
    assert!(event["tag"].as_str().unwrap().ends_with("/ret/web02") && event["data"]["id"] == "web02");
    let missing = operator.run(&["run", "web02", "no.such", "--yes", "--json"]).exits(1).json();
    assert!(missing["causes"][0]["summary"].as_str().unwrap().contains("not available"));
}

/// Restarts web02 with more config. Afterwards it is left stopped, for the next test to start as it was.
fn with_config<T>(lab: &Lab, yaml: &str, work: impl FnOnce() -> T) -> T {
    let config = lab.minion_config_dir("web02").join("minion.d/headless.conf");
    fs::create_dir_all(config.parent().unwrap()).unwrap();
    fs::write(&config, yaml).unwrap();
    lab.start_minion("web02");
    let outcome = work();
    fs::remove_file(config).unwrap();
    lab.stop_minion("web02");
    outcome
}

/// One test, as restarting a minion is what takes the time.
#[test]
fn a_trimmed_return_a_minion_set_to_preview_and_a_dead_one_are_each_told_for_what_they_are() {
    let lab = Lab::shared();
    let (scene, operator) = (Scene::new(&lab, "cautious"), operator(&lab));
    let (large, cautious) = with_config(&lab, "test: true\nmax_event_size: 10000000\n", || {
        let large = operator.run(&["run", "web*", "cmd.run", "seq 300000", "output_loglevel=quiet", "--yes", "--json"]);
        (large, operator.run(&["apply", "web02", "cautious", "--yes", "--json"]))
    });
    // The master's bus trims both, and web01 has trimmed its own before that.
    let large = large.exits(1).json();
    assert_eq!(reported(&large), "incomplete ok");
    assert!(large["minions"]["web01"]["note"].as_str().unwrap().contains("max_event_size"));
    assert_eq!(large["minions"]["web02"]["return"].as_str().unwrap().lines().count(), 300_000);
    assert_eq!((&*reported(&cautious.exits(1).json()), scene.runs()), ("previewed", [0, 0, 0]));

    let hasty = Operator::new(["-c", lab.config_dir().to_str().unwrap(), "--timeout", "0.5"]);
    let dead = hasty.run(&["apply", "web02", "cautious", "--yes", "--json"]).exits(1).json();
    assert_eq!((&*reported(&dead), &dead["jid"]), ("no_response", &Value::Null));

    let mut driver = Driver::on(&lab.config_dir());
    let settings = &mut driver.session.engine_for_tests().settings;
    (settings.timeout, settings.gather_timeout) = (Duration::from_millis(200), Duration::from_millis(400));
    let id = driver.launch(plan(Call::new("test.ping"), &ids(&["web02"])));
    assert_eq!(statuses(driver.finish(id)), "no_response");
}

#[test]
fn a_run_that_a_minion_starts_by_salt_call_or_its_schedule_becomes_a_run() {
    let lab = Lab::shared();
    let (_scene, mut driver) = (Scene::new(&lab, "unasked"), Driver::on(&lab.config_dir()));
    lab.salt_call("web01", &["state.apply", "unasked"]);
    let once = [
        "schedule.add",
        "unasked",
        "function=state.apply",
        "job_args=[unasked]",
        "job_kwargs={test: true}",
        "seconds=86400",
        "persist=False",
    ];
    let operator = operator(&lab);
    operator.run(&[&["run", "--yes", "db03"], &once[..]].concat()).exits(0);
    operator.run(&["run", "--yes", "db03", "schedule.run_job", "unasked"]).exits(0);
    let of = |driver: &Driver, minion: &str| {
        let is_it = |run: &&Run| run.title() == "unasked" && run.is_success() && run.phase(minion).is_some();
        driver.session.engine().runs.iter().find(is_it).map(|run| (run.user.clone(), run.is_preview()))
    };
    driver.until("both have returned", |driver| of(driver, "web01").is_some() && of(driver, "db03").is_some());
    assert_eq!(of(&driver, "db03").unwrap(), ("schedule unasked".to_owned(), true));
    assert!(!of(&driver, "web01").unwrap().1);
    assert!(driver.session.engine().runs.iter().filter(|run| run.title() == "unasked").all(Run::is_background));
    operator.run(&["run", "--yes", "db03", "schedule.delete", "unasked", "persist=False"]).exits(0);
}
