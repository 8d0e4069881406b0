//! Salt's output as it reaches people: in other programs' logs, pasted in part, or in old and rare layouts.

use std::fs;
use std::path::Path;

use saltdeck::engine::Run;
use serde_json::Value;

use super::{digest, open, report, sample};

const FORMS: [&str; 8] = [
    "cli-json.json",
    "cli-yaml.yaml",
    "cli-text.txt",
    "cli-terse.txt",
    "silent-minion-text.txt",
    "forms/compile-error.txt",
    "forms/orchestrate.txt",
    "forms/list-job.txt",
];

fn log(name: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/logs").join(name)).unwrap()
}

/// Such as `db03 failed 4/2; web01 ok 3/0`, counting succeeded and failed, and `cut` if a part is missing or unread.
fn brief(run: &Run) -> String {
    let minions = run.statuses().map(|(minion, status)| {
        let counts = run.results.reply(minion).map(|reply| reply.counts).unwrap_or_default();
        format!("{minion} {} {}/{}", status.name(), counts.succeeded, counts.failed)
    });
    minions.chain(run.cut.then(|| "cut".to_owned())).collect::<Vec<_>>().join("; ")
}

fn read(text: &str) -> String {
    open(text).map_or_else(|error| error.0, |run| brief(&run))
}

fn behind(text: &str, margin: impl Fn(usize) -> String) -> String {
    text.lines().enumerate().map(|(at, line)| format!("{}\n", format!("{}{line}", margin(at)).trim_end())).collect()
}

/// One minion's run of one state as text, JSON and YAML.
pub(super) fn runs(minion: &str, passes: bool) -> [String; 3] {
    let (word, good, bad) = if passes { ("True", 1, 0) } else { ("False", 0, 1) };
    let text = format!(
        "{minion}:\n----------\n          ID: a\n    Function: test.nop\n      Result: {word}\n     Comment: said\n     \
         Changes:   \n\nSummary for {minion}\n------------\nSucceeded: {good}\nFailed:    {bad}\n------------\n\
         Total states run:     1\nTotal run time:   1.000 ms\n"
    );
    let states = serde_json::json!({minion: {"test_|-a_|-a_|-nop": {"comment": "said", "result": passes}}});
    [
        text,
        format!("{states:#}\n"),
        format!("{minion}:\n  test_|-a_|-a_|-nop:\n    comment: said\n    result: {passes}\n"),
    ]
}

#[test]
fn every_log_gives_its_expected_report() {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/logs")).unwrap();
    let mut names: Vec<String> = files.map(|file| file.unwrap().file_name().display().to_string()).collect();
    names.retain(|name| !name.ends_with(".expected.json") && !name.ends_with(".md"));
    assert_eq!(names.len(), 20);
    for name in names {
        let run = open(log(&name)).unwrap();
        let mut expected: Value = log(&format!("{}.expected.json", name.split('.').next().unwrap())).parse().unwrap();
        let words = expected.as_object_mut().unwrap().shift_remove("summary_has").unwrap_or_default();
        assert_eq!(digest(&report(&run), i32::from(!run.is_success())), expected, "{name}");
        for word in words.as_array().into_iter().flatten().filter_map(Value::as_str) {
            assert!(run.results.causes().iter().any(|cause| cause.summary.contains(word)), "{name} lacks {word}");
        }
    }
}

#[test]
fn no_margin_changes_a_report() {
    let margins: [fn(usize) -> String; 16] = [
        |_| "       ".to_owned(),
        |_| "\t".to_owned(),
        |_| "> ".to_owned(),
        |_| "==> default: ".to_owned(),
        |_| "null_resource.salt[0] (remote-exec): ".to_owned(),
        |_| "salt-1  | ".to_owned(),
        |_| "[INFO] ".to_owned(),
        |at| format!("#12 {}.{:02} ", at / 4 + 7, at % 100),
        |at| format!("[{:5}.{at:06}] cloud-init[812]: ", at / 3),
        |at| format!("{} {:2} 23:59:{:02} web01 salt-call[77]: ", ["Nov", "Dec"][at / 9 % 2], at % 28 + 1, at % 60),
        |at| format!("build\tRun Salt\t2026-12-25T08:38:{:02}.0489001Z ", at % 60),
        |at| format!("[{}:14:{:02} {}] ", at % 12 + 1, at % 60, ["AM", "PM"][at / 7 % 2]),
        |at| format!("2026-12-25 08:38:14,{at:03} INFO deploy: "),
        |at| format!("{:6}\t", at + 1),
        |at| format!("2026-12-25T08:38:14.048900Z 01{} ", ["O", "E"][at / 7 % 2]),
        |at| format!("[{}] ", ["INFO", "WARN"][at / 7 % 2]),
    ];
    for name in FORMS {
        let text = sample(name);
        let expected = report(&open(&text).unwrap());
        for margin in margins {
            let logged = format!("Starting the build\n{}Done.\n", behind(&text, margin));
            let read = open(logged).map(|run| report(&run)).map_err(|error| error.0);
            assert_eq!(read, Ok(expected.clone()), "{name} behind {:?}", margin(0));
        }
    }
}

#[test]
fn a_failure_after_a_good_run_is_found_in_any_form_and_margin() {
    for good in runs("web01", true) {
        for bad in runs("web02", false) {
            for margin in ["", "  ", "    ", "                ", "ci: "] {
                for between in ["", "Now the second host:\n", "Next\n", "Output:\n"] {
                    let text = format!("{good}{between}{}", behind(&bad, |_| margin.to_owned()));
                    assert_eq!(read(&text), "web01 ok 1/0; web02 failed 0/1", "{text}");
                }
            }
        }
    }
}

#[test]
fn two_runs_whose_lines_alternate_are_told_apart() {
    for (good, bad) in runs("web01", true).into_iter().zip(runs("web02", false)) {
        let lines = good.lines().zip(bad.lines()).map(|(one, other)| format!("vm1 | {one}\nvm2 | {other}\n"));
        assert_eq!(read(&lines.collect::<String>()), "web01 ok 1/0; web02 failed 0/1");
    }
}

#[test]
fn what_looks_like_salt_s_and_cannot_be_read_is_named_by_line() {
    let [text, json, yaml] = runs("web01", true);
    let quoted = format!("{}\n", serde_json::json!({"stdout": runs("web02", false)[0]}));
    for (good, unread, says) in [
        (&text, "ID a / Function test.nop / Result: False\n", "Line 16 looks"),
        (&text, &quoted, "Line 16 looks"),
        (&json, "{\n  \"web02\": oops\n}\n", "Lines 9 to 10 look"),
        (&yaml, "web02:\n  a_|-b_|-c_|-d:\n    comment: 'x' y\n    result: false\n", "Lines 5 to 8 look"),
    ] {
        let run = open(format!("{good}{unread}Done.\n")).unwrap();
        assert!(!run.is_success() && format!("{:?}", run.notes).contains(says), "{unread}: {:?}", run.notes);
    }
}

#[test]
fn other_programs_output_is_no_failure() {
    let others = "{\n  \"name\": \"my app\",\n  \"port\": 80\n}\nservices:\n  web:\n    image: nginx\nTests: 4 passed\n{\"error\": \"Permission denied\"}\n\
                  The steps are:\n    first this\nSalt Version:\n          Salt: 3007.1\n";
    for good in runs("web01", true) {
        assert_eq!(read(&format!("{others}{good}")), "web01 ok 1/0", "{good}");
    }
}

#[test]
fn an_unread_line_that_looks_like_a_failure_is_never_a_success() {
    let lines = [
        "ledger: ERROR (exit code 20, details in /var/log/qubes/mgmt-ledger.log)",
        "ledger: FAILED",
        "ledger: ERROR: no such VM: ledger",
        "ERROR: Minions returned with non-zero exit code",
        "Salt request timed out. The master is not responding.",
        "No minions matched the target. No command was sent, no jid was assigned.",
        "ssh: connect to host db03 port 22: Connection refused",
        "bash: line 4: salt-ssh: command not found",
        "deploy.sh: line 9:  8120 Killed                  salt-call state.apply",
        "Traceback (most recent call last):\n  File \"salt-call\", line 8\nKeyError: 'id'",
        "Script exited with non-zero exit status: 1",
        "PLAY RECAP ok=3 unreachable=0 failed=1",
        "[ERROR] the second host was not reached",
        "{\"ledger\": \"the connection failed\"}",
        "# of minions with errors: 2",
    ];
    for good in [runs("web01", true), runs("local", true)].concat() {
        for line in lines {
            for margin in ["", "    ", "ci | "] {
                for text in [format!("{good}{line}\n"), format!("{line}\n{good}")] {
                    let text = behind(&text, |_| margin.to_owned());
                    assert!(!open(&text).unwrap().is_success(), "{text}");
                }
            }
        }
    }
    let [good, ..] = runs("web01", true);
    let within = open(good.replace("\nSummary", "ledger: ERROR (exit code 20)\n\nSummary")).unwrap();
    assert!(format!("{:?}", within.notes).contains("Line 8 is in no minion's return"), "{:?}", within.notes);
}

#[test]
fn an_error_in_salt_s_log_counts_only_if_no_return_follows() {
    let logged = "[ERROR   ] Failed to import module x:\nTraceback (most recent call last):\nImportError: no\n";
    for good in runs("local", true) {
        assert_eq!(read(&format!("{logged}{good}")), "local ok 1/0");
        assert_eq!(read(&format!("{good}{logged}")), "local ok 1/0; cut");
    }
}

#[test]
fn lines_that_only_speak_of_failures_are_none() {
    let lines = "Setting up libgpg-error0 (1.46) ...\n12 passed, 0 failed\nok=3 unreachable=0 failed=0\n$ salt --failhard '*' x\n\
                 WARNING: the cache failed to load\n# of minions with errors: 0\n+ echo failed\nledger: OK\nexit code 0\n";
    for good in runs("local", true) {
        assert_eq!(read(&format!("{lines}{good}")), "local ok 1/0", "{good}");
    }
    let [good, ..] = runs("local", true);
    assert_eq!(read(&format!("{good}{lines}")), "local ok 1/0");
}

#[test]
fn changes_that_lost_their_indent_are_no_minions() {
    let [bad, ..] = runs("web01", false);
    let changes = "----------\npid:\n    81\nretcode:\n    1\nstderr:\n    cp: Permission denied\nstdout:\n    it was tried\n\nSummary";
    let run = open(bad.replace("\nSummary", changes)).unwrap();
    assert_eq!(brief(&run), "web01 failed 0/1");
    assert_eq!(run.results.causes()[0].summary, "cp: Permission denied (exit 1)");
}

#[test]
fn answers_of_other_functions_are_no_failure() {
    let answers = [
        "web01:\n    True\ndb01:\n    True\nweb01:\n    ----------\n    modules:\n        - modules.x\nweb01:\n    3007.1\n",
        "{\"web01\": true}\n{\"db01\": true}\n{\"web01\": {\"modules\": []}}\n{\"web01\": \"up 3 days\"}\n",
        "web01: true\ndb01: true\nweb01:\n- modules.x\nweb01: '3007.1'\n",
    ];
    for (answers, good) in answers.iter().zip(runs("web01", true)) {
        let run = open(format!("{answers}{good}")).unwrap();
        assert_eq!(brief(&run), "web01 ok 1/0");
        assert!(format!("{:?}", run.notes).contains("such as db01"), "{:?}", run.notes);
    }
    let [text, json, _] = runs("web01", true);
    assert_eq!(read(&format!("{text}db01:\n    it broke oddly\n")), "db01 failed 0/0; web01 ok 1/0");
    assert_eq!(read(&format!("{json}{{\"web01\": [\"it broke oddly\"]}}\n")), "web01 failed 0/0");
    assert_eq!(read(&format!("{text}web01:\n    Minion did not return. [No response]\n")), "web01 no_response 0/0");
}

#[test]
fn an_id_may_hold_a_space() {
    for run in runs("till 4", false) {
        assert_eq!(read(&run), "till 4 failed 0/1");
    }
    let [good, ..] = runs("web01", true);
    assert_eq!(read(&format!("{good}till 4:\n    it broke oddly\n")), "till 4 failed 0/0; web01 ok 1/0");
    assert_eq!(read(&format!("till 4:\n    ----------\n{good}")), "till 4 no_response 0/0; web01 ok 1/0");
    let errors = "till 4:\n    Data failed to compile:\n----------\n    No matching sls found for 'a' in env 'base'\n";
    assert_eq!(
        read(&format!("{errors}till 5:\n    Minion did not return. [No response]\n")),
        "till 4 failed 0/0; till 5 no_response 0/0"
    );
}

#[test]
fn a_paste_that_lost_its_rules_or_its_indentation_keeps_its_cause() {
    let text = log("prefix-image-build.txt").replace("    qemu.base: ", "");
    let lines = || text.split_inclusive('\n');
    for pasted in [
        lines().filter(|line| !line.trim().starts_with("---")).collect::<String>(),
        lines().map(|line| line.trim_start_matches(' ')).collect(),
        lines().filter(|line| !line.trim().is_empty()).collect(),
        text.replace("\n----------", "\n\\----------"),
        text.replace("Summary for", "\u{2190}[0;36mSummary for").replace("False\n", "False^[[0;0m\n"),
    ] {
        let run = open(&pasted).unwrap();
        assert_eq!(brief(&run), "local failed 1/2", "{pasted}");
        assert!(run.results.causes()[0].summary.contains("signing request for the shop was rejected"), "{pasted}");
    }
}

#[test]
fn tabs_and_long_dashes_read_as_what_salt_printed() {
    let (yaml, terse) = (sample("cli-yaml.yaml"), sample("cli-terse.txt"));
    let tabbed = yaml.replace("\n      ", "\n\t\t\t").replace("\n    ", "\n\t\t").replace("\n  ", "\n\t");
    assert_eq!(read(&tabbed), read(&yaml));
    assert_eq!(report(&open(terse.replace(" - ", " – ")).unwrap()), report(&open(terse).unwrap()));
}

#[test]
fn the_tail_of_a_run_has_the_counts_of_its_summary_and_is_cut() {
    let text = log("prefix-image-build.txt");
    let starts = text.match_indices('\n').map(|(at, _)| at + 1).skip(4);
    for start in starts.take_while(|start| text[*start..].contains("Summary for")) {
        assert_eq!(read(&text[start..]), "local failed 1/2; cut", "{}", &text[start..]);
    }
    let [good, ..] = runs("web01", true);
    assert_eq!(read(&good[good.find("Summary").unwrap()..]), "web01 ok 1/0; cut");
    assert_eq!(read(&good[good.find('-').unwrap()..]), "web01 ok 1/0");
    assert_eq!(read(&good[good.find('-').unwrap()..good.find("Summary").unwrap()]), "(unnamed) incomplete 1/0; cut");
}

#[test]
fn the_tail_of_json_or_yaml_is_never_a_success() {
    for (bad, good) in runs("web02", false).into_iter().zip(runs("web01", true)).skip(1) {
        let starts = bad.match_indices('\n').map(|(at, _)| at + 1);
        for start in starts.take_while(|start| bad[*start..].contains("false")) {
            let run = open(format!("{}{good}", &bad[start..])).unwrap();
            assert!(!run.is_success() && !run.phase("web01").unwrap().is_bad(), "{}", &bad[start..]);
        }
    }
}

#[test]
fn every_mode_of_the_highstate_outputter_gives_the_same_counts() {
    let names = super::samples("modes/");
    assert_eq!(names.len(), 8);
    for name in names {
        assert_eq!(read(&sample(&name)), "local failed 2/1", "{name}");
    }
}

#[test]
fn old_terse_lines_and_a_format_of_one_s_own_read_by_their_summary() {
    let summary =
        |title: &str| format!("\n{title}\n------------\nSucceeded: 1\nFailed:    1\n------------\nTotal:     2\n");
    let old = "db1:\n Name: a - Function: pkg.installed - Result: True\n Name: b - Function: cmd.run - Result: False\n";
    assert_eq!(read(&format!("{old}{}", summary("Summary"))), "db1 failed 1/1");
    assert_eq!(read(&format!("db1:\n[Clean] a\n[Failed] b\n{}", summary("Summary for db1"))), "db1 failed 1/1");
    assert_eq!(read(&log("uyuni-action-result.txt").replace("false", "true")), "(unnamed) ok 2/0");
}

#[test]
fn a_cut_file_gets_no_advice_about_the_bus() {
    for name in ["cli-json.json", "cli-yaml.yaml", "cli-text.txt"] {
        let text = sample(name);
        let run = open(&text[..text.rfind("_|-").or(text.rfind("Comment:")).unwrap()]).unwrap();
        let printed = saltdeck::export::text(&run, &Default::default(), &Default::default());
        assert!(run.cut && !printed.contains("max_event_size") && !printed.contains("TRIMMED"), "{printed}");
    }
}

#[test]
fn a_refusal_says_what_was_found_and_where() {
    assert!(read("\nDear team,\nit went badly.\n").contains("line 2 of 3 starts with \"Dear team,\""));
    assert!(read("\n\ntitle: holiday\n").contains("\"title\" at line 3 holds neither states nor an error"));
}
