//! Reports say what happened, and carry neither secrets nor a minion's markup.

use saltdeck::engine::{Fleet, Run};
use saltdeck::export;
use saltdeck::salt::secrets::Masker;
use saltdeck::salt::{Call, Job, JobRecord, MinionId, Return};
use serde_json::json;

use super::{answer, changed, failed, states};

fn run(call: Call, returns: Vec<Return>) -> Run {
    let job = Job { call: Some(call), minions: vec![MinionId::new("silent")], ..Job::default() };
    Run::from_record(&JobRecord { job, returns })
}

/// Text, Markdown, CSV and JSON.
fn forms(run: &Run) -> [String; 4] {
    let (fleet, masker) = (Fleet::default(), Masker::new(&["password".to_owned()]));
    let json = serde_json::to_string(&export::json(run, &masker)).unwrap();
    [export::text(run, &fleet, &masker), export::markdown(run, &fleet, &masker), export::csv(run, &masker), json]
}

#[test]
fn large_and_small_answers_are_each_reported_once_and_whole() {
    let texts = ["a".repeat(5_000), "small".to_owned(), "b".repeat(70_000), "a".repeat(5_000), "last".to_owned()];
    let returns = texts.iter().zip(1..).map(|(text, number)| answer(&format!("web{number}"), &json!(text)));
    let [text, markdown, csv, json] = forms(&run(Call::new("cmd.run"), returns.collect()));
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    for (answer, number) in texts.iter().zip(1..) {
        assert_eq!(json["minions"][format!("web{number}")]["return"], **answer);
        assert_eq!(text.matches(&format!(" {answer}\n")).count(), 1);
        assert!(csv.contains(&format!("\"{answer}\"")));
    }
    assert!(markdown.contains(&texts[0]) && markdown.contains("\nlast\n") && markdown.len() < 60_000);
}

#[test]
fn the_text_report_gives_causes_then_groups_then_silent_minions() {
    let good = states(&[changed("conf", json!({"diff": "-a\n+b\n"}))]);
    let bad = states(&[failed("disk", "disk full"), failed("app", "One or more requisite failed: app.disk")]);
    let run = run(Call::new("state.apply"), vec![answer("web01", &good), answer("web02", &good), answer("db03", &bad)]);
    insta::assert_snapshot!(forms(&run)[0], @"
    highstate, 4 minions: 1 failed, 1 did not respond, 2 changed

    Cause 1: disk full
      1 minion: db03
      Failed: disk
      Blocks 1 state: app

    Group 1: 1 state changed on 2 minions: web01, web02
      ~ conf  file.managed
        diff: |
          -a
          +b

    1 minion did not respond
      silent
    ");
}

#[test]
fn the_title_does_not_count_a_busy_minion_as_failed() {
    let busy = "The function \"state.apply\" is running as PID 7 and was started at 2026, Dec 25 with jid 20261225000000000000";
    let returns = vec![answer("web01", &json!([busy])), answer("db03", &states(&[failed("disk", "disk full")]))];
    let run = run(Call::new("state.apply"), returns);
    assert_eq!(forms(&run)[0].lines().next(), Some("highstate, 3 minions: 1 failed, 1 did not respond, 1 busy"));
    assert!(!run.is_success());
}

#[test]
fn no_form_holds_inline_pillar_or_a_secret_key_s_value_and_all_hold_the_notes() {
    let call = Call::new("state.apply").kwarg("pillar", &json!({"db": {"pin": "hunter22"}}));
    let steps = [
        changed("conf", json!({"diff": "+pin hunter22", "password": "swordfish"})),
        failed("login", "hunter22 was refused"),
    ];
    let apply = run(call, vec![answer("web01", &states(&steps))]);
    let answers = [("web01", true), ("web02", false)]
        .map(|(minion, result)| answer(minion, &json!({"result": result, "password": "swordfish"})));
    for mut run in [apply, run(Call::new("app.status"), answers.into())] {
        run.note("Events were lost");
        for form in forms(&run) {
            assert!(!form.contains("hunter22") && !form.contains("swordfish"), "{form}");
            assert!(form.contains("Events were lost"), "{form}");
        }
    }
}

#[test]
fn a_minion_s_text_becomes_neither_markdown_nor_a_formula_nor_a_control_code() {
    let texts = [
        "=1+1",
        " @all",
        "[a](b)",
        "<img>",
        "`*a*`",
        "a\n```\n# b",
        "\x1b[2J\u{9b}\u{202e}|a|",
        "a\n\n![b](c)",
        "-2+3",
        "_a_",
    ];
    for text in texts {
        let steps = [changed(text, json!({"diff": text})), failed("b", text)];
        let [plain, markdown, table, _] = forms(&run(Call::new("state.apply"), vec![answer(text, &states(&steps))]));
        for form in [&plain, &markdown, &table] {
            assert!(!form.contains(['\x1b', '\u{9b}', '\u{202e}']), "{form}");
        }
        for row in csv::Reader::from_reader(table.as_bytes()).records() {
            assert!(row.unwrap().iter().all(|cell| !cell.trim_start().starts_with(['=', '+', '-', '@'])), "{table}");
        }
        assert!(markdown.contains("can hold a secret") && table.contains("can hold a secret"));
        let is_our_fold = |line: &&str| ["<details><summary>Details</summary>", "</details>"].contains(line);
        for line in outside_code(&markdown).lines().filter(|line| !is_our_fold(line)) {
            let line = line.trim_start_matches(['#', '>']);
            assert!(!line.contains(['[', '<', '*', '_', '#', '|', '@', '!', '=']), "{markdown}");
        }
    }
}

/// Drops code spans and fenced blocks: each ends at the next run of as many backticks as opened it.
fn outside_code(markdown: &str) -> String {
    let letters: Vec<char> = markdown.chars().collect();
    let (mut outside, mut open) = (String::new(), None);
    for run in letters.chunk_by(|left, right| (*left == '`') == (*right == '`')) {
        match (run[0], open) {
            ('`', None) => open = Some(run.len()),
            ('`', Some(length)) if length == run.len() => open = None,
            (_, None) => outside.extend(run),
            _ => {}
        }
    }
    assert_eq!(open, None, "{markdown}");
    outside
}

#[test]
fn every_form_lists_the_states_in_which_a_cause_showed() {
    let bad = states(&[failed("conf", "User shop is not available"), failed("spool", "User 'shop' is not available")]);
    let [text, markdown, _, json] =
        forms(&run(Call::new("state.apply"), vec![answer("web01", &bad), answer("web02", &bad)]));
    for form in [text, markdown] {
        assert!(form.contains("conf  file.managed  (2 times)") && form.contains("spool  file.managed"), "{form}");
    }
    let cause = &json.parse::<serde_json::Value>().unwrap()["causes"][0];
    assert_eq!(
        cause["affected"][1],
        json!({"id": "spool", "function": "file.managed", "name": "spool", "failures": 2})
    );
    assert_eq!(cause["id"].as_str().unwrap().len(), 16);
}

#[test]
fn markdown_keeps_a_command_in_one_span_and_a_script_on_its_lines() {
    let (command, script) = ("curl -fsS http://localhost/up | grep ok", "set -e\ncd /srv/app\nmake install");
    let steps = [changed(command, json!({"retcode": 0})), changed(script, json!({"retcode": 0}))];
    let answers = ["web1", "web2", "web3"].map(|minion| answer(minion, &states(&steps)));
    let [plain, markdown, table, _] = forms(&run(Call::new("state.apply"), answers.into()));
    assert!(markdown.contains(&format!("`{command}`")), "{markdown}");
    assert!(markdown.contains(&format!("```text\n{script}\n```")), "{markdown}");
    assert!(plain.contains("on 3 minions: web[1-3]") && table.contains("web2"), "{plain}");
}

#[test]
fn markdown_begins_with_the_verdict_and_fits_a_comment_however_much_changed() {
    let long_diff =
        |seed: usize| (0..400).map(|line| format!("+{seed} {line} {}\n", "é".repeat(200))).collect::<String>();
    for groups in [1, 10, 300] {
        let changing = (0..groups).map(|seed| {
            let steps = [changed("conf", json!({"diff": long_diff(seed)})), changed("later", json!({"mode": "0600"}))];
            answer(&format!("web-{}", "x".repeat(seed + 1)), &states(&steps))
        });
        let failing = answer("db03", &states(&[failed("disk", "disk full")]));
        let markdown = &forms(&run(Call::new("state.apply"), changing.chain([failing]).collect()))[1];
        assert!(markdown.len() < 65_536, "{}", markdown.len());
        assert!(markdown.starts_with("# highstate") && markdown.contains("disk full") && markdown.contains("0600"));
        assert!(markdown.contains("fit a comment"), "{groups}");
        assert_eq!(markdown.matches("<details>").count(), markdown.matches("</details>").count());
        outside_code(markdown);
    }
}

#[test]
fn a_smaller_group_of_answers_is_shown_as_its_difference_from_the_largest() {
    let table = [
        (json!("a\nb\nc\nd\ne"), json!("a\nb\nc\nD\ne"), json!(["@@ line 3", " c", "-d", "+D", " e"])),
        (
            json!({"bash": "5.2", "curl": "7.88", "vim": "9.0"}),
            json!({"vim": "9.0", "bash": "5.1", "nc": "1.10"}),
            json!(["-bash: \"5.2\"", "-curl: \"7.88\"", "+bash: \"5.1\"", "+nc: \"1.10\""]),
        ),
        (json!({"users": ["ann", "bo"]}), json!({"users": ["ann", "al", "bo"]}), json!(["+users: al"])),
        (
            json!({"a": 1, "password": "one"}),
            json!({"a": 1, "password": "two"}),
            json!(["(only in masked values, types or line endings)"]),
        ),
        (json!("Debian"), json!("Ubuntu"), json!(null)),
    ];
    for (usual, odd, diff) in table {
        let answers = vec![answer("web01", &usual), answer("db03", &odd), answer("web02", &usual)];
        let report: serde_json::Value = forms(&run(Call::new("app.ask"), answers))[3].parse().unwrap();
        assert_eq!(report["differences"][0]["diff"], diff);
    }
}
