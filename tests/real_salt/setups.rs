//! The binary on each way in to a master, and past one master.

mod job_caches;
mod once;
mod postgresql;
mod reaching;
mod relayed;
pub mod suite;

use serde_json::Value;

use crate::lab::{EAUTH, Lab, PASSWORD};
use crate::support::Operator;

/// Somebody with no credentials yet, who trusts the lab's CA.
fn remote(lab: &Lab) -> Operator {
    let ca = lab.ca().to_str().filter(|_| lab.ca().exists()).map(|ca| format!("--ca={ca}"));
    Operator::new([format!("--api={}", lab.api_url())].into_iter().chain(ca))
}

fn logged_in(operator: Operator, user: &str) -> Operator {
    let operator = operator.with_variable("SALTAPI_USER", user).with_variable("SALTAPI_PASS", PASSWORD);
    operator.with_variable("SALTAPI_EAUTH", EAUTH)
}

/// A report as `web01=ok web02=failed`.
pub fn statuses(report: &Value) -> String {
    let minions = report["minions"].as_object().unwrap().iter();
    minions.map(|(id, minion)| format!("{id}={}", minion["status"].as_str().unwrap())).collect::<Vec<_>>().join(" ")
}

fn listed(operator: &Operator) -> Vec<String> {
    operator.run(&["minions", "--json"]).exits(0).json().as_object().unwrap().keys().cloned().collect()
}

/// Writes a state that adds a line to `<name>.<minion>` in the lab's folder, and then waits for `<name>.go` there.
fn write_gated_state(lab: &Lab, name: &str) {
    let path = lab.dir().join(name);
    let path = path.display();
    let command = format!("echo ran >> {path}.{{{{ grains.id }}}}; until [ -e {path}.go ]; do sleep 0.1; done");
    lab.write_state(&format!("{name}.sls"), &format!("{name}:\n  cmd.run:\n    - name: '{command}'\n"));
}

fn open_gate(lab: &Lab, name: &str) {
    std::fs::write(lab.dir().join(format!("{name}.go")), "").unwrap();
}

fn times_run(lab: &Lab, name: &str, minion: &str) -> usize {
    std::fs::read_to_string(lab.dir().join(format!("{name}.{minion}"))).unwrap_or_default().lines().count()
}

#[test]
fn the_suite_passes_over_zeromq() {
    suite::passes(&Lab::shared(), suite::Way::Local);
}

#[test]
fn the_suite_passes_over_rest_cherrypy() {
    suite::passes(&Lab::shared(), suite::Way::Api);
}
