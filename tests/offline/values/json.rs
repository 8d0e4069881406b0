use proptest::prelude::*;
use saltdeck::data;
use saltdeck::salt::json::{self, Problem};
use saltdeck::salt::{Data, MAX_DEPTH};

use super::{any_json, seeded, soup};

#[test]
fn what_only_python_writes_is_read() {
    let text = b"[NaN, -Infinity, \"\\udcff \\ud83d\\ude00 \\ud83d\\u0041\", \"\xff\", 99999999999999999999]";
    let read = json::parse(text, MAX_DEPTH).unwrap();
    assert_eq!(read.value().text(), r#"["NaN","-Infinity","� 😀 �A","�","99999999999999999999"]"#);
}

#[test]
fn an_error_says_where_and_is_not_taken_for_a_cut() {
    let error = json::parse(b"{\n  \"a\": 1\n  \"b\": 2}", MAX_DEPTH).unwrap_err();
    assert_eq!(error.to_string(), "line 3, column 3: invalid JSON: expected `,` or `}`");
    assert_eq!((error.offset, error.is_cut()), (13, false));
    assert!(json::parse(b"{} {}", MAX_DEPTH).is_err());
}

#[test]
fn every_prefix_of_a_document_is_cut() {
    let text = br#"{"a": [1.5e3, -2, true, null, -Infinity, "\n\ud83d\ude00"], "b": {}}"#;
    for end in 0..text.len() {
        assert!(json::parse(&text[..end], MAX_DEPTH).unwrap_err().is_cut(), "at {end}");
    }
}

#[test]
fn a_prefix_ends_where_its_value_does() {
    assert_eq!(json::parse_prefix(b" [1]\nERROR: x", MAX_DEPTH).unwrap(), (data!([1]), 4));
}

#[test]
fn only_whole_entries_are_recovered_from_a_cut_document() {
    let text = br#"{"web01": {"a": 1}, "web02": {"a": 1, "b": 2"#;
    assert_eq!(json::recover(text, MAX_DEPTH, 1).unwrap(), data!({"web01": {"a": 1}}));
    assert_eq!(json::recover(text, MAX_DEPTH, 2).unwrap(), data!({"web01": {"a": 1}, "web02": {"a": 1}}));
}

#[test]
fn nesting_past_the_limit_is_refused() {
    assert!(json::parse(b"[[1]]", 2).is_ok());
    assert_eq!(json::parse(&[b'['; 100_000], 2).unwrap_err().problem, Problem::TooDeep(2));
}

#[test]
fn long_containers_get_the_same_bytes_as_any_other_data() {
    let numbers: Vec<u32> = (0..70_000).collect();
    assert_eq!(json::parse(&serde_json::to_vec(&numbers).unwrap(), MAX_DEPTH).unwrap(), Data::of(&numbers));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_document_reads_back(value in any_json()) {
        for text in [value.to_string(), format!("{value:#}")] {
            prop_assert_eq!(json::parse(text.as_bytes(), MAX_DEPTH).unwrap(), Data::of(&value));
        }
    }

    #[test]
    fn broken_text_recovers_to_valid_msgpack(text in soup("{\"a\":¦[¦[¦]¦}¦,¦1¦\"¦\\u¦\\¦d83d¦-¦ ¦\n¦true"), levels in 0..4usize) {
        if let Some(data) = json::recover(text.as_bytes(), MAX_DEPTH, levels) {
            prop_assert_eq!(Data::from_msgpack(data.bytes().to_vec().into(), MAX_DEPTH), Ok(data));
        }
    }
}
