//! The ways in which people write a flag, a size, a time or a list. Each error completes a sentence that starts with
//! the setting's name.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_yaml::Value;

use crate::engine::pace::{Shape, Size, parse_duration};
use crate::salt::{Call, args};

/// Below this an ordinary return is refused; above it, walking a value could overflow the stack.
const DEPTHS: RangeInclusive<usize> = 8..=1024;
/// A smaller size is a number whose unit was forgotten.
const SMALLEST_SIZE: f64 = 1024.0;
const LONGEST_WAIT: Duration = Duration::from_hours(24);

fn spelling(value: &Value) -> Option<String> {
    match value {
        Value::Bool(flag) => Some(flag.to_string()),
        Value::Number(number) => Some(number.to_string()),
        Value::String(text) => Some(text.clone()),
        _ => None,
    }
}

fn must_be<E: Error>(expected: &str, value: &Value) -> E {
    let found = match spelling(value) {
        Some(text) => format!("`{}`", text.chars().take(60).collect::<String>()),
        None if value.is_null() => "empty".to_owned(),
        None if value.is_sequence() => "a list".to_owned(),
        None => "a map".to_owned(),
    };
    E::custom(format!("must be {expected}, but is {found}"))
}

/// Reads a value from its spelling in lower case, whether or not it has quotes.
pub fn scalar<'de, D: Deserializer<'de>, T>(
    from: D,
    expected: &str,
    read: impl FnOnce(&str) -> Option<T>,
) -> Result<T, D::Error> {
    let value = Value::deserialize(from)?;
    spelling(&value).and_then(|text| read(&text.to_ascii_lowercase())).ok_or_else(|| must_be(expected, &value))
}

pub fn flag<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    scalar(from, "true or false", |word| match word {
        "true" | "yes" | "on" | "y" | "1" => Some(true),
        "false" | "no" | "off" | "n" | "0" => Some(false),
        _ => None,
    })
}

pub fn count<'de, D: Deserializer<'de>>(from: D) -> Result<usize, D::Error> {
    scalar(from, "a whole number, 0 or more", |text| text.parse().ok())
}

pub fn positive<'de, D: Deserializer<'de>>(from: D) -> Result<usize, D::Error> {
    scalar(from, "a whole number, 1 or more", |text| text.parse().ok().filter(|count| *count > 0))
}

pub fn depth<'de, D: Deserializer<'de>>(from: D) -> Result<usize, D::Error> {
    let expected = format!("a whole number from {} to {}", DEPTHS.start(), DEPTHS.end());
    scalar(from, &expected, |text| text.parse().ok().filter(|depth| DEPTHS.contains(depth)))
}

pub fn size<'de, D: Deserializer<'de>, T: TryFrom<u64>>(from: D) -> Result<T, D::Error> {
    scalar(from, "a size of 1KiB or more, such as 256MiB", |text| {
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let base: f64 = if unit.len() == 2 && unit.ends_with('b') { 1000.0 } else { 1024.0 };
        let prefix = unit.strip_suffix("ib").or(unit.strip_suffix(['b', 'i'])).unwrap_or(unit);
        let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix)?;
        let bytes = number.trim().parse::<f64>().ok()? * base.powi(power as i32);
        if bytes >= SMALLEST_SIZE { T::try_from(bytes as u64).ok() } else { None }
    })
}

/// A bare number is seconds.
pub fn wait<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    let read = |text: &str| parse_duration(text).ok().filter(|wait| *wait <= LONGEST_WAIT);
    scalar(from, "a time up to 24h, such as 30s or 5m", read)
}

/// A length of time that nothing waits for, so it may be days.
pub fn age<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    scalar(from, "a time such as 30s, 5m or 7d", |text| parse_duration(text).ok())
}

/// YAML turns the id `007` into 7, so a number is refused here.
pub fn text<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    match Value::deserialize(from)? {
        Value::String(text) if text.contains(char::REPLACEMENT_CHARACTER) => {
            Err(Error::custom("is not UTF-8; save the file as UTF-8"))
        }
        Value::String(text) => Ok(text),
        other => Err(must_be("text (put it in quotes)", &other)),
    }
}

/// Text, or a whole number as text.
pub fn word<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let value = Value::deserialize(from)?;
    value.as_i64().map_or_else(|| text(value).map_err(Error::custom), |number| Ok(number.to_string()))
}

/// A list, or one word for a list of one.
fn words<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    let items = match Value::deserialize(from)? {
        Value::Sequence(items) => items,
        one => vec![one],
    };
    items.into_iter().map(|item| word(item).map_err(Error::custom)).collect()
}

/// Names hold no comma, so `a, b` without brackets is a list of them too.
pub fn names<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    Ok(words(from)?.iter().flat_map(|words| words.split(',')).map(|name| name.trim().to_owned()).collect())
}

pub fn waves<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    checked::<Shape, _>(words(from)?.join(", "))
}

pub fn count_or_share<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    checked::<Size, _>(word(from)?)
}

/// Finds at start-up what would otherwise fail while a rollout is being set up.
fn checked<T: FromStr<Err: Display>, E: Error>(text: String) -> Result<String, E> {
    text.parse::<T>().map_err(|error| E::custom(format!("is not valid: {error}")))?;
    Ok(text)
}

fn optional<'de, D: Deserializer<'de>, T>(
    from: D,
    read: fn(Value) -> serde_yaml::Result<T>,
) -> Result<Option<T>, D::Error> {
    Option::<Value>::deserialize(from)?.map(read).transpose().map_err(Error::custom)
}

pub fn optional_text<'de, D: Deserializer<'de>, T: From<String>>(from: D) -> Result<Option<T>, D::Error> {
    Ok(optional(from, text)?.map(T::from))
}

pub fn text_or_empty<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    Ok(optional(from, text)?.unwrap_or_default())
}

pub fn optional_word<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    optional(from, word)
}

pub fn optional_waves<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    optional(from, waves)
}

pub fn optional_count_or_share<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    optional(from, count_or_share)
}

pub fn optional_age<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    optional(from, age)
}

/// A function with its arguments, as typed after `salt TARGET`.
pub fn optional_call<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let line = optional(from, text)?;
    let invalid = |why: args::BadWords| Error::custom(format!("is not valid: {why}"));
    let words = args::split(line.as_deref().unwrap_or_default()).map_err(invalid)?;
    if let Some((function, arguments)) = words.split_first() {
        Call::typed(function, arguments).map_err(invalid)?;
    }
    Ok(line)
}

pub fn named_texts<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, String>, D::Error> {
    #[derive(Deserialize)]
    struct NamedText(#[serde(deserialize_with = "text")] String);
    Ok(BTreeMap::deserialize(from)?.into_iter().map(|(name, NamedText(text))| (name, text)).collect())
}

pub fn named_words<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, Vec<String>>, D::Error> {
    #[derive(Deserialize)]
    struct NamedWords(#[serde(deserialize_with = "words")] Vec<String>);
    Ok(BTreeMap::deserialize(from)?.into_iter().map(|(name, NamedWords(words))| (name, words)).collect())
}
