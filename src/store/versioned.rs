//! JSON files that say what they are: `{"format", "version", "data"}`.

use std::fs::File;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::error::{Result, StoreError};
use super::private;
use crate::salt::decode;

pub struct Format {
    pub name: &'static str,
    pub version: u64,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: String,
    version: u64,
    data: T,
}

#[derive(Deserialize)]
struct Heading {
    format: String,
    version: u64,
}

impl Format {
    pub fn read<T: DeserializeOwned>(&self, path: &Path) -> Result<T> {
        let text = File::open(path).and_then(decode::text).map_err(StoreError::io("read", path))?;
        let damaged = |why: String| StoreError::Damaged { path: path.to_owned(), why };
        // The heading is read alone first, because a newer version's data may have any shape.
        let Heading { format, version } = serde_json::from_str(&text).map_err(|error| damaged(error.to_string()))?;
        if format != self.name {
            return Err(damaged(format!("it is not a {} file", self.name)));
        }
        if version > self.version {
            return Err(StoreError::Newer { path: path.to_owned(), version });
        }
        serde_json::from_str(&text).map(|stored: Stored<T>| stored.data).map_err(|error| damaged(error.to_string()))
    }

    pub fn read_or_default<T: DeserializeOwned + Default>(&self, path: &Path) -> Result<T> {
        self.read(path).or_else(|error| if error.is_not_found() { Ok(T::default()) } else { Err(error) })
    }

    pub fn write(&self, path: &Path, data: &impl Serialize) -> Result<()> {
        let mut bytes = Vec::new();
        let stored = Stored { format: self.name.to_owned(), version: self.version, data };
        crate::salt::text::write_json(&mut bytes, &stored, false)
            .and_then(|()| private::write_atomic(path, &bytes))
            .map_err(StoreError::io("write", path))
    }

    /// Reads, changes and writes under a lock. A file that cannot be read is not written.
    pub fn update<T: Serialize + DeserializeOwned + Default>(
        &self,
        path: &Path,
        change: impl FnOnce(&mut T),
    ) -> Result<T> {
        let _lock = private::lock(path).map_err(StoreError::io("write", path))?;
        let mut data = self.read_or_default(path)?;
        change(&mut data);
        self.write(path, &data)?;
        Ok(data)
    }
}
