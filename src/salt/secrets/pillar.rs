//! Picks from a minion's pillar the values to hide wherever that minion's output repeats them.

use super::words::{SecretWords, describes, is_namesake, is_setting};
use crate::salt::{Kind, Value};

/// All that is under a secret-looking key counts, as in `passwords: {ann: …}`, except what only describes a secret.
pub(super) fn collect(key: &str, value: Value, is_secret: bool, words: &SecretWords, found: &mut Vec<String>) {
    match value.kind() {
        Kind::Null | Kind::Bool(_) => {}
        Kind::List(items) => items.for_each(|item| collect(key, item, is_secret, words, found)),
        Kind::Map(entries) => {
            for (name, inner) in entries {
                let is_container = inner.is_map() || inner.is_list();
                if is_secret || is_container || words.may_be_in(name.raw_text().unwrap_or_default()) {
                    let name = name.text();
                    let is_secret = (is_secret || words.looks_secret(&name)) && !describes(&name);
                    collect(&name, inner, is_secret, words, found);
                }
            }
        }
        _ if is_secret => {
            let text = value.text();
            if !is_setting(&text) && !is_namesake(key, &text) {
                found.push(text.into_owned());
            }
        }
        _ => {}
    }
}
