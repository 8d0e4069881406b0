//! Blanks known values out of text: a state can echo its inline pillar in a comment, a diff or its own name.

use std::borrow::Cow;

use super::{MASK, STATE_KEY_MARK, packed, rebuild};
use crate::salt::json::pack::Packer;
use crate::salt::{Call, Data, Kind, Value};

/// Blanking `1` or `on` everywhere would ruin the text and hide nothing.
const SHORTEST: usize = 4;

#[derive(Clone, Default)]
pub struct Literals(Vec<String>);

impl std::fmt::Debug for Literals {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "Literals({})", self.0.len())
    }
}

impl Literals {
    /// A value of several lines counts line by line, since a diff puts a mark before each.
    pub fn new(values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut lines = Vec::new();
        for value in values {
            lines
                .extend(value.as_ref().lines().map(str::trim).filter(|line| line.len() >= SHORTEST).map(str::to_owned));
        }
        // Longest first, so that a value holding another leaves no remainder.
        lines.sort_unstable_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        lines.dedup();
        Self(lines)
    }

    /// The values of a call's inline pillar.
    pub fn of(call: &Call) -> Self {
        let mut values = Vec::new();
        collect(call.get("pillar").unwrap_or(Value::NULL), &mut values);
        Self::new(values)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn blank<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let blank_one = |text: Cow<'a, str>, value: &String| {
            if text.contains(value) { text.replace(value, MASK).into() } else { text }
        };
        self.0.iter().fold(text.into(), blank_one)
    }

    /// Blanks every text in `value`, and the keys of state results, which hold each state's name.
    pub fn blank_value(&self, value: Value) -> Data {
        packed(|out| self.write(value, out))
    }

    fn write(&self, value: Value, out: &mut Packer) {
        if let Some(text) = value.as_str() {
            out.text(self.blank(&text).as_bytes());
        } else if value.is_map() {
            let head = out.open();
            for (key, inner) in value.entries() {
                if key.text().contains(STATE_KEY_MARK) {
                    self.write(key, out)
                } else {
                    out.raw(key.bytes())
                }
                self.write(inner, out);
            }
            out.close_map(head, value.entries().len());
        } else {
            rebuild(value, out, |_, item, out| self.write(item, out));
        }
    }
}

fn collect<'a>(value: Value<'a>, found: &mut Vec<Cow<'a, str>>) {
    match value.kind() {
        Kind::Null | Kind::Bool(_) => {}
        Kind::List(items) => items.for_each(|item| collect(item, found)),
        Kind::Map(entries) => entries.for_each(|(_, inner)| collect(inner, found)),
        _ => found.push(value.text()),
    }
}
