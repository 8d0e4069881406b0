//! Several demo masters as one fleet. `lb001` is one machine on all of them, and each has its own `worker001`.

use std::process::Stdio;

use saltdeck::demo::{Demo, Options, REGIONS};
use saltdeck::store::erasing::files_under;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Operator, Outcome, Terminal, git, wait_until};

const EACH: usize = 20;

struct Regions {
    east: Demo,
    west: Demo,
    operator: Operator,
    _dir: TempDir,
}

impl Regions {
    /// `of_west` is more settings for that profile.
    fn start(options: &Options, of_west: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let [east, west] = [0, 1].map(|region| {
            Demo::start(&dir.path().join(REGIONS[region]), Options { region: Some(region), ..options.clone() }).unwrap()
        });
        let config = format!(
            "default_profile: all\nprofiles:\n  all: {{members: [east, west]}}\n  east: {{config_dir: {}}}\n  \
             west: {{config_dir: {}, {of_west}}}",
            east.dir().display(),
            west.dir().display()
        );
        Self { east, west, operator: Operator::new::<&str>([]).with_config(&config), _dir: dir }
    }

    fn quiet() -> Self {
        Self::start(&Options::quiet(EACH), "")
    }

    #[track_caller]
    fn json(&self, arguments: &[&str], code: i32) -> Value {
        self.operator.run(&[arguments, &["--json"]].concat()).exits(code).json()
    }

    /// The id of a minion for each state run, on east and on west.
    fn runs(&self) -> [Vec<String>; 2] {
        [&self.east, &self.west].map(|demo| {
            let applies = demo.publishes().into_iter().filter(|job| job.call.function == "state.apply");
            applies.flat_map(|job| job.ran).map(|id| id.to_string()).collect()
        })
    }
}

#[test]
fn the_demo_opens_its_regions_as_one_fleet_with_a_fault_of_one() {
    let operator = Operator::new(["--demo", "--regions", "3", "--minions", "40"]);
    let operator =
        operator.with_variable("SALTDECK_DEMO_SPEED", "instant").with_variable("SALTDECK_DEMO_STRAGGLERS", "off");
    let listed = operator.run(&["minions", "--json"]).exits(0).json();
    assert_eq!(listed.as_object().unwrap().len(), 3 * 40 - 2);
    assert_eq!(listed["lb001"]["masters"], json!(["east", "west", "north"]));
    assert_eq!(listed["worker001@north"]["masters"], json!(["north"]));
    let applied = operator.run(&["apply", "cache*", "--max-failures", "0", "--yes", "--json"]).exits(1).json();
    assert_eq!(applied["causes"][0]["minions"], json!(["cache006", "cache007", "cache008"]));
    operator.run(&["apply", "cache*", "--member", "east,north", "--yes"]).exits(0);
    Terminal::start(&operator, &[]).sees("118 minions");
    assert!(Operator::new(["--regions", "2"]).run(&["minions"]).exits(2).stderr.contains("add --demo"));
}

#[test]
fn a_status_that_found_nothing_new_still_lets_the_next_see_a_key_that_was_written_over() {
    let regions = Regions::quiet();
    regions.json(&["apply", "*", "--yes"], 0);
    let worker = |code| regions.json(&["status", "worker001"], code)["minions"]["worker001@west"].take();
    assert_eq!([&worker(0)["status"], &worker(0)["status"]], ["ok", "ok"]);
    let files = files_under(&regions.operator.state_dir()).unwrap();
    assert!(!files.iter().any(|file| file.ends_with("history.sqlite-wal")), "{files:?}");

    std::fs::write(regions.west.dir().join("pki/minions/worker001"), "another machine's key").unwrap();
    assert!(worker(1)["note"].as_str().unwrap().contains("its key or machine changed"));
}

#[test]
fn fleets_filter_keeps_the_minions_of_a_member() {
    let regions = Regions::quiet();
    let mut terminal = Terminal::sized(&regions.operator, &[], 80, 24);
    terminal.sees("39 minions").press("1").press("/worker* member:west").sees("worker001@west");
    wait_until("east's worker has left the list", || !terminal.text().contains("worker001@east"));
    terminal.press("x").sees("member: takes east, west");
}

#[test]
fn the_strictest_members_read_only_holds_for_all() {
    let regions = Regions::start(&Options::quiet(EACH), "read_only: true");
    let refused = regions.operator.run(&["apply", "web001", "motd", "--yes"]).exits(2);
    assert!(refused.stderr.contains("read-only"), "{refused:?}");
    regions.operator.run(&["apply", "web001", "motd", "--member", "east", "--yes"]).exits(2);
    assert_eq!(regions.runs(), [[""; 0]; 2]);
    regions.json(&["run", "*", "test.ping"], 0);
}

#[test]
fn the_strictest_members_production_holds_for_all_and_the_confirmation_names_each_master() {
    let regions = Regions::start(&Options::quiet(EACH), "production: true");
    let mut terminal = Terminal::sized(&regions.operator, &["apply", "worker001", "motd"], 120, 30);
    terminal.sees("east").sees("west").sees("Type the number").press("y\r");
    assert_eq!(terminal.exit_code(), 2, "{}", terminal.text());
    assert_eq!(regions.runs(), [[""; 0]; 2]);
}

#[test]
fn a_job_whose_answer_is_lost_is_not_sent_through_another_member() {
    let regions = Regions::quiet();
    let mut terminal = Terminal::sized(&regions.operator, &["apply", "lb001", "motd"], 120, 30);
    terminal.sees("y/N");
    for demo in [&regions.east, &regions.west] {
        demo.command("lose-answer").unwrap();
    }
    terminal.press("y\r").exit_code();
    assert_eq!(regions.runs().concat(), ["lb001"]);
}

#[test]
fn failures_on_different_members_use_up_one_budget() {
    let regions = Regions::start(&Options { failures: true, ..Options::quiet(EACH) }, "");
    // web005 is east's and cache004 is west's. Both fail, and web009 would not.
    let pace = ["--batch", "1", "--max-failures", "2", "--canary", "web005", "--yes"];
    let report = regions.json(&[&["apply", "-L", "cache004,web005,web009"], &pace[..]].concat(), 1);
    assert_eq!(regions.runs(), [["web005"], ["cache004"]]);
    assert_eq!(report["minions"]["web009"]["status"], "not_sent");
}

#[test]
fn a_resume_keeps_to_the_order_of_the_members_and_tells_namesakes_apart() {
    let regions = Regions::quiet();
    regions.east.command("stall worker001").unwrap();
    let mut command = regions.operator.command(&["apply", "worker*", "motd", "--by-member", "--batch", "1", "--yes"]);
    let mut first = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the first job is out", || !regions.runs()[0].is_empty());
    first.kill().and_then(|()| first.wait()).unwrap();

    let mut command = regions.operator.command(&["resume", "--yes"]);
    let resumed = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the resume has asked for its minions", || {
        regions.west.publishes().len() > 1 || regions.east.publishes().len() > 2
    });
    assert_eq!(regions.runs()[1], [""; 0]);
    regions.east.command("resume worker001").unwrap();
    Outcome::from(resumed.wait_with_output().unwrap()).exits(0);
    assert_eq!(regions.runs(), [["worker001", "worker002"], ["worker001", "worker004"]]);
}

#[test]
fn the_minions_of_a_member_that_has_stopped_are_unknown_and_are_sent_nothing() {
    let regions = Regions::quiet();
    regions.json(&["apply", "*", "--yes"], 0);
    assert_eq!(regions.json(&["status"], 0)["current"], true);
    regions.west.command("stop").unwrap();
    let status = regions.json(&["status"], 2);
    assert_eq!((&status["current"], &status["counts"]["unknown"]), (&json!(false), &json!(EACH - 1)));
    assert_eq!(status["minions"]["lb001"]["status"], "ok");
    assert_eq!(regions.json(&["status", "web001", "--member", "east"], 0)["current"], true);

    let applied = regions.json(&["apply", "-L", "lb001,worker001", "motd", "--yes"], 1);
    let statuses = ["lb001", "worker001@east", "worker001@west"].map(|name| applied["minions"][name]["status"].clone());
    assert_eq!(statuses, ["changed", "changed", "no_response"]);

    let doctor = regions.json(&["doctor"], 1);
    assert_eq!(doctor["findings"][0]["check"], "members");
    assert_eq!(doctor["findings"][0]["minions"].as_array().unwrap().len(), EACH - 1);
    assert!(!doctor["findings"].to_string().contains("silent-minions"), "{doctor}");
}

#[test]
fn doctor_says_which_members_serve_other_files() {
    let regions = Regions::quiet();
    let summaries = || regions.json(&["doctor"], 1)["findings"].to_string();
    assert!(!summaries().contains("serve different") && !summaries().contains("Only some"), "{}", summaries());
    let tree = regions.west.dir().join("srv/base");
    std::fs::write(tree.join("new.sls"), "new: test.nop").unwrap();
    git(&tree, &["add", "."]);
    git(&tree, &["commit", "-m", "Add a state"]);
    let commit = git(&tree, &["rev-parse", "HEAD"]);
    let found = summaries();
    assert!(found.contains("serve different commits or files as base") && !found.contains("as staging"), "{found}");
    assert!(found.contains("on east, commit") && found.contains(&format!("on west, commit {commit:.12}")), "{found}");
}
