//! Five masters of 4,000 minions each, as one fleet.

use std::collections::BTreeMap;

use saltdeck::demo::REGIONS;

use crate::console::Console;
use crate::demo::Demo;
use crate::history::QUICK;
use crate::keys::press_until_done;
use crate::process::{Cost, measure};
use crate::support::{Operator, wait_until};
use crate::table::{FRAME, median, note, percentile, row, size, time, within};

const MEMBERS: usize = 5;
const EACH: usize = 4_000;
/// One machine is on every master.
const MINIONS: usize = MEMBERS * (EACH - 1) + 1;
const MOST_BYTES: u64 = 500_000_000;

pub fn five_regions() {
    let names = &REGIONS[..MEMBERS];
    let mut demos: Vec<Demo> = names.iter().map(|name| Demo::of_region(name, EACH)).collect();
    let mut config = format!("default_profile: all\nprofiles:\n  all: {{members: [{}]}}\n", names.join(", "));
    for (name, demo) in names.iter().zip(&demos) {
        config.push_str(&format!("  {name}: {{config_dir: {}}}\n", demo.dir().display()));
    }
    let operator = Operator::new::<&str>([]).with_config(&config);
    follow_a_highstate_on_each(&mut demos, &operator);

    let collected = measure(&operator.command(&["collect"])).exits(0).cost;
    note("collecting what the console had yet to store", &wall_and_memory(&collected));
    let status = || {
        let finished = measure(&operator.command(&["status", "--json"])).exits(1);
        let json: serde_json::Value = serde_json::from_str(&finished.stdout).unwrap();
        assert_eq!((json["minions"].as_object().unwrap().len(), &json["current"]), (MINIONS, &true.into()));
        finished.cost
    };
    let costs: Vec<Cost> = (0..7).map(|_| status()).collect();
    within("status", median(costs.iter().map(|cost| cost.wall)), QUICK);
    fits("status", costs.iter().map(|cost| cost.peak_bytes).max().unwrap());

    let applied = measure(&operator.command(&["apply", "*", "--max-failures", "0", "--yes", "--json"])).exits(1);
    let json: serde_json::Value = serde_json::from_str(&applied.stdout).unwrap();
    let answered = json["minions"].as_object().unwrap().values().filter(|minion| minion["status"] != "no_response");
    assert_eq!(answered.count(), MINIONS);
    note("one highstate of ours on all of them", &format!("{} of CPU", time(applied.cost.cpu)));
    fits("that highstate", applied.cost.peak_bytes);
}

fn follow_a_highstate_on_each(demos: &mut [Demo], operator: &Operator) {
    let mut console = Console::start(&operator.command(&[]));
    let listed = console.sees(&format!("{MINIONS} minions")) - console.started;
    note("the console, until it has listed every minion", &time(listed));
    for demo in demos.iter_mut() {
        demo.start_highstate();
    }
    console.sees("running");
    console.switch_to(2);
    console.sees_on_row(2, " changed  ");
    let mut keys = BTreeMap::new();
    press_until_done(&mut console, &mut keys);
    within("key to frame while they return, p99", percentile(keys.into_values().flatten(), 99), FRAME);
    wait_until("every highstate has ended", || demos.iter_mut().all(|demo| demo.tell("idle") == "true"));
    console.switch_to(3);
    console.sees(" cause");
    fits("the console, with the five runs", console.peak_bytes());
}

fn wall_and_memory(cost: &Cost) -> String {
    format!("{}, {}", time(cost.wall), size(cost.peak_bytes))
}

fn fits(work: &str, bytes: u64) {
    row(&format!("memory of {work}"), &size(bytes), "under 500 MB", bytes < MOST_BYTES);
}
