//! What a secret replaces is a secret too, and so is what a password's key lists.

use crate::data;
use crate::salt::secrets::{MASK, Masker};

const NEW: &str = "N3w+secret";
const HEADER: &str = "--- \n+++ \n@@ -1,9 +1,9 @@\n";

fn knowing_new() -> Masker {
    let masker = Masker::default();
    masker.learn([NEW.to_owned()]);
    masker
}

/// In a template, `NEW` is the password that the masker knows, and `«…»` is whatever else it must hide.
#[track_caller]
fn assert_masks(template: &str) {
    let text = template.replace("NEW", NEW).replace(['«', '»'], "");
    let expected = regex::Regex::new("«[^»]*»|NEW").unwrap().replace_all(template, MASK);
    assert_eq!(knowing_new().text(&text), expected);
    assert_eq!(knowing_new().text(&expected), expected, "masking again changes nothing");
}

#[test]
fn the_line_that_a_secret_replaces_loses_the_same_part() {
    for hunk in [
        "-login «sunshine»\n+login NEW\n",
        "-«sunshine»\n+NEW\n",
        "-«old pass phrase»\n+NEW\n",
        "-port 80\n-login ann «sunshine» rw\n-debug on\n+port 81\n+login ann NEW rw\n+debug off\n",
        "-port 80\n-login «sunshine»\n+login NEW\n+added 1\n+port 81\n",
        "-set debug 1\n-set login «sunshine»\n+set login NEW\n",
        "-debug true\n-«sunshine»\n+NEW\n",
        "-«auth sunshine»\n+login = NEW\n",
        "-dsn «db01 sunshine» rw\n+dsn db02 NEW rw\n",
        "-  <pw>«sunshine»</pw>\r\n+    <pw>NEW</pw>\r\n",
        "-both «moon» and «sun»\n+both NEW and NEW\n",
        "-auth «Kestrel771»\n+auth on\n+login NEW\n",
        "-login «sunshine»\n port 80\n host a\n+login NEW\n",
        "-login «N3w+secret-before»\n+login NEW\n",
        "-«old»\n\\ No newline at end of file\n+NEW\n",
        "-«bind sunshine»\n+bind_password = «unknown»\n",
    ] {
        assert_masks(&format!("{HEADER}{hunk}"));
    }
}

#[test]
fn salts_own_forms_of_a_diff_are_read() {
    // A file with no last line break, `file.keyvalue`, and a diff inside indented output.
    assert_masks(&format!("{HEADER}-login «sun+shine»+login NEW"));
    assert_masks(&format!("{HEADER}-«sun+shine»+NEW"));
    assert_masks(&format!("{HEADER}-«sunshine»+NEW\n"));
    assert_masks("@@ -1,2 +1,2 @@\n-port 80\n-login «sun+shine»+port 81\n+login NEW");
    assert_masks(&format!("{HEADER}-NEW+«Newer22»"));
    assert_masks("- login «sunshine»\n+ login NEW\n");
    assert_masks("diff:\n    ---\n    +++\n    @@ -1 +1 @@\n    -login «sunshine»\n    +login NEW\n");
}

#[test]
fn a_reviewer_still_sees_the_lines_beside_a_secret() {
    for hunk in [
        "-port 80\n+port 81\n+login NEW\n",
        "-port 80\n+port 81\n login NEW\n",
        "-image app:build20240101\n+image app:build20240202\n+login NEW\n",
        "-dsn db01 NEW\n+dsn db02 NEW\n",
        "-login NEW\n+method peer\n",
        "-login NEW\n+login peer\n",
        "-login none\n+login NEW\n",
        "-debug on\n port 80\n+login NEW\n",
        "-url https://ann:«old»@db01/\n+url https://ann:«new»@db02/\n",
        "-hello\n+**********************\n",
        "-login NEW\n+login «Newer22»\n",
    ] {
        assert_masks(&format!("{HEADER}{hunk}"));
    }
}

#[test]
fn an_old_value_beside_a_secret_new_one_is_masked() {
    let changes = |old: &str, new: &str| {
        data!({
            "db": {"login": {"before": old, "after": new}, "port": {"before": "5432", "after": "5433"}},
            "old": {"dsn": format!("ann {old}"), "host": "db01", "all": ["kept", old]},
            "new": {"dsn": format!("ann {new}"), "host": "db02", "all": ["kept", new]},
        })
    };
    assert_eq!(knowing_new().value(changes("sunshine", NEW).value()), changes(MASK, MASK));
}

#[test]
fn a_chain_of_changed_passwords_is_learned_from_the_newest_diff_back() {
    let masker = knowing_new();
    for (old, new) in [("Second22", NEW), ("First111", "Second22"), ("unrelated", "other")] {
        masker.learn_replaced(data!({"diff": format!("{HEADER}-login {old}\n+login {new}\n")}).value());
    }
    assert_eq!(masker.text("First111 Second22 unrelated"), format!("{MASK} {MASK} unrelated"));
}

#[test]
fn what_a_secret_looking_key_lists_is_masked() {
    for template in [
        "passwords:\n  - «sunshine»\n  - '«two words»'\nport: 80\n",
        "passwords:\n- «sunshine»\nusers:\n- ann\n",
        "@@ -1 +1 @@\n passwords:\n   ann: «sunshine»\n+  bob: \"«moon»\"\n port: 80\n",
        "tokens:\n  ci:\n    - «a81f0c77e2»\n    - read\n",
        "private_key: |\n  «first line»\n  «second»\nport: 80\n",
        "passwords: [«sunshine», '«a, b»'] # kept",
        "got {'passwords': ['«sunshine»'], 'users': ['ann']}",
        "{\n  \"passwords\": [\n    \"«sunshine»\",\n    \"«moon»\"\n  ],\n  \"port\": 80\n}",
        "keys:\n  - nginx\n  - https://example.com/Key1.gpg\n  - ssh-ed25519 AAAAC3 ann\n",
        "db_password:\n  file.managed:\n    - name: /etc/db\n    - user: app01\n    - mode: '0600'\n",
    ] {
        assert_masks(template);
    }
}

proptest::proptest! {
    #[test]
    fn no_diff_makes_the_masker_panic(
        parts in proptest::collection::vec(
            "\n[-+ ]|\n|@@ -|--- |\\+\\+\\+|[-+ :'\",é\u{a0}|\\[\\]{}]|- |: |\\*{8}|N3w\\+secret|passwords:|login|\r|  ", 0..24)
    ) {
        let text = parts.concat();
        let masker = knowing_new();
        proptest::prop_assert!(!masker.text(&text).contains(NEW));
        proptest::prop_assert_eq!(masker.mask_lines(&text).len(), text.lines().count());
        let changes = data!({"diff": text, "old": [text], "new": [NEW], "before": text, "after": text});
        masker.value(changes.value());
        masker.learn_replaced(changes.value());
    }
}
