//! A minion's grains or pillar, indexed by top-level key so that targeting 10,000 minions scans none of them.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::fast::FixedState;

use super::{Data, Value};

#[derive(Debug, Clone, Default)]
pub struct Grains {
    data: Data,
    /// Sorted by hash.
    index: Arc<[IndexedKey]>,
}

#[derive(Debug, Clone, Copy)]
struct IndexedKey {
    hash: u32,
    key_at: u32,
    value_at: u32,
    end: u32,
}

fn hash(key: &[u8]) -> u32 {
    FixedState::default().hash_one(key) as u32
}

impl Grains {
    pub fn new(map: Value) -> Self {
        let data = map.to_data();
        let offset = |part: Value| (part.bytes().as_ptr().addr() - data.bytes().as_ptr().addr()) as u32;
        let entry = |(key, value): (Value, Value)| {
            let key_at = offset(key);
            let value_at = offset(value);
            Some(IndexedKey {
                hash: hash(key.raw_text()?),
                key_at,
                value_at,
                end: value_at + value.bytes().len() as u32,
            })
        };
        let mut index: Vec<IndexedKey> = data.value().entries().filter_map(entry).collect();
        index.sort_unstable_by_key(|entry| entry.hash);
        Self { index: index.into(), data }
    }

    pub fn all(&self) -> Value<'_> {
        self.data.value()
    }

    pub fn find(&self, key: &str) -> Option<Value<'_>> {
        let wanted = hash(key.as_bytes());
        let part = |from: u32, to: u32| self.data.bytes().get(from as usize..to as usize).map(Value::from_stored);
        self.index[self.first_from(wanted)..]
            .iter()
            .take_while(|entry| entry.hash == wanted)
            .find(|entry| part(entry.key_at, entry.value_at).and_then(Value::raw_text) == Some(key.as_bytes()))
            .and_then(|entry| part(entry.value_at, entry.end))
    }

    /// Hashes are spread evenly, so walking from a guess reads less memory than a binary search.
    fn first_from(&self, wanted: u32) -> usize {
        let guess = ((u64::from(wanted) * self.index.len() as u64) >> 32) as usize;
        let (before, after) = self.index.split_at(guess);
        guess + after.iter().take_while(|entry| entry.hash < wanted).count()
            - before.iter().rev().take_while(|entry| entry.hash >= wanted).count()
    }

    /// Follows a path such as `ip4_interfaces:eth0:0`.
    pub fn at(&self, path: &str) -> Option<Value<'_>> {
        let mut steps = path.split(':');
        let top = self.find(steps.next()?)?;
        steps.try_fold(top, |value, step| value.find(step).or_else(|| value.items().nth(step.parse().ok()?)))
    }
}
