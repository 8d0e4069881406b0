//! Stores each distinct text or msgpack value once, under a four-byte number.
//!
//! Entries lie in small pages that never change once full. So growing a pool copies nothing, and a snapshot shares them.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::salt::{Data, Value};

const PAGE_ENTRIES: usize = 1 << 10;
/// A page is closed by the entry that passes this, so every entry starts at an offset of two bytes.
const PAGE_BYTES: usize = u16::MAX as usize;
/// Growing one table of a million entries would hold up the console for several frames. Past this many, it is split.
const SPLIT_AT: usize = 4_096;
const SHARDS: usize = 256;
/// A value of this size is worth a page of its own, if that spares copying it.
const LARGE_BLOB: usize = 4 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::engine) struct TextId(u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::engine) struct BlobId(u32);

pub(in crate::engine) type Texts = Pool<String>;
pub(in crate::engine) type Blobs = Pool<BlobBuffer>;

/// Text is held as a `String`, so that reading it needs no check of its UTF-8.
pub(in crate::engine) trait Buffer: AsRef<[u8]> + Clone + Default {
    fn shrink_to_fit(&mut self);
}

impl Buffer for String {
    fn shrink_to_fit(&mut self) {
        self.shrink_to_fit();
    }
}

#[derive(Clone, Default)]
pub(in crate::engine) struct BlobBuffer {
    copied: Vec<u8>,
    /// In place of any others: one large value, in the buffer that it came in.
    whole: Option<Data>,
}

impl AsRef<[u8]> for BlobBuffer {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self.whole.as_ref().map_or(&self.copied, Data::bytes)
    }
}

impl Buffer for BlobBuffer {
    fn shrink_to_fit(&mut self) {
        self.copied.shrink_to_fit();
    }
}

#[derive(Clone, Default)]
struct PoolPage<B> {
    buffer: B,
    starts: Vec<u16>,
}

#[derive(Clone, Default)]
struct PoolPages<B> {
    full: Vec<Arc<PoolPage<B>>>,
    open: PoolPage<B>,
}

impl<B: Buffer> PoolPages<B> {
    #[inline]
    fn locate(&self, entry: u32) -> (&B, Range<usize>) {
        let page = entry as usize / PAGE_ENTRIES;
        let at = entry as usize % PAGE_ENTRIES;
        let PoolPage { buffer, starts } = self.full.get(page).map_or(&self.open, |page| page);
        (buffer, starts[at].into()..starts.get(at + 1).map_or(buffer.as_ref().len(), |&end| end.into()))
    }

    #[inline]
    fn bytes(&self, entry: u32) -> &[u8] {
        let (buffer, span) = self.locate(entry);
        &buffer.as_ref()[span]
    }

    fn push(&mut self, append: impl FnOnce(&mut B)) -> u32 {
        let entry = self.full.len() * PAGE_ENTRIES + self.open.starts.len();
        self.open.starts.push(self.open.buffer.as_ref().len() as u16);
        append(&mut self.open.buffer);
        if self.open.starts.len() == PAGE_ENTRIES || self.open.buffer.as_ref().len() > PAGE_BYTES {
            self.close_page();
        }
        entry as u32
    }

    fn close_page(&mut self) {
        if !self.open.starts.is_empty() {
            self.open.buffer.shrink_to_fit();
            self.full.push(Arc::new(std::mem::take(&mut self.open)));
        }
    }

    fn all(&self) -> impl Iterator<Item = &PoolPage<B>> {
        self.full.iter().map(|page| &**page).chain([&self.open])
    }

    fn entries(&self) -> impl Iterator<Item = u32> {
        let firsts = (0..).step_by(PAGE_ENTRIES);
        self.all().zip(firsts).flat_map(|(page, first): (_, u32)| first..first + page.starts.len() as u32)
    }
}

pub(in crate::engine) struct Pool<B> {
    pages: PoolPages<B>,
    /// One table, or [`SHARDS`].
    tables: Vec<HashTable<u32>>,
    hasher: RandomState,
}

impl<B: Buffer> Default for Pool<B> {
    fn default() -> Self {
        Self { pages: PoolPages::default(), tables: vec![HashTable::new()], hasher: RandomState::default() }
    }
}

impl<B: Buffer> Pool<B> {
    /// For reading only: it has every entry, and cannot find one by its bytes.
    pub fn snapshot(&self) -> Self {
        Self { pages: self.pages.clone(), ..Self::default() }
    }

    pub fn heap_bytes(&self) -> usize {
        let of_page = |page: &PoolPage<B>| page.buffer.as_ref().len() + page.starts.capacity() * size_of::<u16>();
        let tables = self.tables.iter().map(HashTable::allocation_size);
        self.pages.all().map(of_page).chain(tables).sum()
    }

    /// By bits of the hash that the table itself does not use.
    #[inline]
    fn shard(&self, hash: u64) -> usize {
        (hash >> 32) as usize & (self.tables.len() - 1)
    }

    #[inline]
    fn find(&self, bytes: &[u8]) -> Option<u32> {
        let hash = self.hasher.hash_one(bytes);
        self.tables[self.shard(hash)].find(hash, |&entry| self.pages.bytes(entry) == bytes).copied()
    }

    fn push(&mut self, append: impl FnOnce(&mut B)) -> u32 {
        let entry = self.pages.push(append);
        if let [only] = &self.tables[..]
            && only.len() >= SPLIT_AT
        {
            let tables = std::mem::replace(&mut self.tables, vec![HashTable::new(); SHARDS]);
            for earlier in tables.into_iter().flatten() {
                self.index(earlier);
            }
        }
        self.index(entry);
        entry
    }

    fn index(&mut self, entry: u32) {
        let hash_of = |&entry: &u32| self.hasher.hash_one(self.pages.bytes(entry));
        let hash = hash_of(&entry);
        let shard = self.shard(hash);
        self.tables[shard].insert_unique(hash, entry, hash_of);
    }
}

impl Texts {
    /// What is not UTF-8 is replaced.
    #[inline]
    pub fn add(&mut self, bytes: &[u8]) -> TextId {
        self.add_valid(bytes).unwrap_or_else(|| self.add(String::from_utf8_lossy(bytes).as_bytes()))
    }

    /// Takes bytes, so that only a text's first appearance pays for checking its UTF-8.
    #[inline]
    pub fn add_valid(&mut self, bytes: &[u8]) -> Option<TextId> {
        let new = |texts: &mut Self| std::str::from_utf8(bytes).ok().map(|text| texts.push(|page| page.push_str(text)));
        self.find(bytes).or_else(|| new(self)).map(TextId)
    }

    #[inline]
    pub fn get(&self, id: TextId) -> &str {
        let (buffer, span) = self.pages.locate(id.0);
        &buffer[span]
    }

    /// Whether the text is exactly `bytes`.
    #[inline]
    pub fn is(&self, id: TextId, bytes: &[u8]) -> bool {
        self.pages.bytes(id.0) == bytes
    }

    pub fn ids(&self) -> impl Iterator<Item = TextId> {
        self.pages.entries().map(TextId)
    }
}

impl Blobs {
    #[inline]
    pub fn add(&mut self, value: Value) -> BlobId {
        let bytes = value.bytes();
        BlobId(self.find(bytes).unwrap_or_else(|| self.push(|buffer| buffer.copied.extend_from_slice(bytes))))
    }

    /// As [`Blobs::add`]. A whole fleet's answers can be in memory at once, and copies of them would double that.
    pub fn add_data(&mut self, data: &Data) -> BlobId {
        if data.bytes().len() < LARGE_BLOB || !data.is_unshared() {
            return self.add(data.value());
        }
        if let Some(entry) = self.find(data.bytes()) {
            return BlobId(entry);
        }
        self.pages.close_page();
        let entry = self.push(|buffer| buffer.whole = Some(data.clone()));
        self.pages.close_page();
        BlobId(entry)
    }

    #[inline]
    pub fn get(&self, id: BlobId) -> Value<'_> {
        Value::from_stored(self.pages.bytes(id.0))
    }

    pub fn ids(&self) -> impl Iterator<Item = BlobId> {
        self.pages.entries().map(BlobId)
    }
}
