//! Faults that were brought about on real Salt, each with the number of things to fix. See `tests/faults/README.md`.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// Reports every case of a folder, and fails with all those that are wrong.
fn all_hold(folder: &str, count: usize) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/faults").join(folder);
    let home = tempfile::tempdir().unwrap();
    let (mut seen, mut wrong) = (0, Vec::new());
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let Ok(expected) = fs::read_to_string(path.with_extension("expected.json")) else { continue };
        let expected: Value = expected.parse().unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_saltdeck"));
        let output =
            command.env_clear().env("HOME", home.path()).arg("report").arg(&path).arg("--json").output().unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        let summaries: Vec<_> =
            report["causes"].as_array().unwrap().iter().map(|it| it["summary"].as_str().unwrap()).collect();
        let is_said = |words: &Value| summaries.iter().any(|summary| summary.contains(words.as_str().unwrap()));
        let mut counts = expected["minions"].as_object().into_iter().flatten().flat_map(|(minion, counts)| {
            counts.as_object().unwrap().iter().map(move |(field, value)| (minion, field, value))
        });
        if expected["exit"] != output.status.code().unwrap()
            || expected["causes"] != summaries.len()
            || !expected["summary_has"].as_array().unwrap().iter().all(is_said)
            || !counts.all(|(minion, field, value)| report["minions"][minion][field] == *value)
        {
            wrong.push(format!("{}: wanted {expected}, got {summaries:#?}", path.display()));
        }
        seen += 1;
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(seen, count);
}

#[test]
fn the_ordinary_faults_give_their_causes() {
    all_hold("", 21);
}

#[test]
fn the_faults_that_the_grouping_was_designed_on_give_their_causes() {
    all_hold("first", 27);
}

#[test]
fn the_faults_that_were_held_out_give_their_causes() {
    all_hold("second", 20);
}
