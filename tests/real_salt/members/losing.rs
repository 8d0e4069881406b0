//! A master that is frozen, or killed while a rollout goes through it.

use std::fs;
use std::process::{Child, Stdio};

use super::traced::Traced;
use super::{Fleet, operator_of};
use crate::headless::files_under;
use crate::lab::Pair;
use crate::setups::statuses;
use crate::support::{Operator, Outcome, Terminal};

pub fn a_frozen_member(fleet: &Fleet) {
    let (pair, traced) = (fleet.pair, Traced::new(fleet.pair, "meanwhile"));
    fleet.json(&["status"], 0);
    pair.west.freeze_master();
    let status = fleet.operator.run(&["status", "--json"]);
    let applied = fleet.operator.run(&["apply", "-L", "both1,west1", "meanwhile", "--yes", "--json"]);
    let mut console = Terminal::sized(&fleet.operator, &[], 120, 35);
    console.sees("7 minions");
    drop(console);
    pair.west.thaw_master();

    let status = status.exits(2).json();
    assert_eq!(status["current"], false);
    assert_eq!(statuses(&status), "both1=ok both2=ok roam1=ok roam2=ok web01@east=ok web01@west=unknown west1=unknown");
    assert_eq!(applied.exits(1).json()["minions"]["both1"]["status"], "changed");
    // Nothing waited in the frozen master, to run once it wakes.
    pair.west.wait_for_ping(&["both1", "west1"]);
    assert_eq!(traced.runs(), ["both1"]);
}

/// A rollout that goes one minion at a time, and whose first minion is held in the middle of its run.
struct Rollout<'a> {
    traced: Traced<'a>,
    first: &'static str,
    operator: Operator,
    process: Child,
}

impl<'a> Rollout<'a> {
    fn start(pair: &'a Pair, sls: &'static str, target: &str, first: &'static str) -> Self {
        let (traced, operator) = (Traced::new(pair, sls), operator_of(pair));
        traced.set(first, "held");
        let pace = ["--batch", "1", "--canary", first, "--max-failures", "0", "--yes", "--json"];
        let mut command = operator.command(&[&["apply", target, sls, "concurrent=True"], &pace[..]].concat());
        let process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        pair.east.wait_until("the first minion runs", || traced.runs() == [first]);
        Self { traced, first, operator, process }
    }

    /// The member that the journal has for the first job.
    fn first_member(&self) -> String {
        let journals = files_under(&self.operator.state_dir());
        let texts = journals.iter().filter_map(|path| fs::read_to_string(path).ok());
        let member = |text: String| Some(text.split_once(r#""member":""#)?.1.split_once('"')?.0.to_owned());
        texts.filter_map(member).next().expect("the journal names the member")
    }

    /// Gives the report, and the machines that ran the job.
    fn finish(self) -> (String, Vec<&'static str>) {
        let outcome = Outcome::from(self.process.wait_with_output().unwrap());
        (statuses(&outcome.json()), self.traced.runs())
    }
}

/// East is killed under four rollouts at once: one for each kind of minion, and one whose saltdeck is killed with it.
pub fn a_master_killed_in_mid_rollout(fleet: &Fleet) {
    let pair = fleet.pair;
    let active = Rollout::start(pair, "active", "both*", "both1");
    let failover = Rollout::start(pair, "failover", "roam*", "roam1");
    let regions = Rollout::start(pair, "regions", "w*", "web01@east");
    let mut cut_off = Rollout::start(pair, "resumed", "both*", "both2");
    assert_eq!([failover.first_member(), regions.first_member()], ["east", "east"]);
    // Its ping can come back through either master first.
    let both1 = if active.first_member() == "east" { "no_response" } else { "changed" };

    cut_off.process.kill().and_then(|()| cut_off.process.wait()).unwrap();
    pair.east.stop("master");
    for rollout in [&active, &failover, &regions, &cut_off] {
        rollout.traced.unset(rollout.first, "held");
    }
    let resumed = cut_off.operator.run(&["resume", "--yes", "--json"]);
    assert_eq!(cut_off.traced.runs(), ["both2", "both1"], "{resumed:?}");
    assert_eq!(resumed.json()["minions"]["both1"]["status"], "changed");

    assert_eq!(active.finish(), (format!("both1={both1} both2=changed"), vec!["both1", "both2"]));
    assert_eq!(failover.finish(), ("roam1=no_response roam2=changed".to_owned(), vec!["roam1", "roam2"]));
    let (report, runs) = regions.finish();
    assert_eq!(report, "web01@east=no_response web01@west=changed west1=changed");
    assert_eq!(runs, ["web01@east", "web01@west", "west1"]);

    let status = fleet.operator.run(&["status", "--json"]).json();
    assert_eq!(status["current"], false);
    assert_eq!(status["minions"]["west1"]["status"], "ok");
    assert_ne!(status["minions"]["web01@east"]["status"], "ok");
}
