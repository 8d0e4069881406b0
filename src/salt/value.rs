//! Salt's values, kept as the msgpack they arrive in.
//!
//! A tree of owned nodes costs ten times the bytes and most of the decoding time, and nearly all of a return is read
//! once. So [`Data`] owns checked msgpack, and [`Value`] reads it in place.

use std::borrow::Cow;
use std::fmt;

use bytes::Bytes;
use serde::ser::{Serialize, SerializeMap, Serializer};

/// The default limit on nesting.
pub const MAX_DEPTH: usize = 128;

const NIL: &[u8] = &[0xc0];
/// Of a text or a container: its marker and its length.
const LONGEST_HEAD: usize = 5;
const EXT_DATETIME: u8 = 78;
const EXT_CONSTANT: u8 = 79;

/// Builds [`Data`] from JSON syntax, as `serde_json::json!` does.
#[macro_export]
#[doc(hidden)]
macro_rules! data {
    ($($json:tt)+) => { $crate::salt::Data::of(&::serde_json::json!($($json)+)) };
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    #[error("the msgpack data is cut short or invalid")]
    Invalid,
    #[error("nested deeper than {0} levels; raise limits.depth in the config to read it")]
    TooDeep(usize),
}

/// One whole msgpack value. Cloning shares the bytes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Data(Bytes);

impl Data {
    pub const EMPTY_MAP: Self = Self(Bytes::from_static(&[0x80]));

    /// Takes the first value in `bytes`, which come from outside.
    pub fn from_msgpack(mut bytes: Bytes, max_depth: usize) -> Result<Self, Malformed> {
        bytes.truncate(checked_len(&bytes, max_depth)?);
        Ok(Self(bytes))
    }

    /// Wraps msgpack that we wrote ourselves, and so know to be whole and within the nesting limit.
    pub fn from_written(bytes: impl Into<Bytes>) -> Self {
        Self(bytes.into())
    }

    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        rmp_serde::to_vec_named(value).map_or_else(|_| Self::default(), Self::from_written)
    }

    /// A list whose items keep their exact msgpack types.
    pub fn list<'a>(items: impl IntoIterator<Item = Value<'a>>) -> Self {
        let parts: Vec<&[u8]> = items.into_iter().map(Value::bytes).collect();
        let mut out = Vec::new();
        let _ = rmp::encode::write_array_len(&mut out, parts.len() as u32);
        for part in parts.iter() {
            out.extend_from_slice(part);
        }
        Self::from_written(out)
    }

    /// A map whose values keep their exact msgpack types.
    pub fn map<'a, K: AsRef<str>>(entries: impl IntoIterator<Item = (K, Value<'a>)>) -> Self {
        let entries: Vec<(K, Value)> = entries.into_iter().collect();
        let size_of = |(key, value): &(K, Value)| LONGEST_HEAD + key.as_ref().len() + value.bytes().len();
        let mut out = Vec::with_capacity(LONGEST_HEAD + entries.iter().map(size_of).sum::<usize>());
        let _ = rmp::encode::write_map_len(&mut out, entries.len() as u32);
        for (key, value) in &entries {
            let _ = rmp::encode::write_str(&mut out, key.as_ref());
            out.extend_from_slice(value.bytes());
        }
        Self::from_written(out)
    }

    pub fn value(&self) -> Value<'_> {
        Value(&self.0)
    }

    pub fn get(&self, key: &str) -> Value<'_> {
        self.value().get(key)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Whether nothing else uses its buffer, as another part of the same message would.
    pub fn is_unshared(&self) -> bool {
        self.0.is_unique()
    }

    /// `part` as data of its own. It shares our buffer if it lies within it, and so keeps all of that alive.
    pub fn share(&self, part: Value) -> Self {
        let whole = self.0.as_ptr_range();
        let inner = part.bytes().as_ptr_range();
        if whole.start <= inner.start && inner.end <= whole.end {
            Self(self.0.slice_ref(part.bytes()))
        } else {
            part.to_data()
        }
    }
}

impl Default for Data {
    fn default() -> Self {
        Self(Bytes::from_static(NIL))
    }
}

/// A view of exactly one msgpack value. Reading never fails: what is absent or of another type reads as null or empty.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value<'a>(&'a [u8]);

pub enum Kind<'a> {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    /// Strings, binary (with invalid UTF-8 replaced) and Salt's ext types.
    Text(Cow<'a, str>),
    List(Items<'a>),
    Map(Entries<'a>),
}

impl<'a> Value<'a> {
    pub const NULL: Value<'static> = Value(NIL);

    /// Views bytes that [`Value::bytes`] gave earlier.
    pub fn from_stored(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    /// A copy that keeps no larger buffer alive.
    pub fn to_data(self) -> Data {
        Data(Bytes::copy_from_slice(self.0))
    }

    pub fn kind(self) -> Kind<'a> {
        let Some(head) = Head::read(self.0) else { return Kind::Null };
        let body = self.0.get(head.size..).unwrap_or_default();
        let payload = body.get(..head.payload).unwrap_or_default();
        let unsigned = || payload.iter().fold(0u64, |sum, &byte| sum << 8 | u64::from(byte));
        match head.marker {
            0x00..=0x7f | 0xe0..=0xff => Kind::Int((head.marker as i8).into()),
            0x80..=0x8f | 0xde | 0xdf => Kind::Map(Entries(Items { rest: body, left: head.children })),
            0x90..=0x9f | 0xdc | 0xdd => Kind::List(Items { rest: body, left: head.children }),
            0xa0..=0xbf | 0xc4..=0xc6 | 0xd9..=0xdb => Kind::Text(lossy(payload)),
            0xc2 | 0xc3 => Kind::Bool(head.marker == 0xc3),
            0xc7..=0xc9 | 0xd4..=0xd8 => Kind::Text(ext_text(payload)),
            0xca => Kind::Float(f32::from_bits(unsigned() as u32).into()),
            0xcb => Kind::Float(f64::from_bits(unsigned())),
            0xcc..=0xcf => Kind::Int(unsigned().into()),
            0xd0..=0xd3 => {
                let unused = 64 - 8 * head.payload as u32;
                Kind::Int((((unsigned() << unused) as i64) >> unused).into())
            }
            _ => Kind::Null,
        }
    }

    pub fn is_null(self) -> bool {
        matches!(self.0.first(), None | Some(0xc0))
    }

    pub fn is_map(self) -> bool {
        matches!(self.0.first(), Some(0x80..=0x8f | 0xde | 0xdf))
    }

    pub fn is_list(self) -> bool {
        matches!(self.0.first(), Some(0x90..=0x9f | 0xdc | 0xdd))
    }

    /// Python's truth: null, false, zero and anything empty are false.
    pub fn is_truthy(self) -> bool {
        if let [map @ 0x80..=0x8f, ..] = *self.0 {
            return map > 0x80;
        }
        match self.kind() {
            Kind::Null => false,
            Kind::Bool(flag) => flag,
            Kind::Int(number) => number != 0,
            Kind::Float(number) => number != 0.0,
            Kind::Text(text) => !text.is_empty(),
            Kind::List(items) => items.len() > 0,
            Kind::Map(entries) => entries.len() > 0,
        }
    }

    /// The bytes of a string or binary value, unchecked: the quick way to compare a key.
    #[inline]
    pub fn raw_text(self) -> Option<&'a [u8]> {
        match self.0.first()? {
            0xa0..=0xbf => self.0.get(1..),
            0xc4 | 0xd9 => self.0.get(2..),
            0xc5 | 0xda => self.0.get(3..),
            0xc6 | 0xdb => self.0.get(5..),
            _ => None,
        }
    }

    pub fn as_str(self) -> Option<Cow<'a, str>> {
        self.raw_text().map(lossy)
    }

    pub fn as_bool(self) -> Option<bool> {
        matches!(self.0, [0xc2 | 0xc3]).then(|| self.0 == [0xc3])
    }

    pub fn as_i64(self) -> Option<i64> {
        match self.kind() {
            Kind::Int(number) => number.try_into().ok(),
            _ => None,
        }
    }

    pub fn as_f64(self) -> Option<f64> {
        match self.kind() {
            Kind::Int(number) => Some(number as f64),
            Kind::Float(number) => Some(number),
            _ => None,
        }
    }

    /// Any value as one piece of text: scalars as Python prints them, containers as JSON.
    pub fn text(self) -> Cow<'a, str> {
        match self.kind() {
            Kind::Null => "None".into(),
            Kind::Bool(flag) => if flag { "True" } else { "False" }.into(),
            Kind::Int(number) => number.to_string().into(),
            Kind::Float(number) => format!("{number:?}").to_lowercase().into(),
            Kind::Text(text) => text,
            Kind::List(_) | Kind::Map(_) => serde_json::to_string(&self).unwrap_or_default().into(),
        }
    }

    pub fn items(self) -> Items<'a> {
        Items::of(self, self.is_list())
    }

    pub fn entries(self) -> Entries<'a> {
        Entries(Items::of(self, self.is_map()))
    }

    /// The text items of a list.
    pub fn strings(self) -> impl Iterator<Item = Cow<'a, str>> {
        self.items().filter_map(Value::as_str)
    }

    /// Tells a key that holds null from one that is absent. Each call scans the map.
    pub fn find(self, key: &str) -> Option<Value<'a>> {
        self.entries().find(|(name, _)| name.raw_text() == Some(key.as_bytes())).map(|(_, value)| value)
    }

    pub fn get(self, key: &str) -> Value<'a> {
        self.find(key).unwrap_or(Value::NULL)
    }

    /// Several keys in one scan.
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Value<'a>; N] {
        let mut found = [Value::NULL; N];
        for (name, value) in self.entries() {
            let name = name.raw_text();
            if let Some(index) = keys.iter().position(|key| name == Some(key.as_bytes())) {
                found[index] = value;
            }
        }
        found
    }
}

#[derive(Clone)]
pub struct Items<'a> {
    rest: &'a [u8],
    left: usize,
}

impl<'a> Items<'a> {
    fn of(container: Value<'a>, wanted: bool) -> Self {
        match Head::read(container.0) {
            Some(head) if wanted => Self { rest: &container.0[head.size..], left: head.children },
            _ => Self { rest: &[], left: 0 },
        }
    }
}

impl<'a> Iterator for Items<'a> {
    type Item = Value<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Value<'a>> {
        self.left = self.left.checked_sub(1)?;
        let size = match *self.rest {
            // The last item runs to the end of its container, which saves scanning it.
            _ if self.left == 0 => self.rest.len(),
            [short_text @ 0xa0..=0xbf, ..] => 1 + usize::from(short_text & 0x1f),
            [0xd9, length, ..] => 2 + usize::from(length),
            _ => encoded_len(self.rest)?,
        };
        let (item, rest) = self.rest.split_at_checked(size)?;
        self.rest = rest;
        Some(Value(item))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Items<'_> {}

/// A map's keys and values. Salt's keys are not always strings: [`Value::text`] reads any of them.
#[derive(Clone)]
pub struct Entries<'a>(Items<'a>);

impl<'a> Iterator for Entries<'a> {
    type Item = (Value<'a>, Value<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        Some((self.0.next()?, self.0.next()?))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.left / 2, Some(self.0.left / 2))
    }
}

impl ExactSizeIterator for Entries<'_> {}

/// What the first bytes of a value say about its extent.
struct Head {
    marker: u8,
    size: usize,
    payload: usize,
    children: usize,
}

impl Head {
    #[inline(always)]
    fn read(bytes: &[u8]) -> Option<Self> {
        let marker = *bytes.first()?;
        let count = |width: usize| Some(bytes.get(1..=width)?.iter().fold(0, |sum, &b| sum << 8 | usize::from(b)));
        let (size, payload, children) = match marker {
            0xa0..=0xbf => (1, usize::from(marker & 0x1f), 0),
            0x00..=0x7f | 0xc0 | 0xc2 | 0xc3 | 0xe0..=0xff => (1, 0, 0),
            0x80..=0x8f => (1, 0, 2 * usize::from(marker & 0x0f)),
            0x90..=0x9f => (1, 0, usize::from(marker & 0x0f)),
            0xc1 => return None,
            0xc4 | 0xd9 => (2, count(1)?, 0),
            0xc5 | 0xda => (3, count(2)?, 0),
            0xc6 | 0xdb => (5, count(4)?, 0),
            0xc7 => (2, count(1)? + 1, 0),
            0xc8 => (3, count(2)? + 1, 0),
            0xc9 => (5, count(4)? + 1, 0),
            0xcc | 0xd0 => (1, 1, 0),
            0xcd | 0xd1 => (1, 2, 0),
            0xca | 0xce | 0xd2 => (1, 4, 0),
            0xcb | 0xcf | 0xd3 => (1, 8, 0),
            0xd4..=0xd8 => (1, (1 << (marker - 0xd4)) + 1, 0),
            0xdc => (3, 0, count(2)?),
            0xdd => (5, 0, count(4)?),
            0xde => (3, 0, 2 * count(2)?),
            0xdf => (5, 0, 2 * count(4)?),
        };
        Some(Self { marker, size, payload, children })
    }
}

#[inline]
fn encoded_len(bytes: &[u8]) -> Option<usize> {
    let mut at = 0;
    let mut left = 1usize;
    while left > 0 {
        // Two values in three are short texts, and this spares them the jump on every kind of marker.
        if let short_text @ 0xa0..=0xbf = *bytes.get(at)? {
            at += 1 + usize::from(short_text & 0x1f);
            left -= 1;
            continue;
        }
        let head = Head::read(&bytes[at..])?;
        at += head.size + head.payload;
        left = (left - 1).checked_add(head.children)?;
    }
    Some(at)
}

fn checked_len(bytes: &[u8], max_depth: usize) -> Result<usize, Malformed> {
    let mut at = 0;
    let mut left = 1usize;
    let mut outer = Vec::new();
    loop {
        while left == 0 {
            match outer.pop() {
                Some(remaining) => left = remaining,
                None if at <= bytes.len() => return Ok(at),
                None => return Err(Malformed::Invalid),
            }
        }
        let head = bytes.get(at..).and_then(Head::read).ok_or(Malformed::Invalid)?;
        at += head.size + head.payload;
        left -= 1;
        if head.children > 0 {
            if outer.len() >= max_depth {
                return Err(Malformed::TooDeep(max_depth));
            }
            outer.push(std::mem::replace(&mut left, head.children));
        }
    }
}

#[inline]
fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    // `from_utf8` has a fast path for ASCII that `from_utf8_lossy` lacks.
    std::str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

fn ext_text(payload: &[u8]) -> Cow<'_, str> {
    match payload {
        [EXT_DATETIME, stamp @ ..] => lossy(stamp),
        [EXT_CONSTANT, packed @ ..] => match Value(packed).items().next().and_then(Value::as_str) {
            Some(name) => format!("<constant {name}>").into(),
            None => "<constant>".into(),
        },
        [code, body @ ..] => format!("<ext {code}, {} bytes>", body.len()).into(),
        [] => "<ext>".into(),
    }
}

/// Serialises as strict JSON can hold it: keys and non-finite numbers become text.
impl Serialize for Value<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.kind() {
            Kind::Null => out.serialize_unit(),
            Kind::Bool(flag) => out.serialize_bool(flag),
            Kind::Int(number) if number < 0 => out.serialize_i64(number as i64),
            Kind::Int(number) => out.serialize_u64(number as u64),
            Kind::Float(number) if number.is_finite() => out.serialize_f64(number),
            Kind::Float(number) if number.is_nan() => out.serialize_str("NaN"),
            Kind::Float(number) => out.serialize_str(if number > 0.0 { "Infinity" } else { "-Infinity" }),
            Kind::Text(text) => out.serialize_str(&text),
            Kind::List(items) => out.collect_seq(items),
            Kind::Map(entries) => {
                let mut map = out.serialize_map(Some(entries.len()))?;
                for (key, value) in entries {
                    // A container as a key would be quoted again at each level, doubling in size every time.
                    let key = if key.is_map() || key.is_list() { flat_key(key).into() } else { key.text() };
                    map.serialize_entry(&key, &value)?;
                }
                map.end()
            }
        }
    }
}

fn flat_key(key: Value) -> String {
    let parts: Vec<String> = match key.kind() {
        Kind::List(items) => items.map(flat_key).collect(),
        Kind::Map(entries) => entries.0.map(flat_key).collect(),
        _ => return key.text().into_owned(),
    };
    format!("({})", parts.join(", "))
}

impl Serialize for Data {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.value().serialize(out)
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.value().fmt(out)
    }
}
