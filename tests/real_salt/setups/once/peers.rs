//! Masters side by side, as one of them sees it.

use std::process::Stdio;

use crate::lab::{self, Lab};
use crate::setups::{listed, open_gate, statuses, times_run, write_gated_state};
use crate::support::{Operator, Outcome, Terminal};

#[test]
fn a_minion_of_two_masters_answers_each_and_says_when_the_other_has_it_busy() {
    let ours = Lab::builder().minions(0).start();
    let other = Lab::builder().minions(1).address("127.0.0.2").ports_of(&ours).keys_of(&ours);
    let other = other.minion_config("master: [127.0.0.1, 127.0.0.2]").start();
    let operator = Operator::on(ours.config_dir());
    other.wait_until("the minion answers both", || operator.run(&["run", "web01", "test.ping"]).code == Some(0));

    write_gated_state(&other, "theirs");
    let elsewhere = Operator::on(other.config_dir());
    let theirs = elsewhere.command(&["apply", "web01", "theirs", "--yes", "--json"]).stdout(Stdio::piped()).spawn();
    other.wait_until("the other master's job runs", || times_run(&other, "theirs", "web01") > 0);
    let busy = operator.run(&["apply", "web01", "ok", "--yes", "--json"]).exits(1).json();
    assert_eq!(statuses(&busy), "web01=failed");
    assert!(busy["causes"][0]["summary"].as_str().unwrap().contains("running"), "{busy}");

    open_gate(&other, "theirs");
    let theirs = Outcome::from(theirs.unwrap().wait_with_output().unwrap()).exits(0).json();
    super::fails_with(operator.run(&["report", theirs["jid"].as_str().unwrap()]), "not in the master's job cache");
}

#[test]
fn one_master_of_a_cluster_reaches_and_watches_the_minions_of_another() {
    if lab::version().starts_with("3006") {
        return lab::tell("Salt 3006 has no master cluster: not tested");
    }
    let (shared, [.., pool]) = (tempfile::tempdir().unwrap(), lab::free_ports());
    std::fs::create_dir_all(shared.path().join("pki/peers")).unwrap();
    let peer = |address, other| {
        let shared = shared.path().display();
        Lab::builder().address(address).master_config(&format!(
            "id: {address}\ncluster_id: lab\ncluster_peers: [{other}]\ncluster_pool_port: {pool}\n\
             root_dir: {shared}\ncluster_pki_dir: {shared}/pki\npki_dir: /{address}/pki\nsock_dir: /{address}/run"
        ))
    };
    let ours = peer("127.0.0.1", "127.0.0.2").minions(0).start();
    let other = peer("127.0.0.2", "127.0.0.1").minions(1).ports_of(&ours).start();
    let operator = Operator::on(ours.config_dir());
    other.wait_until("the peers have met", || operator.run(&["run", "web01", "test.ping"]).code == Some(0));
    assert_eq!(listed(&operator), ["web01"]);
    let applied = operator.run(&["apply", "-G", "role:web", "ok", "--yes", "--json"]).exits(0).json();
    assert_eq!(statuses(&applied), "web01=changed");

    write_gated_state(&other, "theirs");
    let mut console = Terminal::sized(&operator, &["watch"], 120, 35);
    console.sees("bus:live");
    other.salt(&["--async", "web01", "state.apply", "theirs"]);
    console.sees_that("the peer's job running", |screen| screen.contains("theirs") && screen.contains("1 running"));
    open_gate(&other, "theirs");
    console.sees("1 changed");
}
