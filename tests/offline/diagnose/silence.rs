//! The verdicts on silent minions.

use std::collections::BTreeSet;

use saltdeck::data;
use saltdeck::demo::{Options, Quirk};
use saltdeck::engine::Fleet;
use saltdeck::questions::silence::{ConnectionState, ConnectionTable};
use saltdeck::salt::peers::Peer;
use saltdeck::salt::{Client, Grains, MinionId};
use serde_json::json;

use super::start;
use crate::support::{Operator, Terminal};

/// What `a` holds while it is silent. A peer that ends in `!` acknowledges nothing.
fn connection(minions: &[(&str, &str)], peers: &str, answered: &str) -> ConnectionState {
    let mut fleet = Fleet::default();
    fleet.set_accepted(&Vec::from_iter(minions.iter().map(|(id, _)| MinionId::new(id))));
    for (id, addresses) in minions {
        let addresses: Vec<&str> = addresses.split(' ').chain(["127.0.0.1"]).collect();
        let grains = data!({"ipv4": addresses, "nodename": id, "master": "salt"});
        fleet.set_data(id, Some(Grains::new(grains.value())), None);
    }
    let peer =
        |text: &str| Peer { address: text.trim_end_matches('!').parse().unwrap(), is_stale: text.ends_with('!') };
    let table = ConnectionTable::new(&Vec::from_iter(peers.split_whitespace().map(peer)), fleet.minions(), "salt");
    let asked = MinionId::new("a");
    let witnesses = table.witnesses(std::slice::from_ref(&asked));
    let answered: BTreeSet<MinionId> = answered.split_whitespace().map(MinionId::new).collect();
    table.attribute(&[&asked], &(&answered & &witnesses)).remove(&asked).unwrap()
}

#[test]
fn a_connection_is_a_minions_only_where_no_other_could_hold_it() {
    let own = [("a", "10.0.0.1"), ("b", "10.0.1.2"), ("salt", "10.0.2.9")];
    assert!(matches!(connection(&own, "10.0.0.1 10.0.1.2", ""), ConnectionState::Open(_)));
    assert!(matches!(connection(&own, "10.0.0.1! 10.0.1.2", "b"), ConnectionState::Stale(_)));
    // The master's own minion connects from an address that every minion has.
    assert!(matches!(connection(&own, "127.0.0.1 10.0.1.2", "b salt"), ConnectionState::Absent(_)));

    let shared = [("a", "10.0.0.1"), ("b", "10.0.0.1"), ("c", "10.0.0.1")];
    assert!(matches!(connection(&shared, "10.0.0.1 10.0.0.1", "b c"), ConnectionState::Absent(_)));
    assert!(matches!(connection(&shared, "10.0.0.1 10.0.0.1 10.0.0.1", "b"), ConnectionState::Open(_)));
    assert!(matches!(connection(&shared, "10.0.0.1 10.0.0.1", "b"), ConnectionState::SharedAddress { .. }));

    assert!(matches!(connection(&own, "203.0.113.7 203.0.113.7", "b salt"), ConnectionState::Absent(_)));
    assert!(matches!(connection(&own, "203.0.113.7 203.0.113.7", "b"), ConnectionState::MaybeBehindNat(_)));
    let neighbours = [("a", "10.0.0.1"), ("b", "10.0.0.2")];
    assert!(matches!(connection(&neighbours, "10.0.0.2 203.0.113.7", "b"), ConnectionState::Absent(_)));
}

#[test]
fn a_gateway_that_is_a_minion_itself_can_hold_the_connections_of_those_behind_it() {
    use ConnectionState::{Absent, MaybeBehindNat, Open, SharedAddress};
    let (once, twice, thrice) = ("203.0.113.7", "203.0.113.7 203.0.113.7", "203.0.113.7 203.0.113.7 203.0.113.7");
    let behind = [("a", "10.0.0.1"), ("b", "10.0.0.2"), ("gateway", "203.0.113.7")];
    assert!(matches!(connection(&behind, thrice, "b gateway"), MaybeBehindNat(_)));
    assert!(matches!(connection(&behind, twice, "b gateway"), Absent(_)));
    // The gateway's own salt-minion is down, so only its second address tells what it is.
    let routed = [("a", "10.0.0.1"), ("gateway", "10.0.0.254 203.0.113.7")];
    assert!(matches!(connection(&routed, once, ""), MaybeBehindNat(_)));
    assert!(matches!(connection(&routed, once, "gateway"), Absent(_)));
    // A container's host is in its subnet, and is no neighbour that rules NAT out.
    let container = [("a", "10.0.0.1"), ("host", "10.0.0.2")];
    assert!(matches!(connection(&container, "10.0.0.2 10.0.0.2", "host"), MaybeBehindNat(_)));
    let same_address = [("a", "10.0.0.1"), ("b", "10.0.0.1"), ("gateway", "203.0.113.7")];
    assert!(matches!(connection(&same_address, &format!("10.0.0.1 {twice}"), "b gateway"), MaybeBehindNat(_)));

    let is_gateway = [("a", "10.0.0.254 203.0.113.7"), ("b", "10.0.0.2")];
    assert!(matches!(connection(&is_gateway, once, "b"), Absent(_)));
    assert!(matches!(connection(&is_gateway, once, ""), SharedAddress { .. }));
    assert!(matches!(connection(&is_gateway, twice, "b"), Open(_)));
    assert!(matches!(connection(&is_gateway, twice, ""), Open(_)));
}

#[test]
fn the_demo_has_each_verdict_and_is_only_read() {
    let (demo, _dir) = start(Options { oncall: true, stragglers: true, timeout: 2, ..Options::quiet(200) });
    let operator = Operator::on(demo.dir());
    let report = operator.run(&["--read-only", "why", "*", "--json"]).exits(1).json();
    let verdict = |id: &MinionId| {
        let mut groups = report["groups"].as_array().unwrap().iter();
        groups.find(|group| group["minions"].as_array().unwrap().contains(&json!(id))).unwrap()["verdict"].clone()
    };
    let verdicts = |quirk| Vec::from_iter(demo.minions_with(quirk).iter().map(verdict));
    assert_eq!(verdicts(Quirk::Dead), ["disconnected", "unresponsive"]);
    assert_eq!(verdicts(Quirk::NeverSeen), ["disconnected"]);
    assert_eq!(verdict(&MinionId::new("web001")), "up");
    assert!(report["groups"].as_array().unwrap().iter().any(|group| group["verdict"] == "key_pending"));

    let busy = operator.run(&["why", &demo.minions_with(Quirk::HungJob)[0]]).exits(0).stdout;
    assert!(busy.contains("up: answering, and busy") && busy.contains("running cmd.run for 3h"), "{busy}");
    assert_eq!(operator.run(&["why", "nobody", "--json"]).exits(1).json()["verdict"], "unknown");
    operator.run(&["why", "nobody*"]).exits(2);
    demo.command("down web001").unwrap();
    let denied = operator.run(&["why", "web001", "--json"]).exits(1).json();
    assert!(denied["evidence"].to_string().contains("public keys did not match"), "{denied:#}");
    assert!(demo.publishes().iter().all(|publish| publish.call.only_reads(Client::Minions)));
}

#[test]
fn a_site_that_falls_silent_is_one_group_that_names_the_site() {
    let (demo, _dir) = start(Options { timeout: 2, ..Options::quiet(60) });
    let operator = Operator::on(demo.dir());
    let site = operator.run(&["minions", "-G", "datacenter:fra2", "--json"]).json();
    let site: Vec<&String> = site.as_object().unwrap().keys().collect();
    site.iter().for_each(|id| drop(demo.command(&format!("down {id}")).unwrap()));
    let report = operator.run(&["why", "*", "--json"]).exits(1).json();
    assert_eq!((&report["verdict"], &report["groups"][0]["minions"]), (&json!("disconnected"), &json!(site)));
    let named = format!("all {} have datacenter:fra2, and no other minion", site.len());
    assert_eq!(report["groups"][0]["shared"][0]["summary"], named);

    let mut terminal = Terminal::start(&operator, &[]);
    terminal.sees("api001").press(&format!("/{}\rW", site[0])).sees("disconnected: no connection to the master");
}
