//! Files that were re-encoded, mixed with logs, cut or broken.

use saltdeck::engine::Fleet;
use saltdeck::export;
use saltdeck::salt::secrets::Masker;
use saltdeck::salt::{Data, MAX_DEPTH};
use saltdeck::saved::{self, SavedInput};
use serde_json::{Value, json};

use super::{open, report, sample, samples};

const FORMS: [&str; 6] =
    ["cli-json.json", "cli-yaml.yaml", "cli-text.txt", "cli-terse.txt", "orchestrate.json", "forms/compile-error.txt"];

fn error(bytes: impl AsRef<[u8]>) -> String {
    open(bytes).err().unwrap().to_string()
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let log = "[WARNING ] The 'x' option: going away {soon}\n";
    let warning = "/opt/salt/lib/a.py:12: DeprecationWarning: old\n  warn(message)\n";
    for name in FORMS {
        let text = sample(name);
        let lines = || text.split_inclusive('\n');
        let wide = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
        let ways: [(&str, Vec<u8>); 11] = [
            ("no-break spaces", text.replace(' ', "\u{a0}").into()),
            ("BOM", format!("\u{feff}{text}").into()),
            ("CRLF", text.replace('\n', "\r\n").into()),
            ("no last newline", text.trim_end().into()),
            ("UTF-16 LE", wide().flat_map(u16::to_le_bytes).collect()),
            ("UTF-16 BE", wide().flat_map(u16::to_be_bytes).collect()),
            ("prompt", format!("root@salt:~# salt '*' state.apply\n{text}root@salt:~# \n").into()),
            ("warning", format!("{warning}{text}{warning}").into()),
            ("logs everywhere", lines().map(|line| format!("{log}{line}")).collect::<String>().into()),
            (
                "CI time stamps",
                lines().map(|line| format!("2026-12-25T08:38:14.0489001Z {line}")).collect::<String>().into(),
            ),
            ("colour", text.lines().map(|line| format!("\x1b[0;32m{line}\x1b[0;0m\n")).collect::<String>().into()),
        ];
        let expected = report(&open(&text).unwrap());
        for (way, bytes) in ways {
            assert_eq!(
                open(bytes).map(|run| report(&run)).map_err(|error| error.0),
                Ok(expected.clone()),
                "{name}, {way}"
            );
        }
    }
}

#[test]
fn a_cut_inside_a_return_is_never_a_success_and_keeps_what_is_whole() {
    for name in ["cli-json.json", "cli-text.txt", "cli-terse.txt", "list-job-silent.json", "forms/salt-api.json"] {
        let text = sample(name);
        let whole = open(&text).unwrap();
        for end in (1..text.len()).step_by(11) {
            let Ok(run) = open(&text.as_bytes()[..end]) else { continue };
            for (minion, _) in run.statuses().filter(|(_, status)| status.is_good()) {
                let counts = |run: &saltdeck::engine::Run| run.results.reply(minion).map(|reply| reply.counts);
                assert_eq!(counts(&run), counts(&whole), "{name} cut at {end}");
            }
            assert!(!run.cut || !run.is_success());
        }
    }
}

#[test]
fn a_cut_file_says_so() {
    for (name, first_lost) in
        [("cli-json.json", "\"comment\""), ("cli-yaml.yaml", "result:"), ("cli-text.txt", "Comment:")]
    {
        let text = sample(name);
        let run = open(&text[..text.rfind(first_lost).unwrap()]).unwrap();
        assert!(run.cut && run.notes[0].to_string().contains("cut short"), "{name}");
        assert_eq!((run.slots().len(), run.phase("web02").unwrap().is_bad()), (3, false), "{name}");
    }
    let text = sample("cli-text.txt");
    for last_kept in ["Total run ti", "12.197 ms\nweb0"] {
        assert!(open(&text[..text.find(last_kept).unwrap() + last_kept.len()]).unwrap().cut, "{last_kept}");
    }
    let text = sample("cli-json.json");
    assert!(open(&text[400..]).unwrap().cut, "its start is missing");
}

#[test]
fn a_zeroed_block_never_hides_a_failure() {
    let states = |result: bool, comment: String| json!({"a_|-b_|-c_|-d": {"comment": comment, "result": result}});
    let long = |letter: &str| letter.repeat(5000);
    let run = json!({"m1": states(true, long("x")), "m2": states(false, long("y")), "m3": states(true, long("z"))});
    let text = format!("{run:#}\n");
    let zeroed = |text: &str, lost: std::ops::Range<usize>| {
        let mut bytes = text.as_bytes().to_vec();
        bytes[lost].fill(0);
        bytes
    };
    assert!(error(zeroed(&text, 4096..3 * 4096)).contains("zero bytes"));
    let lost_end = open(zeroed(&text, 2 * 4096..text.len())).unwrap();
    assert_eq!((lost_end.tally().good(), lost_end.cut), (1, true));
    let first = format!("{:#}\n", json!({"m1": run["m1"]}));
    let documents = format!("{first}{:#}\n", json!({"m2": run["m2"]}));
    assert!(open(zeroed(&documents, first.len()..documents.len())).unwrap().cut);
    assert!(open(format!("{run:#}").replace('x', "\t")).is_ok(), "other control codes pass");
}

#[test]
fn a_zeroed_block_in_yaml_or_text_is_never_a_success() {
    let yaml = |id: &str, result: &str, comment: &str| {
        format!("{id}:\n  a_|-b_|-c_|-d:\n    comment: {comment}\n    result: {}\n", result.to_lowercase())
    };
    let text = |id: &str, result: &str, comment: &str| {
        let failed = u8::from(result == "False");
        let state = format!("          ID: b\n    Function: a.d\n      Result: {result}\n     Comment: {comment}\n");
        let counts = format!("Succeeded: {}\nFailed:    {failed}\n------------\nTotal states run:     1\n", 1 - failed);
        format!("{id}:\n----------\n{state}\nSummary for {id}\n------------\n{counts}Total run time: 1.000 ms\n")
    };
    let long = "x".repeat(5000);
    for form in [&yaml as &dyn Fn(&str, &str, &str) -> String, &text] {
        let whole = [("m1", "True"), ("m2", "False"), ("m3", "True")].map(|(id, result)| form(id, result, &long));
        let mut bytes = whole.concat().into_bytes();
        assert_eq!(open(&bytes).map(|run| (run.tally().good(), run.cut)).unwrap(), (2, false));
        bytes[4096..3 * 4096].fill(0);
        assert!(!open(bytes).is_ok_and(|run| run.is_success()), "{}", form("m1", "True", ""));
    }
}

#[test]
fn what_is_not_salt_s_output_is_refused_with_the_reason() {
    assert!(error(" \n").contains("empty"));
    assert!(error([0x1f, 0x8b, 8, 0]).contains("compressed"));
    assert!(error([0; 100]).contains("binary"));
    assert!(error("Dear team,\nthe run went badly.\n").contains("no minion's return"));
    assert!(error("title: holiday\n").contains("not the output of a state run"));
    assert!(error(r#"{"name": "app", "scripts": {"test": "jest"}}"#).contains("not the output of a state run"));
    assert!(error("[ERROR   ] x\n{\n  \"web01\": oops\n}\n").starts_with("line 3, column 12"));
    assert!(error(format!("{{\"web01\": {}", "[".repeat(200))).contains("limits.depth"));
    assert!(
        error("No minions matched the target. No command was sent, no jid was assigned.\n")
            .contains("matched no minion")
    );
    let aliases = format!("a: &a [{}]\nb: [{}]\n", "1,".repeat(2000), "*a,".repeat(2000));
    assert!(error(aliases).contains("alias"));
    let counted = "a:\n\nSummary for a\nSucceeded: 999999999\nFailed: 0\nTotal states run: 999999999\n";
    assert!(error(counted).contains("far more states"));
}

#[test]
fn a_file_past_the_limit_is_refused_by_name() {
    let error = SavedInput::open(&super::folder().join("cli-json.json"), 100).err().unwrap();
    assert!(error.0.contains("limits.file_bytes"));
}

#[test]
fn a_large_file_is_read_whole() {
    let padding = "x".repeat(50_000);
    let text: String = (0..100)
        .map(|number| {
            format!("{{\n \"m{number}\": {{\"a_|-b_|-c_|-d\": {{\"result\": true, \"comment\": \"{padding}\"}}}}\n}}\n")
        })
        .collect();
    assert_eq!(open(&text).unwrap().tally().good(), 100);
    let cut = open(&text[..text.len() - 100]).unwrap();
    assert_eq!((cut.tally().good(), cut.cut), (99, true));
}

#[test]
fn a_large_static_file_gives_every_whole_return() {
    let states = json!({"a_|-b_|-c_|-d": {"result": true, "comment": "x".repeat(50_000)}});
    let minions: Value = (0..100).map(|number| (format!("m{number}"), states.clone())).collect();
    let mut wrapped = minions.clone();
    wrapped["data"] = states;
    for (document, good) in [(minions.clone(), 100), (wrapped, 101), (json!({"return": [minions]}), 100)] {
        let text = format!("{document:#}\n");
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &text).unwrap();
        assert!(SavedInput::open(file.path(), u64::MAX).unwrap().into_bytes().unwrap() == text.as_bytes());
        assert_eq!(open(&text).unwrap().tally().good(), good);
        let cut = open(&text[..text.len() - 1000]).unwrap();
        assert_eq!((cut.tally().good(), cut.cut), (good - 1, true));
    }
}

#[test]
fn returns_are_read_wherever_they_lie_in_the_window() {
    // One return is larger than a window, and the others end at every kind of place in one.
    let padding = |number: usize| "é".repeat(if number == 7 { 600_000 } else { 7 * number });
    let states = |number: usize| json!({"a_|-b_|-c_|-d": {"result": number != 9, "comment": padding(number)}});
    let minions = || (0..900).map(|number| (format!("m{number}"), states(number)));
    let one_map = format!("{:#}\n", Value::from_iter(minions()));
    let documents: String = minions().map(|minion| format!("{:#}\n", Value::from_iter([minion]))).collect();
    let one_line = Value::from_iter(minions()).to_string();
    let in_place = |text: &str| saved::parse(text.as_bytes(), MAX_DEPTH).map(|saved| saved.record.returns);
    assert!(
        in_place(&one_line).unwrap().into_iter().map(|answer| answer.value).eq(minions().map(|it| Data::of(&it.1)))
    );
    for text in [one_map, documents] {
        let returns = in_place(&text).unwrap().into_iter().map(|answer| (answer.minion.to_string(), answer.value));
        assert!(returns.eq(minions().map(|(minion, states)| (minion, Data::of(&states)))));

        let logged = text.replace("\n  \"m800\"", "\n[WARNING ] going away\n  \"m800\"");
        for unusual in [logged, text.replace("false", "\x1b[0mfalse"), format!("{text}ERROR: Minions returned")] {
            assert_eq!(open(&unusual).unwrap().tally().good(), 899);
        }
        let marked = text.replace("\"m800\":", "\"m800\":\u{feff}");
        let marked = open(&marked).unwrap();
        assert!(marked.cut && marked.tally().good() == 898 && marked.phase("m800").unwrap().is_bad());
        let ends_in_brace = &text[..=text.trim_end().strip_suffix('}').unwrap().rfind('}').unwrap()];
        assert!(open(ends_in_brace).unwrap().cut);
    }
}

#[test]
fn no_damage_causes_a_panic_or_lets_a_control_code_through() {
    let splinters = [
        "\n",
        ":",
        "\"",
        "{",
        "}",
        "_|-",
        "é",
        "\\u001b[2J",
        "\u{9b}",
        "----------\n",
        "    ",
        "\nx:\n",
        "Summary for x\n",
        "\n---\n",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for name in samples("").into_iter().chain(samples("forms/")) {
        let original = sample(&name).into_bytes();
        for _ in 0..20 {
            let mut bytes = original.clone();
            for _ in 0..random.usize(1..4) {
                let start = random.usize(..=bytes.len());
                let end = bytes.len().min(start + [0, 1, 40, 4000][random.usize(..4)]);
                bytes.splice(start..end, splinters[random.usize(..splinters.len())].bytes());
            }
            let Ok(run) = open(&bytes) else { continue };
            let text = export::text(&run, &Fleet::default(), &Masker::default());
            assert!(!text.contains(|letter: char| letter.is_control() && letter != '\n'), "{name}");
        }
    }
}
