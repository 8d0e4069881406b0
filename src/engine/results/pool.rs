//! Stores each distinct text or msgpack value once, under a four-byte number.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::salt::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::engine) struct TextId(u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::engine) struct BlobId(u32);

/// Finds entries that lie end to end in one buffer.
#[derive(Default)]
struct Index {
    ends: Vec<usize>,
    table: HashTable<u32>,
    hasher: RandomState,
}

#[inline]
fn span(ends: &[usize], entry: u32) -> Range<usize> {
    entry.checked_sub(1).map_or(0, |previous| ends[previous as usize])..ends[entry as usize]
}

impl Index {
    #[inline]
    fn find(&self, buffer: &[u8], bytes: &[u8]) -> Option<u32> {
        self.table.find(self.hasher.hash_one(bytes), |&entry| buffer[span(&self.ends, entry)] == *bytes).copied()
    }

    /// Indexes what was appended to `buffer` since the last entry.
    fn push(&mut self, buffer: &[u8]) -> u32 {
        let entry = self.ends.len() as u32;
        self.ends.reserve_exact(growth(self.ends.len(), self.ends.capacity(), 1));
        self.ends.push(buffer.len());
        let hash = |&entry: &u32| self.hasher.hash_one(&buffer[span(&self.ends, entry)]);
        self.table.insert_unique(hash(&entry), entry, hash);
        entry
    }

    fn entries(&self) -> Range<u32> {
        0..self.ends.len() as u32
    }

    fn heap_bytes(&self) -> usize {
        self.ends.capacity() * size_of::<usize>() + self.table.allocation_size()
    }
}

/// How much to reserve. Doubling would leave up to half of a run's memory unused.
fn growth(len: usize, capacity: usize, wanted: usize) -> usize {
    if capacity - len >= wanted { 0 } else { wanted.max(len / 8).max(64) }
}

#[derive(Default)]
pub(in crate::engine) struct Texts {
    buffer: String,
    index: Index,
}

impl Texts {
    /// Takes bytes, so that only a text's first appearance pays for checking its UTF-8.
    #[inline]
    pub fn add(&mut self, bytes: &[u8]) -> TextId {
        TextId(self.index.find(self.buffer.as_bytes(), bytes).unwrap_or_else(|| self.add_new(bytes)))
    }

    fn add_new(&mut self, bytes: &[u8]) -> u32 {
        let Ok(text) = std::str::from_utf8(bytes) else {
            return self.add(String::from_utf8_lossy(bytes).as_bytes()).0;
        };
        self.buffer.reserve_exact(growth(self.buffer.len(), self.buffer.capacity(), text.len()));
        self.buffer.push_str(text);
        self.index.push(self.buffer.as_bytes())
    }

    #[inline]
    pub fn get(&self, id: TextId) -> &str {
        &self.buffer[span(&self.index.ends, id.0)]
    }

    pub fn ids(&self) -> impl Iterator<Item = TextId> {
        self.index.entries().map(TextId)
    }

    pub fn heap_bytes(&self) -> usize {
        self.buffer.capacity() + self.index.heap_bytes()
    }
}

#[derive(Default)]
pub(in crate::engine) struct Blobs {
    buffer: Vec<u8>,
    index: Index,
}

impl Blobs {
    #[inline]
    pub fn add(&mut self, value: Value) -> BlobId {
        let bytes = value.bytes();
        BlobId(self.index.find(&self.buffer, bytes).unwrap_or_else(|| {
            self.buffer.reserve_exact(growth(self.buffer.len(), self.buffer.capacity(), bytes.len()));
            self.buffer.extend_from_slice(bytes);
            self.index.push(&self.buffer)
        }))
    }

    #[inline]
    pub fn get(&self, id: BlobId) -> Value<'_> {
        Value::from_stored(&self.buffer[span(&self.index.ends, id.0)])
    }

    pub fn ids(&self) -> impl Iterator<Item = BlobId> {
        self.index.entries().map(BlobId)
    }

    pub fn heap_bytes(&self) -> usize {
        self.buffer.capacity() + self.index.heap_bytes()
    }
}
