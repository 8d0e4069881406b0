use proptest::prelude::*;
use saltdeck::data;
use saltdeck::salt::{Data, MAX_DEPTH, yaml};

use super::{any_json, seeded, soup};

fn read(text: &str) -> Data {
    yaml::parse(text, MAX_DEPTH).unwrap()
}

fn refusal(text: &str) -> String {
    yaml::parse(text, MAX_DEPTH).unwrap_err().to_string()
}

#[test]
fn scalars_have_salts_types() {
    let text = "[yes, 'yes', Off, 0644, 1_000, 12:30, 1e3, 2026-12-25, ~, !!binary aGk=]";
    assert_eq!(read(text).value().text(), r#"[true,"yes",false,644,1000,750,"1e3","2026-12-25",null,"hi"]"#);
    assert!(read("# nothing\n").value().is_null());
}

#[test]
fn chained_merges_yield_to_a_maps_own_keys() {
    let read = read("a: &a {x: 1, y: 1}\nb: &b {<<: *a, y: 2}\nc: {z: 3, <<: [*b, {x: 9, z: 9}]}");
    assert_eq!(read.get("c").to_data(), data!({"z": 3, "y": 2, "x": 1}));
}

#[test]
fn brackets_and_quotes_need_no_indentation_as_in_salt() {
    let text = "groups:\n  web: [\n  a,\nb\n]\n  db: 'c or\n  d'\nnext: 1\n";
    assert_eq!(read(text), data!({"groups": {"web": ["a", "b"], "db": "c or d"}, "next": 1}));
}

#[test]
fn a_repeated_key_a_second_document_and_a_nul_are_refused_by_line() {
    assert_eq!(refusal("a: 1\nb: 2\na: 3"), "line 3: the key `a` appears twice");
    assert!(refusal("a: 1\n---\nb: 2").starts_with("line 2: a second document"));
    assert!(refusal("a: 1\nb: 2\0\nc: 3").starts_with("line 2: a NUL"));
}

#[test]
fn alias_bombs_are_refused() {
    let flat = format!("a: &a [{}]\nb: [{}]", "x,".repeat(2000), "*a,".repeat(2000));
    let level = |n: usize| format!("l{n}: &l{n} [{}]\n", format!("*l{},", n - 1).repeat(9));
    let nested = "l0: &l0 [x]\n".to_owned() + &(1..12).map(level).collect::<String>();
    assert!(refusal(&flat).contains("aliases expand") && refusal(&nested).contains("aliases expand"));
    assert!(refusal("&a [*a]").contains("alias"));
}

#[test]
fn nesting_counts_through_aliases() {
    assert!(yaml::parse("[&a [[1]], *a]", 3).is_ok());
    assert!(yaml::parse("[&a [[1]], [*a]]", 3).unwrap_err().message.contains("deeper than 3"));
    assert!(refusal(&"- ".repeat(10_000)).contains("deeper than 128"));
}

#[test]
fn a_cut_stream_gives_its_whole_entries() {
    let (documents, error) = yaml::parse_all("a: 1\n---\nweb01:\n  x: 1\nweb02:\n  x: 1\n  y: 'cu", MAX_DEPTH);
    assert_eq!(documents, [data!({"a": 1}), data!({"web01": {"x": 1}})]);
    assert!(error.unwrap().cut);
}

#[test]
fn lines_nest_lists_maps_and_long_text() {
    let value = data!({"a": [1, {"b": "x", "c": []}], "diff": "-old\n+new", "e": ""});
    let expected = ["a:", "  - 1", "  - b: x", "    c: []", "diff: |", "  -old", "  +new", "e: \"\""];
    assert_eq!(yaml::lines(value.value()), expected);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn flow_text_reads_back(value in any_json()) {
        let data = Data::of(&value);
        prop_assert_eq!(read(&yaml::flow(data.value())), data);
    }

    #[test]
    fn any_text_gives_valid_msgpack_or_an_error(text in soup("a: ¦b:¦\n¦  ¦- ¦[¦]¦{¦}¦,¦&a ¦*a¦<<: ¦'¦|¦---\n¦? ¦é¦!!int ¦-¦%")) {
        for data in yaml::parse_all(&text, MAX_DEPTH).0.into_iter().chain(yaml::parse(&text, MAX_DEPTH)) {
            prop_assert_eq!(Data::from_msgpack(data.bytes().to_vec().into(), MAX_DEPTH), Ok(data));
        }
    }
}
