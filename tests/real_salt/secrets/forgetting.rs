//! `forget` removes what the masker could not know, and it stays gone.

use std::fs;
use std::io::Write;
use std::process::{Child, Stdio};

use super::{apply_unseen, assert_files_clean, files_under, printed_forms, run_clean};
use crate::lab::Lab;
use crate::support::{Operator, Outcome, Terminal};

/// Its quote and its accent are spelled differently in JSON, in Python and in a shell.
const UNKNOWN: &str = "canary-Un\"known é";
const NOTE: &str = "
note-file:
  file.managed:
    - name: {{ grains.workdir }}/note
    - makedirs: True
    - contents: |
        visible {{ pillar.get('number', 0) }}
        motto UNKNOWN {{ pillar.get('number', 0) }}
'say UNKNOWN':
  test.configurable_test_state:
    - result: False
    - changes: False
    - comment: 'no UNKNOWN here'
";

struct Collector(Child);

impl Drop for Collector {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn forget(operator: &Operator, input: &str) -> Outcome {
    let mut command = operator.command(&["forget", "--json"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn a_forgotten_text_is_in_no_file_and_does_not_come_back() {
    let lab = Lab::builder().minions(1).start();
    lab.write_state("note.sls", &NOTE.replace("UNKNOWN", UNKNOWN));
    let operator = Operator::on(lab.config_dir());
    let collector = Collector(operator.command(&["collect", "--follow"]).stdout(Stdio::null()).spawn().unwrap());
    apply_unseen(&lab, "web01", &["note"]);
    let jid = apply_unseen(&lab, "web01", &["note", "pillar={number: 1}"]);
    operator.run(&["run", "--yes", "web01", "cmd.run", &format!("echo '{UNKNOWN}'; false")]).exits(1);
    let history = || operator.run(&["history"]).stdout;
    lab.wait_until("the collector has stored it", || history().contains("+visible 1") && history().contains("cmd.run"));
    let holders = files_under(operator.home()).into_iter().filter(|(_, text)| text.contains("canary-Un")).count();
    assert!(holders >= 3, "the history, the audit log and a journal hold it");
    let entries = || operator.run(&["history", "--json"]).json()["entries"].as_array().unwrap().len();
    let entries_before = entries();

    let outcome = forget(&operator, &format!("\u{feff}{UNKNOWN}\r\n")).exits(0);
    assert!(outcome.json()["removed"].as_u64() >= Some(5), "{outcome:?}");
    assert_files_clean(operator.home());
    assert_eq!(entries(), entries_before);
    assert!(history().contains("+motto ******** 1"), "{}", history());

    // The collector that was running all along stores a new run of the same states.
    apply_unseen(&lab, "web01", &["note", "pillar={number: 2}"]);
    lab.wait_until("the collector has stored it", || history().contains("+visible 2"));
    run_clean(&operator, &["run", "--yes", "web01", "cmd.run", &format!("echo '{UNKNOWN}'")]).exits(0);
    assert_files_clean(operator.home());

    drop(collector);
    for (path, _) in files_under(&operator.state_dir()) {
        if path.to_string_lossy().contains("history.sqlite") {
            fs::remove_file(path).unwrap();
        }
    }
    assert!(printed_forms(&operator, &jid)[4].contains("+motto ******** 1"), "the job cache was read again");
    assert_files_clean(operator.home());
}

#[test]
fn forget_asks_for_the_text_without_showing_it() {
    let lab = Lab::shared();
    let operator = Operator::on(lab.config_dir());
    operator.run(&["run", "--yes", "web01", "test.echo", "canary-Typed1"]).exits(0);
    let mut terminal = Terminal::start(&operator, &["forget"]);
    terminal.sees("Text to forget:");
    lab.wait_until("the prompt hides what is typed", || !terminal.is_sane());
    terminal.press("canary-Typed1\r").sees("Removed the text");
    assert_eq!(terminal.exit_code(), 0);
    assert!(!terminal.text().contains("canary-"));
    assert_files_clean(operator.home());
}
