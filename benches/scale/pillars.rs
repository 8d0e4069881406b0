//! A master whose cache holds far more pillar than we may keep in memory.

use std::fs;

use saltdeck::salt::Data;

use crate::demo::{Demo, files_named};
use crate::process::measure;
use crate::table::{row, size, time};

const MINIONS: usize = 5_000;
const PILLAR_BYTES: usize = 200_000;

pub fn large_cache() {
    let demo = Demo::start(MINIONS, "100");
    enlarge_pillars(&demo);
    let operator = demo.operator();
    let commands: [(&str, &[&str], i32, &str, u64); 3] = [
        ("minions", &["minions"], 0, "web001", 100),
        ("minions, by a pillar target", &["minions", "-I", "users:user0007:shell:/bin/bash"], 0, "web001", 100),
        ("a failed apply to one minion", &["apply", "api003", "--yes"], 1, "app-migrate", 40),
    ];
    for (name, words, code, printed, most_megabytes) in commands {
        let done = measure(&operator.command(words)).exits(code);
        assert!(done.stdout.contains(printed), "{:.2000}", done.stdout);
        let (peak, most) = (done.cost.peak_bytes, most_megabytes * 1_000_000);
        let figures = format!("{} in {}", size(peak), time(done.cost.wall));
        row(&format!("{name}, 5,000 pillars of 200 KB"), &figures, &size(most), peak <= most);
    }
}

/// Adds a table of users to each minion's cached pillar.
fn enlarge_pillars(demo: &Demo) {
    let user = serde_json::json!({"shell": "/bin/bash", "groups": ["staff"], "ssh_key": "k".repeat(450)});
    let users = (0..PILLAR_BYTES / 500).map(|number| (format!("user{number:04}"), user.clone()));
    let users = Data::of(&users.collect::<serde_json::Value>());
    assert!(users.bytes().len() >= PILLAR_BYTES);
    for file in files_named("data.p", &demo.dir()) {
        let cached = Data::from_written(fs::read(&file).unwrap());
        let own = cached.get("pillar").entries().map(|(key, value)| (key.text(), value));
        let pillar = Data::map(own.chain([("users".into(), users.value())]));
        fs::write(file, Data::map([("grains", cached.get("grains")), ("pillar", pillar.value())]).bytes()).unwrap();
    }
}
