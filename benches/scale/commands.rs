//! Every command and screen on a fleet of a usual size and on ten times that, and then through salt-api.

use std::time::{Duration, Instant};

use crate::console::Console;
use crate::demo::Demo;
use crate::lab::{EAUTH, Lab, PASSWORD};
use crate::process::measure;
use crate::support::{Operator, wait_until};
use crate::table::{FRAME, growth, median, note, time, within};

/// In an order in which each finds what it needs. `JID` is that of the last command that printed one in JSON.
const COMMANDS: [&str; 27] = [
    "collect",
    "minions --json",
    "versions",
    "keys",
    "files",
    "reactors",
    "run * test.ping",
    "run * grains.items --json",
    "apply * --test --yes",
    "apply * --yes",
    "status",
    "status --prometheus",
    "status --only failing",
    "history --json",
    "history --name nginx",
    "doctor",
    "why web*",
    "why web005 --state nginx-tuning",
    "plan * motd --out motd.plan --yes",
    "apply --plan motd.plan --yes",
    "plan * saltenv=staging --against base --yes",
    "apply * logrotate --yes --json",
    "report JID --csv",
    "undo JID --test --yes",
    "apply * motd --batch 1,10%,rest --health test.ping --yes",
    "mute * --for 1h --reason drill",
    "unmute *",
];
const THROUGH_SALT_API: [&str; 7] = ["status", "history", "minions", "keys", "versions", "run * test.ping", "doctor"];
const SCREENS: [&str; 7] = ["0 Overview", "1 Fleet", "2 Run", "3 Triage", "4 Events", "5 Jobs", "6 History"];
const HIGHSTATES: usize = 10;

/// The demo has its usual 30 states, with past jobs and commits, so `status` looks for suspects.
pub fn on_the_master() {
    let [small, large] = [200, 2_000].map(|minions| {
        let mut demo = Demo::with_a_past(minions);
        wait_until("the highstate that is under way ends", || demo.tell("idle") == "true");
        let operator = demo.operator();
        let mut jid = String::new();
        let costs = COMMANDS.map(|command| {
            let words = command.replace("JID", &jid);
            let finished = measure(&operator.command(&Vec::from_iter(words.split(' '))));
            assert!(matches!(finished.cost.code, Some(0 | 1)), "{command}: {}", finished.stderr);
            if let Ok(report) = serde_json::from_str::<serde_json::Value>(&finished.stdout)
                && let Some(printed) = report["jid"].as_str()
            {
                printed.clone_into(&mut jid);
            }
            (finished.cost.cpu, finished.cost.peak_bytes)
        });
        screens(&demo, &operator);
        costs
    });
    for (command, (small, large)) in COMMANDS.iter().zip(small.into_iter().zip(large)) {
        growth(&format!("{command}, 200 to 2,000 minions"), small, large);
    }
}

fn screens(demo: &Demo, operator: &Operator) {
    let mut console = demo.console(operator);
    console.press("0");
    console.sees("seen since");
    console.watch(Duration::from_secs(2));
    let mut times = SCREENS.map(|_| Vec::new());
    for _ in 0..5 {
        for (screen, times) in SCREENS.iter().zip(&mut times).rev() {
            let pressed = console.press(&screen[..1]);
            times.push(console.sees(&format!("[{screen}]")).saturating_duration_since(pressed));
            console.watch(Duration::from_millis(50));
        }
    }
    for (screen, times) in SCREENS.iter().zip(times) {
        within(&format!("{} with {} minions, key to frame", &screen[2..], demo.minions), median(times), FRAME);
    }
}

/// Nearly all the time is the master's, which starts a process for each runner. So these are wall times.
pub fn through_salt_api() {
    let lab = Lab::shared();
    lab.write_state("failing.sls", "check: test.fail_without_changes\n");
    for _ in 0..HIGHSTATES {
        Operator::on(lab.config_dir()).run(&["apply", "*", "failing", "--yes"]).exits(1);
    }
    let newcomer = || {
        let operator = Operator::new([format!("--api={}", lab.api_url())]).with_variable("SALTAPI_USER", "ops");
        operator.with_variable("SALTAPI_PASS", PASSWORD).with_variable("SALTAPI_EAUTH", EAUTH)
    };
    let operator = newcomer();
    let first = measure(&operator.command(&["status"])).exits(1).cost.wall;
    note(&format!("A first status, after {HIGHSTATES} applies"), &time(first));

    let watcher = newcomer();
    let began = Instant::now();
    let mut console = Console::start(&watcher.command(&[]));
    console.sees("Fleet");
    console.press(":overview\r");
    within("The console's first, partial status", console.sees("Partial:") - began, Duration::from_secs(2));
    note("The cause of the newest run in it", &time(console.sees("1 cause") - began));
    console.quit();

    for command in THROUGH_SALT_API {
        let finished = measure(&operator.command(&Vec::from_iter(command.split(' '))));
        assert!(matches!(finished.cost.code, Some(0 | 1)), "{command}: {}", finished.stderr);
        note(command, &format!("{}, of which CPU {}", time(finished.cost.wall), time(finished.cost.cpu)));
    }
}
