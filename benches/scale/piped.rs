//! `report -` on Salt's output as it comes from a pipe, behind a log line.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use crate::beside::script;
use crate::demo::Demo;
use crate::process::{Finished, measure};
use crate::support::Operator;
use crate::table::{faster, growth, median, row, size};

const LOG_LINE: &str = "[WARNING ] The 'verbose' option is deprecated\n";
const MINIONS: usize = 1_000;
const MOST_BYTES: u64 = 250_000_000;

pub fn report() {
    let mut demo = Demo::start(MINIONS, "instant");
    let ((_, job), operator) = (demo.finished_highstate(), demo.operator());
    let (saved, log) = (operator.home().join("run.json"), operator.home().join("run.log"));
    measure(script("save_json.py", operator.home()).arg(job).arg(&saved)).exits(0);

    fs::write(&log, [LOG_LINE.as_bytes(), &fs::read(&saved).unwrap()].concat()).unwrap();
    let mut outputter = script("outputter.py", operator.home());
    outputter.arg(demo.dir()).arg(&saved);
    let theirs = median((0..3).map(|_| measure(&outputter).exits(0).cost.wall));
    let ours = median((0..7).map(|_| piped(&operator, MINIONS).cost.wall));
    faster("report - on 1,000 x 200 states of JSON, beside Salt's outputter", ours, theirs, 80.0);

    for (form, times) in [("json", None), ("highstate", Some(30.0)), ("yaml", Some(6.0))] {
        let folder = operator.home().join(form);
        fs::create_dir(&folder).unwrap();
        measure(script("print_run.py", operator.home()).arg(demo.dir()).arg(&saved).arg(form).arg(&folder)).exits(0);
        if let Some(times) = times {
            write_copies(&folder, 1, &log);
            let ours = median((0..5).map(|_| piped(&operator, MINIONS).cost.wall));
            faster(&format!("The same run as {form}"), ours, theirs, times);
        }
        let [small, large] = [1, 10].map(|copies| {
            write_copies(&folder, copies, &log);
            let cost = piped(&operator, copies * MINIONS).cost;
            (cost.cpu, cost.peak_bytes)
        });
        row(&format!("report - on 10,000 minions of {form}, memory"), &size(large.1), "250 MB", large.1 <= MOST_BYTES);
        growth(&format!("{form}, from 1,000 to 10,000 minions"), small, large);
    }
}

/// The cost includes that of the shell and of `cat`.
fn piped(operator: &Operator, minions: usize) -> Finished {
    let saltdeck = operator.command(&[]);
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"cat run.log | "$0" report - --json"#]).arg(saltdeck.get_program());
    let finished = measure(shell.env("HOME", operator.home()).current_dir(operator.home())).exits(1);
    let report: serde_json::Value = serde_json::from_str(&finished.stdout).unwrap();
    assert_eq!(report["minions"].as_object().unwrap().len(), minions);
    assert!(report["notes"].is_null(), "{}", report["notes"]);
    finished
}

/// Salt takes minutes to print 10,000 minions, so each one that it printed stands for several, under new ids.
fn write_copies(folder: &Path, copies: usize, log: &Path) {
    let mut out = BufWriter::new(File::create(log).unwrap());
    out.write_all(LOG_LINE.as_bytes()).unwrap();
    for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (id, text) = (file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap());
        let host = id.split('.').next().unwrap();
        for copy in 0..copies {
            out.write_all(text.replace(host, &format!("{host}{copy}")).as_bytes()).unwrap();
        }
    }
    out.flush().unwrap();
}
