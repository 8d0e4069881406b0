//! Set-ups that do not vary with Salt's version. Each lab takes seconds to start, so each has many odd settings.

mod access;
mod odd_ids;
mod over_time;
mod peers;

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

use super::suite::{self, Way};
use super::{logged_in, open_gate, remote, statuses, times_run, write_gated_state};
use crate::lab::{self, Api, Lab};
use crate::support::{Operator, Outcome, Terminal};

const LARGE_EVENTS: &str = "max_event_size: 67108864";

#[track_caller]
fn fails_with(outcome: Outcome, words: &str) {
    let Outcome { stdout, stderr, .. } = outcome.exits(2);
    assert!(stdout.is_empty() && stderr.contains(words), "{stdout}{stderr}");
    assert_eq!(stderr.matches("saltdeck: ").count(), 1, "{stderr}");
}

#[test]
fn websockets_a_tcp_bus_one_address_and_no_caches_work() {
    let transport = if lab::version().starts_with("3006") { "tcp" } else { "ws" };
    if transport != "ws" {
        lab::tell("Salt 3006 has no ws transport: tcp stands in");
    }
    let settings = "ipc_mode: tcp\nminion_data_cache: false\njob_cache: false";
    let lab = Lab::builder().transport(transport).address("127.0.0.2").minions(1);
    let lab = lab.master_config(settings).master_config(LARGE_EVENTS).minion_config(LARGE_EVENTS).start();
    let operator = Operator::on(lab.config_dir()).with_config("columns: [workdir]");

    assert_eq!(operator.run(&["minions", "--json"]).exits(0).json(), serde_json::json!({"web01": {"grains": {}}}));
    Terminal::sized(&operator, &[], 200, 24).sees("/tmp/saltlab-");
    let applied = operator.run(&["apply", "-G", "role:web", "ok", "--yes", "--json"]).exits(0).json();
    assert_eq!(statuses(&applied), "web01=changed");
    let forgotten = operator.run(&["report", applied["jid"].as_str().unwrap()]);
    assert!(forgotten.code != Some(0) && format!("{forgotten:?}").contains("job cache"), "{forgotten:?}");

    // Salt's own `ws` server drops a message over 4 MiB.
    suite::carries_whole(&lab, Way::Local, 3);

    lab.stop("master");
    fails_with(operator.run(&["minions"]), "is salt-master running?");
    fails_with(Operator::on(lab.dir()).run(&["minions"]), "holds no Salt master config");
}

#[test]
fn a_master_without_netapi_clients_gets_the_line_to_add() {
    let lab = Lab::builder().minions(0).api(Api::CherryPy).master_config("netapi_enable_clients: []").start();
    let operator = logged_in(remote(&lab), "ops");
    lab.wait_until("the master's workers are up", || {
        !operator.run(&["minions"]).stderr.contains("is salt-master running")
    });
    let line = "netapi_enable_clients: [local_async, runner, runner_async, wheel]";
    fails_with(operator.run(&["run", "web01", "test.ping"]), line);
    fails_with(operator.run(&["minions"]), line);
}

/// Passes everything on but the answer to `/events`, as a proxy does that waits for a response to end.
fn buffering_proxy(to: String) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let serve = |mut client: TcpStream, to: &str| {
        let (mut api, mut start) = (TcpStream::connect(to)?, [0; 11]);
        client.read_exact(&mut start)?;
        api.write_all(&start)?;
        std::thread::scope(|scope| {
            if &start != b"GET /events" {
                scope.spawn(|| std::io::copy(&mut &api, &mut &client));
            }
            let _ = std::io::copy(&mut &client, &mut &api);
            api.shutdown(Shutdown::Both)
        })
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let to = to.clone();
            std::thread::spawn(move || serve(client, &to));
        }
    });
    url
}

#[test]
fn behind_a_buffering_proxy_a_job_completes_by_polling() {
    let lab = Lab::shared();
    write_gated_state(&lab, "polled");
    open_gate(&lab, "polled");
    let url = buffering_proxy(lab.api_url().replace("http://", ""));
    let applied =
        logged_in(Operator::new(["--api", &url]), "ops").run(&["apply", "web01", "polled", "--yes", "--json"]);
    let applied = applied.exits(0);
    assert_eq!((&*statuses(&applied.json()), times_run(&lab, "polled", "web01")), ("web01=changed", 1));
    assert!(applied.stderr.contains("proxy_buffering off"), "{}", applied.stderr);
}

#[test]
fn a_frozen_master_is_named_as_such() {
    let lab = Lab::shared();
    lab.freeze_master();
    let outcome = Operator::on(lab.config_dir()).run(&["run", "web01", "test.ping"]);
    lab.thaw_master();
    fails_with(outcome, "frozen");
}
