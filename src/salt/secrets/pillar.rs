//! Picks from a minion's pillar the values to hide wherever a minion's output repeats them.

use super::learned::Secret;
use super::ordinary::{is_attribute, is_namesake, is_setting, is_version};
use super::words::{SecretWords, describes, is_bare_key, names_password};
use crate::salt::{Kind, Value};

const ACCOUNT_KEYS: &[&str] = &["host", "name", "port", "user", "username"];

/// How a value stands to the nearest secret-looking key.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Open,
    /// Somewhere below one, where a secret's settings are kept too, as in `secrets: {env: production}`.
    Below,
    /// It is the value of a password's own key.
    Own,
}

pub(super) fn secrets(pillar: Value, words: &SecretWords) -> Vec<Secret> {
    let mut found = Vec::new();
    collect("", pillar, Place::Open, words, &mut found);
    found
}

fn collect(key: &str, value: Value, place: Place, words: &SecretWords, found: &mut Vec<Secret>) {
    match value.kind() {
        Kind::Null | Kind::Bool(_) => {}
        Kind::List(items) => {
            let place = if place == Place::Own && !names_password(key) { Place::Below } else { place };
            for item in items {
                collect(key, item, place, words, found);
            }
        }
        Kind::Map(entries) => {
            for (name, inner) in entries {
                let is_container = inner.is_map() || inner.is_list();
                if place != Place::Open || is_container || words.may_be_in(name.raw_text().unwrap_or_default()) {
                    let name = name.text();
                    collect(&name, inner, place_of(&name, key, place, words), words, found);
                }
            }
        }
        _ if place == Place::Open => {}
        _ => {
            let text = value.text();
            if is_setting(&text) || is_namesake(key, &text) {
                return;
            }
            if place == Place::Own {
                found.push(Secret::from(text.into_owned()));
            } else if !is_version(&text) && !is_attribute(key, &text) {
                found.push(Secret::unless_open(text.into_owned()));
            }
        }
    }
}

fn place_of(name: &str, outer_key: &str, outer: Place, words: &SecretWords) -> Place {
    let looks_secret = words.looks_secret(name);
    if outer == Place::Open && !looks_secret || only_describes(name, outer_key) {
        Place::Open
    } else if looks_secret && !is_bare_key(name) && !describes(name) {
        Place::Own
    } else {
        Place::Below
    }
}

/// In `passwords: {database: …, email: …}`, each key says what a secret is for, and so does not describe one.
pub(super) fn only_describes(name: &str, outer_key: &str) -> bool {
    let lists_secrets = ["passwords", "secrets", "tokens"].iter().any(|plural| outer_key.ends_with(plural));
    describes(name) && (!lists_secrets || ACCOUNT_KEYS.contains(&name))
}
