use std::process::Command;

use proptest::prelude::*;
use saltdeck::salt::{Call, args, text};

use super::{any_json, any_text, seeded};

#[test]
fn a_line_splits_as_in_a_shell_with_no_expansion() {
    let words = args::split(r#" a\ b  k='x "y"'"\$z\n" '' $HOME *"#).unwrap();
    assert_eq!(words, ["a b", r#"k=x "y"$z\n"#, "", "$HOME", "*"]);
    assert_eq!(args::split("a 'b").unwrap_err(), "a ' quote is not closed");
}

#[test]
fn a_shell_reads_quoted_words_back_unchanged() {
    let words = ["", "a b", "it's", "$(echo x)", "`echo x`", "*", "~", "{a,b}", "a;b", "é\n'\x1b[0m\\", "!!", "#"];
    let quoted = words.map(args::shell_quote).join(" ");
    assert!(!quoted.contains(text::is_control));
    let output = Command::new("bash").args(["-c", &format!("printf '%s\\0' {quoted}")]).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap().split_terminator('\0').collect::<Vec<_>>(), words);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_words_of_a_call_read_back_as_that_call(first in any_json(), text in any_text(), named in any_json()) {
        let call = Call::new("test.arg").arg(&first).arg(&text).kwarg("named", &named).kwarg("text", &text);
        prop_assert_eq!(args::parse("test.arg", &args::words(&call)), call);
    }
}
