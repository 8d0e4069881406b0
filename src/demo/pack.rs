//! Writes msgpack directly, since benchmarks share the machine with the demo.

use serde::Serialize;

use crate::salt::{Data, Value};

/// A map being written. Writing to a `Vec` cannot fail, so results are ignored throughout.
#[derive(Clone)]
pub struct Map {
    entries: u32,
    body: Vec<u8>,
}

impl Map {
    pub fn new() -> Self {
        Self { entries: 0, body: Vec::with_capacity(512) }
    }

    pub fn text(&mut self, key: &str, value: &str) -> &mut Self {
        self.key(key);
        let _ = rmp::encode::write_str(&mut self.body, value);
        self
    }

    pub fn put(&mut self, key: &str, value: impl Serialize) -> &mut Self {
        self.key(key);
        let _ = rmp_serde::encode::write_named(&mut self.body, &value);
        self
    }

    /// Copies a value that is msgpack already.
    pub fn value(&mut self, key: &str, value: Value) -> &mut Self {
        self.key(key);
        self.body.extend_from_slice(value.bytes());
        self
    }

    pub fn map(&mut self, key: &str, inner: &Self) -> &mut Self {
        self.key(key);
        inner.write_to(&mut self.body);
        self
    }

    pub fn extend(&mut self, more: &Self) -> &mut Self {
        self.entries += more.entries;
        self.body.extend_from_slice(&more.body);
        self
    }

    pub fn clear(&mut self) -> &mut Self {
        self.entries = 0;
        self.body.clear();
        self
    }

    pub fn data(&self) -> Data {
        let mut out = Vec::with_capacity(self.body.len() + 5);
        self.write_to(&mut out);
        Data::from_written(out)
    }

    fn key(&mut self, key: &str) {
        self.entries += 1;
        let _ = rmp::encode::write_str(&mut self.body, key);
    }

    fn write_to(&self, out: &mut Vec<u8>) {
        let _ = rmp::encode::write_map_len(out, self.entries);
        out.extend_from_slice(&self.body);
    }
}
