//! saltdeck's release binary, measured from outside and beside Salt's own tools. `docs/performance.md` has the method.
//!
//! `cargo bench` runs every group, and `cargo bench -- fleet limits` those that it names.
#![expect(clippy::unwrap_used, reason = "a measurement that cannot be taken should stop the benchmark")]

mod beside;
mod commands;
mod console;
mod demo;
mod fleet;
mod growth;
mod history;
mod jobs;
mod keys;
#[path = "../../tests/real_salt/lab/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod lab;
mod members;
mod metrics;
mod pillars;
mod piped;
mod process;
mod review;
mod stress;
#[path = "../../tests/support/mod.rs"]
mod support;
mod table;

use std::process::ExitCode;

const GROUPS: [(&str, fn()); 22] = [
    ("start", beside::start_and_ping),
    ("report", beside::report),
    ("piped", piped::report),
    ("flood", beside::flood),
    ("fleet", fleet::large_run),
    ("keys", keys::while_streaming),
    ("ssh", fleet::slow_terminals),
    ("captured", fleet::captured_returns),
    ("pillars", pillars::large_cache),
    ("shapes", stress::shapes),
    ("soak", stress::soak),
    ("limits", stress::limits),
    ("events", stress::event_lines),
    ("history", history::over_time),
    ("metrics", metrics::scrape),
    ("review", review::large_fleet),
    ("members", members::five_regions),
    ("answers", growth::distinct_answers),
    ("one-offs", growth::one_off_jobs),
    ("trees", growth::trees),
    ("commands", commands::on_the_master),
    ("api", commands::through_salt_api),
];

fn main() -> ExitCode {
    let mut words: Vec<String> = std::env::args().skip(1).collect();
    if let [first, rest @ ..] = &words[..]
        && first == process::AS_METER
    {
        return process::be_meter(rest);
    }
    words.retain(|word| word != "--bench");
    if let Some(unknown) = words.iter().find(|word| GROUPS.iter().all(|(name, _)| name != word)) {
        eprintln!("no group is named {unknown}; they are {}", GROUPS.map(|(name, _)| name).join(", "));
        return ExitCode::from(2);
    }
    for (name, group) in GROUPS.iter().filter(|(name, _)| words.is_empty() || words.iter().any(|word| word == name)) {
        table::heading(name);
        group();
    }
    ExitCode::SUCCESS
}
