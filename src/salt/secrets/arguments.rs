//! Where Salt's functions take or return a secret that no key names.

use super::spans::MASK;
use super::words::SecretWords;
use crate::salt::{Call, Data, Value};

/// Positional arguments from this index on hold a password.
#[rustfmt::skip]
const PASSWORD_AT: &[(&str, usize)] = &[
    ("htpasswd.useradd", 2), ("influxdb.create_user", 1), ("mongodb.user_create", 1), ("mysql.user_chpass", 2),
    ("mysql.user_create", 2), ("mysql.user_exists", 2), ("rabbitmq.add_user", 1), ("webutil.useradd", 2),
];

/// Positional arguments have no names, so go by the function: `shadow.set_password`, `grains.setval api_key …`.
pub(super) fn first_secret(call: &Call, words: &SecretWords) -> usize {
    if let Some((_, index)) = PASSWORD_AT.iter().find(|(function, _)| *function == call.function) {
        return *index;
    }
    let name = call.function.rsplit('.').next().unwrap_or_default();
    let first = call.args.first().and_then(|key| key.value().as_str());
    let names_secret = first.is_some_and(|key| words.looks_secret(&key));
    match name {
        _ if words.looks_secret(name) => 0,
        "set" | "setval" | "append" | "put" | "update" if names_secret || call.function.contains("sdb.") => 1,
        _ => usize::MAX,
    }
}

/// Whether `val=` or `value=` is the value of a secret-looking key, as in `grains.setval key=api_key val=…`.
pub(super) fn sets_secret(call: &Call, words: &SecretWords) -> bool {
    call.function.contains("sdb.") || asked_for(call, words)
}

/// Whether its first argument is a target, which minions then match against their pillar or grains.
pub(super) fn takes_target(function: &str) -> bool {
    let function = function.strip_prefix("runner.").unwrap_or(function);
    ["match.", "mine.get", "publish.", "cache.", "salt.execute", "saltutil.cmd"]
        .iter()
        .any(|it| function.starts_with(it))
}

/// Whether its `key` argument says what to look up, and so is no secret to look for in its answer.
pub(super) fn looks_up_by_key(function: &str) -> bool {
    ["config.", "data.", "defaults.", "environ.", "grains.", "pillar."].iter().any(|it| function.starts_with(it))
}

pub(super) fn returns_secret(call: &Call, words: &SecretWords) -> bool {
    let function = call.function.strip_prefix("runner.").unwrap_or(&call.function);
    let (module, name) = function.split_once('.').unwrap_or((function, ""));
    let is_getter = name.starts_with("get") || matches!(name, "fetch" | "option");
    matches!(module, "pillar" | "sdb" | "vault")
        || name == "pillar"
        || words.looks_secret(name)
        || is_getter && asked_for(call, words)
}

fn asked_for(call: &Call, words: &SecretWords) -> bool {
    let key = call.args.first().map(Data::value).or(call.get("key")).and_then(Value::as_str);
    key.is_some_and(|key| words.looks_secret(&key))
}

/// Whether `call` is `masked` with a value in place of each mask. It holds whichever release or words did the masking.
pub fn could_mask_to(call: &Call, masked: &Call) -> bool {
    call.function == masked.function
        && call.args.len() == masked.args.len()
        && call.kwargs.len() == masked.kwargs.len()
        && call.args.iter().zip(&masked.args).all(|(value, masked)| fills(value.value(), masked.value()))
        && masked.kwargs.iter().all(|(key, masked)| call.get(key).is_some_and(|value| fills(value, masked.value())))
}

fn fills(value: Value, masked: Value) -> bool {
    if masked.is_map() {
        let is_filled = |(key, masked): (Value, Value)| {
            value.entries().any(|(name, inner)| fills(name, key) && fills(inner, masked))
        };
        return value.is_map() && value.entries().len() == masked.entries().len() && masked.entries().all(is_filled);
    }
    if masked.is_list() {
        let mut pairs = value.items().zip(masked.items());
        return value.is_list() && value.items().len() == masked.items().len() && pairs.all(|(a, b)| fills(a, b));
    }
    let Some(pattern) = masked.as_str().filter(|text| text.contains(MASK)) else { return value == masked };
    let text = value.text();
    // The masked words themselves, pasted back, must never go out as the password.
    if value.is_map() || value.is_list() || text.contains(MASK) {
        return false;
    }
    let mut parts = pattern.split(MASK).collect::<Vec<_>>().into_iter();
    let first = parts.next().unwrap_or_default();
    let last = parts.next_back().unwrap_or_default();
    // A stored journal can have a space after a mask that its call did not have.
    let middle = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last.trim_start()));
    middle.and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part.trim_start())?.1))).is_some()
}
