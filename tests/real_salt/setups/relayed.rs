//! Jobs that something else relays: a syndic, a proxy, or Salt's own batches.

use std::fs;

use super::{listed, logged_in, open_gate, remote, statuses, times_run, write_gated_state};
use crate::lab::{self, Api, Lab, Turn};
use crate::stages::stages;
use crate::support::{Operator, Terminal};

/// Starts a daemon with the config of the lab's minion `like`, under an id of its own.
fn start_like(lab: &Lab, like: &str, id: &str, program: &str, file: &str, args: &[&str]) {
    let (dir, config) = (lab.dir().join(id), fs::read_to_string(lab.minion_config_dir(like).join("minion")).unwrap());
    fs::create_dir_all(&dir).unwrap();
    fs::write(dir.join(file), config.replace(like, id)).unwrap();
    lab.start_daemon(id, lab.program(program).arg("-c").arg(&dir).args(args));
}

stages! {
    mod behind_a_syndic {
        let (top, lower) = start_two_masters();
        let operator = Operator::on(top.config_dir()).with_config("columns: [os]");
        let afar = logged_in(remote(&top), "ops").with_config("columns: [os]");
        let ping = || operator.run(&["run", "-L", "switch1,web01", "test.ping"]).code == Some(0);
        lower.wait_until("the syndic relays", ping);
    }
    minions_and_proxies_are_shown: minions_and_proxies_are_shown(&lower, &operator, &afar);
    an_apply_is_relayed: an_apply_is_relayed(&lower, &operator);
    the_syndic_is_not_waited_for: the_syndic_is_not_waited_for(&top, &lower, &operator);
    a_silent_proxy_is_told_from_no_match: a_silent_proxy_is_told_from_no_match(&lower, &operator, &afar);
}

/// The master of masters, and the one below it.
fn start_two_masters() -> (Turn, Turn) {
    let quick = "order_masters: true\nsyndic_wait: 2\ntimeout: 3";
    // Over ZeroMQ, the syndic and the proxy of Salt 3008.4 hang as they start.
    let transport = if lab::version().as_str() < "3008" { "zeromq" } else { "tcp" };
    let top = Lab::builder().transport(transport).minions(0).api(Api::CherryPy).master_config(quick).start();
    let upward = format!("syndic_master: 127.0.0.1\nsyndic_master_port: {}", top.request_port());
    let lower = Lab::builder().transport(transport).minions(1).master_config(&upward).start();
    let syndic = format!(
        "id: syndic1\ntransport: {transport}\nroot_dir: {}/root\npublish_port: {}\nenable_fqdns_grains: false\nacceptance_wait_time: 1\n",
        lower.config_dir().display(),
        top.publish_port()
    );
    fs::write(lower.config_dir().join("minion"), syndic).unwrap();
    lower.start_daemon("syndic", &mut lower.command("salt-syndic"));
    lower.write_pillar("top.sls", "base: {switch1: [dummy]}");
    lower.write_pillar("dummy.sls", "proxy: {proxytype: dummy}");
    start_like(&lower, "web01", "switch1", "salt-proxy", "proxy", &["--proxyid", "switch1", "-l", "info"]);
    lower.wait_for_ping(&["switch1"]);
    (top, lower)
}

fn minions_and_proxies_are_shown(lower: &Lab, operator: &Operator, afar: &Operator) {
    let beside = Operator::on(lower.config_dir());
    assert_eq!(beside.run(&["minions", "--json"]).exits(0).json()["switch1"]["grains"]["os"], "proxy");
    assert_eq!(listed(operator), ["switch1", "web01"]);
    Terminal::sized(operator, &[], 120, 35).sees("web01").sees("proxy").sees_no("syndic1");
    Terminal::sized(afar, &[], 120, 35).sees("web01").sees("proxy").sees_no("syndic1");
}

fn an_apply_is_relayed(lower: &Lab, operator: &Operator) {
    lower.write_state("relayed.sls", "relayed: test.succeed_with_changes");
    let applied = operator.run(&["apply", "*", "relayed", "--yes", "--json"]).exits(0).json();
    assert_eq!(statuses(&applied), "switch1=changed web01=changed");
    let report = || operator.run(&["report", applied["jid"].as_str().unwrap(), "--json"]).json();
    lower.wait_until("the job cache has the same report", || report()["minions"] == applied["minions"]);
}

fn the_syndic_is_not_waited_for(top: &Lab, lower: &Lab, operator: &Operator) {
    let everyone = top.salt(&["--async", "*", "test.ping"]);
    let report = || operator.run(&["report", everyone.split_whitespace().last().unwrap(), "--json"]).json();
    lower.wait_until("the syndic itself is not waited for", || statuses(&report()) == "switch1=ok web01=ok");
}

fn a_silent_proxy_is_told_from_no_match(lower: &Lab, operator: &Operator, afar: &Operator) {
    lower.stop("switch1");
    let applied = afar.run(&["apply", "-G", "role:web", "relayed", "--yes", "--json"]).exits(1).json();
    assert_eq!(statuses(&applied), "switch1=no_response web01=changed");
    let unmatched = operator.run(&["apply", "-G", "role:none", "relayed", "--yes"]).exits(2);
    assert!(unmatched.stderr.contains("no minion matches"), "{unmatched:?}");
}

#[test]
fn minions_that_salts_own_batch_has_not_reached_are_never_good_nor_silent() {
    if lab::version().as_str() < "3008" {
        return lab::tell("batches under one job id came with Salt 3008: not tested");
    }
    let lab = Lab::shared();
    let operator = Operator::on(lab.config_dir());
    write_gated_state(&lab, "batched");
    let mut console = Terminal::sized(&operator, &["watch"], 120, 35);
    console.sees("bus:live");
    let started = lab.salt(&["--async", "--batch", "1", "*", "state.apply", "batched"]);
    let jid = started.split_whitespace().last().unwrap();
    console.sees("1 running").sees("2 queued");
    let report = operator.run(&["report", jid, "--json"]).exits(1).json();
    assert_eq!(statuses(&report).matches("not_sent").count(), 2, "{report}");
    let remote = super::logged_in(super::remote(&lab), "ops");
    assert!(remote.run(&["report", jid]).exits(1).stdout.contains("2 more minions"));
    open_gate(&lab, "batched");
    console.sees("3 changed").sees("done");
    lab.wait_until("the job cache has it all", || operator.run(&["report", jid]).code == Some(0));
    assert!(lab.minions().iter().all(|minion| times_run(&lab, "batched", minion) == 1));
    assert_eq!(statuses(&remote.run(&["report", jid, "--json"]).exits(0).json()).matches("changed").count(), 3);

    // Between two waves, every minion that the job cache names has passed.
    let started = lab.salt(&["--async", "--batch", "1", "--batch-wait", "600", "*", "test.ping"]);
    let jid = started.split_whitespace().last().unwrap();
    lab.wait_until("the first wave is back", || remote.run(&["report", jid, "--json"]).stdout.contains("\"ok\","));
    assert!(remote.run(&["report", jid]).exits(1).stdout.contains("2 more minions"));
    lab.salt_run(&["batch.stop", jid]);
    remote.run(&["report", jid]).exits(1);

    lab.write_state("halting.sls", "halting: test.fail_without_changes");
    lab.salt(&["--batch", "1", "--failhard", "*", "state.apply", "halting"]);
    console.press("]]").sees("halting").sees("1 failed").sees("2 not sent");
}
