//! What must hold, through the binary, on every way in.

use std::collections::BTreeSet;
use std::fs;

use super::{listed, logged_in, open_gate, remote, statuses, times_run, write_gated_state};
use crate::lab::Lab;
use crate::support::{Operator, Terminal};

#[derive(Debug, Clone, Copy)]
pub enum Way {
    Local,
    Api,
}

impl Way {
    fn operator(self, lab: &Lab) -> Operator {
        match self {
            Self::Local => Operator::on(lab.config_dir()),
            Self::Api => logged_in(remote(lab), "ops"),
        }
    }

    /// The inodes of the sockets that the master's bus, or salt-api, holds.
    fn served_sockets(self, lab: &Lab) -> BTreeSet<String> {
        let (table, address_at, inode_at, address) = match self {
            Self::Local => ("unix", 7, 6, "/master_event_pub.ipc".to_owned()),
            Self::Api => {
                let port: u16 = lab.api_url().rsplit(':').next().unwrap().parse().unwrap();
                ("tcp", 1, 9, format!(":{port:04X}"))
            }
        };
        let table = fs::read_to_string(format!("/proc/net/{table}")).unwrap();
        let rows = table.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let is_labs = |at: &str| !at.starts_with('/') || at.starts_with(lab.dir().to_str().unwrap());
        let served = rows.filter(|row| row.get(address_at).is_some_and(|at| at.ends_with(&address) && is_labs(at)));
        served.map(|row| row[inode_at].to_owned()).filter(|inode| inode != "0").collect()
    }
}

/// List, target, preview, apply, history, watch and exit.
pub fn passes(lab: &Lab, way: Way) {
    passes_headless(lab, way);
    watches_salt_and_leaves(lab, way, &way.operator(lab), &format!("watched{way:?}").to_lowercase());
}

/// All that holds on rest_tornado, which drops the events that the console would show.
pub fn passes_headless(lab: &Lab, way: Way) {
    let (operator, name) = (way.operator(lab), format!("suite{way:?}").to_lowercase());
    assert_eq!(BTreeSet::from_iter(&listed(&operator)), BTreeSet::from_iter(lab.minions()));

    write_gated_state(lab, &name);
    open_gate(lab, &name);
    let webs = || lab.minions().iter().filter(|id| id.starts_with("web"));
    let changed = webs().map(|id| format!("{id}=changed")).collect::<Vec<_>>().join(" ");
    let runs = || lab.minions().iter().map(|id| times_run(lab, &name, id)).sum::<usize>();
    let preview = operator.run(&["apply", "-G", "role:web", &name, "--test", "--json"]).exits(0).json();
    assert_eq!((statuses(&preview), preview["test"].as_bool(), runs()), (changed.clone(), Some(true), 0));

    let applied = operator.run(&["apply", "-G", "role:web", &name, "--yes", "--json"]).exits(0).json();
    assert_eq!((statuses(&applied), runs()), (changed, webs().count()));

    // The master writes its job cache after it has sent the event.
    let report = || operator.run(&["report", applied["jid"].as_str().unwrap(), "--json"]).json();
    lab.wait_until("the job cache has the same report", || report()["minions"] == applied["minions"]);
}

fn watches_salt_and_leaves(lab: &Lab, way: Way, operator: &Operator, name: &str) {
    write_gated_state(lab, name);
    let before = way.served_sockets(lab);
    let mut console = Terminal::sized(operator, &["watch"], 120, 35);
    console.sees("bus:live");
    let ours = &way.served_sockets(lab) - &before;
    assert!(!ours.is_empty());

    lab.salt(&["--async", "web01", "state.apply", name]);
    console.sees_that("the job running", |screen| screen.contains(name) && screen.contains("1 running"));
    open_gate(lab, name);
    console.sees("1 changed").sees("done").press("q");
    assert_eq!(console.exit_code(), 0);
    assert!(console.is_sane());

    lab.wait_until("the master has let go of our connections", || {
        let gone = || ours.is_disjoint(&way.served_sockets(lab));
        // rest_cherrypy notices a closed stream only when it has an event to write.
        gone() || operator.run(&["run", "web01", "test.ping"]).code.is_some() && gone()
    });
}

/// Needs `max_event_size` raised on the minion, and on the master too unless its job cache is at hand.
pub fn carries_whole(lab: &Lab, way: Way, mib: usize) {
    let (path, text) = (lab.dir().join("whole.txt"), "0123456789abcdef".repeat((mib << 20) / 16));
    fs::write(&path, &text).unwrap();
    // A minion answers nothing else while it sends this much, which on a busy machine outlasts Salt's own patience.
    let read = ["run", "web01", "file.read", path.to_str().unwrap(), "--yes", "--json", "--timeout", "180"];
    let read = way.operator(lab).run(&read);
    assert_eq!(read.code, Some(0), "{}\n{:.2000}", read.stderr, read.stdout);
    assert!(read.json()["minions"]["web01"]["return"] == text, "{:.2000}", read.stdout);
}
