//! Our typing of arguments against Salt's own parser, on generated arguments.

use base64::Engine;
use fastrand::Rng;
use saltdeck::salt::{Call, Data, MAX_DEPTH, args, yaml};

use crate::lab::python;

/// Prints the `arg` list that `salt` would publish, as the msgpack it would send.
const PARSE: &str = r#"
import base64, json, sys
import salt.payload, salt.utils.args
for words in json.load(sys.stdin):
    typed = salt.utils.args.parse_input(words)
    print(base64.b64encode(salt.payload.dumps(typed, use_bin_type=True)).decode())
"#;

#[rustfmt::skip]
const SCALARS: &[&str] = &[
    "", " ", "a", "a b", "nginx.conf", "/etc/motd", "é", "yes", "No", "ON", "y", "tRue", "None", "none", "null",
    "~", "0", "-7", "+3", "007", "0644", "-0644", "089", "0x1F", "0b11", "0o7", "1_000", "-1_000", "1.5", "1.10",
    "1.", ".5", "-.5", "1e3", "1.0e+3", "1.2.3", ".inf", "-.INF", "12:30", "1:2:3.5", "12:60", "2026-12-25",
    "2026-12-25 03:14:02", "20261225031402118934", "99999999999999999999999", "'1'", "\"a\\tb\"", "'it''s'",
    "'open", "\"\"", "*", "*.conf", "web*", "&a b", "!", "!x", "!!str 1", "!!int '3'", "|", ">", "-", "--force",
    "---", "...", "- a", "? a", "a: b", "a:b", "a:", ":a", "%a", "@a", "`a`", "#", "a #b", "a#b", "1 #b", "a: b #c",
    "=", "==", "a=b", "<<", "a,b", "salt://a/b?saltenv=c", "ls -l | wc", "a\nb", "a\tb", "1\n", "$HOME", "C:\\temp",
    "{{ a }}", "[", "]", "{", "}", "a[0]", "${a}",
];

fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}

fn value(rng: &mut Rng, depth: u8) -> String {
    let comma = pick(rng, &[", ", ","]);
    let entry = |rng: &mut Rng| {
        let key = pick(rng, &["a", "b", "c d", "\"e\"", "1", "on", "'f'"]);
        format!("{key}{}{}", pick(rng, &[": ", ": ", ": ", ":", " : "]), value(rng, depth - 1))
    };
    match rng.u8(..if depth == 0 { 1 } else { 4 }) {
        // The one known difference: inside brackets, a lone `!` is null to us, and empty or an error to Salt.
        0 | 1 => Some(pick(rng, SCALARS)).filter(|word| *word != "!").unwrap_or("!x").to_owned(),
        2 => format!("[{}]", (0..rng.u8(..3)).map(|_| value(rng, depth - 1)).collect::<Vec<_>>().join(comma)),
        _ => format!("{{{}}}", (0..rng.u8(..3)).map(|_| entry(rng)).collect::<Vec<_>>().join(comma)),
    }
}

fn number_like(rng: &mut Rng) -> String {
    (0..rng.u8(1..7)).map(|_| pick(rng, &["0", "0", "1", "5", "9", "_", ".", ":", "-", "+", "e", "x", "b"])).collect()
}

fn typed_by_salt(lines: &[Vec<String>]) -> Vec<Data> {
    let printed = python(PARSE, &serde_json::to_vec(lines).unwrap());
    let decode = |line| base64::engine::general_purpose::STANDARD.decode(line).unwrap();
    let typed: Vec<Data> =
        printed.lines().map(|line| Data::from_msgpack(decode(line).into(), MAX_DEPTH).unwrap()).collect();
    assert_eq!(typed.len(), lines.len());
    typed
}

/// Salt puts its `__kwarg__` mark first and we put it last.
fn as_salt_sends(call: &Call) -> Data {
    let mark = Data::of(&true);
    let entries = call.kwargs.iter().map(|(key, value)| (key.as_str(), value.value()));
    let keywords =
        (!call.kwargs.is_empty()).then(|| Data::map([("__kwarg__", mark.value())].into_iter().chain(entries)));
    Data::list(call.args.iter().chain(&keywords).map(Data::value))
}

fn assert_same(lines: &[Vec<String>], calls: &[Call]) {
    let differences = lines.iter().zip(calls).zip(typed_by_salt(lines)).filter_map(|((words, call), theirs)| {
        let (ours, theirs) = (yaml::flow(as_salt_sends(call).value()), yaml::flow(theirs.value()));
        (ours != theirs).then(|| format!("{words:?}: we send {ours}, Salt {theirs}"))
    });
    let mut wrong: Vec<String> = differences.collect();
    wrong.sort_by(|a, b| a.len().cmp(&b.len()).then(a.cmp(b)));
    wrong.dedup();
    assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong[..wrong.len().min(60)].join("\n"));
}

fn generated() -> Vec<Vec<String>> {
    let mut rng = Rng::with_seed(3);
    let mut lines: Vec<Vec<String>> =
        SCALARS.iter().map(|word| vec![word.to_string(), format!("key={word}")]).collect();
    lines
        .extend(["a.b-c=1", "_a=1", "1a=1", "é=1", "a b=1", "-a=1", "a==1", "a=1=2"].map(|word| vec![word.to_owned()]));
    lines.extend((0..2000).map(|_| vec![number_like(&mut rng)]));
    lines.extend((0..4000).map(|_| vec![value(&mut rng, 2)]));
    lines
}

#[test]
fn generated_arguments_are_typed_as_salt_types_them() {
    let lines = generated();
    assert_same(&lines, &lines.iter().map(|words| args::parse("test.arg", words)).collect::<Vec<_>>());
}

#[test]
fn the_words_of_the_equal_command_give_salt_the_same_call() {
    let mut calls: Vec<Call> = generated().iter().step_by(3).map(|words| args::parse("test.arg", words)).collect();
    calls.extend(SCALARS.iter().map(|text| Call::new("test.arg").arg(text).arg(&[text]).kwarg("key", text)));
    assert_same(&calls.iter().map(args::words).collect::<Vec<_>>(), &calls);
}
