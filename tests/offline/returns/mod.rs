//! Real Salt's returns, and the files that people save them in.

mod damage;
mod forms;
mod logs;
mod streams;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use saltdeck::engine::Run;
use saltdeck::export;
use saltdeck::salt::MAX_DEPTH;
use saltdeck::salt::secrets::Masker;
use saltdeck::saved::{self, SavedError};
use serde_json::{Value, json};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/returns")
}

pub fn sample(name: &str) -> String {
    fs::read_to_string(folder().join(name)).unwrap()
}

/// The names of the samples directly in `tests/returns` or one of its folders.
fn samples(under: &str) -> Vec<String> {
    let files = fs::read_dir(folder().join(under)).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_file());
    let mut names: Vec<String> = files.map(|entry| format!("{under}{}", entry.file_name().display())).collect();
    names.retain(|name| !name.ends_with(".expected.json") && !name.ends_with(".md"));
    names.sort();
    names
}

pub fn open(bytes: impl AsRef<[u8]>) -> Result<Run, SavedError> {
    let saved = saved::parse(bytes.as_ref(), MAX_DEPTH)?;
    let mut run = Run::new(&saved.record.job);
    saved.record.returns.iter().for_each(|answer| drop(run.add_printed(answer, false)));
    saved.repeats.iter().for_each(|answer| drop(run.add_printed(answer, true)));
    run.end_printed(&saved.record.job, &saved.silent);
    let damage = saved.cut.or(saved.failure_line.filter(|_| run.is_success()));
    run.cut = damage.is_some();
    damage.into_iter().chain(saved.notes).for_each(|note| run.note(note));
    Ok(run)
}

fn report(run: &Run) -> Value {
    serde_json::to_value(export::json(run, &Masker::default())).unwrap()
}

/// A report in the terms of an `.expected.json` file.
fn digest(report: &Value, exit: i32) -> Value {
    let counts = |minion: &Value| json!({"status": minion["status"], "succeeded": minion["succeeded"], "failed": minion["failed"], "changed": minion["changed"]});
    let minions = report["minions"].as_object().unwrap().iter().map(|(id, minion)| (id.clone(), counts(minion)));
    json!({"exit": exit, "minions": Value::from_iter(minions), "causes": report["causes"].as_array().unwrap().len()})
}

#[test]
fn every_real_return_gives_its_expected_report() {
    let names = samples("");
    assert_eq!(names.len(), 36);
    let home = tempfile::tempdir().unwrap();
    for name in names {
        let mut command = Command::new(env!("CARGO_BIN_EXE_saltdeck"));
        command.env_clear().env("HOME", home.path()).arg("report").arg(folder().join(&name)).arg("--json");
        let output = command.output().unwrap();
        let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{name}: {output:?}"));
        let expected = sample(&format!("{}.expected.json", name.split('.').next().unwrap()));
        assert_eq!(digest(&report, output.status.code().unwrap()), expected.parse::<Value>().unwrap(), "{name}");
    }
}

#[test]
fn a_cause_leads_with_what_went_wrong() {
    for (name, summary) in [
        (
            "cli-json.json",
            "Unable to manage file: Source file salt://files/<id>/schema.sql not found in saltenv 'base'",
        ),
        ("jinja-error.json", "base:app line 4: Jinja variable 'listen_address' is undefined"),
        ("pillar-error.json", "Pillar: Rendering SLS 'users' failed. Please see master log for details."),
        ("traceback.json", "KeyError: 'port' (odd.py, in _port)"),
        ("traceback-as-return.json", "ValueError: too many values to unpack (expected 4) (state.py, in split_low_tag)"),
        ("requisite-cascade.json", "no space left (exit 3)"),
        ("retry.json", "not ready (exit 1)"),
        ("module-run-nested-results.json", "licence expired"),
        ("forms/compile-error.txt", "base:triage.jinja line 3: Jinja variable 'nope' is undefined"),
        ("forms/salt-call.txt", "no space (exit 3)"),
    ] {
        assert_eq!(open(sample(name)).unwrap().results.causes()[0].summary, summary, "{name}");
    }
}

#[test]
fn a_template_error_marks_its_line() {
    let run = open(sample("jinja-error.json")).unwrap();
    assert_eq!(run.results.causes()[0].detail.last().unwrap(), ">     - name: {{ listen_address }}:{{ port }}");
}

#[test]
fn an_orchestration_s_cause_names_the_minion_and_not_the_master() {
    let cause = &report(&open(sample("orchestrate.json")).unwrap())["causes"][0];
    assert_eq!(
        json!([cause["minions"], cause["states"], cause["blocked"]]),
        json!([["db03"], ["schema"], ["migrate", "verify"]])
    );
}
