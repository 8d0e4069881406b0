//! Jobs across the members, counted on the machines.

use std::fs;

use super::traced::Traced;
use super::{ALL, Fleet};

pub fn once_each_and_by_member(fleet: &Fleet) {
    let traced = Traced::new(fleet.pair, "everywhere");
    fleet.json(&["apply", "*", "everywhere", "--by-member", "--yes"], 0);
    assert_eq!(traced.sorted_runs(), ALL);
    // A minion that has both masters goes with the one that its ping came back through first.
    let mut order = traced.runs();
    order.retain(|machine| !machine.starts_with("both"));
    assert!(order[3..].iter().all(|machine| ["web01@west", "west1"].contains(machine)), "{order:?}");

    // A failure on one member stops the other.
    let traced = Traced::new(fleet.pair, "budgeted");
    traced.set("web01@east", "broken");
    let stopped = fleet.json(&["apply", "w*", "budgeted", "--by-member", "--batch", "1", "--yes"], 1);
    assert_eq!(traced.runs(), ["web01@east"]);
    assert_eq!(stopped["minions"]["west1"]["status"], "not_sent");
    traced.unset("web01@east", "broken");
    fleet.json(&["apply", "web01@east", "budgeted", "--yes"], 0);
}

pub fn plans_and_undo(fleet: &Fleet) {
    const MACHINES: [&str; 3] = ["both1", "web01@east", "web01@west"];
    let serve = |text: &str| {
        let state = "conf:\n  file.managed:\n    - name: {{ grains.workdir }}/conf\n    - contents: ";
        fleet.pair.write_state("conf.sls", &format!("{state}{text}\n"));
    };
    let file = |machine: &str| fleet.pair.workdir(machine).join("conf");
    let contents = || MACHINES.map(|machine| fs::read_to_string(file(machine)).unwrap());
    for machine in MACHINES {
        fs::create_dir_all(fleet.pair.workdir(machine)).unwrap();
        fs::write(file(machine), "old\n").unwrap();
    }
    serve("new");
    fleet.json(&["plan", "-L", "both1,web01", "conf", "--out", "p.plan"], 0);

    // One namesake's change makes the plan stale for that one.
    fs::write(file("web01@west"), "edited\n").unwrap();
    let stale = fleet.operator.run(&["apply", "--plan", "p.plan", "--yes"]).exits(1).stdout;
    assert!(stale.contains("1 minion: web01@west"), "{stale}");
    fs::write(file("web01@west"), "old\n").unwrap();
    assert_eq!(contents(), ["old\n"; 3]);
    let applied = fleet.json(&["apply", "--plan", "p.plan", "--yes"], 0);
    assert_eq!(contents(), ["new\n"; 3]);

    serve("old");
    let undone = fleet.json(&["undo", applied["jid"].as_str().unwrap(), "--yes"], 0);
    assert_eq!(contents(), ["old\n"; 3], "{undone}");
}
