//! The type that Salt's loader gives a scalar: YAML 1.1, except that dates stay text and `0644` is decimal.

use std::sync::LazyLock;

use base64::Engine;
use regex::Regex;
use saphyr_parser::{ScalarStyle, Tag};

use super::error::Mistake;
use crate::salt::json::pack::Packer;

static INTEGER: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new("^[-+]?(0|0b[01_]+|0[0-7_]+|0x[[:xdigit:]_]+|[1-9][0-9_]*(:[0-5]?[0-9])*)$").ok());

/// An exponent needs both a point and a sign, so `1e3` and `1.0e3` are text.
static FLOAT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let decimal = r"([-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?";
    let base_sixty = r"[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*";
    Regex::new(&format!(r"^({decimal}|{base_sixty}|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$")).ok()
});

/// The name of the type that `text` has when it is written without quotes.
pub fn plain_type(text: &str) -> &'static str {
    let is = |pattern: &Option<Regex>| pattern.as_ref().is_some_and(|pattern| pattern.is_match(text));
    match text {
        "" | "~" | "null" | "Null" | "NULL" => "null",
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => "bool",
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => "bool",
        "=" | "<<" => "reserved",
        _ if !text.starts_with(|first| matches!(first, '0'..='9' | '-' | '+' | '.')) => "str",
        _ if is(&INTEGER) => "int",
        _ if is(&FLOAT) => "float",
        _ => "str",
    }
}

/// `None` for a lone `!`, which asks for no type.
pub fn tag_name(tag: &Tag) -> Option<&str> {
    match (tag.handle.as_str(), tag.suffix.as_str()) {
        ("", "!") | ("!", "") => None,
        (_, name) if tag.is_yaml_core_schema() => Some(name),
        _ => Some("local"),
    }
}

pub(super) fn write(out: &mut Packer, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<(), Mistake> {
    let implied = || if style == ScalarStyle::Plain || tag.is_some() { plain_type(text) } else { "str" };
    let name = tag.and_then(tag_name).unwrap_or_else(implied);
    let invalid = || Mistake::InvalidScalar { text: text.to_owned(), kind: name.to_owned() };
    match name {
        "str" | "timestamp" | "python/unicode" => out.text(text.as_bytes()),
        "null" => out.null(),
        "bool" => match text.to_ascii_lowercase().as_str() {
            "yes" | "true" | "on" => out.flag(true),
            "no" | "false" | "off" => out.flag(false),
            _ => return Err(invalid()),
        },
        "int" => match integer(text) {
            Some(number) => out.int(number),
            None if text.len() > 32 => out.text(text.as_bytes()),
            None => return Err(invalid()),
        },
        "float" => out.float(float(text).ok_or_else(invalid)?),
        "binary" => {
            let letters: Vec<u8> = text.bytes().filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=').collect();
            out.binary(&base64::engine::general_purpose::STANDARD_NO_PAD.decode(letters).map_err(|_| invalid())?);
        }
        _ => {
            return Err(tag
                .map_or_else(|| Mistake::NeedsQuotes(text.to_owned()), |tag| Mistake::UnknownTag(tag.suffix.clone())));
        }
    }
    Ok(())
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

fn integer(text: &str) -> Option<i128> {
    // Salt drops leading zeros so that a file mode keeps its digits, but only where no sign precedes them.
    let text = if text.starts_with("0b") || text.starts_with("0x") { text } else { text.trim_start_matches('0') };
    if text.is_empty() {
        return Some(0);
    }
    let text = text.replace('_', "");
    let (negative, digits) = split_sign(&text);
    let size = match digits.as_bytes() {
        [b'0', b'b', ..] => i128::from_str_radix(&digits[2..], 2).ok(),
        [b'0', b'x', ..] => i128::from_str_radix(&digits[2..], 16).ok(),
        [b'0', ..] => i128::from_str_radix(digits, 8).ok(),
        _ => digits.split(':').try_fold(0i128, |sum, part| sum.checked_mul(60)?.checked_add(part.parse().ok()?)),
    }?;
    if negative { size.checked_neg() } else { Some(size) }
}

fn float(text: &str) -> Option<f64> {
    let text = text.replace('_', "").to_ascii_lowercase();
    let (negative, digits) = split_sign(&text);
    let size = match digits {
        ".inf" => f64::INFINITY,
        ".nan" => f64::NAN,
        _ => {
            let mut parts = digits.rsplit(':').zip(0..);
            parts.try_fold(0.0, |sum, (part, place)| Some(sum + part.parse::<f64>().ok()? * 60f64.powi(place)))?
        }
    };
    Some(if negative { -size } else { size })
}
