//! Jinja's values: the unknown one, and the way from and to Salt's data.

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, Value};

use crate::salt::{self, Kind, MAX_DEPTH, yaml};
use crate::tree::text::UNKNOWN;

pub fn cannot_know() -> Error {
    Error::from(ErrorKind::InvalidOperation)
}

/// An expression that uses this value fails, and so is unknown itself.
pub fn unknown() -> Value {
    Value::from(cannot_know())
}

pub fn is_unknown(value: &Value) -> bool {
    value.kind() == ValueKind::Invalid
}

pub fn from_salt(value: salt::Value) -> Value {
    if value.is_map() {
        Value::from_pairs(value.entries().map(|(key, value)| (from_salt(key), from_salt(value))))
    } else if value.is_list() {
        value.items().map(from_salt).collect()
    } else if let Some(text) = value.as_str() {
        if text.contains(UNKNOWN) { unknown() } else { text.into() }
    } else if matches!(value.kind(), Kind::Null) {
        ().into()
    } else {
        let number = value.as_i64().map(Value::from).or(value.as_f64().map(Value::from));
        value.as_bool().map(Value::from).or(number).unwrap_or_else(unknown)
    }
}

/// JSON is YAML too.
pub fn from_yaml(text: &str) -> Value {
    yaml::parse(text, MAX_DEPTH).map_or_else(|_| unknown(), |data| from_salt(data.value()))
}

pub fn entries(map: &Value) -> Vec<(Value, Value)> {
    let keys = map.try_iter().into_iter().flatten().filter(|_| map.kind() == ValueKind::Map);
    keys.map(|key| (key.clone(), map.get_item(&key).unwrap_or_else(Value::from))).collect()
}

/// Merges as Salt does: maps key by key where `deep`, and anything else is replaced.
pub fn merged(base: &Value, over: &Value, deep: bool) -> Value {
    if base.kind() != ValueKind::Map || over.kind() != ValueKind::Map {
        return over.clone();
    }
    let inner = |(key, value): (Value, Value)| match base.get_item(&key) {
        Ok(below) if deep => (key, merged(&below, &value, deep)),
        _ => (key, value),
    };
    Value::from_pairs(entries(base).into_iter().chain(entries(over).into_iter().map(inner)))
}

/// On one line, in the flow style that JSON and YAML share.
pub fn flow(value: &Value) -> String {
    match value.kind() {
        ValueKind::Map => {
            let pairs = entries(value).into_iter().map(|(key, value)| format!("{}: {}", flow(&key), flow(&value)));
            format!("{{{}}}", pairs.collect::<Vec<_>>().join(", "))
        }
        ValueKind::Seq | ValueKind::Iterable => {
            let items = value.try_iter().into_iter().flatten().map(|item| flow(&item));
            format!("[{}]", items.collect::<Vec<_>>().join(", "))
        }
        ValueKind::String => serde_json::Value::from(value.to_string()).to_string(),
        ValueKind::None => "null".to_owned(),
        ValueKind::Number | ValueKind::Bool => value.to_string(),
        _ => UNKNOWN.to_string(),
    }
}

/// What `{{ value }}` prints.
pub fn printed(value: &Value) -> String {
    match value.kind() {
        ValueKind::String => value.to_string(),
        ValueKind::None => "None".to_owned(),
        _ => flow(value),
    }
}

/// Follows `a:b:0`, as `grains.get` and `pillar.get` do.
pub fn traverse(value: &Value, path: &str, delimiter: &str) -> Option<Value> {
    path.split(delimiter).try_fold(value.clone(), |value, step| {
        let by_number = || value.get_item(&step.parse::<i64>().ok()?.into()).ok().filter(|_| value.as_str().is_none());
        let is_found = |found: &Value| !found.is_undefined();
        let by_name = if is_unknown(&value) { Some(unknown()) } else { value.get_item(&step.into()).ok() };
        by_name.filter(is_found).or_else(by_number).filter(is_found)
    })
}
