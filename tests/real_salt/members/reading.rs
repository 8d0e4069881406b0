//! What the members know, as one fleet.

use std::fs;

use serde_json::{Value, json};

use super::traced::Traced;
use super::{ALL, Fleet, config_of, operator_of};
use crate::setups::statuses;
use crate::support::{Collector, Webhook, wait_until};

fn names(minions: &Value) -> Vec<&str> {
    minions.as_object().unwrap().keys().map(String::as_str).collect()
}

pub fn one_row_for_each_machine(fleet: &Fleet) {
    let listed = fleet.json(&["minions"], 0);
    assert_eq!(names(&listed), ALL);
    assert_eq!(listed["both1"]["masters"], json!(["east", "west"]));
    assert_eq!(listed["web01@west"]["masters"], json!(["west"]));
    assert_eq!(names(&fleet.json(&["minions", "w*", "--member", "west"], 0)), ["web01@west", "west1"]);

    let asked = fleet.json(&["run", "web01", "grains.get", "workdir"], 0);
    assert_eq!(names(&asked["minions"]), ["web01@east", "web01@west"]);
    for name in ["web01@east", "web01@west"] {
        assert_eq!(asked["minions"][name]["return"], fleet.pair.workdir(name).to_str().unwrap());
    }
}

/// The job has left the job cache, so only the history that east had as a single master holds it.
pub fn earlier_history_is_used(fleet: &Fleet) {
    let (east, traced) = (&fleet.pair.east, Traced::new(fleet.pair, "earlier"));
    traced.set("web01@east", "broken");
    let config_dir = east.config_dir();
    let alone = ["-c", config_dir.to_str().unwrap()];
    let jid = fleet.json(&[&alone[..], &["apply", "web01", "earlier", "--yes"]].concat(), 1)["jid"].clone();
    east.wait_until_cached(jid.as_str().unwrap(), "web01");
    fleet.json(&[&alone[..], &["collect"]].concat(), 0);
    fs::remove_dir_all(east.job_folder(jid.as_str().unwrap())).unwrap();

    let status = fleet.json(&["status", "web01"], 1);
    assert_eq!(statuses(&status), "web01@east=failed web01@west=stale");
    traced.unset("web01@east", "broken");
    fleet.json(&["apply", "web01@east", "earlier", "--yes"], 0);
    assert_eq!(traced.runs(), ["web01@east"; 2]);
}

pub fn a_pass_clears_a_failure(fleet: &Fleet) {
    let (pair, traced, webhook) = (fleet.pair, Traced::new(fleet.pair, "crossed"), Webhook::start());
    let config = format!("{}alerts: {{after: 1s, webhook: '{}'}}", config_of(pair), webhook.url());
    let on_call = operator_of(pair).with_config(&config);
    let collector = Collector::start(&on_call);
    collector.has_series(&["saltdeck_current", "} 1"]);
    let alerts = |event: &str| {
        let mut alerts = webhook.taken();
        alerts.retain(|alert| alert["kind"] == "cause" && alert["event"] == event);
        alerts
    };

    traced.set("both1", "broken");
    pair.west.salt(&["both1", "state.apply", "crossed", "-t", "60"]);
    wait_until("the alert opens", || !alerts("opened").is_empty());
    assert_eq!(alerts("opened")[0]["minions"], json!(["both1"]));
    assert_eq!(statuses(&fleet.json(&["status", "both1"], 1)), "both1=failed");

    traced.unset("both1", "broken");
    pair.east.salt(&["both1", "state.apply", "crossed", "-t", "60"]);
    wait_until("the alert clears", || !alerts("cleared").is_empty());
    assert_eq!(alerts("opened").len(), 1);
    assert_eq!(statuses(&fleet.json(&["status", "both1"], 0)), "both1=ok");
    // West alone still believes in the failure.
    assert_eq!(statuses(&fleet.json(&["--profile", "west", "status", "both1"], 1)), "both1=failed");
}

pub fn a_scheduled_return_counts_once(fleet: &Fleet) {
    let (pair, traced) = (fleet.pair, Traced::new(fleet.pair, "timed"));
    traced.set("both2", "broken");
    // A minion has a scheduler for each of its masters. Both may start the job, and neither must refuse the other.
    let job = ["function=state.apply", "job_args=[timed]", "job_kwargs={concurrent: True}", "hours=9", "persist=False"];
    pair.east.salt(&[&["both2", "schedule.add", "timed"], &job[..]].concat());
    pair.east.salt(&["both2", "schedule.run_job", "timed"]);
    let runs_seen = |profile: &str| {
        let status = fleet.operator.run(&["--profile", profile, "status", "both2", "--json"]).json();
        status["causes"][0]["runs"].as_u64()
    };
    // West is read through runners, which do not say that a job was scheduled.
    wait_until("each master has every run, and the fleet has each of them once", || {
        let runs = traced.runs().len() as u64;
        ["east", "west", "all"].into_iter().all(|profile| runs_seen(profile) == Some(runs))
    });

    pair.east.salt(&["both2", "schedule.delete", "timed", "persist=False"]);
    traced.unset("both2", "broken");
    fleet.json(&["apply", "both2", "timed", "--yes"], 0);
}

pub fn doctor_compares_the_members(fleet: &Fleet) {
    let report = fleet.json(&["doctor"], 1);
    let findings = report["findings"].as_array().unwrap();
    let about = |words: &str| findings.iter().find(|it| it["summary"].as_str().unwrap().contains(words)).unwrap();
    assert_eq!(about("different keys")["minions"], json!(["web01@east", "web01@west"]));
    assert_eq!(about("Only some")["evidence"], json!(["west1: accepted by west"]));
    assert!(findings.iter().all(|finding| finding["check"] != "silent-minions"), "{report}");
    assert!(!report["notes"].to_string().contains("in view"), "{report}");
    // West's files are out of reach. Each other check has what it needs.
    let unchecked = report["unchecked"].as_array().unwrap();
    assert!(unchecked.iter().any(|gap| gap["check"] == "members"), "{report}");
    assert!(unchecked.iter().all(|gap| gap["why"].as_str().unwrap().contains("on the master")), "{report}");
}
