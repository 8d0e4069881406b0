//! Values as YAML text.

use std::fmt::Write;

use super::scalar::plain_type;
use crate::salt::{Kind, Value, text};

const INDENT: &str = "  ";

/// A value as indented YAML-like lines for people to read. The lines are not yet cleaned of control codes.
pub fn lines(value: Value) -> Vec<String> {
    let mut out = Vec::new();
    match value.kind() {
        Kind::Text(text) if !text.is_empty() => out.extend(text.lines().map(str::to_owned)),
        _ => block(value, String::new(), "", &mut out),
    }
    out
}

fn is_block(value: Value) -> bool {
    (value.is_map() || value.is_list()) && value.is_truthy()
}

/// Writes `value` with `lead` before its first line and `indent` before the others.
fn block(value: Value, mut lead: String, indent: &str, out: &mut Vec<String>) {
    let deeper = || format!("{indent}{INDENT}");
    let mut next_lead = || std::mem::replace(&mut lead, indent.to_owned());
    match value.kind() {
        Kind::List(items) if is_block(value) => {
            for item in items {
                block(item, next_lead() + "- ", &deeper(), out);
            }
        }
        Kind::Map(entries) if is_block(value) => {
            for (key, inner) in entries {
                let label = format!("{}{}:", next_lead(), key.text().replace('\n', " "));
                if is_block(inner) {
                    out.push(label);
                    block(inner, deeper(), &deeper(), out);
                } else {
                    block(inner, label + " ", &deeper(), out);
                }
            }
        }
        Kind::Text(text) if text.contains('\n') => {
            out.push(lead + "|");
            out.extend(text.lines().map(|line| format!("{indent}{line}")));
        }
        Kind::Text(text) if !text.is_empty() => out.push(lead + &text),
        _ => out.push(lead + &flow(value)),
    }
}

/// A value on one line that Salt's loader reads back exactly.
pub fn flow(value: Value) -> String {
    match value.kind() {
        Kind::Null => "null".to_owned(),
        Kind::Bool(flag) => flag.to_string(),
        Kind::Int(number) => number.to_string(),
        Kind::Float(number) => float(number),
        Kind::Text(text) if is_plain(&text) => text.into_owned(),
        Kind::Text(text) => quoted(&text),
        Kind::List(items) => format!("[{}]", items.map(flow).collect::<Vec<_>>().join(", ")),
        Kind::Map(entries) => {
            let entries: Vec<String> = entries.map(|(key, inner)| format!("{}: {}", flow(key), flow(inner))).collect();
            format!("{{{}}}", entries.join(", "))
        }
    }
}

fn is_plain(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '/')
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-./".contains(letter))
        && plain_type(text) == "str"
        && text != "None"
}

fn float(number: f64) -> String {
    let text = format!("{number:?}");
    match text.split_once('e') {
        _ if !number.is_finite() => text.replace("inf", ".inf").replace("NaN", ".nan"),
        Some((digits, exponent)) => {
            let point = if digits.contains('.') { "" } else { ".0" };
            let sign = if exponent.starts_with('-') { "" } else { "+" };
            format!("{digits}{point}e{sign}{exponent}")
        }
        None => text,
    }
}

fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' => out.extend(['\\', letter]),
            '\n' => out.push_str("\\n"),
            // `salt` leaves an argument with a `#` untyped, quotes and all.
            _ if text::is_control(letter) || matches!(letter, '#' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') => {
                let _ = write!(out, "\\u{:04x}", u32::from(letter));
            }
            _ => out.push(letter),
        }
    }
    out + "\""
}
