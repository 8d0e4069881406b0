//! Picks from a minion's pillar the values to hide wherever that minion's output repeats them.

use super::words::{SecretWords, describes, is_namesake, is_setting};
use crate::salt::{Kind, Value};

const ACCOUNT_KEYS: &[&str] = &["host", "name", "port", "user", "username"];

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
                    let is_fact = describes(&name) && (!lists_secrets(key) || ACCOUNT_KEYS.contains(&&*name));
                    let is_secret = (is_secret || words.looks_secret(&name)) && !is_fact;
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

/// In `passwords: {database: …, email: …}`, each key says what a secret is for.
fn lists_secrets(key: &str) -> bool {
    ["passwords", "secrets", "tokens"].iter().any(|plural| key.ends_with(plural))
}
