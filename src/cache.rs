//! Keeps things that never change and are slow to read, within a rough number of bytes.

use std::cell::RefCell;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

/// What an entry takes beside the bytes that its owner counts.
const OVERHEAD: usize = 200;

/// It starts anew once it is full, which costs less than tracking what was used last.
pub struct Cache<Key, Value, const MOST_BYTES: usize>(RefCell<(HashMap<Key, Arc<Value>>, usize)>);

impl<Key, Value, const MOST_BYTES: usize> Default for Cache<Key, Value, MOST_BYTES> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<Key: Eq + Hash, Value, const MOST_BYTES: usize> Cache<Key, Value, MOST_BYTES> {
    /// `read` may use this cache too.
    pub fn get<Error>(
        &self,
        key: Key,
        size: fn(&Value) -> usize,
        read: impl FnOnce() -> Result<Value, Error>,
    ) -> Result<Arc<Value>, Error> {
        if let Some(known) = self.0.borrow().0.get(&key) {
            return Ok(Arc::clone(known));
        }
        let value = Arc::new(read()?);
        let (values, bytes) = &mut *self.0.borrow_mut();
        if *bytes > MOST_BYTES {
            *values = HashMap::default();
            *bytes = 0;
        }
        *bytes += size(&value) + OVERHEAD;
        values.insert(key, Arc::clone(&value));
        Ok(value)
    }
}
