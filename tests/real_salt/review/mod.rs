//! Saved plans, the impact of a branch, and questions to the fleet.

mod branches;
mod generated;
mod inputs;
mod plans;
mod questions;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use crate::lab::Lab;

const APPLY: [&str; 4] = ["apply", "--plan", "p.plan", "--yes"];
const CHECK: [&str; 4] = ["apply", "--plan", "p.plan", "--test"];

/// The states whose inputs differ, by the JSON report of a stale plan.
fn differing_states(report: &Value) -> BTreeSet<&str> {
    let differences = report["plan"]["differences"].as_array().unwrap().iter();
    differences.flat_map(|it| it["inputs"].as_array().unwrap()).filter_map(|input| input["state"].as_str()).collect()
}

/// The file that `managed(name, …)` is about.
fn file(lab: &Lab, minion: &str, name: &str) -> PathBuf {
    std::fs::create_dir_all(lab.workdir(minion).parent().unwrap()).unwrap();
    lab.workdir(&format!("{minion}.{name}"))
}

fn write_on(lab: &Lab, minions: &[&str], name: &str, text: &str) {
    minions.iter().for_each(|minion| std::fs::write(file(lab, minion, name), text).unwrap());
}

/// What each minion has in that file, with `-` where it has none.
fn contents(lab: &Lab, name: &str) -> String {
    let read = |minion: &String| std::fs::read_to_string(file(lab, minion, name)).unwrap_or("-".to_owned());
    lab.minions().iter().map(|minion| read(minion).trim().to_owned()).collect::<Vec<_>>().join(" | ")
}

fn managed(name: &str, contents: &str) -> String {
    format!("{name}:\n  file.managed:\n    - name: {{{{ grains.workdir }}}}.{name}\n    - contents: {contents}\n")
}
