use proptest::prelude::*;
use saltdeck::salt::text::{clean, clean_line, is_control, write_json};

use super::{seeded, soup};

const HOSTILE: &str = "a¦é¦[¦]¦31m¦52;c;¦\x1b¦\x1b[¦\x1bP¦\x07¦\r¦\n¦\t¦\0¦\x7f¦\u{9b}¦\u{9c}¦\u{202e}¦\u{2066}¦\"";

#[test]
fn escape_sequences_go_and_the_words_stay() {
    assert_eq!(clean("\x1b[31mrød\x1b[0m\tx\x1b]52;c;aGk=\x07\r\n\u{202e}next"), "rød    x\nnext");
    assert_eq!(clean_line("a\r\nb"), "a b");
}

#[test]
fn a_sequence_that_never_ends_hides_no_later_line() {
    assert_eq!(clean("ok\x1b]0;title\nFAILED"), "ok\nFAILED");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_control_survives_cleaning(text in soup(HOSTILE)) {
        prop_assert!(clean(&text).chars().all(|letter| letter == '\n' || !letter.is_control() && !"\u{202e}\u{2066}".contains(letter)), "a control survived");
        prop_assert!(!clean_line(&text).contains(is_control));
    }

    #[test]
    fn json_holds_no_control_and_loses_nothing(text in soup(HOSTILE)) {
        let mut out = Vec::new();
        write_json(&mut out, &text, false).unwrap();
        let out = String::from_utf8(out).unwrap();
        prop_assert!(!out.strip_suffix('\n').unwrap().contains(is_control));
        prop_assert_eq!(serde_json::from_str::<String>(&out).unwrap(), text);
    }
}

#[test]
fn the_quick_json_writer_writes_what_the_general_one_does() {
    use saltdeck::salt::{Data, text};
    let numbered = Data::of(&std::collections::BTreeMap::from([(80, "http"), (443, "https")]));
    let mixed = saltdeck::data!({"a": {}, "b\"": ["\u{9b}", 1.5, null], "c": {"d": "x\\y\n\u{7f}é", "e": "plain"}});
    for data in [Data::map([("ports", numbered.value()), ("rest", mixed.value())]), Data::of(""), mixed] {
        let (mut quick, mut general) = (Vec::new(), Vec::new());
        text::push_json(&mut quick, data.value()).unwrap();
        text::write_json(&mut general, &data, false).unwrap();
        assert_eq!(String::from_utf8(quick).unwrap() + "\n", String::from_utf8(general).unwrap());
    }
}
